package definitions

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// MaxFileSize is the most that one definitions file may have.
const MaxFileSize = 64 << 20

// File is a definitions file's lists, by their keys. Its elements have yet to be read.
type File struct {
	lists map[string][]element
	// keys are in the file's order.
	keys []string
	// digest is the same for files that differ only in layout and encoding.
	digest string
}

type element struct {
	line int
	json json.RawMessage
}

// CheckJSON returns a document as UTF-8 without a byte-order mark, or its first fault with the line.
func CheckJSON(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("line %d: the text is not UTF-8; save it as that", 1+slices.IndexFunc(bytes.Split(data, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) }))
	}
	if fault, found := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); found {
		at := max(fault.Offset-1, 0)
		line := 1 + bytes.Count(data[:at], []byte("\n"))
		if rest := string(data[at:min(int(at)+2, len(data))]); rest == "//" || rest == "/*" || strings.HasPrefix(rest, "#") {
			return nil, fmt.Errorf("line %d: JSON has no comments; remove this one", line)
		}
		return nil, fmt.Errorf("line %d: this is not JSON: %w", line, fault)
	}
	return data, nil
}

// Parse finds a file's lists, and the line of each element.
func Parse(data []byte) (*File, error) {
	data, err := CheckJSON(data)
	if err != nil {
		return nil, err
	}
	// The text is valid, so the decoders have no errors to give.
	decoder, file := json.NewDecoder(bytes.NewReader(data)), &File{lists: map[string][]element{}}
	line, counted := 1, 0
	lineAt := func(offset int) int {
		line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
		return line
	}
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil, errors.New(`line 1: definitions are one JSON object, with lists such as "queues"`)
	}
	var known, failed bool
	for decoder.More() {
		token, _ := decoder.Token()
		key := token.(string)
		isSection := slices.ContainsFunc(sections, func(s section) bool { return s.key == key })
		known, failed = known || isSection, failed || key == "error"
		var value json.RawMessage
		_ = decoder.Decode(&value)
		start := int(decoder.InputOffset()) - len(value)
		if value[0] != '[' {
			if isSection && string(value) != "null" {
				return nil, fmt.Errorf("line %d: %q must be a list", lineAt(start), key)
			}
			continue
		}
		list := json.NewDecoder(bytes.NewReader(value))
		for _, _ = list.Token(); list.More(); {
			var item json.RawMessage
			if _ = list.Decode(&item); file.lists[key] == nil {
				file.keys = append(file.keys, key)
			}
			file.lists[key] = append(file.lists[key], element{lineAt(start + int(list.InputOffset()) - len(item)), item})
		}
	}
	switch {
	case known:
		file.digest = file.hash()
		return file, nil
	case failed:
		return nil, errors.New("the file holds an error message and no definitions; the export that made it has failed")
	default:
		return nil, errors.New("the file has no definitions: it has none of the lists " + strings.Join(Each(sections, func(s section) string { return s.key }), ", "))
	}
}

func (f *File) hash() string {
	hash := sha256.New()
	var compact bytes.Buffer
	for _, s := range sections {
		for _, e := range f.lists[s.key] {
			compact.Reset()
			compact.WriteString(s.key)
			_ = json.Compact(&compact, e.json) // it is valid
			hash.Write(compact.Bytes())
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// HasUsers reports whether the file defines any.
func (f *File) HasUsers() bool { return len(f.lists["users"]) > 0 }

// Read decodes valid JSON, and words a mismatch for the user. It quotes no value, since that may be a password.
func Read(data []byte, into any) error {
	err := schema.Decode(data, into)
	switch fault, mismatch := errors.AsType[*json.UnmarshalTypeError](err); {
	case mismatch && fault.Field == "":
		return errors.New("it is not a JSON object")
	case mismatch:
		return fmt.Errorf("%q has a value of the wrong type", fault.Field)
	default:
		return err
	}
}

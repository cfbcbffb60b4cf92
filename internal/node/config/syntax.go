package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/ini.v1"
)

const (
	maxFileSize      = 1 << 20
	maxSubstitutions = 100
)

var (
	lineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	// A plugin's key may hold a URL. A comma would split a name that goes into a list.
	keyForm = regexp.MustCompile(`^[^\pZ\pC,#]+$`)
	// What follows the plain start of a key may be a password, on a line that was meant otherwise.
	oddEnding = regexp.MustCompile(`([^\pL\pM\pN_@.\\-]).+`)
	// Only single quotes protect a #, and nothing escapes a quote.
	quotedValue  = regexp.MustCompile(`^'([^']*)'\s*(.*)$`)
	substitution = regexp.MustCompile(`\$\(([^)]*)\)`)

	errNotASetting = errors.New("write key = value, or start a comment with #")
)

// An entry is one `key = value` line, or a variable, which has no path.
type entry struct {
	key, value string
	path       string
	line       int
	// cut says that a # follows the value with no space, as it would inside a password.
	cut bool
}

func (e entry) remark(text string) Remark { return Remark{e.path, e.line, text} }

func (e entry) shownKey() string { return oddEnding.ReplaceAllString(e.key, "$1…") }

// placeSeenFrom says where an entry is, for the end of a remark about another.
func (e entry) placeSeenFrom(other entry) string {
	switch e.path {
	case "":
		return ""
	case other.path:
		return fmt.Sprintf(" on line %d", e.line)
	}
	return fmt.Sprintf(" on line %d of %s", e.line, e.path)
}

func readLines(path string) ([]string, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	defer func() { _ = source.Close() }()
	data, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	switch text := string(data); {
	case err != nil:
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for a configuration file", path)
	case strings.ContainsRune(text, 0):
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", path)
	default:
		return lineEnd.Split(text, -1), nil
	}
}

// parseLine returns no key for a comment or a blank line. Each line is parsed by
// itself because the library keeps no line numbers. Its errors quote the line,
// which may hold a password, so they are never passed on.
func parseLine(line string) (entry, error) {
	// The library never sees the value: INI's quotes, inline comments and continuation lines are not RabbitMQ's.
	_, value, _ := strings.Cut(line, "=")
	parsed, err := ini.LoadSources(ini.LoadOptions{KeyValueDelimiters: "="}, []byte(strings.TrimSuffix(line, value)))
	switch {
	case err != nil && strings.HasPrefix(line, "include "):
		return entry{}, errors.New("include is not supported; put that file in a directory conf.d beside this one")
	case err != nil || len(parsed.Sections()) > 1:
		return entry{}, errNotASetting
	}
	keys := parsed.Section("").Keys()
	if len(keys) == 0 {
		return entry{}, nil
	}
	e := entry{key: keys[0].Name(), value: strings.TrimSpace(value)}
	if e.value == "'''" {
		return entry{}, errors.New("a value of several lines is not supported; write it on one")
	}
	if quoted := quotedValue.FindStringSubmatch(e.value); quoted != nil {
		if e.value = quoted[1]; quoted[2] != "" && quoted[2][0] != '#' {
			return entry{}, errors.New("only a comment may follow the closing quote")
		}
	} else {
		value, _, commented := strings.Cut(e.value, "#")
		if e.value = strings.TrimSpace(value); e.value == "" {
			return entry{}, errors.New("the value is missing; write '' for an empty one")
		}
		e.cut = commented && e.value == value
	}
	switch {
	case !utf8.ValidString(e.key + e.value):
		return entry{}, errors.New("this is not UTF-8 text; save the file as that")
	case !keyForm.MatchString(e.key):
		return entry{}, errNotASetting
	}
	return e, nil
}

// substitute replaces each $(NAME) with the value of that key, or else of that variable.
func substitute(value string, entries map[string]entry) (string, error) {
	for range maxSubstitutions {
		match := substitution.FindStringSubmatch(value)
		if match == nil {
			return value, nil
		}
		name := strings.TrimSpace(match[1])
		replacement, found := os.LookupEnv(name)
		if other, isKey := entries[name]; isKey {
			replacement = other.value
		} else if !found {
			return "", errors.New("its $(...) names neither a key nor a variable that is set") // the name may be part of a password
		}
		if value = strings.Replace(value, match[0], replacement, 1); len(value) > maxFileSize {
			break
		}
	}
	return "", errors.New("its $(...) never ends; does it refer to itself?")
}

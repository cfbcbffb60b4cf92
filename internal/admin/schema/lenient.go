package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
)

// These types read each spelling that RabbitMQ's clients and exports use, and write one.

// Decode reads JSON, and keeps the numbers that have no type exact.
func Decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Tags are a list, or one string with commas.
type Tags []string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Tags) UnmarshalJSON(data []byte) error {
	var joined string
	var list []string
	if json.Unmarshal(data, &joined) == nil {
		list = strings.Split(joined, ",")
	} else if json.Unmarshal(data, &list) != nil {
		return errors.New("tags must be a string or a list of strings")
	}
	*t = Tags{}
	for _, tag := range list {
		if tag = strings.TrimSpace(tag); tag != "" {
			*t = append(*t, tag)
		}
	}
	return nil
}

// Flag is a boolean, which may be in quotes.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if *f = text == "true"; !*f && text != "false" && text != "null" {
		return errors.New(string(data[:min(len(data), 40)]) + " is neither true nor false")
	}
	return nil
}

// Whole reads an integer. Programs that know only doubles write one as 60000.0 or 6e4.
func Whole(text string) (int64, bool) {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number, true
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) >= 1<<63 {
		return 0, false
	}
	return int64(number), true
}

// Number is a Whole one, which may be in quotes.
type Number int

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(data []byte) error {
	number, whole := Whole(strings.Trim(string(data), `"`))
	if *n = Number(number); !whole && string(data) != "null" {
		return errors.New(string(data[:min(len(data), 40)]) + " is not an integer")
	}
	return nil
}

// Fields are an object, or Erlang's list of pairs.
type Fields map[string]any

// UnmarshalJSON implements json.Unmarshaler.
func (f *Fields) UnmarshalJSON(data []byte) error {
	fault := errors.New("arguments, definitions, limits and properties must be objects")
	var pairs [][]any
	if *f = (Fields{}); data[0] == '{' && Decode(data, (*map[string]any)(f)) == nil {
		return nil
	} else if Decode(data, &pairs) != nil {
		return fault
	}
	for _, pair := range pairs {
		if len(pair) != 2 {
			return fault
		}
		key, named := pair[0].(string)
		if (*f)[key] = pair[1]; !named {
			return fault
		}
	}
	return nil
}

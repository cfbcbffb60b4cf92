package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// ownPrefix starts the key that each flag has, whatever RabbitMQ calls the setting.
const ownPrefix = "warren."

// A File is a configuration file, translated into the values of flags.
type File struct {
	Path string
	// Warnings are in the order of their lines. They never hold a value.
	Warnings []Remark

	entries map[string]entry
	used    map[string]bool
	// trial takes every value, so that a bad one is found even where a flag beats it.
	trial       *pflag.FlagSet
	assignments map[string]assignment
	failures    []Remark
}

// A Remark is about one line of the file.
type Remark struct {
	Line int
	Text string
}

type assignment struct {
	value   string
	entries []entry
}

// ReadFile reads a file in the syntax of rabbitmq.conf. With an error, the result holds only warnings.
func ReadFile(path string) (*File, error) {
	f := &File{Path: path, entries: map[string]entry{}, used: map[string]bool{}, trial: new(Default()).Flags(), assignments: map[string]assignment{}}
	lines, err := readLines(path)
	if err != nil {
		return f, err
	}
	for i, line := range lines {
		e, err := parseLine(line)
		if e.line = i + 1; err != nil {
			return f, f.errorAt(Remark{e.line, err.Error()})
		}
		if earlier, repeated := f.entries[e.key]; repeated {
			f.warn(earlier, "is set again on line %d, which counts", e.line)
		}
		if e.key != "" {
			f.entries[e.key] = e
		}
	}
	f.translateRabbitMQ()
	f.trial.VisitAll(func(flag *pflag.Flag) {
		convert := asWritten
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			convert = withoutSpaces
		}
		f.translate(ownPrefix+strings.ReplaceAll(flag.Name, "-", "_"), flag.Name, convert)
	})
	for key, e := range f.entries {
		if !f.used[key] {
			f.warn(e, "is not a setting of Warren, and is ignored")
		}
	}
	byLine := func(a, b Remark) int { return cmp.Compare(a.Line, b.Line) }
	if slices.SortStableFunc(f.Warnings, byLine); len(f.failures) > 0 {
		return f, f.errorAt(slices.MinFunc(f.failures, byLine))
	}
	return f, nil
}

// Apply sets the flags that nothing else has set.
func (f *File) Apply(flags *pflag.FlagSet) (err error) {
	for name, assigned := range f.assignments {
		if flag := flags.Lookup(name); flag.Changed {
			delete(f.assignments, name)
		} else {
			err = errors.Join(err, flag.Value.Set(assigned.value))
		}
	}
	return err
}

// Source names the lines and keys that have set a flag, or is empty.
func (f *File) Source(flag string) string {
	var places []string
	for _, e := range f.assignments[flag].entries {
		places = append(places, fmt.Sprintf("line %d: %s", e.line, e.key))
	}
	return strings.Join(places, ", ")
}

var flagInText = regexp.MustCompile(`--[a-z-]+`)

// Locate adds the file's lines to an error that speaks of flags.
func (f *File) Locate(err error) error {
	if err == nil {
		return nil
	}
	for _, flag := range slices.Compact(slices.Sorted(slices.Values(flagInText.FindAllString(err.Error(), -1)))) {
		if source := f.Source(flag[len("--"):]); source != "" {
			err = fmt.Errorf("%w (%s is from %s, %s)", err, flag, f.Path, source)
		}
	}
	return err
}

func (f *File) errorAt(remark Remark) error {
	return fmt.Errorf("%s, line %d: %s", f.Path, remark.Line, remark.Text)
}

func (f *File) warn(e entry, format string, arguments ...any) {
	f.Warnings = append(f.Warnings, Remark{e.line, oddEnding.ReplaceAllString(e.key, "$1…") + " " + fmt.Sprintf(format, arguments...)})
}

// accept records an entry's error, and reports whether there was none.
func (f *File) accept(e entry, err error) bool {
	if err != nil {
		f.failures = append(f.failures, Remark{e.line, fmt.Sprintf("bad value for %s: %v", e.key, err)})
	}
	return err == nil
}

// take returns a key's entry with its value converted, if it is there and good.
func (f *File) take(key string, convert conversion) (entry, bool) {
	e, found := f.entries[key]
	if !found {
		return e, false
	}
	if f.used[key] = true; e.cut {
		f.warn(e, "has a # that starts a comment; put the value in single quotes if the # belongs to it")
	}
	value, err := substitute(e.value, f.entries)
	if err == nil {
		e.value, err = convert(value)
	}
	return e, f.accept(e, err)
}

// takeAll is take for each key of the form prefix.NAME, in the order of the names.
func (f *File) takeAll(prefix string, convert conversion) (taken []entry) {
	for _, key := range slices.Sorted(maps.Keys(f.entries)) {
		if strings.HasPrefix(key, prefix+".") {
			if e, good := f.take(key, convert); good {
				taken = append(taken, e)
			}
		}
	}
	return taken
}

func (f *File) translate(key, flag string, convert conversion) {
	if e, good := f.take(key, convert); good {
		f.assign(flag, e.value, e)
	}
}

// assign gives a flag the value that some entries stand for. The last call for a flag counts.
func (f *File) assign(flag, value string, entries ...entry) {
	if len(entries) == 0 || !f.accept(entries[0], f.trial.Lookup(flag).Value.Set(value)) {
		return
	}
	for _, beaten := range f.assignments[flag].entries {
		f.warn(beaten, "gives way to %s on line %d", entries[0].key, entries[0].line)
	}
	f.assignments[flag] = assignment{value, entries}
}

package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// ownPrefix starts the key that each flag has, whatever RabbitMQ calls the setting.
const ownPrefix = "warren."

// A File is a configuration file, those beside it and RabbitMQ's variables, translated into the values of flags.
type File struct {
	// Warnings are in the order of their lines. They never hold a value.
	Warnings []Remark

	// paths are the files that have been read, in order.
	paths   []string
	entries map[string]entry
	used    map[string]bool
	// trial takes every value, so that a bad one is found even where a flag beats it.
	trial       *pflag.FlagSet
	assignments map[string]assignment
	// inferred are the origins of the settings that Load fills in without their flags.
	inferred map[string][]entry
	failures []Remark
	// flags hold the settings. Those that the command line or a variable has set are Changed.
	flags *pflag.FlagSet
}

// A Remark is about one line of a file. One about a whole file has no line, and one about a variable has no path.
type Remark struct {
	Path string
	Line int
	Text string
}

func (r Remark) Error() string {
	switch {
	case r.Path == "":
		return r.Text
	case r.Line == 0:
		return r.Path + ": " + r.Text
	}
	return fmt.Sprintf("%s, line %d: %s", r.Path, r.Line, r.Text)
}

type assignment struct {
	value   string
	entries []entry
}

// Load fills in the settings that nothing has set through their flags. It reads them from RabbitMQ's variables, and from
// the file at path, which may be empty, in the syntax of rabbitmq.conf. With an error, the result holds only warnings.
func Load(settings *Node, flags *pflag.FlagSet, path string) (*File, error) {
	f := &File{entries: map[string]entry{}, used: map[string]bool{}, trial: new(Default()).Flags(), assignments: map[string]assignment{}, inferred: map[string][]entry{}, flags: flags}
	if err := f.readFiles(path); err != nil {
		return f, err
	}
	f.translateRabbitMQ()
	f.translateVariables()
	f.trial.VisitAll(func(flag *pflag.Flag) {
		convert := asWritten
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			convert = withoutSpaces
		}
		f.translate(ownKey(flag.Name), flag.Name, convert)
	})
	f.assignDefaultPorts()
	f.translateFormation(settings)
	f.judgeTheRest()
	f.warnOfNoMetricsPort()
	chosen := f.given("default-pass")
	f.apply()
	settings.exposesDefaultPassword = !chosen && settings.DefaultUser != Default().DefaultUser && settings.isReachableFromOutside(settings.DefaultUser)

	f.sort(f.Warnings)
	f.sort(f.failures)
	var err error
	for _, failure := range f.failures {
		err = errors.Join(err, failure)
	}
	return f, err
}

func ownKey(flag string) string { return ownPrefix + strings.ReplaceAll(flag, "-", "_") }

func (f *File) sort(remarks []Remark) {
	slices.SortStableFunc(remarks, func(a, b Remark) int {
		return cmp.Or(cmp.Compare(slices.Index(f.paths, a.Path), slices.Index(f.paths, b.Path)), cmp.Compare(a.Line, b.Line))
	})
}

func (f *File) apply() {
	for _, name := range slices.Sorted(maps.Keys(f.assignments)) {
		assigned := f.assignments[name]
		if flag := f.flags.Lookup(name); !flag.Changed {
			_ = flag.Value.Set(assigned.value) // the trial has taken it
			continue
		}
		for _, beaten := range assigned.entries {
			f.warn(beaten, "gives way to --%s, or to its variable", name)
		}
		delete(f.assignments, name)
	}
}

// given reports whether anything has set a flag so far.
func (f *File) given(flag string) bool {
	_, assigned := f.assignments[flag]
	return assigned || f.flags.Changed(flag)
}

// value is the text of a flag as things stand so far.
func (f *File) value(flag string) string {
	if f.flags.Changed(flag) {
		return f.flags.Lookup(flag).Value.String()
	}
	return f.trial.Lookup(flag).Value.String()
}

// Source names the lines and keys that have set a flag, or is empty. It leaves out the first file's path.
func (f *File) Source(flag string) string {
	return f.describe(flag, func(e entry) bool { return e.path != f.paths[0] })
}

func (f *File) describe(flag string, withPath func(entry) bool) string {
	var places []string
	for _, e := range append(f.assignments[flag].entries, f.inferred[flag]...) {
		switch {
		case e.path == "":
			places = append(places, e.key)
		case withPath(e):
			places = append(places, e.remark(e.key).Error())
		default:
			places = append(places, fmt.Sprintf("line %d: %s", e.line, e.key))
		}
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
		if source := f.describe(flag[len("--"):], func(entry) bool { return true }); source != "" {
			err = fmt.Errorf("%w (%s is from %s)", err, flag, source)
		}
	}
	return err
}

func (f *File) warn(e entry, format string, arguments ...any) {
	f.Warnings = append(f.Warnings, e.remark(e.shownKey()+" "+fmt.Sprintf(format, arguments...)))
}

// refuse keeps the node from starting.
func (f *File) refuse(e entry, format string, arguments ...any) {
	f.failures = append(f.failures, e.remark(e.shownKey()+" "+fmt.Sprintf(format, arguments...)))
}

// accept records an entry's error, and reports whether there was none.
func (f *File) accept(e entry, err error) bool {
	if err != nil {
		f.failures = append(f.failures, e.remark(fmt.Sprintf("bad value for %s: %v", e.key, err)))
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

// under lists the entries whose keys have the form prefix.NAME, in the order of the names.
func (f *File) under(prefix string) (found []entry) {
	for _, key := range slices.Sorted(maps.Keys(f.entries)) {
		if strings.HasPrefix(key, prefix+".") {
			found = append(found, f.entries[key])
		}
	}
	return found
}

// takeAll is take for each entry under a prefix.
func (f *File) takeAll(prefix string, convert conversion) (taken []entry) {
	for _, e := range f.under(prefix) {
		if e, good := f.take(e.key, convert); good {
			taken = append(taken, e)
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
		f.warn(beaten, "gives way to %s%s", entries[0].key, entries[0].placeSeenFrom(beaten))
	}
	f.assignments[flag] = assignment{value, entries}
}

// assignAddress sets a flag only if nothing else has.
func (f *File) assignAddress(flag, host, port string, entries ...entry) {
	if !f.given(flag) {
		f.assign(flag, net.JoinHostPort(host, port), present(entries...)...)
	}
}

// assignList gives a flag the entries' values, without the empty ones.
func (f *File) assignList(flag string, entries []entry) {
	f.assign(flag, cmp.Or(strings.Join(valuesOf(entries), ","), none), entries...)
}

func valuesOf(entries []entry) (values []string) {
	for _, e := range entries {
		if e.value != "" {
			values = append(values, e.value)
		}
	}
	return values
}

func present(entries ...entry) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.key == "" })
}

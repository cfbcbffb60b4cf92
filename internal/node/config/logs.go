package config

import (
	"cmp"
	"slices"
	"strings"
)

// logLevels start with the most verbose.
var logLevels = []string{"debug", "info", "warning", "error", none}

var logLevel = words(map[string]string{
	"debug": "debug", "info": "info", "notice": "info", "warning": "warning",
	"error": "error", "critical": "error", "alert": "error", "emergency": "error", none: none,
})

var fileOrFalse = synonyms(map[string]string{"false": "false"})

// translateLogLevel gives Warren's one log the most verbose level of RabbitMQ's outputs that are on.
// An output that the file does not mention may be on too, by default or in a container's image.
// It counts only if nothing else would be logged.
func (f *File) translateLogLevel() {
	common, _ := f.take("log.default.level", logLevel)
	var levels []entry
	var unmentioned bool
	for _, output := range []struct {
		key     string
		convert conversion
	}{{"log.console", boolean}, {"log.file", fileOrFalse}} {
		on, _ := f.take(output.key, output.convert)
		level, _ := f.take(output.key+".level", logLevel)
		switch {
		case on.value == "false" && level.key != "":
			f.warn(level, "has no effect with %s = false", output.key)
		case on.value == "false":
		case on.key == "" && level.key == "":
			unmentioned = true
		default:
			levels = append(levels, cmp.Or(level, common))
		}
	}
	if path, named := f.entries["log.file"]; named && !strings.EqualFold(path.value, "false") {
		f.warn(path, "names a file, but Warren logs to stderr")
	}
	if len(levels) == 0 || unmentioned && levels[0].value == none {
		levels = append(levels, common)
	}
	verbosity := func(e entry) int { return slices.Index(logLevels, cmp.Or(e.value, Default().LogLevel)) }
	chosen := slices.MinFunc(levels, func(a, b entry) int { return cmp.Compare(verbosity(a), verbosity(b)) })
	f.assign("log-level", chosen.value, present(chosen)...)
}

package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// usualPath is where RabbitMQ's image has its file, if it has one. Warren's image looks there too.
const usualPath = "/etc/rabbitmq/rabbitmq.conf"

// readFiles reads what RabbitMQ would: the main file, then those of conf.d beside it. A later line beats an earlier one.
// RabbitMQ's variables name the files only if path does not.
func (f *File) readFiles(path string) error {
	var further, advanced string
	if path == "" {
		path, further, advanced = withExtension(os.Getenv("RABBITMQ_CONFIG_FILE"), ".conf"), os.Getenv("RABBITMQ_CONFIG_FILES"), os.Getenv("RABBITMQ_ADVANCED_CONFIG_FILE")
	}
	var paths []string
	if path != "" && (path != usualPath || exists(path)) {
		paths = append(paths, path)
	}
	beside := func(name string) string {
		if name = filepath.Join(filepath.Dir(path), name); path != "" && exists(name) {
			return name
		}
		return ""
	}
	more, err := listFiles(cmp.Or(further, beside("conf.d")))
	if err != nil {
		return fmt.Errorf("cannot read the configuration: %w", err)
	}
	for _, path := range append(paths, more...) {
		if err := f.readFile(path); err != nil {
			return err
		}
	}
	for _, path := range []string{cmp.Or(withExtension(advanced, ".config"), beside("advanced.config")), beside("rabbitmq.config")} {
		if err := f.refuseErlangTerms(path); err != nil {
			return err
		}
	}
	if script := beside("rabbitmq-env.conf"); script != "" {
		f.Warnings = append(f.Warnings, Remark{Path: script, Text: "Warren runs no shell script; set its variables, with RABBITMQ_ before their names, in the node's environment"})
	}
	return nil
}

// exists is also true where it cannot be told, so that reading gives the cause.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// withExtension completes a path from one of RabbitMQ's variables, which may leave the extension out.
func withExtension(path, extension string) string {
	if path == "" || exists(path) || strings.HasSuffix(path, extension) {
		return path
	}
	return path + extension
}

// listFiles returns a directory's .conf files, or those that a pattern matches, in alphabetical order.
func listFiles(source string) (paths []string, err error) {
	if source == "" {
		return nil, nil
	} else if !exists(source) {
		if paths, err = filepath.Glob(source); err == nil && len(paths) == 0 && !exists(filepath.Dir(source)) {
			err = fmt.Errorf("%s does not exist", filepath.Dir(source))
		}
		return paths, err
	} else if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return []string{source}, err
	}
	entries, err := os.ReadDir(source)
	for _, entry := range entries {
		// Editors, macOS and Kubernetes leave hidden files of their own.
		if name := entry.Name(); filepath.Ext(name) == ".conf" && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			paths = append(paths, filepath.Join(source, name))
		}
	}
	return paths, err
}

func (f *File) readFile(path string) error {
	if slices.Contains(f.paths, path) {
		return nil
	}
	f.paths = append(f.paths, path)
	lines, err := readLines(path)
	if err != nil {
		return err
	}
	for i, line := range lines {
		e, err := parseLine(line)
		if e.path, e.line = path, i+1; err != nil {
			return e.remark(err.Error())
		}
		if earlier, repeated := f.entries[e.key]; repeated {
			f.warn(earlier, "is set again%s, which counts", e.placeSeenFrom(earlier))
		}
		if e.key != "" {
			f.entries[e.key] = e
		}
	}
	return nil
}

var (
	erlangComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|%.*`)
	// noSettings is what remains of a list of applications, each with an empty list, once the spaces are gone.
	// It may turn off the consumer timeout, which RabbitMQ allows only here, and which Warren has off anyway.
	noSettings = regexp.MustCompile(`^\x{feff}?(\[(\{'?\w+'?,\[(\{consumer_timeout,undefined\})?\]\},?)*\]\.)?$`)
)

// refuseErlangTerms stops at a file in RabbitMQ's other format, since any setting can be there, those that restrict access too.
func (f *File) refuseErlangTerms(path string) error {
	if path == "" {
		return nil
	}
	lines, err := readLines(path)
	text := erlangComment.ReplaceAllString(strings.Join(lines, "\n"), "")
	if err == nil && !noSettings.MatchString(strings.Join(strings.Fields(text), "")) {
		f.failures = append(f.failures, Remark{Path: path, Text: "Warren does not read Erlang terms, and these may restrict access; " +
			"write the settings that you need as key = value lines, in a directory without this file"})
	}
	return err
}

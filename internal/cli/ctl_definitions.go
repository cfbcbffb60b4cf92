package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/warrenmq/warren/internal/admin/schema"
)

const (
	definitionsPath    = "/api/definitions"
	definitionsTimeout = 5 * time.Minute
)

func definitionVerbs() []verb {
	return []verb{{
		usage: "import_definitions FILE", summary: "Import definitions from a JSON file, or from standard input with -",
		banner: `Importing definitions in JSON from a file at "$1" ...`, timeout: definitionsTimeout, run: importDefinitions,
		flags: func(flags *pflag.FlagSet) {
			formatFlag(flags)
			flags.Bool("skip-unsupported", false, "leave out and list what Warren cannot honour, instead of refusing the file")
		},
	}, {
		usage: "export_definitions FILE", summary: "Export definitions to a JSON file, or to standard output with -",
		banner: `Exporting definitions in JSON to a file at "$1" ...`, timeout: definitionsTimeout, run: exportDefinitions,
		flags: formatFlag,
	}}
}

func formatFlag(flags *pflag.FlagSet) {
	flags.Func("format", "the file's `FORMAT`, which can only be json", func(format string) error {
		if !strings.EqualFold(format, "json") {
			return errors.New("definitions can only be json")
		}
		return nil
	})
}

// importDefinitions sends the bytes as they are, so that the node's errors give the file's own lines.
func importDefinitions(c *invocation) error {
	read := func() ([]byte, error) { return os.ReadFile(c.args[0]) }
	if c.args[0] == "-" {
		c.banner = "Importing definitions in JSON from standard input ..."
		read = func() ([]byte, error) { return io.ReadAll(c.cmd.InOrStdin()) }
	}
	definitions, err := interruptibly(c.ctx, read)
	if err != nil {
		return err
	}
	request := apiRequest{method: http.MethodPost, path: definitionsPath + "?report=true", body: definitions}
	if c.enabled("skip-unsupported") {
		request.path += "&skip_unsupported=true"
	}
	// RabbitMQ gives no report, and an older Warren only what it has skipped.
	result := schema.Imported{Skipped: []string{}}
	if err := c.change(request, &result); err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(result, "")
	}
	for _, item := range result.Replaced {
		c.remark("Replaced: %s", item)
	}
	for _, item := range result.Skipped {
		c.printLine("Skipped: " + item)
	}
	if result.Counts != nil {
		c.remark("Imported %s.", result.Summary())
	}
	return nil
}

func exportDefinitions(c *invocation) error {
	var definitions json.RawMessage
	if err := c.get(definitionsPath, &definitions); err != nil {
		return err
	}
	if c.args[0] == "-" {
		c.banner = ""
		return c.printJSON(definitions, "  ")
	}
	text, err := formatJSON(definitions, "  ")
	if err != nil {
		return err
	}
	if err := replaceFile(c.args[0], text); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err // Its path is that of the temporary file.
		}
		return fmt.Errorf("cannot write %s: %w", c.args[0], err)
	}
	return nil
}

// replaceFile writes all of text or nothing, to a file that only its owner can read.
func replaceFile(path, text string) error {
	// The rename would otherwise put a file in the place of a device or a link.
	if existing, err := os.Stat(path); err == nil {
		if !existing.Mode().IsRegular() {
			return errors.New("not a regular file; - names standard output")
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".warren-definitions-*")
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The first failure is the one to report.
	}
	return err
}

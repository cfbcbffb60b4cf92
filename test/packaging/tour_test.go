//go:build packaging && linux

package packaging_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// The tour's sh block starts the cluster, a text block is typed into it, and a console block has commands with their output.
func TestTourOfTheREADMEWorksAsWritten(t *testing.T) {
	harness.Isolate(t, func() string { return install(t, root) }, func(directory string) {
		_, tour, _ := strings.Cut(read(t, filepath.Join(root, "README.md")), "\n## A five-minute tour\n")
		tour, _, _ = strings.Cut(tour, "\n## ")
		path := []string{"PATH=" + directory + ":" + os.Getenv("PATH")}
		var dev *server
		var keyboard io.Writer
		var last string
		for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(tour, -1) {
			switch kind, text := block[1], block[2]; kind {
			case "sh":
				command := outside(path, "sh", "-c", "exec "+text)
				var err error
				keyboard, err = command.StdinPipe()
				harness.Check(t, err)
				dev = serve(t, command)
				dev.await(t, "The cluster is ready")
			case "text":
				dev.forget()
				_, err := io.WriteString(keyboard, text)
				harness.Check(t, err)
				verb, number, _ := strings.Cut(strings.TrimSpace(text), " ")
				dev.await(t, "n"+number+map[string]string{"kill": " was killed", "start": " is ready"}[verb])
			default:
				for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
					command, want, _ := strings.Cut(step, "\n")
					last = strings.TrimSpace(run(t, path, "bash", "-o", "pipefail", "-c", command))
					harness.Match(t, command, last, strings.TrimSpace(want))
				}
			}
		}
		harness.Equal(t, "the tour's last output", last, "1000")
	})
}

//go:build chaos

package chaos_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// scratchVariable tells the process inside the namespace that its files are looked after.
const scratchVariable = "CHAOS_SCRATCH"

// lastingDirectory is where the evidence of a failure goes.
var lastingDirectory = os.TempDir()

func TestMain(m *testing.M) {
	if os.Getenv(scratchVariable) == "" {
		defer useScratchDirectory()()
	}
	harness.Main(m)
}

// useScratchDirectory puts all temporary files where a process of its own removes them, however this one ends.
func useScratchDirectory() (remove func()) {
	scratch, err := os.MkdirTemp("", "warren-scratch-")
	must(err)
	must(os.Setenv(scratchVariable, scratch))
	must(os.Setenv("TMPDIR", scratch))
	// Nodes die a moment after a test that is killed, and may write until then.
	janitor := exec.Command("sh", "-c", `read -r finished || sleep 2; rm -rf -- "$0"`, scratch)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := janitor.StdinPipe()
	must(err)
	must(janitor.Start())
	return func() {
		_, err := lifeline.Write([]byte("\n"))
		must(err)
		must(janitor.Wait())
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

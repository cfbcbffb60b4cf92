package devcluster

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestCauseOfExit(t *testing.T) {
	for script, want := range map[string]string{
		`echo routine; echo 'warren: disk full'; exit 1`:               "disk full",
		`echo 'panic: oops'; echo; echo 'goroutine 1'; exit 2`:         "panic: oops",
		`printf '%0100000d\n' 0; printf 'warren: no line end'; exit 1`: "no line end",
		`echo routine; kill -KILL $$`:                                  "signal: killed",
		`exit 3`:                                                       "exit status 3",
	} {
		p, err := startProcess(exec.Command("sh", "-c", "exec >&2; "+script), filepath.Join(t.TempDir(), "log"))
		if err != nil {
			t.Fatal(err)
		}
		select {
		case <-p.exited:
		case <-time.After(time.Minute):
			t.Fatalf("%s: no exit was seen", script)
		}
		if p.cause != want {
			t.Errorf("%s: the cause is %q, want %q", script, p.cause, want)
		}
	}
}

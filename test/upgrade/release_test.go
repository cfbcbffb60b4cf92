//go:build upgrade

// Package upgrade_test upgrades a loaded cluster from the first release to this build, as docs/operations.md says to.
package upgrade_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// release is the commit of the oldest release that a cluster can be upgraded from.
const release = "30134c79f719ff075d55aa789b0e106e32af197a"

func TestMain(m *testing.M) { harness.Main(m) }

// buildRelease builds it from the repository's history.
func buildRelease(t *testing.T) (binary string) {
	t.Helper()
	directory := t.TempDir()
	archive, binary := filepath.Join(directory, "source.tar"), filepath.Join(directory, "warren")
	if output, err := exec.Command("git", "-C", "../..", "archive", "--output", archive, release).CombinedOutput(); err != nil {
		t.Fatalf("this test needs a clone that has commit %s; in a shallow one, run git fetch --unshallow: %v\n%s", release, err, output)
	}
	// With -trimpath, Go's cache serves later runs, whose directories have other names.
	for _, line := range [][]string{{"tar", "-xf", archive}, {"go", "build", "-trimpath", "-buildvcs=false", "-o", binary, "./cmd/warren"}} {
		command := exec.Command(line[0], line[1:]...)
		command.Dir = directory
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", line, err, output)
		}
	}
	return binary
}

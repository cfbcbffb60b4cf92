//go:build faults

package disks_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// A volume is a small file system in memory, for one node.
type volume struct {
	t    *testing.T
	path string
}

func newVolume(t *testing.T, node *harness.Node, mebibytes int) volume {
	t.Helper()
	v := volume{t, t.TempDir()}
	harness.Check(t, syscall.Mount("tmpfs", v.path, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)))
	// Detached, since the node may end after this.
	t.Cleanup(func() { harness.Check(t, syscall.Unmount(v.path, syscall.MNT_DETACH)) })
	node.DataDirectory = filepath.Join(v.path, node.Name)
	return v
}

// fill takes all the free space, as another program's log would, and returns the function that gives it back.
func (v volume) fill() (free func()) {
	v.t.Helper()
	file, err := os.CreateTemp(v.path, "filler")
	harness.Check(v.t, err)
	for chunk := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(chunk)
	}
	harness.Equal(v.t, "the volume is full", errors.Is(err, syscall.ENOSPC), true)
	harness.Check(v.t, file.Close())
	return func() { harness.Check(v.t, os.Remove(file.Name())) }
}

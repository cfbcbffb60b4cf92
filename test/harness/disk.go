package harness

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// DiskUsage is the total size of the files in the data directory, but for the reserve, whose size is fixed.
func (n *Node) DiskUsage() (total int64) {
	n.t.Helper()
	n.eachFile(func(path string) error {
		info, err := os.Stat(path)
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total
}

// DiskHolds reports whether any file in the data directory contains text.
func (n *Node) DiskHolds(text string) bool { return n.FileHolds("", text) }

// FileHolds is DiskHolds for the files whose names start with prefix.
func (n *Node) FileHolds(prefix, text string) (found bool) {
	n.t.Helper()
	n.eachFile(func(path string) error {
		if !strings.HasPrefix(filepath.Base(path), prefix) {
			return nil
		}
		contents, err := os.ReadFile(path)
		found = found || bytes.Contains(contents, []byte(text))
		return err
	})
	return found
}

func (n *Node) eachFile(visit func(path string) error) {
	n.t.Helper()
	Check(n.t, filepath.WalkDir(n.DataDirectory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != "reserve" {
			err = visit(path)
		}
		// A running node removes files under our feet.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
}

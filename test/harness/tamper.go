package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Backup copies the data directory of a node that is not running, and returns
// the function that puts the copy back.
func (n *Node) Backup() (restore func()) {
	n.t.Helper()
	saved := n.t.TempDir()
	Check(n.t, os.CopyFS(saved, os.DirFS(n.DataDirectory)))
	return func() {
		n.t.Helper()
		n.Wipe()
		Check(n.t, os.CopyFS(n.DataDirectory, os.DirFS(saved)))
	}
}

// FlipBit damages text, in place, in the first file that holds it and whose name
// starts with prefix. It waits for such a file, as a node writes segments when it sees fit.
func (n *Node) FlipBit(prefix, text string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		flipped := false
		n.eachFile(func(path string) error {
			if flipped || !strings.HasPrefix(filepath.Base(path), prefix) {
				return nil
			}
			contents, err := os.ReadFile(path)
			offset := bytes.Index(contents, []byte(text))
			if err != nil || offset < 0 {
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			flipped = true
			_, err = file.WriteAt([]byte{contents[offset] ^ 1}, int64(offset))
			return errors.Join(err, file.Close())
		})
		if !flipped {
			return fmt.Errorf("no %s file of %s holds %q", prefix, n.Name, text)
		}
		return nil
	})
}

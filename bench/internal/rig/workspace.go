//go:build linux

package rig

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// MakeWorkspace makes a fresh directory under parent, on a disk that can sync.
func MakeWorkspace(parent string) (string, error) {
	if parent == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		parent = filepath.Join(cache, "warren-bench")
	}
	parent, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	var system unix.Statfs_t
	if err := unix.Statfs(parent, &system); err != nil {
		return "", fmt.Errorf("cannot inspect %s: %w", parent, err)
	}
	if kind := uint32(system.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		return "", fmt.Errorf("%s is in memory, where a sync costs nothing; name a directory on a disk with --dir", parent)
	}
	return os.MkdirTemp(parent, "run-")
}

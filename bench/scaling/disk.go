//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

const (
	diskSize      = 512 << 20
	diskFreeLimit = 128 << 20
)

// mountDisk makes a directory with a small file system of its own.
func mountDisk(directory string) error {
	image := directory + ".img"
	if err := errors.Join(os.Mkdir(directory, 0o700), os.WriteFile(image, nil, 0o600), os.Truncate(image, diskSize)); err != nil {
		return err
	}
	for _, words := range [][]string{
		// Left lazy, the kernel would write the tables during a measurement.
		{"mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-E", "lazy_itable_init=0,lazy_journal_init=0", image},
		// The loop device that mount sets up goes with the mount.
		{"mount", "-o", "loop", image, directory},
	} {
		command := exec.Command(words[0], words[1:]...)
		// Out of reach of Ctrl-C, which would leave it unknown whether there is a mount to undo.
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot make a node's disk: %s: %w: %s", words[0], err, output)
		}
	}
	return nil
}

func unmountDisk(directory string) error {
	// Detaching succeeds even if some other program has a file open there.
	if err := syscall.Unmount(directory, syscall.MNT_DETACH); err != nil {
		return fmt.Errorf("cannot unmount %s: %w", directory, err)
	}
	return nil
}

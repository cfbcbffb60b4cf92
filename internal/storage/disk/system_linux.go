package disk

import (
	"cmp"
	"errors"
	"os"
	"syscall"
)

const errUnclean = syscall.EUCLEAN

// available counts in fragments. Bsize is only the best size for a transfer, and on virtiofs 256 times as much.
func available(stat *syscall.Statfs_t) int64 {
	return int64(stat.Bavail * uint64(cmp.Or(stat.Frsize, stat.Bsize)))
}

// Sync skips the timestamps, which would cost a second write to the device.
func (f systemFile) Sync() error {
	return f.call("fdatasync", syscall.Fdatasync)
}

func (f systemFile) Resize(size int64) error {
	if err := f.Truncate(size); err != nil {
		return err
	}
	err := f.call("fallocate", func(descriptor int) error { return syscall.Fallocate(descriptor, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (f systemFile) call(name string, call func(descriptor int) error) error {
	err := call(int(f.Fd()))
	for errors.Is(err, syscall.EINTR) {
		err = call(int(f.Fd()))
	}
	if err != nil {
		return &os.PathError{Op: name, Path: f.Name(), Err: err}
	}
	return nil
}

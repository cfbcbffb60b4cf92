// Package disk is the file system as the store sees it: one flat directory.
package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Directory is a flat set of files. Changes to names are durable only after
// Sync. It is safe for concurrent use.
type Directory interface {
	// Create makes an empty file, in place of any other of that name.
	Create(name string) (File, error)
	Open(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// List returns the names in sorted order.
	List() ([]string, error)
	Sync() error
	// Free is the number of bytes that can still be written.
	Free() (int64, error)
	// Path says where a file is, for messages.
	Path(name string) string
}

// File is an open file. Changes to it are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Resize sets a size above zero, and reserves the space where the system can.
	Resize(size int64) error
	Sync() error
}

// System is a Directory of the operating system.
type System struct {
	directory *os.File
	// ReadOnly opens files for reading alone, which a file system still allows after errors, and in a snapshot.
	ReadOnly bool
}

// OpenSystem opens a directory, making it durably if it is missing.
func OpenSystem(path string) (*System, error) {
	if err := makeDirectory(filepath.Clean(path)); err != nil {
		return nil, err
	}
	directory, err := os.Open(path)
	return &System{directory: directory}, err
}

// makeDirectory is os.MkdirAll that syncs the parent of each directory it makes.
func makeDirectory(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := makeDirectory(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// ErrLocked means that another process holds the directory's lock.
var ErrLocked = errors.New("locked by another process")

// Lock claims the directory until Close or the end of the process.
func (s *System) Lock() error {
	err := syscall.Flock(int(s.directory.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

func (s *System) Close() error                 { return s.directory.Close() }
func (s *System) Sync() error                  { return s.directory.Sync() }
func (s *System) Path(name string) string      { return filepath.Join(s.directory.Name(), name) }
func (s *System) Rename(from, to string) error { return os.Rename(s.Path(from), s.Path(to)) }
func (s *System) Remove(name string) error     { return os.Remove(s.Path(name)) }

func (s *System) Create(name string) (File, error) { return s.open(name, os.O_CREATE|os.O_TRUNC) }
func (s *System) Open(name string) (File, error)   { return s.open(name, 0) }

func (s *System) open(name string, flags int) (File, error) {
	if flags |= os.O_RDWR; s.ReadOnly {
		flags = os.O_RDONLY
	}
	file, err := os.OpenFile(s.Path(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return systemFile{file}, nil
}

func (s *System) List() ([]string, error) {
	entries, err := os.ReadDir(s.directory.Name())
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (s *System) Free() (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(s.directory.Name(), &stat)
	return available(&stat), err
}

type systemFile struct{ *os.File }

func (f systemFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

// errSync marks a failure after which nobody knows what is on the disk, whatever its cause.
var errSync = errors.New("a sync has failed")

// Synced syncs a file or a directory.
func Synced(file interface{ Sync() error }) error {
	if err := file.Sync(); err != nil {
		return fmt.Errorf("%w: %w", errSync, err)
	}
	return nil
}

// Passing reports whether an operation failed for lack of space or file descriptors, and may be tried again.
func Passing(err error) bool {
	return Full(err) || !errors.Is(err, errSync) && (errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE))
}

// Unreadable reports whether the device or the file system has failed to give a file's contents. File systems with
// checksums report a bad one as EBADMSG or, on Linux, EUCLEAN.
func Unreadable(err error) bool {
	return errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EBADMSG) || errors.Is(err, syscall.ENODATA) || errors.Is(err, errUnclean)
}

// Full reports whether an operation other than a sync failed for lack of space.
func Full(err error) bool {
	return !errors.Is(err, errSync) && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT))
}

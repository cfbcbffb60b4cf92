//go:build linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warrenmq/warren/internal/cli/perf"
)

const (
	probeFileSize = 64 << 20
	largeWrite    = 1 << 20
	smallWrite    = 1 << 10
	probeTime     = time.Second
)

// diskSpeed is what one writer gets when it syncs after every write.
type diskSpeed struct {
	bytesPerSecond, syncsPerSecond float64
}

func measureDisk(directory string) (speed diskSpeed, err error) {
	file, err := os.Create(filepath.Join(directory, "disk-probe"))
	if err != nil {
		return speed, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	// Overwriting is a disk's best case: no sync has to record a new size or block.
	noise := make([]byte, probeFileSize)
	if _, err := rand.Read(noise); err != nil {
		return speed, err
	}
	if _, err := file.Write(noise); err != nil {
		return speed, err
	}
	if err := file.Sync(); err != nil {
		return speed, err
	}
	large, err := syncedWritesPerSecond(file, noise, largeWrite)
	if err != nil {
		return speed, err
	}
	small, err := syncedWritesPerSecond(file, noise, smallWrite)
	return diskSpeed{bytesPerSecond: large * largeWrite, syncsPerSecond: small}, err
}

func syncedWritesPerSecond(file *os.File, noise []byte, size int) (float64, error) {
	began, writes := time.Now(), 0
	for ; time.Since(began) < probeTime; writes++ {
		offset := writes * size % len(noise)
		if _, err := file.WriteAt(noise[offset:offset+size], int64(offset)); err != nil {
			return 0, err
		}
		if err := syscall.Fdatasync(int(file.Fd())); err != nil {
			return 0, fmt.Errorf("cannot sync %s: %w", file.Name(), err)
		}
	}
	return float64(writes) / time.Since(began).Seconds(), nil
}

// evict has the kernel forget a directory's files, so that a backlog is really read from the disk.
func evict(directory string) error {
	return filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		var file *os.File
		if err == nil && entry.Type().IsRegular() {
			file, err = os.Open(path)
		}
		if file != nil {
			err = errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the broker is running
		}
		return err
	})
}

// restsOnDisk reports whether the disk bounds a rate that Warren achieved.
func (l line) restsOnDisk() bool {
	return l.workload.Kind == perf.Flow && l.workload.Persistent && l.workload.Rate == 0 && !l.workload.FanOut && l.warren.measured()
}

func (d diskSpeed) describe(lines []line) string {
	text := fmt.Sprintf("The disk syncs %s/s in writes of 1 MiB, and %s writes of 1 KiB a second.\n",
		perf.FormatBytes(d.bytesPerSecond), perf.FormatCount(d.syncsPerSecond))
	for _, l := range lines {
		if !l.restsOnDisk() {
			continue
		}
		rate := l.median(l.warren.rounds).Rate
		share, of := rate*float64(l.workload.BodySize*l.workload.Copies)/d.bytesPerSecond, "bytes"
		if l.workload.Unconfirmed == 1 {
			share, of = rate/d.syncsPerSecond, "writes"
		}
		text += fmt.Sprintf("%s: Warren reaches %.0f%% of those %s.\n", l.workload.Name, 100*share, of)
	}
	return text
}

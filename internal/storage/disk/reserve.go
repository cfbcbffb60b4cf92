package disk

import (
	"crypto/rand"
	"io"
	"syscall"
)

// Reserve gives a file a size, and has it take that space. ZFS and APFS set nothing aside for
// bytes that were never written, and may compress zeros, so there it writes random ones.
func Reserve(file File, size int64) error {
	system, isSystem := file.(systemFile)
	if err := file.Resize(size); err != nil || !isSystem {
		return err
	}
	info, err := system.Stat()
	const blockSize = 512 // the unit of Stat_t.Blocks
	if err != nil || info.Sys().(*syscall.Stat_t).Blocks*blockSize >= size {
		return err
	}
	if _, err := io.CopyN(io.NewOffsetWriter(file, 0), rand.Reader, size); err != nil {
		return err
	}
	return file.Sync()
}

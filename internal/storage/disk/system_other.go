//go:build !linux

package disk

import "syscall"

const errUnclean = syscall.EIO

func available(stat *syscall.Statfs_t) int64 { return int64(stat.Bavail * uint64(stat.Bsize)) }
func (f systemFile) Resize(size int64) error { return f.Truncate(size) }

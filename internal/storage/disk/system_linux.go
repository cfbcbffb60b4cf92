package disk

import (
	"cmp"
	"syscall"
)

const errUnclean = syscall.EUCLEAN

// available counts in fragments. Bsize is only the best size for a transfer, and on virtiofs 256 times as much.
func available(stat *syscall.Statfs_t) int64 {
	return int64(stat.Bavail * uint64(cmp.Or(stat.Frsize, stat.Bsize)))
}

//go:build !race

package socket

import (
	"syscall"
	"unsafe"
)

// An ordinary system call tells the scheduler that it may block, which in a quiet process wakes the monitor
// thread. That costs as much as a small read or write itself.

func readSocket(fd int, into []byte) (int, error) { return callRaw(syscall.SYS_READ, fd, into) }

func writeSocket(fd int, data []byte) (int, error) { return callRaw(syscall.SYS_WRITE, fd, data) }

func callRaw(call uintptr, fd int, data []byte) (int, error) {
	moved, _, errno := syscall.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	if errno != 0 {
		return 0, errno
	}
	return int(moved), nil
}

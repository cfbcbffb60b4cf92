//go:build !linux || race

package socket

import "syscall"

// The race detector sees only the buffers of ordinary calls.
var readSocket, writeSocket = syscall.Read, syscall.Write

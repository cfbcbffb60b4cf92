//go:build !linux

package harness

import "syscall"

// dieWithParent has no means outside Linux, where clean-ups have to do.
func dieWithParent() *syscall.SysProcAttr { return nil }

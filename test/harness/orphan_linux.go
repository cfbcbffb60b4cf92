package harness

import "syscall"

// dieWithParent covers the endings that run no clean-up, such as a test time-out.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

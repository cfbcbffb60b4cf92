//go:build faults

package disks_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// outerVariable marks the process inside the namespace, and names the namespace that it came from.
const outerVariable = "DISKS_OUTER_NAMESPACE"

// TestMain runs the tests in a mount namespace of their own. Nobody else sees their mounts, which end with them.
func TestMain(m *testing.M) {
	namespace, err := os.Readlink("/proc/self/ns/mnt")
	if outer := os.Getenv(outerVariable); err == nil && outer != "" && outer != namespace {
		harness.Main(m)
		return
	}
	if err == nil {
		runtime.LockOSThread() // Pdeathsig watches the thread.
		command := exec.Command("/proc/self/exe", os.Args[1:]...)
		command.Env, command.Stdout, command.Stderr = append(os.Environ(), outerVariable+"="+namespace), os.Stdout, os.Stderr
		// With Unshareflags, Go also stops mounts from spreading to the outer namespace.
		command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		err = command.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests in a mount namespace, which takes root:", err)
		os.Exit(1)
	}
}

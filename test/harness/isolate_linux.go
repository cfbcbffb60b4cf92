package harness

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// preparedVariable marks the process inside the namespace, and holds what prepare returned.
const preparedVariable = "HARNESS_PREPARED"

// Isolate makes a top-level test parallel, and runs its body in a process whose
// network has nothing but a loopback of its own. Every port is free there, and
// no other host can be reached. prepare runs outside, where it can download and
// compile, and the body is given its result.
func Isolate(t *testing.T, prepare func() string, body func(prepared string)) {
	t.Helper()
	if prepared, inside := os.LookupEnv(preparedVariable); inside {
		raiseLoopback(t)
		body(prepared)
		return
	}
	t.Parallel()
	binary, err := build()
	Check(t, err)
	self, err := os.Executable()
	Check(t, err)

	command := exec.CommandContext(t.Context(), self, "-test.v", "-test.run", "^"+regexp.QuoteMeta(t.Name())+"$")
	command.Env = append(os.Environ(), preparedVariable+"="+prepare(), binaryVariable+"="+binary, "TMPDIR="+t.TempDir())
	command.SysProcAttr = newNetwork()
	command.WaitDelay = time.Second
	var printed strings.Builder
	command.Stdout, command.Stderr = &printed, &printed

	runtime.LockOSThread() // As in startProcess.
	defer runtime.UnlockOSThread()
	forking.Lock()
	err = command.Start()
	forking.Unlock()
	if err != nil {
		t.Fatalf("create a network namespace, which takes root or unprivileged user namespaces: %v", err)
	}
	err = command.Wait()
	t.Logf("in the namespace:\n%s", &printed)
	Check(t, err)
	if !strings.Contains(printed.String(), "--- PASS: "+t.Name()+" (") {
		t.Fatal("the test did not run in the namespace")
	}
}

// newNetwork asks for a network namespace, which ends with its last process.
func newNetwork() *syscall.SysProcAttr {
	attributes := dieWithParent()
	attributes.Cloneflags = syscall.CLONE_NEWNET
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

// raiseLoopback refuses a namespace that is not fresh: in a fresh one, every interface is down.
func raiseLoopback(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	Check(t, err)
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is set, but interface %s is up: this is no fresh network namespace", preparedVariable, found.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	Check(t, err)
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	Check(t, err)
	request.SetUint16(unix.IFF_UP)
	Check(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

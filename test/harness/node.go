package harness

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Node is a `warren serve` that can be started any number of times. Its fields
// are read at each start, and empty ones are left off the command line.
type Node struct {
	Name           string
	DataDirectory  string
	AMQPAddress    string
	HTTPAddress    string
	StreamAddress  string
	ClusterAddress string
	Secret         string
	Join           []string
	Flags          []string
	// Environment holds further variables, as NAME=value.
	Environment []string
	// Proxy, if set, is advertised in place of ClusterAddress.
	Proxy *Proxy
	// Binary, if set, is run in place of the usual build.
	Binary string
	// Wrapper is a command that is given the node's command line, and must exec it.
	Wrapper []string

	t    testing.TB
	runs []*process
}

// NewNode prepares a node without a cluster port, and does not start it.
func NewNode(t testing.TB, name string, flags ...string) *Node {
	t.Helper()
	n := &Node{
		t: t, Name: name, Flags: flags,
		DataDirectory: filepath.Join(t.TempDir(), name),
		AMQPAddress:   ReserveAddress(t),
		HTTPAddress:   ReserveAddress(t),
	}
	t.Cleanup(n.finish)
	return n
}

// StartNode starts a node that runs alone.
func StartNode(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := NewNode(t, "n1", flags...)
	n.Start()
	return n
}

// URL is where AMQP clients connect.
func (n *Node) URL() string { return "amqp://guest:guest@" + n.AMQPAddress + "/" }

// Start launches the node and waits until it serves.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.AwaitReady()
}

// Launch starts the process without waiting, for a node that needs others
// before it can serve.
func (n *Node) Launch() {
	n.t.Helper()
	if n.Running() {
		n.t.Fatalf("%s is running already", n.Name)
	}
	binary, err := build()
	Check(n.t, err)
	environment := slices.Clone(n.Environment)
	if n.Secret != "" {
		environment = append(environment, "WARREN_CLUSTER_SECRET="+n.Secret)
	}
	command := slices.Concat(n.Wrapper, []string{cmp.Or(n.Binary, binary)}, n.arguments())
	run, err := startProcess(command[0], command[1:], environment)
	Check(n.t, err)
	n.runs = append(n.runs, run)
}

func (n *Node) arguments() []string {
	arguments := []string{"serve", "--name", n.Name, "--data-dir", n.DataDirectory}
	if n.AMQPAddress != "" {
		arguments = append(arguments, "--amqp", n.AMQPAddress)
	}
	if n.StreamAddress != "" {
		arguments = append(arguments, "--stream", n.StreamAddress)
	}
	if n.HTTPAddress != "" {
		arguments = append(arguments, "--http", n.HTTPAddress)
	}
	if n.ClusterAddress != "" {
		arguments = append(arguments, "--cluster", n.ClusterAddress)
	}
	if n.Proxy != nil {
		arguments = append(arguments, "--advertise", n.Proxy.Address)
	}
	if len(n.Join) > 0 {
		arguments = append(arguments, "--join", strings.Join(n.Join, ","))
	}
	return append(arguments, n.Flags...)
}

// Advertised is the address at which other nodes reach this one.
func (n *Node) Advertised() string {
	if n.Proxy != nil {
		return n.Proxy.Address
	}
	return n.ClusterAddress
}

// AwaitReady waits until the AMQP port is open.
func (n *Node) AwaitReady() {
	n.t.Helper()
	run := n.current()
	select {
	case <-run.ready:
	case <-run.exited:
		n.t.Fatalf("%s ended before it was ready", n.Name)
	case <-time.After(Patience):
		n.t.Fatalf("%s was not ready after %v", n.Name, Patience)
	}
}

// AwaitClusterPort waits until a node that may not be able to serve yet can be
// reached by the others.
func (n *Node) AwaitClusterPort() {
	n.t.Helper()
	Eventually(n.t, func() error {
		socket, err := net.Dial("tcp", n.ClusterAddress)
		if err != nil {
			return err
		}
		return socket.Close()
	})
}

// Ready reports whether the latest run has opened its AMQP port.
func (n *Node) Ready() bool { return isClosed(n.current().ready) }

// Running reports whether the process exists, frozen or not.
func (n *Node) Running() bool { return len(n.runs) > 0 && !isClosed(n.current().exited) }

// Pid is the process id of the latest run.
func (n *Node) Pid() int { return n.current().command.Process.Pid }

// Log is what the latest run has written to standard error.
func (n *Node) Log() string { return n.current().output() }

// Kill is kill -9. It returns once the ports are closed.
func (n *Node) Kill() {
	n.t.Helper()
	n.signal(syscall.SIGKILL)
	n.AwaitExit()
}

// KillAll kills nodes at the same moment, as a power cut does.
func KillAll(nodes ...*Node) {
	for _, n := range nodes {
		n.signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.AwaitExit()
	}
}

// Stop asks for a clean shutdown and requires that it succeeds.
func (n *Node) Stop() {
	n.t.Helper()
	n.signal(syscall.SIGTERM)
	Equal(n.t, n.Name+"'s exit status after SIGTERM", n.AwaitExit(), 0)
}

// AwaitExit waits until the process has ended and returns its status.
func (n *Node) AwaitExit() int {
	n.t.Helper()
	run := n.current()
	select {
	case <-run.exited:
	case <-time.After(Patience):
		n.t.Fatalf("%s was still running after %v", n.Name, Patience)
	}
	run.expectedExit = true
	return run.command.ProcessState.ExitCode()
}

// Freeze suspends the process. Its sockets stay open and fall silent.
func (n *Node) Freeze() {
	n.t.Helper()
	n.signal(syscall.SIGSTOP)
	// The signal only asks; threads run on until the kernel reports the stop.
	var status syscall.WaitStatus
	_, err := syscall.Wait4(n.Pid(), &status, syscall.WUNTRACED, nil)
	Check(n.t, err)
}

// Thaw resumes a frozen process.
func (n *Node) Thaw() {
	n.t.Helper()
	n.signal(syscall.SIGCONT)
}

// Wipe removes the data directory of a node that is not running.
func (n *Node) Wipe() {
	n.t.Helper()
	if n.Running() {
		n.t.Fatalf("%s is running", n.Name)
	}
	Check(n.t, os.RemoveAll(n.DataDirectory))
}

func (n *Node) current() *process { return n.runs[len(n.runs)-1] }

func (n *Node) signal(signal syscall.Signal) {
	n.t.Helper()
	if err := n.current().command.Process.Signal(signal); err != nil {
		n.t.Fatalf("signal %s: %v", n.Name, err)
	}
}

func (n *Node) finish() {
	for i, run := range n.runs {
		if isClosed(run.exited) && !run.expectedExit {
			n.t.Errorf("run %d of %s ended by itself: %v", i+1, n.Name, run.command.ProcessState)
		}
		run.kill()
		if report := crashReport.FindString(run.output()); report != "" {
			n.t.Errorf("run %d of %s logged %q", i+1, n.Name, report)
		}
	}
	if n.t.Failed() {
		for i, run := range n.runs {
			n.t.Logf("log of %s, run %d:\n%s", n.Name, i+1, run.output())
		}
	}
}

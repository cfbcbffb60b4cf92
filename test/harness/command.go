package harness

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Command runs a client command, such as `warren queue list`, against this
// node. It returns all that was printed and the exit status.
func (n *Node) Command(arguments ...string) (output string, status int) {
	n.t.Helper()
	return n.Begin(arguments...).Wait()
}

// Invocation is a client command that has been started.
type Invocation struct {
	t       testing.TB
	command *exec.Cmd
	printed strings.Builder
}

// Begin starts a client command against this node, and does not wait for it.
func (n *Node) Begin(arguments ...string) *Invocation {
	n.t.Helper()
	binary, err := build()
	Check(n.t, err)
	ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
	n.t.Cleanup(cancel)
	i := &Invocation{t: n.t, command: exec.CommandContext(ctx, binary, arguments...)}
	i.command.Env = cleanEnvironment("WARREN_URL=http://guest:guest@" + n.HTTPAddress)
	i.command.Stdout, i.command.Stderr = &i.printed, &i.printed
	forking.Lock()
	err = i.command.Start()
	forking.Unlock()
	Check(n.t, err)
	return i
}

// Interrupt is Ctrl-C.
func (i *Invocation) Interrupt() {
	i.t.Helper()
	Check(i.t, i.command.Process.Signal(os.Interrupt))
}

// Wait returns all that the command printed, and its exit status.
func (i *Invocation) Wait() (output string, status int) {
	i.t.Helper()
	if err := i.command.Wait(); err != nil && i.command.ProcessState.ExitCode() < 0 {
		i.t.Fatalf("warren %s: %v\n%s", strings.Join(i.command.Args[1:], " "), err, i.printed.String())
	}
	return i.printed.String(), i.command.ProcessState.ExitCode()
}

package harness

import (
	"context"
	"os/exec"
	"strings"
)

// Command runs a client command, such as `warren queue list`, against this
// node. It returns all that was printed and the exit status.
func (n *Node) Command(arguments ...string) (output string, status int) {
	n.t.Helper()
	binary, err := build()
	Check(n.t, err)
	ctx, cancel := context.WithTimeout(n.t.Context(), Patience)
	defer cancel()
	var printed strings.Builder
	command := exec.CommandContext(ctx, binary, arguments...)
	command.Env = cleanEnvironment("WARREN_URL=http://guest:guest@" + n.HTTPAddress)
	command.Stdout, command.Stderr = &printed, &printed
	forking.Lock()
	err = command.Start()
	forking.Unlock()
	Check(n.t, err)
	if err := command.Wait(); err != nil && command.ProcessState.ExitCode() < 0 {
		n.t.Fatalf("warren %s: %v\n%s", strings.Join(arguments, " "), err, printed.String())
	}
	return printed.String(), command.ProcessState.ExitCode()
}

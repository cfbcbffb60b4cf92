package harness

import (
	"fmt"
	"slices"
	"strings"
)

// AwaitLog waits until the latest run has logged one line with all these parts.
func (n *Node) AwaitLog(parts ...string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		for line := range strings.Lines(n.Log()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return nil
			}
		}
		return fmt.Errorf("%s has logged no line with %q", n.Name, parts)
	})
}

// Logs is what all runs have written to standard error.
func (n *Node) Logs() string {
	var logs strings.Builder
	for i, run := range n.runs {
		fmt.Fprintf(&logs, "== run %d\n%s", i+1, run.output())
	}
	return logs.String()
}

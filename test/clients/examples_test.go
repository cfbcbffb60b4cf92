//go:build clients

package clients_test

import (
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/harness"
)

func TestExamples(t *testing.T) {
	nodes := startCluster(t).Nodes
	built := t.TempDir()
	goTool(t, "build", "-buildvcs=false", "-o", built, inRepository("examples/go")+"/...")

	commands := []func(role string) []string{
		func(role string) []string { return []string{filepath.Join(built, role)} },
		func(role string) []string { return []string{python, inRepository("examples/python/" + role + ".py")} },
		func(role string) []string { return []string{"node", inRepository("examples/node/" + role + ".js")} },
	}
	// They share one queue, so their declarations have to agree.
	for _, command := range commands {
		publisher, worker := append(command("publisher"), "one", "two"), command("worker")
		harness.Equal(t, "publisher's output", run(t, nodes[0], publisher[0], publisher[1:]...), "sent one\nsent two\n")
		working := prepare(t, nodes[1], worker[0], worker[1:]...).start()
		working.awaitOutput("done one\ndone two\n")
		nodes[2].AwaitDepth("tasks", 0, 0)

		harness.Check(t, working.command.Process.Kill())
		nodes[2].AwaitQueue("tasks", "no worker", func(queue schema.Queue) bool { return queue.Consumers == 0 })
	}
}

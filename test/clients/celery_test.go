//go:build clients

package clients_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// parkedTasks is how many tasks celery_caller.py leaves waiting for an hour.
const parkedTasks = 10

func TestCelery(t *testing.T) {
	node, stopWorker := exerciseCelery(t, "classic")
	// On classic queues the worker holds countdown tasks, and raises its global prefetch for each.
	node.AwaitDepth("celery", 0, parkedTasks)
	stopWorker()
	node.AwaitDepth("celery", parkedTasks, 0)
}

func TestCeleryOnQuorumQueues(t *testing.T) {
	node, stopWorker := exerciseCelery(t, "quorum")
	node.AwaitDepth("celery", 0, 0)
	// Here they wait in a ladder of queues, where an hour starts on the rung of 2^11 seconds.
	node.AwaitDepth("celery_delayed_11", parkedTasks, 0)
	stopWorker()
}

// exerciseCelery gives the worker, the caller and the operator a node each.
func exerciseCelery(t *testing.T, queueType string) (observer *harness.Node, stopWorker func()) {
	nodes := startCluster(t).Nodes
	start := func(node *harness.Node, arguments ...string) *program {
		p := prepare(t, node, python, arguments...)
		p.command.Env = append(p.command.Env, "QUEUE_TYPE="+queueType)
		return p.start()
	}
	worker := start(nodes[0], "-m", "celery", "-A", "celery_tasks", "worker", "-n", "worker@test", "-c", "2", "-l", "info")
	worker.awaitOutput("worker@test ready.")
	harness.Equal(t, "type of the task queue", nodes[0].Queue("celery").Type, queueType)

	caller := start(nodes[1], "testdata/celery_caller.py", fmt.Sprint(parkedTasks))
	harness.Match(t, "output", caller.awaitSuccess(), "…passed\n")

	// With a destination, the command ends at the answer and not at the time-out.
	ping := start(nodes[2], "-m", "celery", "-A", "celery_tasks", "inspect", "ping", "-d", "worker@test", "-t", "30")
	harness.Match(t, "inspect ping", ping.awaitSuccess(), "…worker@test: OK…pong…")

	return nodes[2], func() {
		harness.Check(t, worker.command.Process.Signal(syscall.SIGTERM))
		// Celery reconnects after a broker's error, which would otherwise hide it.
		if strings.Contains(worker.awaitSuccess(), "Traceback") {
			t.Fatal("the worker logged an exception")
		}
	}
}

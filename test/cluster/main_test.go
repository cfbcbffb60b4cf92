// Package cluster_test checks what clients and operators see of real Warren
// processes that keep one copy of each queue: where queues go, and what happens
// when nodes join, die, freeze, lose their links or run out of disk.
package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// never is a time-out that no test lives to see.
const never = "10m"

// durableOn declares a durable queue that lives on that node and holds these messages.
func durableOn(t *testing.T, node *harness.Node, name string, bodies ...string) client.Queue {
	t.Helper()
	return declareOn(t, node, client.Queue{Name: name, Durable: true}, bodies...)
}

// declareOn returns the queue as it must be declared again.
func declareOn(t *testing.T, node *harness.Node, queue client.Queue, bodies ...string) client.Queue {
	t.Helper()
	queue.Arguments = client.Locator("client-local")
	channel := client.Open(t, node.URL())
	channel.Declare(queue)
	channel.Send("", queue.Name, bodies...)
	harness.Check(t, channel.Connection.Close())
	harness.Equal(t, "node of "+queue.Name, node.Queue(queue.Name).Node, node.Name)
	return queue
}

// declareMany declares durable queues whose names start with prefix.
func declareMany(t *testing.T, node *harness.Node, prefix string, count int, arguments amqp091.Table) {
	t.Helper()
	channel := client.Open(t, node.URL())
	for i := range count {
		channel.Declare(client.Queue{Name: fmt.Sprint(prefix, "-", i), Durable: true, Arguments: arguments})
	}
}

// owned counts by node the queues whose names start with prefix.
func owned(observer *harness.Node, prefix string) map[string]int {
	counts := map[string]int{}
	for _, queue := range observer.Queues() {
		if strings.HasPrefix(queue.Name, prefix) {
			counts[queue.Node]++
		}
	}
	return counts
}

// eachRole runs a test twice, since losing the Raft leader adds an election to
// all that follows.
func eachRole(t *testing.T, flags []string, test func(t *testing.T, cluster *harness.Cluster, victim *harness.Node)) {
	for role, choose := range map[string]func(*harness.Cluster) *harness.Node{
		"leader": (*harness.Cluster).Leader, "follower": (*harness.Cluster).Follower,
	} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, 3, flags...)
			test(t, cluster, choose(cluster))
		})
	}
}

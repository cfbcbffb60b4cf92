// Package replication_test checks what clients and operators see of real Warren
// processes that keep several copies of a queue.
package replication_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func TestMain(m *testing.M) { harness.Main(m) }

// never is a time-out that no test lives to see.
const never = "10m"

var (
	// promptRepair replaces a lost copy within a test's time.
	promptRepair = []string{"--repair-after", "2s", "--urgent-repair-after", "500ms"}
	// noRepair keeps a queue on its first nodes, so a test knows which to spare.
	noRepair = []string{"--repair-after", never, "--urgent-repair-after", never}
)

func factor(copies int) amqp091.Table { return amqp091.Table{"x-replication-factor": int32(copies)} }

// replicated is a durable queue, and a node to watch it from.
type replicated struct {
	name    string
	cluster *harness.Cluster
	// observer is a node that the test keeps running.
	observer *harness.Node
}

// declareOn declares a durable queue that this node owns at first.
func declareOn(t *testing.T, cluster *harness.Cluster, owner *harness.Node, name string, arguments amqp091.Table) *replicated {
	t.Helper()
	local := client.Locator("client-local")
	maps.Copy(local, arguments)
	client.Open(t, owner.URL()).Declare(client.Queue{Name: name, Durable: true, Arguments: local})
	harness.Equal(t, "owner of "+name, owner.Queue(name).Node, owner.Name)
	return &replicated{name: name, cluster: cluster, observer: owner}
}

func hasCopies(queue schema.Queue, count int, without ...*harness.Node) bool {
	return queue.State == "running" && len(queue.Online) == count && slices.Contains(queue.Online, queue.Node) &&
		!slices.ContainsFunc(without, func(node *harness.Node) bool { return slices.Contains(queue.Online, node.Name) })
}

// awaitInSync waits until the queue runs on that many copies, none of them on
// the given nodes, and returns the copies with the owner first.
func (r *replicated) awaitInSync(count int, without ...*harness.Node) (copies []*harness.Node) {
	var seen schema.Queue
	r.observer.AwaitQueue(r.name, fmt.Sprintf("%d copies in sync, on none of %q", count, names(without)), func(queue schema.Queue) bool {
		seen = queue
		return hasCopies(queue, count, without...)
	})
	copies = append(copies, r.cluster.Node(seen.Node))
	for _, name := range seen.Online {
		if name != seen.Node {
			copies = append(copies, r.cluster.Node(name))
		}
	}
	return copies
}

// names is in the form of Cluster.Holders.
func names(nodes []*harness.Node) string {
	var list []string
	for _, node := range nodes {
		list = append(list, node.Name)
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

// pair is a queue of two copies on three nodes. Clients use the third, gateway.
type pair struct {
	*replicated
	owner, backup, gateway *harness.Node
}

func startPair(t *testing.T, flags ...string) pair {
	t.Helper()
	cluster := harness.StartCluster(t, 3, flags...)
	return newPair(t, cluster, cluster.Follower(), factor(2))
}

func newPair(t *testing.T, cluster *harness.Cluster, owner *harness.Node, arguments amqp091.Table) pair {
	t.Helper()
	queue := declareOn(t, cluster, owner, "orders", arguments)
	copies := queue.awaitInSync(2)
	queue.observer = cluster.Others(copies...)[0]
	return pair{queue, copies[0], copies[1], queue.observer}
}

func (p pair) startTraffic(t *testing.T) *traffic.Flow {
	t.Helper()
	return traffic.Start(t, p.name, p.gateway.URL(), p.gateway.URL())
}

// bounce kills the owner, lets the other copy take over and brings the first back in sync.
func (p pair) bounce() {
	owner := p.awaitInSync(2)[0]
	owner.Kill()
	p.awaitInSync(1, owner)
	owner.Start()
	p.awaitInSync(2)
}

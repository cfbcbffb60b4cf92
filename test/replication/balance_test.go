package replication_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// declareFilled declares queues that each hold their own name, and returns the names.
func declareFilled(channel *client.Channel, count, copies int) (queues []string) {
	for i := range count {
		name := channel.Declare(client.Queue{Name: fmt.Sprint("queue-", i), Durable: true, Arguments: factor(copies)})
		channel.Send("", name, name)
		queues = append(queues, name)
	}
	return queues
}

// awaitEven waits until every queue has all its copies on these nodes, and each
// node is within one of its share of the owners and of the copies.
func awaitEven(t *testing.T, nodes []*harness.Node, copies int) {
	t.Helper()
	harness.Eventually(t, func() error {
		queues, owned, held := nodes[0].Queues(), map[string]int{}, map[string]int{}
		for _, queue := range queues {
			if !hasCopies(queue, copies) || len(queue.Members) != copies {
				return fmt.Errorf("want %d copies in sync: %+v", copies, queue)
			}
			owned[queue.Node]++
			for _, name := range queue.Online {
				held[name]++
			}
		}
		share := len(queues) / len(nodes)
		near := func(got, want int) bool { return want-1 <= got && got <= want+1 }
		for _, node := range nodes {
			if len(held) != len(nodes) || !near(owned[node.Name], share) || !near(held[node.Name], share*copies) {
				return fmt.Errorf("want an even spread over %s, got owners %v and copies %v", names(nodes), owned, held)
			}
		}
		return nil
	})
}

func TestLostNodesQueuesSpreadOverAllTheOthers(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5, promptRepair...)
	victim := cluster.Node("n5")
	channel := client.Open(t, cluster.Node("n1").URL())
	queues := declareFilled(channel, 60, 2)
	awaitEven(t, cluster.Nodes, 2)

	victim.Kill()
	awaitEven(t, cluster.Others(victim), 2)
	for _, queue := range queues {
		channel.ExpectContents(queue, queue)
	}
}

func TestOwnershipEvensOutAfterARollingRestart(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, noRepair...)
	queues := declareFilled(client.Open(t, cluster.Node("n1").URL()), 18, 2)
	for _, node := range cluster.Nodes {
		node.Stop()
		cluster.Start()
		for _, queue := range queues {
			(&replicated{queue, cluster, node}).awaitInSync(2)
		}
	}
	awaitEven(t, cluster.Nodes, 2)
	channel := client.Open(t, cluster.Node("n1").URL())
	for _, queue := range queues {
		harness.Equal(t, "redelivered in "+queue, client.Flags(channel.ExpectContents(queue, queue)), "-")
	}
}

func TestAQueueFollowsItsClientsToANodeWithACopy(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	name := client.Open(t, cluster.Node("n1").URL()).Declare(client.Queue{Name: "followed", Durable: true, Arguments: factor(2)})
	other := cluster.Others(cluster.Node(cluster.Node("n1").Queue(name).Node))[0]
	flow := traffic.Start(t, name, other.URL(), other.URL())
	other.AwaitQueue(name, "owned by its clients' node", func(queue schema.Queue) bool { return queue.Node == other.Name })
	flow.AwaitProgress()
	flow.FinishUndisturbed()
}

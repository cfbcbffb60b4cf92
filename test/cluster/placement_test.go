package cluster_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestQueuesDeclaredThroughOneNodeSpreadEvenly(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	gateway := cluster.Follower()
	declareMany(t, gateway, "first", 30, nil)
	for _, node := range cluster.Nodes {
		harness.Equal(t, "queues seen by "+node.Name, fmt.Sprint(owned(node, "first")), "map[n1:10 n2:10 n3:10]")
	}

	// A new node takes every new queue until it has its share, and no old one moves.
	cluster.Add()
	declareMany(t, gateway, "second", 10, client.Locator("balanced"))
	harness.Equal(t, "new queues", fmt.Sprint(owned(gateway, "second")), "map[n4:10]")
	harness.Equal(t, "old queues", fmt.Sprint(owned(gateway, "first")), "map[n1:10 n2:10 n3:10]")
}

func TestLocatorsOverrideTheBalance(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	crowded := cluster.Node("n2")
	declareMany(t, crowded, "local", 40, client.Locator("client-local"))
	harness.Equal(t, "client-local queues", fmt.Sprint(owned(crowded, "local")), "map[n2:40]")

	// Balance would give the crowded node none of these. Chance leaves a node
	// out once in ten billion runs.
	declareMany(t, crowded, "random", 60, client.Locator("random"))
	harness.Equal(t, "nodes with random queues", len(owned(crowded, "random")), 3)

	exclusive := client.Open(t, crowded.URL()).Declare(client.Queue{Exclusive: true, Arguments: client.Locator("balanced")})
	harness.Equal(t, "node of an exclusive queue", crowded.Queue(exclusive).Node, crowded.Name)
}

func TestMessagesAreOnTheirOwnersDiskAndNoOther(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	for _, owner := range cluster.Nodes {
		queue, body := durableOn(t, owner, "on-"+owner.Name), client.Name("payload")
		others := cluster.Others(owner)
		client.Open(t, others[0].URL()).Send("", queue.Name, body)
		client.Open(t, others[1].URL()).Subscribe(queue.Name).Expect(body)
		harness.Equal(t, "disks with the message of "+queue.Name, cluster.Holders(body), owner.Name)
	}
}

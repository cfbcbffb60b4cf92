package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestBacklogSurvivesAKillAndItsSpaceReturnsAfterAcks(t *testing.T) {
	t.Parallel()
	// Several times what a node keeps in memory or in its journal.
	const count, size = 512, 256 << 10
	// What may stay behind: the journal's working files.
	const slack = 24 << 20
	padding := strings.Repeat("x", size)
	node := harness.StartNode(t)
	queue := durableOn(t, node, "backlog").Name
	empty := node.DiskUsage()
	channel := client.Open(t, node.URL())
	for numbers := range slices.Chunk(client.Numbers(0, count), 32) {
		for i := range numbers {
			numbers[i] += padding
		}
		channel.Send("", queue, numbers...)
	}
	node.Kill()
	if used := node.DiskUsage(); used < count*size {
		t.Fatalf("%d bytes on disk cannot hold a backlog of %d", used, count*size)
	}

	node.Start()
	channel = client.Open(t, node.URL())
	channel.Prefetch(32)
	consumer := channel.Subscribe(queue)
	for _, number := range client.Numbers(0, count) {
		harness.Check(t, consumer.Expect(number + padding)[0].Ack(false))
	}
	harness.Eventually(t, func() error {
		if used := node.DiskUsage(); used > empty+slack {
			return fmt.Errorf("%d bytes are in use with no message left, against %d at first", used, empty)
		}
		return nil
	})
}

func TestFullDiskBlocksOnlyThePublishersToItsQueues(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--owner-timeout", never)
	full, gateway := cluster.Node("n3"), cluster.Node("n1")
	queue := durableOn(t, full, "stuck", "0", "1").Name
	full.Stop()
	full.Flags = append(full.Flags, "--disk-free-limit", "900TB")
	cluster.Start()
	harness.Eventually(t, func() error {
		if member := gateway.Members()[full.Name]; !member.DiskFreeAlarm || member.DiskFree >= member.DiskFreeLimit {
			return fmt.Errorf("no disk alarm in %+v", member)
		}
		return nil
	})
	bystander := client.Open(t, gateway.URL())
	bystander.Connection.AwaitUp(queue, full.Name)

	publishers := []*client.Channel{client.Open(t, full.URL()), client.Open(t, gateway.URL())}
	for _, publisher := range publishers {
		waiting := publisher.Post("", queue, "waits")
		go flood(publisher, queue)
		notice := harness.Await(t, "connection.blocked", publisher.Connection.Blocked)
		harness.Equal(t, "blocked", notice.Active, true)
		harness.Match(t, "reason", notice.Reason, "…disk…")
		publisher.ExpectUnanswered(waiting)
	}

	bystander.ExpectContents(queue, "0", "1")
	declareMany(t, gateway, "new", 6, nil)
	harness.Equal(t, "new queues on the full node", owned(gateway, "new")[full.Name], 0)
	client.Open(t, full.URL()).Send("", "new-0", "through the full node")
	bystander.ExpectContents("new-0", "through the full node")

	harness.Check(t, client.Failure(bystander.QueueDelete(queue, false, false, false)))
	for _, publisher := range publishers {
		harness.Equal(t, "blocked", harness.Await(t, "connection.unblocked", publisher.Connection.Blocked).Active, false)
	}
}

// flood publishes more than a gateway holds back for one connection. It ends
// with the connection at the latest.
func flood(channel *client.Channel, queue string) {
	message := client.Persistent(strings.Repeat("x", 128<<10))
	for range 512 {
		if channel.Publish("", queue, false, false, message) != nil {
			return
		}
	}
}

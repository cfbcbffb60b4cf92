package replication_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestCleanShutdownPassesOnTheExactState(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, "acked", "requeued", "held", "fresh", "fresher")
	acked, requeued, held := channel.Take(queue.name, "acked"), channel.Take(queue.name, "requeued"), channel.Take(queue.name, "held")
	harness.Check(t, acked.Ack(false))
	harness.Check(t, requeued.Reject(true))
	channel.ExpectReady(queue.name, 3)

	queue.owner.Stop()
	harness.Equal(t, "owner", queue.awaitInSync(1, queue.owner)[0].Name, queue.backup.Name)
	harness.Equal(t, "redelivered", client.Flags(channel.ExpectContents(queue.name, "requeued", "fresh", "fresher")), "R--")
	harness.Check(t, held.Ack(false))
	queue.gateway.AwaitDepth(queue.name, 0, 0)
}

func TestCleanShutdownsUnderLoadFlagNothing(t *testing.T) {
	t.Parallel()
	// A failover by suspicion would rightly flag messages, so none may happen.
	queue := startPair(t, slices.Concat(noRepair, []string{"--suspect-after", "5s"})...)
	flow := queue.startTraffic(t)
	for range 2 {
		owner := queue.awaitInSync(2)[0]
		owner.Stop()
		flow.AwaitProgress()
		queue.awaitInSync(1, owner)
		queue.cluster.Start()
	}
	flow.FinishUndisturbed()
	flow.ExpectNoRedelivery()
}

func TestReturningCopyLearnsWhatItMissed(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, client.Numbers(0, 100)...)
	queue.backup.Kill()
	channel.Send("", queue.name, client.Numbers(100, 200)...)
	for _, body := range client.Numbers(0, 50) {
		harness.Check(t, channel.Take(queue.name, body).Ack(false))
	}
	queue.awaitInSync(1, queue.backup)

	queue.backup.Start()
	harness.Equal(t, "copies", names(queue.awaitInSync(2)), names(queue.cluster.Others(queue.gateway)))
	queue.owner.Kill()
	channel.ExpectContents(queue.name, client.Numbers(50, 200)...)
}

func TestRollingRestartThatWaitsOnlyForPortsKeepsTransientQueues(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, noRepair...)
	channel, queues := client.Open(t, cluster.Node("n1").URL()), client.Numbers(0, 6)
	for _, queue := range queues {
		channel.Declare(client.Queue{Name: queue, Arguments: factor(2)})
		channel.Send("", queue, "kept")
	}
	for _, node := range cluster.Nodes {
		node.Stop()
		node.Start()
	}
	channel = client.Open(t, cluster.Node("n1").URL())
	for _, queue := range queues {
		channel.ExpectContents(queue, "kept")
	}
}

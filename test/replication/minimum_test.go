package replication_test

import (
	"slices"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func startStrictPair(t *testing.T, flags ...string) pair {
	t.Helper()
	cluster := harness.StartCluster(t, 3, flags...)
	return newPair(t, cluster, cluster.Leader(), amqp091.Table{"x-replication-factor": int32(2), "x-min-copies": int32(2)})
}

func TestBelowTheMinimumPublishesWaitForARebuiltCopy(t *testing.T) {
	t.Parallel()
	// Long enough that a confirm which did not wait would find the disk empty.
	queue := startStrictPair(t, "--repair-after", never, "--urgent-repair-after", "2s")
	channel, body := client.Open(t, queue.gateway.URL()), client.Name("payload")
	queue.backup.Kill()
	channel.Send("", queue.name, body)
	harness.Equal(t, "disks with the message", queue.cluster.Holders(body), names(queue.cluster.Others(queue.backup)))
}

func TestBelowTheMinimumPublishesTimeOutAndDeliveriesGoOn(t *testing.T) {
	t.Parallel()
	queue := startStrictPair(t, slices.Concat(noRepair, []string{"--owner-timeout", "3s"})...)
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, "0", "1")
	queue.backup.Kill()
	queue.awaitInSync(1, queue.backup)

	harness.Equal(t, "acked on one copy", channel.Offer("", queue.name, false, client.Persistent("refused")), false)
	channel.Prefetch(1)
	consumer := channel.Subscribe(queue.name)
	for _, body := range []string{"0", "1"} {
		harness.Check(t, consumer.Expect(body)[0].Ack(false))
	}

	queue.backup.Start()
	queue.awaitInSync(2)
	channel.Send("", queue.name, "2")
	// A nack does not promise that the message was dropped.
	delivery := consumer.Next()
	if string(delivery.Body) == "refused" {
		harness.Check(t, delivery.Ack(false))
		delivery = consumer.Next()
	}
	harness.Equal(t, "next message", string(delivery.Body), "2")
}

func TestThreeCopiesNeedTwoByDefault(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 5, slices.Concat(noRepair, []string{"--owner-timeout", "3s"})...)
	queue := declareOn(t, cluster, cluster.Leader(), "orders", factor(3))
	copies := queue.awaitInSync(3)
	channel := client.Open(t, cluster.Others(copies...)[0].URL())
	copies[1].Kill()
	channel.Send("", queue.name, "on two copies")
	copies[2].Kill()
	harness.Equal(t, "acked on one copy", channel.Offer("", queue.name, false, client.Persistent("refused")), false)
	channel.Take(queue.name, "on two copies")
}

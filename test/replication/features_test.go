package replication_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// startPairOf is startPair for a queue with other properties.
func startPairOf(t *testing.T, queue client.Queue) pair {
	t.Helper()
	cluster := harness.StartCluster(t, 3, noRepair...)
	queue.Name, queue.Arguments = "orders", factor(2)
	described := &replicated{name: queue.Name, cluster: cluster, observer: cluster.Nodes[0]}
	client.Open(t, described.observer.URL()).Declare(queue)
	copies := described.awaitInSync(2)
	described.observer = cluster.Others(copies...)[0]
	return pair{described, copies[0], copies[1], described.observer}
}

func TestAutoDeleteQueueFailsOverWithItsConsumer(t *testing.T) {
	t.Parallel()
	queue := startPairOf(t, client.Queue{Durable: true, AutoDelete: true})
	channel := client.Open(t, queue.gateway.URL())
	consumer := channel.Subscribe(queue.name)

	queue.owner.Kill()
	channel.Send("", queue.name, "after")
	consumer.Expect("after")
	consumer.Cancel()
	channel.Connection.AwaitNoQueue(queue.name)
}

func TestAutoDeleteQueueGoesIfItsConsumerDiedWithTheOwner(t *testing.T) {
	t.Parallel()
	queue := startPairOf(t, client.Queue{Durable: true, AutoDelete: true})
	local := client.Open(t, queue.owner.URL())
	local.Subscribe(queue.name)
	// A node's commands apply in order, so after this one the catalog knows of the consumer.
	local.DeclareExchange(client.Exchange{Name: "barrier", Type: "direct"})

	queue.owner.Kill()
	queue.gateway.AwaitNoQueue(queue.name)
}

func TestTransientQueueSurvivesItsOwnerButNotAllItsNodes(t *testing.T) {
	t.Parallel()
	queue := startPairOf(t, client.Queue{})
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, "0", "1", "2")
	// The second owner to take over has been restarted, and holds only what it was sent since.
	for _, body := range []string{"0", "1"} {
		queue.bounce()
		harness.Check(t, channel.Take(queue.name, body).Ack(false))
	}

	harness.KillAll(queue.cluster.Nodes...)
	queue.cluster.Start()
	channel = client.Open(t, queue.gateway.URL())
	channel.Connection.ExpectNoQueue(queue.name)
	channel.ExpectContents(channel.Declare(client.Queue{Name: queue.name, Arguments: factor(2)}))
}

func TestGlobalPrefetchHoldsThroughAFailover(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	other := declareOn(t, queue.cluster, queue.gateway, "other", nil).name
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, "0", "1")
	harness.Check(t, channel.Qos(3, 0, true))
	consumer, neighbour := channel.Subscribe(queue.name), channel.Subscribe(other)
	held := consumer.Expect("0", "1")

	// The one unused credit must be neither lost nor doubled.
	queue.owner.Kill()
	channel.Send("", queue.name, client.Numbers(2, 6)...)
	consumer.Expect("2")
	channel.ExpectReady(queue.name, 3)
	harness.Check(t, held[0].Ack(false))
	consumer.Expect("3")
	channel.Send("", other, "waits")
	channel.ExpectReady(queue.name, 2)
	channel.ExpectReady(other, 1)

	consumer.Cancel()
	harness.Check(t, held[1].Ack(false))
	neighbour.Expect("waits")
}

func TestExclusiveConsumerStaysExclusiveThroughAFailover(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	channel, rival := client.Open(t, queue.gateway.URL()), client.Open(t, queue.backup.URL())
	consumer := channel.SubscribeWith(client.Subscription{Queue: queue.name, Exclusive: true})

	queue.owner.Kill()
	channel.Send("", queue.name, "after")
	harness.Check(t, consumer.Expect("after")[0].Ack(false))
	rival.ExpectClose(client.Failure(rival.TrySubscribe(client.Subscription{Queue: queue.name})),
		amqp.AccessRefused, client.QueueText(queue.name)+" in exclusive use")

	consumer.Cancel()
	channel.Send("", queue.name, "free")
	rival.Connection.Open().Subscribe(queue.name).Expect("free")
}

func TestExclusiveQueueThroughAWitnessLivesElsewhereAndEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3)
	witness := cluster.Node("n3")
	witness.Flags = append(witness.Flags, "--witness")
	cluster.Start()
	stranger := client.Dial(t, cluster.Node("n1").URL())
	for _, end := range []func(*client.Connection){(*client.Connection).Drop, func(*client.Connection) { witness.Kill() }} {
		channel := client.Open(t, witness.URL())
		queue := channel.Declare(client.Queue{Name: client.Name("replies"), Exclusive: true})
		if members := witness.Queue(queue).Members; len(members) != 1 || members[0] == witness.Name {
			t.Fatalf("the queue is on %q, want one node that holds queues", members)
		}
		other := stranger.Open()
		other.Send("", queue, "reply")
		channel.Subscribe(queue).Expect("reply")
		other.ExpectClose(other.TryGet(queue), amqp.ResourceLocked, client.LockedText(queue))

		end(channel.Connection)
		stranger.AwaitNoQueue(queue)
	}
}

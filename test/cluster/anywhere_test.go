package cluster_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
	"github.com/warrenmq/warren/test/wire"
)

func openOnEach(t *testing.T, cluster *harness.Cluster) (channels []*client.Channel) {
	t.Helper()
	for _, node := range cluster.Nodes {
		channels = append(channels, client.Open(t, node.URL()))
	}
	return channels
}

// Nothing here waits or retries: the answer to a change is all the notice that
// the other nodes' clients get.
func TestAChangeHoldsOnEveryNodeOnceItIsAnswered(t *testing.T) {
	t.Parallel()
	channels := openOnEach(t, harness.StartCluster(t, 3))
	for round := range 18 {
		changer, user, reader := channels[round%3], channels[(round+1+round/3%2)%3], channels[round/6]

		queue := changer.Declare(client.Queue{Name: fmt.Sprint("queue-", round), Durable: true})
		user.Send("", queue, "declared")
		exchange := changer.DeclareExchange(client.Exchange{Name: fmt.Sprint("exchange-", round), Type: "topic"})
		user.Send(exchange, "key", "not yet bound")
		changer.Bind(queue, exchange, "key")
		user.Send(exchange, "key", "bound")
		harness.Check(t, changer.QueueUnbind(queue, "key", exchange, nil))
		user.Send(exchange, "key", "unbound")
		reader.ExpectContents(queue, "declared", "bound")

		harness.Check(t, client.Failure(changer.QueueDelete(queue, false, false, false)))
		user.Connection.ExpectNoQueue(queue)
	}
}

func TestAQueueWorksThroughEveryNode(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	queue := durableOn(t, cluster.Node("n1"), "shared").Name
	channels := openOnEach(t, cluster)
	for _, writer := range channels {
		for _, reader := range channels {
			writer.Send("", queue, "fetched", "purged", "purged")
			harness.Check(t, reader.Take(queue, "fetched").Ack(false))
			purged, err := reader.QueuePurge(queue, false)
			harness.Check(t, err)
			harness.Equal(t, "purged messages", purged, 2)

			consumer := reader.Subscribe(queue)
			writer.Send("", queue, "consumed")
			harness.Check(t, consumer.Expect("consumed")[0].Ack(false))
			consumer.Cancel()
		}
	}
	cluster.Node("n2").AwaitDepth(queue, 0, 0)
}

func TestSimultaneousDeclaresMakeOneQueue(t *testing.T) {
	t.Parallel()
	channels := openOnEach(t, harness.StartCluster(t, 3))
	for round := range 10 {
		queue := client.Queue{Name: fmt.Sprint("contested-", round), Durable: true, Arguments: client.Locator("client-local")}
		results := make(chan error, len(channels))
		for _, channel := range channels {
			go func() { results <- channel.TryDeclare(queue) }()
		}
		for range channels {
			harness.Check(t, harness.Await(t, "declare-ok", results))
		}
		for i, channel := range channels {
			channel.Send("", queue.Name, strconv.Itoa(i))
		}
		channels[round%3].ExpectContents(queue.Name, "0", "1", "2")
	}
}

func TestAConsumerThatStopsReadingHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	owner, gateway := cluster.Node("n1"), cluster.Node("n2")
	// More than the sockets and any sensible credit can hold between them.
	const count = 256
	body := strings.Repeat("x", 256<<10)
	clogged := durableOn(t, owner, "clogged", slices.Repeat([]string{body}, count)...).Name
	stalled := wire.Open(t, gateway.URL())
	wire.Call[*codec.BasicConsumeOk](stalled, 1, &codec.BasicConsume{Queue: clogged, NoAck: true})

	traffic.Start(t, durableOn(t, owner, "flowing").Name, gateway.URL(), gateway.URL()).FinishUndisturbed()
	if client.Open(t, owner.URL()).Inspect(clogged).Messages == 0 {
		t.Fatal("the whole backlog was sent towards a client that does not read")
	}
	for range count {
		wire.Expect[*codec.BasicDeliver](stalled, 1)
		harness.Equal(t, "body size", len(stalled.ExpectContent(1).Body), len(body))
	}
}

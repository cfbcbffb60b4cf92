package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func TestADataDirectoryOpensWithAnyNumberOfCores(t *testing.T) {
	t.Parallel()
	const queues, perRun = 24, 30
	node := harness.NewNode(t, "n1")
	runs := []int{1, 32, 2, 5, 1}
	for run, cores := range runs {
		node.Environment = []string{fmt.Sprint("GOMAXPROCS=", cores)}
		node.Start()
		for number := range queues {
			ch := client.Open(t, node.URL())
			queue := ch.Declare(client.Queue{Name: fmt.Sprint("q", number), Durable: true})
			if run > 0 { // the last run's, of which one has been acked
				ch.ExpectReady(queue, run*(perRun-1))
			}
			ch.Send("", queue, client.Numbers(run*perRun, (run+1)*perRun)...)
			harness.Check(t, ch.Take(queue, client.Numbers(run, run+1)[0]).Ack(false))
			harness.Check(t, ch.Close())
		}
		if run%2 == 0 {
			node.Kill()
		} else {
			node.Stop()
		}
	}
	node.Start()
	for number := range queues {
		client.Open(t, node.URL()).ExpectContents(fmt.Sprint("q", number), client.Numbers(len(runs), len(runs)*perRun)...)
	}
}

func TestNodesWithDifferentNumbersOfCoresKeepEveryQueuesOrder(t *testing.T) {
	t.Parallel()
	const queues, messages = 20, 200
	cluster := harness.NewCluster(t, 3)
	for i, cores := range []int{1, 2, 16} {
		cluster.Nodes[i].Environment = []string{fmt.Sprint("GOMAXPROCS=", cores)}
	}
	cluster.Start()
	ch := client.Open(t, cluster.Nodes[1].URL())
	exchange := ch.DeclareExchange(client.Exchange{Name: "all", Type: "fanout"})
	for number := range queues {
		arguments := client.Locator("balanced")
		arguments["x-replication-factor"] = 2
		ch.Bind(ch.Declare(client.Queue{Name: fmt.Sprint("q", number), Durable: true, Arguments: arguments}), exchange, "")
	}
	ch.Send(exchange, "", client.Numbers(0, messages)...)
	cluster.Nodes[2].Kill()
	ch.Send(exchange, "", client.Numbers(messages, 2*messages)...)
	for number := range queues {
		client.Open(t, cluster.Nodes[number%2].URL()).Subscribe(fmt.Sprint("q", number)).Expect(client.Numbers(0, 2*messages)...)
	}
}

func TestADeleteIsAnsweredAfterItsConsumersAreCancelled(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for number := range 20 {
		c, queue := wire.Open(t, node.URL()), fmt.Sprint("q", number)
		wire.Call[*codec.QueueDeclareOk](c, 1, &codec.QueueDeclare{Queue: queue})
		wire.Call[*codec.BasicConsumeOk](c, 1, &codec.BasicConsume{Queue: queue, ConsumerTag: "tag"})
		wire.Call[*codec.BasicCancel](c, 1, &codec.QueueDelete{Queue: queue})
		wire.Expect[*codec.QueueDeleteOk](c, 1)
	}
}

func TestAGetThatWaitsForOtherQueuesReadersDoesNotTimeOut(t *testing.T) {
	t.Parallel()
	const ownerTimeout = time.Second
	node := harness.StartNode(t, "--owner-timeout", ownerTimeout.String(), "--memory-limit", "160MiB")
	ch := client.Open(t, node.URL())
	unread := ch.Declare(client.Queue{Name: "unread"})
	ch.Send("", unread, client.Large(6, 15<<20)...)
	var readers, getters []*wire.Connection
	for number := range 4 {
		ch.Send("", ch.Declare(client.Queue{Name: fmt.Sprint("q", number)}), strings.Repeat("x", 300<<10))
		getters = append(getters, wire.Open(t, node.URL()))
	}
	for range 6 {
		c := wire.Open(t, node.URL())
		c.Send(1, &codec.BasicConsume{Queue: unread})
		readers = append(readers, c)
	}
	node.AwaitQueue(unread, "filled the node's output", func(q schema.Queue) bool { return q.Consumers == 6 && q.Unacknowledged >= 2 })
	for number, c := range getters {
		c.Send(1, &codec.BasicGet{Queue: fmt.Sprint("q", number)})
	}
	time.Sleep(2 * ownerTimeout) // the length of the fault
	for _, c := range readers {
		c.Drop()
	}
	for _, c := range getters {
		wire.Expect[*codec.BasicGetOk](c, 1)
	}
}

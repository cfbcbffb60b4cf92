package cluster_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func TestKillKeepsEveryConfirmedMessageInOrder(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	flow := traffic.Start(t, durableOn(t, node, "orders").Name, node.URL(), node.URL())
	for range 5 {
		node.Kill()
		node.Start()
		flow.Reconnect(node.URL(), node.URL())
	}
	flow.Finish()
}

func TestKillKeepsAFanOutInEveryQueueThatHasNotAckedIt(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	queues, bodies := client.Numbers(0, 8), append(client.Large(30, 200), client.Large(10, 5000)...)
	for _, queue := range queues {
		channel.Bind(channel.Declare(client.Queue{Name: queue, Durable: true}), "amq.fanout", "")
	}
	channel.Send("amq.fanout", "", bodies...)
	// The journal has the bytes under the first queue.
	_, err := channel.QueueDelete(queues[0], false, false, false)
	harness.Check(t, err)
	harness.Check(t, channel.Take(queues[1], bodies[0]).Ack(false))
	harness.Check(t, channel.Close())

	node.Kill()
	node.Start()
	channel = client.Open(t, node.URL())
	channel.ExpectContents(queues[1], bodies[1:]...)
	for _, queue := range queues[2:] {
		channel.ExpectContents(queue, bodies...)
	}
}

func TestCleanShutdownTellsClientsAndKeepsWhatIsDurable(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	queue := durableOn(t, node, "durable", "acked", "unacked", "ready")
	channel := client.Open(t, node.URL())
	exchange := channel.DeclareExchange(client.Exchange{Name: "events", Type: "topic", Durable: true})
	channel.Bind(queue.Name, exchange, "order.*")
	transient := channel.Declare(client.Queue{Name: "transient"})
	exclusive := channel.Declare(client.Queue{Name: "exclusive", Durable: true, Exclusive: true})
	harness.Check(t, channel.Take(queue.Name, "acked").Ack(false))
	channel.Take(queue.Name, "unacked")

	node.Stop()
	channel.Connection.ExpectClose(codec.ConnectionForced, "…")
	node.Start()
	channel = client.Open(t, node.URL())
	channel.Send(exchange, "order.paid", "routed")
	harness.Equal(t, "redelivered", client.Flags(channel.ExpectContents(queue.Name, "unacked", "ready", "routed")), "R--")
	channel.Connection.ExpectNoQueue(transient)
	channel.Connection.ExpectNoQueue(exclusive)
}

func TestWholeClusterRestartsInAnyOrder(t *testing.T) {
	t.Parallel()
	for i, order := range []string{"n1 n2 n3", "n1 n3 n2", "n2 n1 n3", "n2 n3 n1", "n3 n1 n2", "n3 n2 n1"} {
		ending, end := "killed", harness.KillAll
		if i%3 == 0 {
			ending, end = "stopped", stopOnLoop
		}
		t.Run(ending+" then "+order, func(t *testing.T) {
			t.Parallel()
			testRestart(t, end, strings.Fields(order))
		})
	}
}

func stopOnLoop(nodes ...*harness.Node) {
	for _, node := range nodes {
		node.Stop()
	}
}

func testRestart(t *testing.T, end func(...*harness.Node), order []string) {
	cluster := harness.StartCluster(t, 3)
	first, second, last := cluster.Node(order[0]), cluster.Node(order[1]), cluster.Node(order[2])
	channel := client.Open(t, first.URL())
	exchange := channel.DeclareExchange(client.Exchange{Name: "everywhere", Type: "fanout", Durable: true})
	for _, node := range cluster.Nodes {
		channel.Bind(durableOn(t, node, "durable-"+node.Name).Name, exchange, "")
		declareOn(t, node, client.Queue{Name: "transient-" + node.Name})
	}
	channel.Send(exchange, "", client.Numbers(0, 100)...)
	end(cluster.Nodes...)

	first.Launch()
	first.AwaitClusterPort()
	harness.Equal(t, "one node of three is ready", first.Ready(), false)
	second.Start()
	first.AwaitReady()
	client.Dial(t, second.URL()).ExpectDown("durable-"+last.Name, last.Name)
	cluster.Start()

	channel = client.Open(t, last.URL())
	for _, node := range cluster.Nodes {
		channel.Connection.AwaitUp("durable-"+node.Name, node.Name)
		channel.Connection.ExpectNoQueue("transient-" + node.Name)
	}
	channel.Send(exchange, "", "100")
	for _, node := range cluster.Nodes {
		channel.ExpectContents("durable-"+node.Name, client.Numbers(0, 101)...)
	}
}

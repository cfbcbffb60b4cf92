package warrentest_test

import (
	"math"
	"runtime/debug"
	"testing"

	"go.uber.org/goleak"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/warrentest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBrokersShareNothingAndLeaveTheProcessAlone(t *testing.T) {
	limit := debug.SetMemoryLimit(math.MaxInt64)
	defer debug.SetMemoryLimit(limit)
	first, second := warrentest.Start(t), warrentest.Start(t)
	client.Open(t, first.URL()).Declare(client.Queue{Name: "orders", Durable: true})
	client.Dial(t, second.URL()).ExpectNoQueue("orders")
	harness.Equal(t, "memory limit", debug.SetMemoryLimit(-1), math.MaxInt64)
}

func TestNodeKeepsItsAddressAndMessagesThroughAStopAndAKill(t *testing.T) {
	broker := warrentest.Start(t)
	url := broker.URL()
	channel := client.Open(t, url)
	channel.Send("", channel.Declare(client.Queue{Name: "orders", Durable: true}), "stopped")
	broker.Stop()
	channel.Connection.ExpectClose(codec.ConnectionForced, "the broker is shutting down")
	broker.Start()
	channel = client.Open(t, url)
	channel.Send("", "orders", "killed")
	channel.Connection.Finish()
	broker.Kill()
	broker.Start()
	client.Open(t, url).ExpectContents("orders", "stopped", "killed")
}

func TestClusterOutlivesAnyNodeAndComesBackWhole(t *testing.T) {
	cluster := warrentest.StartCluster(t, 3)
	channel := client.Open(t, cluster.Nodes[0].URL())
	channel.Send("", channel.Declare(client.Queue{Name: "orders", Durable: true, Arguments: map[string]any{"x-queue-type": "quorum"}}), "kept")
	channel.Connection.Finish()
	for i, node := range cluster.Nodes {
		node.Kill()
		channel = client.Open(t, cluster.Nodes[(i+1)%3].URL())
		channel.Declare(client.Queue{Name: "without-" + node.Name(), Durable: true})
		channel.Connection.Finish()
		node.Start()
	}
	for _, node := range cluster.Nodes {
		node.Kill()
	}
	cluster.Start()
	client.Open(t, cluster.Nodes[2].URL()).Subscribe("orders").Expect("kept")
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		broker := warrentest.Start(b)
		b.StopTimer()
		broker.Kill()
		b.StartTimer()
	}
}

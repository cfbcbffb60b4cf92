package cluster_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func TestANodeAboveItsMemoryLimitBlocksOnlyPublishers(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	before := wire.Open(t, node.URL())
	wire.Call[*amqp.QueueDeclareOk](before, 1, &amqp.QueueDeclare{Queue: "jobs", Durable: true})
	before.Publish(1, &amqp.BasicPublish{RoutingKey: "jobs"}, amqp.Properties{DeliveryMode: amqp.Persistent}, "stored")
	node.AwaitDepth("jobs", 1, 0)
	node.Stop()

	// No process fits in this.
	node.Flags = append(node.Flags, "--memory-limit", "1MB")
	node.Start()
	node.AwaitLog("memory is above the limit")
	publisher, consumer := wire.Open(t, node.URL()), wire.Open(t, node.URL())
	publisher.Publish(1, &amqp.BasicPublish{RoutingKey: "nowhere"}, amqp.Properties{}, "held")
	harness.Equal(t, "reason", wire.Expect[*amqp.ConnectionBlocked](publisher, 0).Reason, "low on memory")

	wire.Call[*amqp.BasicConsumeOk](consumer, 1, &amqp.BasicConsume{Queue: "jobs"})
	delivery := wire.Expect[*amqp.BasicDeliver](consumer, 1)
	harness.Equal(t, "body", consumer.ExpectContent(1).Body, "stored")
	consumer.Send(1, &amqp.BasicAck{DeliveryTag: delivery.DeliveryTag})
	node.AwaitDepth("jobs", 0, 0)
}

func TestANodeAboveItsMemoryLimitLetsBegunMessagesEnd(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	node.Flags = append(node.Flags, "--memory-limit", "1MB")
	node.Start()
	node.AwaitLog("memory is above the limit")
	publisher := wire.Open(t, node.URL())
	publisher.OpenChannel(2)
	wire.Call[*amqp.QueueDeclareOk](publisher, 1, &amqp.QueueDeclare{Queue: "uploads", Durable: true})
	publisher.Pour(0, wire.Interleaved(2, &amqp.BasicPublish{RoutingKey: "uploads"}, strings.Repeat("x", 1<<20)))
	node.AwaitDepth("uploads", 2, 0)
	harness.Equal(t, "reason", wire.Expect[*amqp.ConnectionBlocked](publisher, 0).Reason, "low on memory")
}

package cluster_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func TestANodeAboveItsMemoryLimitBlocksOnlyPublishers(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	before := wire.Open(t, node.URL())
	wire.Call[*codec.QueueDeclareOk](before, 1, &codec.QueueDeclare{Queue: "jobs", Durable: true})
	before.Publish(1, &codec.BasicPublish{RoutingKey: "jobs"}, message.Properties{DeliveryMode: message.Persistent}, "stored")
	node.AwaitDepth("jobs", 1, 0)
	node.Stop()

	// No process fits in this.
	node.Flags = append(node.Flags, "--memory-limit", "1MB")
	node.Start()
	node.AwaitLog("memory is above the limit")
	publisher, consumer := wire.Open(t, node.URL()), wire.Open(t, node.URL())
	publisher.Publish(1, &codec.BasicPublish{RoutingKey: "nowhere"}, message.Properties{}, "held")
	harness.Equal(t, "reason", wire.Expect[*codec.ConnectionBlocked](publisher, 0).Reason, "low on memory")

	wire.Call[*codec.BasicConsumeOk](consumer, 1, &codec.BasicConsume{Queue: "jobs"})
	delivery := wire.Expect[*codec.BasicDeliver](consumer, 1)
	harness.Equal(t, "body", consumer.ExpectContent(1).Body, "stored")
	consumer.Send(1, &codec.BasicAck{DeliveryTag: delivery.DeliveryTag})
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
	wire.Call[*codec.QueueDeclareOk](publisher, 1, &codec.QueueDeclare{Queue: "uploads", Durable: true})
	publisher.Pour(0, wire.Interleaved(2, &codec.BasicPublish{RoutingKey: "uploads"}, strings.Repeat("x", 1<<20)))
	node.AwaitDepth("uploads", 2, 0)
	harness.Equal(t, "reason", wire.Expect[*codec.ConnectionBlocked](publisher, 0).Reason, "low on memory")
}

func TestSmallPublishesBetweenItsFramesDoNotKeepABegunMessageFromEnding(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	node.Flags = append(node.Flags, "--memory-limit", "1MB")
	node.Start()
	node.AwaitLog("memory is above the limit")
	c, publish := wire.Open(t, node.URL()), &codec.BasicPublish{RoutingKey: "uploads"}
	wire.Call[*codec.QueueDeclareOk](c, 1, &codec.QueueDeclare{Queue: "uploads", Durable: true})
	c.OpenChannel(2)
	const pieces, piece, ahead = 200, 64 << 10, 100
	frames := slices.Concat(wire.Method(2, publish), wire.Header(2, pieces*piece, message.Properties{}))
	for i := range pieces {
		if i >= ahead {
			frames = append(frames, wire.Interleaved(1, publish, "small")...)
		}
		frames = append(frames, wire.Body(2, strings.Repeat("x", piece))...)
	}
	c.Pour(0, frames)
	node.AwaitDepth("uploads", pieces-ahead+1, 0)
	harness.Equal(t, "reason", wire.Expect[*codec.ConnectionBlocked](c, 0).Reason, "low on memory")
}

// neverFinishing leaves so many MiB of one channel's message unfinished, and publishes on another for as long as it can.
func neverFinishing(t *testing.T, memoryLimit string, mebibytes uint64) (*harness.Node, *wire.Connection) {
	t.Helper()
	node := harness.NewNode(t, "n1")
	node.Flags = append(node.Flags, "--memory-limit", memoryLimit, "--max-message-size", "64MiB")
	node.Start()
	c, publish := wire.Open(t, node.URL()), &codec.BasicPublish{RoutingKey: "nowhere"}
	c.OpenChannel(2)
	c.Write(wire.Method(2, publish), wire.Header(2, (mebibytes+1)<<20, message.Properties{}))
	piece := wire.Body(2, strings.Repeat("x", 64<<10))
	for range mebibytes << 20 / (64 << 10) {
		c.Write(piece)
	}
	c.PourAndRepeat(20*time.Millisecond, nil, wire.Interleaved(1, publish, strings.Repeat("x", 300<<10)))
	return node, c
}

func TestAConnectionThatNeverFinishesIsStoppedByTheMemoryLimit(t *testing.T) {
	t.Parallel()
	node, c := neverFinishing(t, "1MB", 12)
	harness.Equal(t, "reason", wire.Expect[*codec.ConnectionBlocked](c, 0).Reason, "low on memory")
	node.AwaitLog("short of memory", "unfinished")
}

func TestAConnectionThatNeverFinishesDoesNotStarveOthers(t *testing.T) {
	t.Parallel()
	node, _ := neverFinishing(t, "128MiB", 36)
	other := wire.Open(t, node.URL())
	wire.Call[*codec.QueueDeclareOk](other, 1, &codec.QueueDeclare{Queue: "uploads", Durable: true})
	other.Pour(0, wire.Interleaved(1, &codec.BasicPublish{RoutingKey: "uploads"}, strings.Repeat("x", 4<<20)))
	node.AwaitDepth("uploads", 1, 0)
}

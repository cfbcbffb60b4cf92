//go:build faults && linux

package limits_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func TestBacklogOfTenTimesTheMemory(t *testing.T) {
	for name, transient := range map[string]bool{"persistent": false, "transient": true} {
		t.Run(name, func(t *testing.T) {
			node := startCapped(t)
			backlog := load{key: "backlog", count: 5 * gigabyte / (4 * kibibyte), size: 4 * kibibyte, transient: transient}
			declare(t, node, "", backlog.key)
			harness.Check(t, backlog.publish(t, node))
			harness.Check(t, backlog.consume(t, node, backlog.key))
		})
	}
}

func TestConsumersThatNeverRead(t *testing.T) {
	node := startCapped(t)
	backlog := load{key: "backlog", count: gigabyte / (16 * kibibyte), size: 16 * kibibyte}
	declare(t, node, "", backlog.key)
	const consumers = 200
	for range consumers {
		wire.Call[*codec.BasicConsumeOk](wire.Open(t, node.URL()), 1, &codec.BasicConsume{Queue: backlog.key})
	}
	harness.Check(t, backlog.publish(t, node))
	expectService(t, node)
	node.AwaitQueue(backlog.key, "every message", func(q schema.Queue) bool {
		return q.Messages == uint64(backlog.count) && q.Consumers == consumers
	})
}

// Two consumers take turns, so that neither's messages form long runs.
func TestConsumersThatNeverAck(t *testing.T) {
	node := startCapped(t)
	backlog := load{key: "backlog", count: 5_000_000, size: 200}
	declare(t, node, "", backlog.key)
	var hoarders []func()
	for range 2 {
		connection, err := dial(t, node)
		harness.Check(t, err)
		_, err = connection.Call(&codec.BasicConsume{Queue: backlog.key})
		harness.Check(t, err)
		hoarders = append(hoarders, connection.Abort)
		go func() {
			for err == nil {
				_, err = connection.Receive(time.Time{})
			}
		}()
	}
	harness.Check(t, backlog.publish(t, node))
	expectService(t, node)
	node.AwaitQueue(backlog.key, "held messages", func(q schema.Queue) bool { return q.Unacknowledged > 100_000 })
	for _, leave := range hoarders {
		leave()
	}
	node.AwaitDepth(backlog.key, uint64(backlog.count), 0)
	harness.Check(t, backlog.consume(t, node, backlog.key))
}

// What a shard needs for one such message must not add up over the shards.
func TestHundredPublishersOfTheLargestMessages(t *testing.T) {
	for _, cores := range []string{"GOMAXPROCS=3", "GOMAXPROCS=32"} {
		t.Run(cores, func(t *testing.T) {
			node := startCapped(t, cores)
			queues := names("large", 100)
			declare(t, node, "", queues...)
			of := func(worker int) load { return load{key: queues[worker], count: 2, size: 16 * mebibyte} }
			together(t, len(queues), func(worker int) error { return of(worker).publish(t, node) })
			together(t, len(queues), func(worker int) error { return of(worker).consume(t, node, queues[worker]) })
		})
	}
}

func TestPublishersThatInterleaveLargeMessages(t *testing.T) {
	const publishers, channels = 32, 3
	node := startCapped(t)
	declare(t, node, "", "uploads")
	frames := wire.Interleaved(channels, &codec.BasicPublish{RoutingKey: "uploads"}, strings.Repeat("x", 8*mebibyte))
	for range publishers {
		connection := wire.Open(t, node.URL())
		for channel := uint16(2); channel <= channels; channel++ {
			connection.OpenChannel(channel)
		}
		connection.Pour(0, frames)
	}
	harness.Check(t, consume(t, node, "uploads", publishers*channels, func(body []byte) error {
		if len(body) != 8*mebibyte {
			return fmt.Errorf("a message has %d bytes", len(body))
		}
		return nil
	}))
}

func TestEndlessTransactions(t *testing.T) {
	node := startCapped(t)
	declare(t, node, "", "orders")
	var connections []*wire.Connection
	for range 10 {
		connection := wire.Open(t, node.URL())
		wire.Call[*codec.TxSelectOk](connection, 1, &codec.TxSelect{})
		connections = append(connections, connection)
	}
	body := strings.Repeat("x", 100*kibibyte)
	for range 1000 {
		for _, connection := range connections {
			connection.Publish(1, &codec.BasicPublish{RoutingKey: "orders"}, message.Properties{DeliveryMode: message.Persistent}, body)
		}
	}
	for _, connection := range connections {
		connection.ExpectChannelClose(1, codec.PreconditionFailed, "…commit more often")
	}
	node.AwaitDepth("orders", 0, 0)
	expectService(t, node)
}

func TestFanOutToAThousandQueues(t *testing.T) {
	for _, each := range []load{{count: 600, size: kibibyte}, {count: 1, size: mebibyte, transient: true}} {
		t.Run(fmt.Sprintf("%d bytes, transient %v", each.size, each.transient), func(t *testing.T) {
			node := startCapped(t)
			queues := names("subscriber", 1000)
			each.exchange = "amq.fanout"
			declare(t, node, each.exchange, queues...)
			harness.Check(t, each.publish(t, node))
			together(t, len(queues), func(worker int) error { return each.consume(t, node, queues[worker]) })
		})
	}
}

func TestTenThousandConnectionsThatStall(t *testing.T) {
	publish := wire.Method(1, &codec.BasicPublish{RoutingKey: "nowhere"})
	header, frame := wire.Header(1, 16*mebibyte, message.Properties{}), wire.Body(1, strings.Repeat("x", wire.FrameMax-codec.FrameOverhead))
	for name, stall := range map[string]func(t *testing.T, url string){
		"in the handshake": func(t *testing.T, url string) {
			connection := wire.Dial(t, url)
			connection.Greet()
			connection.Write(wire.Body(0, strings.Repeat("x", 64*kibibyte))[:60*kibibyte])
		},
		"in a frame": func(t *testing.T, url string) { wire.Open(t, url).Write(publish, header, frame[:60*kibibyte]) },
	} {
		t.Run(name, func(t *testing.T) {
			node := startCapped(t)
			for range 10_000 {
				stall(t, node.URL())
			}
			expectService(t, node)
		})
	}
}

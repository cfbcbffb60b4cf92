//go:build faults && linux

package limits_test

import (
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// Together they ask for more than the node's memory.
const hoarders = 40

func TestClientsThatNeverReadTheLargestMessages(t *testing.T) {
	for name, ask := range map[string]codec.Method{"consume": &codec.BasicConsume{Queue: "large"}, "get": &codec.BasicGet{Queue: "large"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := startCapped(t)
			backlog := load{key: "large", count: hoarders, size: 16 * mebibyte}
			declare(t, node, "", backlog.key)
			harness.Check(t, backlog.publish(t, node))
			for range hoarders {
				wire.Open(t, node.URL()).Send(1, ask)
			}
			node.AwaitLog("left a message unread")
			small := load{key: "bystander", count: 1000, size: kibibyte}
			declare(t, node, "", small.key)
			harness.Check(t, small.publish(t, node))
			harness.Check(t, small.consume(t, node, small.key))
			node.AwaitQueue(backlog.key, "every message", func(q schema.Queue) bool { return q.Messages == hoarders })
		})
	}
}

func TestPublishersThatNeverReadTheLargestReturns(t *testing.T) {
	node := startCapped(t)
	message := appendLargest(nil, 1, true)
	for range hoarders {
		wire.Open(t, node.URL()).Pour(0, message)
	}
	node.AwaitLog("left a message unread")
}

// Heartbeats are no progress.
func TestPublishersThatStallInAMessageMakeWayForOthers(t *testing.T) {
	node := startCapped(t)
	message := appendLargest(nil, 1, false)
	for range 5 {
		wire.Open(t, node.URL()).Pour(time.Second, message)
	}
	node.AwaitLog("left a message unfinished")
	expectService(t, node)
}

func TestUnfinishedMessagesOfOneConnectionHaveALimit(t *testing.T) {
	node := startCapped(t)
	connection := wire.Open(t, node.URL())
	var messages []byte
	for channel := uint16(2); channel < 8; channel++ {
		connection.OpenChannel(channel)
		messages = appendLargest(messages, channel, false)
	}
	connection.Pour(0, messages)
	node.AwaitLog("unfinished messages take more than")
	expectService(t, node)
}

// appendLargest adds a message that goes nowhere, and may lack its last frame.
func appendLargest(out []byte, channel uint16, whole bool) []byte {
	const part = 64 * kibibyte
	out = append(out, wire.Method(channel, &codec.BasicPublish{RoutingKey: "nowhere", Mandatory: true})...)
	out = append(out, wire.Header(channel, 16*mebibyte, message.Properties{})...)
	frame := wire.Body(channel, strings.Repeat("x", part))
	for left := 16 * mebibyte; left > part || whole && left > 0; left -= part {
		out = append(out, frame...)
	}
	return out
}

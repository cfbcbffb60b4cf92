// Package stream speaks RabbitMQ's stream protocol. It turns frames into calls on the broker, and the broker's answers into frames.
// It has only what is the protocol's own: the handshake, the numbers of publishers and subscriptions, and chunks.
package stream

import (
	"errors"
	"runtime"
	"slices"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/internal/protocols/transport"
)

// Options are what Tune proposes. Heartbeat is in seconds.
type Options struct{ Heartbeat, FrameMax int }

// A shard is what the connections of one loop share.
type shard struct {
	Options
	// unpacking is the node's. It has a place for each connection that holds unpacked sub-batches.
	unpacking chan struct{}
	// These are scratch.
	entries   []wire.Entry
	converted []byte
}

// Speaker takes new connections.
func Speaker(b *broker.Broker, options Options) transport.Speaker {
	shards := slices.Repeat([]shard{{Options: options, unpacking: make(chan struct{}, runtime.GOMAXPROCS(0))}}, len(b.Shards))
	return func(conn *transport.Conn) transport.Protocol {
		c := &connection{Conn: conn, shard: &shards[conn.Shard], frameMax: handshakeFrameMax, deliverVersion: 1}
		c.publishers.conn, c.subscriptions.conn = c, c
		return c
	}
}

// codes say what a client is told for each cause. The others are internal errors.
var codes = map[refusal.Cause]wire.Code{
	refusal.Forbidden: wire.AccessRefused, refusal.NotFound: wire.NoStream, refusal.Down: wire.StreamUnavailable,
	refusal.ReservedName: wire.PreconditionFailed, refusal.Invalid: wire.PreconditionFailed, refusal.Inequivalent: wire.PreconditionFailed,
	refusal.Locked: wire.PreconditionFailed, refusal.Unsupported: wire.PreconditionFailed,
}

// translate takes one of the broker's errors, or nil.
func translate(err error) wire.Code {
	switch code, known := codes[refusal.Of(err).Cause]; {
	case err == nil:
		return wire.OK
	case errors.Is(err, broker.ErrExists):
		return wire.StreamExists
	case errors.Is(err, broker.ErrUnknownName):
		return wire.NoOffset
	case known:
		return code
	default:
		return wire.InternalError
	}
}

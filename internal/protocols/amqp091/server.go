// Package amqp091 speaks AMQP 0-9-1. It turns frames into calls on the broker, and the broker's answers into frames.
// It has only what is the protocol's own: the handshake, channel numbers, and the order of frames.
package amqp091

import (
	"slices"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/protocols/transport"
)

// Options are what connection.tune proposes. Heartbeat is in seconds.
type Options struct{ Heartbeat, ChannelMax, FrameMax int }

// A shard is what the connections of one loop share.
type shard struct {
	Options
	// These are scratch.
	header    broker.Header
	converted []byte
}

// Speaker takes connections whose protocol header has been read.
func Speaker(b *broker.Broker, options Options) transport.Speaker {
	shards := slices.Repeat([]shard{{Options: options}}, len(b.Shards))
	return func(conn *transport.Conn) transport.Protocol {
		c := &connection{Conn: conn, shard: &shards[conn.Shard], terms: terms{frameMax: options.FrameMax}, channels: map[uint16]*channel{}}
		handshake{c}.greet()
		return c
	}
}

// codes say what a client is told for each cause.
var codes = map[refusal.Cause]codec.Code{
	refusal.Forbidden: codec.AccessRefused, refusal.ReservedName: codec.AccessRefused, refusal.NotFound: codec.NotFound,
	refusal.Locked: codec.ResourceLocked, refusal.Invalid: codec.PreconditionFailed, refusal.Inequivalent: codec.PreconditionFailed,
	refusal.UnknownType: codec.PreconditionFailed, refusal.NoRoom: codec.ResourceError, refusal.NotAllowed: codec.NotAllowed,
	refusal.Unsupported: codec.NotImplemented, refusal.NoMajority: codec.InternalError, refusal.Disconnected: codec.ConnectionForced,
	refusal.Down: codec.NotFound, refusal.TooLarge: codec.PreconditionFailed, refusal.Malformed: codec.PreconditionFailed, refusal.WrongUser: codec.PreconditionFailed,
}

// translate takes one of the broker's errors, or nil.
func translate(err error) *codec.Error {
	if err == nil {
		return nil
	}
	refused := refusal.Of(err)
	return &codec.Error{Code: codes[refused.Cause], Reason: refused.Reason}
}

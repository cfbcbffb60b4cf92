// Package amqp10 speaks AMQP 1.0, in RabbitMQ's dialect. It turns frames into calls on the broker, and the broker's answers into frames.
// It has only what is the protocol's own: the handshake, sessions and their windows, links, addresses, and the requests of the management node.
//
// A session is a channel to the broker, and each of its links a broker.Session within that.
package amqp10

import (
	"slices"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/protocols/transport"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Options are the limits that a connection is told of. Heartbeat is in seconds.
type Options struct {
	Heartbeat, SessionMax, LinkMax, FrameMax int
	// DefaultVhost is for a client that names none.
	DefaultVhost string
}

// A shard is what the connections of one loop share.
type shard struct {
	Options
	// These are scratch.
	frame       codec.Frame
	transfer    codec.Transfer
	disposition codec.Disposition
	sections    message.Sections
	head        []byte
}

// Speaker takes connections whose protocol header has been read.
func Speaker(b *broker.Broker, options Options) transport.Speaker {
	shards := slices.Repeat([]shard{{Options: options}}, len(b.Shards))
	return func(conn *transport.Conn) transport.Protocol {
		c := &connection{Conn: conn, shard: &shards[conn.Shard], frameMax: codec.MinFrameMax, sessions: map[uint16]*session{}}
		c.Send([]byte(transport.HeaderSASL))
		c.send(0, codec.Mechanisms(c.Mechanisms()))
		return c
	}
}

// conditions say what a client is told for each cause.
var conditions = map[refusal.Cause]codec.Condition{
	refusal.Forbidden: codec.Unauthorized, refusal.ReservedName: codec.Unauthorized, refusal.WrongUser: codec.Unauthorized,
	refusal.NotFound: codec.NotFound, refusal.Locked: codec.ResourceLocked, refusal.Down: codec.IllegalState,
	refusal.Invalid: codec.InvalidField, refusal.Inequivalent: codec.PreconditionFailed, refusal.UnknownType: codec.PreconditionFailed,
	refusal.TooLarge: codec.MessageSizeExceeded, refusal.Malformed: codec.DecodeError,
	refusal.NoRoom: codec.ResourceLimitExceeded, refusal.NotAllowed: codec.NotAllowed, refusal.Unsupported: codec.NotImplemented,
	refusal.NoMajority: codec.InternalError, refusal.Disconnected: codec.ConnectionForced,
}

func translate(err error) *codec.Error {
	refused := refusal.Of(err)
	return &codec.Error{Condition: conditions[refused.Cause], Description: refused.Reason}
}

// deaf is a broker.Endpoint for others to embed, which then have only the methods that concern them.
type deaf struct{}

func (deaf) Confirm(uint64, int, broker.Outcome) {}
func (deaf) Return(message.Message)              {}
func (deaf) Deliver(string, broker.Run) int      { return 0 }
func (deaf) Resume()                             {}

// Cancel has the broker say why, with Fail.
func (deaf) Cancel(string) (told bool) { return false }

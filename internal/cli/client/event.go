package client

import (
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// MaxBodySize is the largest body accepted from a broker. It is the most that
// RabbitMQ can be configured to allow.
const MaxBodySize = 512 << 20

// EventKind says which fields of an Event are set.
type EventKind uint8

// The kinds of event.
const (
	// Answer is any method without a kind of its own. It sets Method.
	Answer EventKind = iota
	// Delivery sets Tag, Consumer, Redelivered, Exchange, RoutingKey, Properties and Body.
	Delivery
	// Return sets Method, Properties and Body.
	Return
	// Ack and Nack answer publishes. They set Tag and Multiple.
	Ack
	Nack
)

// Event is something that the broker sent. Its memory is the connection's.
type Event struct {
	Kind        EventKind
	Multiple    bool
	Redelivered bool
	Tag         uint64
	Method      codec.Method
	Consumer    []byte
	Exchange    []byte
	RoutingKey  []byte
	// Properties are encoded, for message.Properties.Parse.
	Properties []byte
	Body       []byte
}

// assembler joins frames into an event. It copies a message's short fields,
// since the read buffer may move before the body has arrived.
type assembler struct {
	event Event
	// awaited is the content frame that must come next, or zero.
	awaited codec.FrameType
	missing int
	// joined collects a body that spans frames.
	joined []byte
}

// assemble takes in one frame and reports whether it completed c.event.
func (c *Connection) assemble(kind codec.FrameType, payload []byte) (bool, error) {
	switch {
	case kind == codec.FrameMethod:
		return c.takeMethod(payload)
	case kind == codec.FrameHeartbeat:
		return false, nil
	case kind != c.awaited:
		return false, c.malformed("a content frame is out of place")
	case kind == codec.FrameHeader:
		size, properties, malformed := codec.ParseHeader(payload)
		if malformed != nil {
			return false, c.malformed("%s", malformed.Reason)
		}
		if size > MaxBodySize {
			return false, c.malformed("it announced a body of %d bytes", size)
		}
		c.event.Properties, c.event.Body = append(c.event.Properties[:0], properties...), nil
		c.awaited, c.missing, c.joined = codec.FrameBody, int(size), c.joined[:0]
	case len(payload) > c.missing:
		return false, c.malformed("a body is longer than announced")
	case len(payload) == c.missing && len(c.joined) == 0:
		c.event.Body, c.missing = payload, 0
	default:
		c.joined = append(c.joined, payload...)
		c.event.Body, c.missing = c.joined, c.missing-len(payload)
	}
	if c.missing > 0 {
		return false, nil
	}
	c.awaited = 0
	return true, nil
}

func (c *Connection) takeMethod(payload []byte) (bool, error) {
	id := codec.PeekMethod(payload)
	// Only the connection's own methods may come between a message's frames.
	if c.awaited != 0 && id.Class() != codec.ConnectionCloseID.Class() {
		return false, c.malformed("%v interrupts a message", id)
	}
	switch id {
	case codec.BasicDeliverID:
		if !c.event.parseDeliver(payload[4:]) {
			return false, c.malformed("cannot decode %v", id)
		}
		c.awaited = codec.FrameHeader
		return false, nil
	case codec.BasicAckID:
		ack, malformed := codec.ParseAck(payload)
		if malformed != nil {
			return false, c.malformed("%s", malformed.Reason)
		}
		c.event.Kind, c.event.Tag, c.event.Multiple = Ack, ack.DeliveryTag, ack.Multiple
		return true, nil
	default:
		return c.takeRareMethod(payload)
	}
}

func (c *Connection) takeRareMethod(payload []byte) (bool, error) {
	decoded, malformed := codec.DecodeMethod(payload)
	if malformed != nil {
		return false, c.malformed("%s", malformed.Reason)
	}
	switch method := decoded.(type) {
	case *codec.ConnectionClose:
		c.dismissed = true
		return false, &CloseError{method.Code, method.Text}
	case *codec.ChannelClose:
		c.channel = channelRefused
		return false, &CloseError{method.Code, method.Text}
	case *codec.BasicCancel:
		return false, ErrCancelled
	case *codec.ConnectionBlocked:
		c.blocked.Store(&method.Reason)
		return false, nil
	case *codec.ConnectionUnblocked:
		c.blocked.Store(nil)
		return false, nil
	case *codec.BasicReturn:
		c.event.Kind, c.event.Method, c.awaited = Return, method, codec.FrameHeader
		return false, nil
	case *codec.BasicNack:
		c.event.Kind, c.event.Tag, c.event.Multiple = Nack, method.DeliveryTag, method.Multiple
		return true, nil
	default:
		c.event.Kind, c.event.Method = Answer, method
		return true, nil
	}
}

// parseDeliver reads basic.deliver's arguments, which DecodeMethod would allocate for.
func (e *Event) parseDeliver(arguments []byte) bool {
	in := field.Reader{Data: arguments}
	e.Consumer = append(e.Consumer[:0], in.ShortString()...)
	e.Kind, e.Tag, e.Redelivered = Delivery, in.LongLong(), in.Octet()&1 != 0
	e.Exchange = append(e.Exchange[:0], in.ShortString()...)
	e.RoutingKey = append(e.RoutingKey[:0], in.ShortString()...)
	return in.Err == nil && len(in.Data) == 0
}

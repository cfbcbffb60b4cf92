package streamclient

import (
	"bytes"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
)

// dataSection begins an AMQP 1.0 message that is only a body. Its size follows.
var dataSection = []byte{0, 0x53, 0x75, 0xb0}

// AppendMessage appends a message with this body, behind its size.
func AppendMessage(b wire.Builder, body []byte) wire.Builder {
	b = b.Long(uint32(len(dataSection) + wire.SizeLength + len(body)))
	b.Data = append(b.Data, dataSection...)
	return b.Bytes(body)
}

// Messages yields the offsets and messages of a Deliver. Of one that AppendMessage has made, it gives only the body.
func (e *Event) Messages(yield func(uint64, []byte) bool) {
	for offset, r := e.First, (field.Reader{Data: e.Entries}); len(r.Data) > 0 && r.Err == nil; offset++ {
		m := r.LongString()
		if bytes.HasPrefix(m, dataSection) {
			m = m[len(dataSection)+wire.SizeLength:]
		}
		if !yield(offset, m) {
			return
		}
	}
}

func failure(_ wire.Frame, err error) error { return err }

func number(f wire.Frame, err error) (uint64, error) { return f.LongLong(), err }

// Create takes the names and values of arguments in turn.
func (c *Connection) Create(stream string, arguments ...string) error {
	return failure(c.Call(c.Request(wire.Create).Text(stream).Map(arguments...)))
}

// Delete deletes a stream.
func (c *Connection) Delete(stream string) error {
	return failure(c.Call(c.Request(wire.Delete).Text(stream)))
}

// Declare makes a publisher, whose name may be empty.
func (c *Connection) Declare(publisher uint8, name, stream string) error {
	return failure(c.Call(c.Request(wire.DeclarePublisher).Octet(publisher).Text(name).Text(stream)))
}

// Publish sends one frame, whose messages have consecutive ids.
func (c *Connection) Publish(publisher uint8, first uint64, bodies ...[]byte) error {
	frame := wire.Begin(c.out[:0], wire.Publish, 1).Octet(publisher).Long(uint32(len(bodies)))
	for i, body := range bodies {
		frame = AppendMessage(frame.LongLong(first+uint64(i)), body)
	}
	c.out = frame.Data
	return c.Send(frame)
}

// A Start is one of wire's kinds of offset, with the number that two of them have.
type Start struct {
	Kind   uint16
	Number uint64
}

// First is the Start of a replay.
var First = Start{Kind: wire.OffsetFirst}

// At is the Start at an offset.
func At(offset uint64) Start { return Start{wire.OffsetNumber, offset} }

func (s Start) append(b wire.Builder) wire.Builder {
	if b = b.Short(s.Kind); s.Kind >= wire.OffsetNumber {
		b = b.LongLong(s.Number)
	}
	return b
}

// Subscribe takes the names and values of properties in turn.
func (c *Connection) Subscribe(subscription uint8, stream string, start Start, credit uint16, properties ...string) error {
	return failure(c.Call(start.append(c.Request(wire.Subscribe).Octet(subscription).Text(stream)).Short(credit).Map(properties...)))
}

// Credit asks for more chunks.
func (c *Connection) Credit(subscription uint8, chunks uint16) error {
	return c.Send(wire.Begin(nil, wire.Credit, 1).Octet(subscription).Short(chunks))
}

// Resume answers a ConsumerUpdate.
func (c *Connection) Resume(update Event, start Start) error {
	return c.Send(start.append(wire.Begin(nil, wire.ConsumerUpdate|wire.Response, 1).Long(update.Correlation).Code(wire.OK)))
}

// Store has a stream remember an offset. It gets no answer.
func (c *Connection) Store(name, stream string, offset uint64) error {
	return c.Send(wire.Begin(nil, wire.StoreOffset, 1).Text(name).Text(stream).LongLong(offset))
}

// Stored asks for that offset.
func (c *Connection) Stored(name, stream string) (uint64, error) {
	return number(c.Call(c.Request(wire.QueryOffset).Text(name).Text(stream)))
}

// Sequence asks for a named publisher's highest id.
func (c *Connection) Sequence(name, stream string) (uint64, error) {
	return number(c.Call(c.Request(wire.QuerySequence).Text(name).Text(stream)))
}

package amqp091

import (
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxScratch is the most that a shard keeps for its next conversion.
const maxScratch = 64 << 10

type expectation uint8

const (
	expectMethod expectation = iota
	expectHeader
	expectBody
)

// content is how far a channel has got with the frames of a message.
type content struct {
	expecting expectation
	// address is the exchange, of exchangeSize bytes, and then the routing key.
	address      []byte
	exchangeSize int
	mandatory    bool
}

func (c *content) beginPublish(payload []byte) *codec.Error {
	var publish codec.Publish
	if err := publish.Parse(payload); err != nil {
		return err
	}
	if publish.Immediate {
		return codec.Errorf(codec.NotImplemented, "immediate=true")
	}
	c.address = append(append(c.address[:0], publish.Exchange...), publish.RoutingKey...)
	c.exchangeSize, c.mandatory, c.expecting = len(publish.Exchange), publish.Mandatory, expectHeader
	return nil
}

func (ch *channel) receiveContent(frame codec.Frame) *codec.Error {
	var err error
	publisher := &ch.session.Publisher
	switch {
	case ch.expecting == expectHeader && frame.Type == codec.FrameHeader:
		h := &ch.conn.shard.header
		var malformed *codec.Error
		if h.Size, h.Encoded, malformed = codec.ParseHeader(frame.Payload); malformed != nil {
			return malformed
		} else if err := h.Properties.Parse(h.Encoded); err != nil {
			return codec.Errorf(codec.FrameError, "%v", err)
		}
		h.Exchange, h.Key, h.Mandatory = ch.address[:ch.exchangeSize], ch.address[ch.exchangeSize:], ch.mandatory
		err = publisher.Begin(h)
	case ch.expecting == expectHeader:
		return codec.Errorf(codec.UnexpectedFrame, "expected content header for class 60, got non content header frame instead")
	case frame.Type != codec.FrameBody:
		return codec.Errorf(codec.UnexpectedFrame, "expected content body, got non content body frame instead")
	case len(frame.Payload) > publisher.Remaining():
		return codec.Errorf(codec.UnexpectedFrame, "the content body is longer than its header announced")
	default:
		err = publisher.Append(frame.Payload)
	}
	if err != nil {
		return translate(err)
	} else if ch.expecting = expectBody; publisher.Remaining() == 0 {
		ch.expecting = expectMethod
	}
	return nil
}

// Confirm implements broker.Endpoint.
func (ch *channel) Confirm(number uint64, count int, outcome broker.Outcome) {
	const ackSize = codec.FrameOverhead + 13
	if !outcome.Taken() {
		ch.send(&codec.BasicNack{DeliveryTag: number, Multiple: count > 1})
	} else if c := ch.conn; ch.speaks() {
		c.Reply(codec.AppendAck(c.Writer.Reserve(ackSize), ch.number, number, count > 1), ackSize)
	}
}

// Return implements broker.Endpoint.
func (ch *channel) Return(m message.Message) {
	exchange, key, properties, body := m.Open()
	ch.sendContent(&codec.BasicReturn{Code: codec.NoRoute, Text: codec.NoRoute.String(), Exchange: string(exchange), RoutingKey: string(key)}, properties, body)
}

func (ch *channel) sendContent(method codec.Method, properties, body []byte) {
	if c := ch.conn; ch.speaks() {
		ch.send(method)
		size := codec.ContentSize(properties, body, c.frameMax)
		c.Reply(codec.AppendContent(c.Writer.Reserve(size), ch.number, properties, body, c.frameMax), size)
	}
}

// Deliver implements broker.Endpoint.
func (ch *channel) Deliver(consumer string, run broker.Run) (size int) {
	c := ch.conn
	before := c.Writer.Backlog()
	for tag, messages := run.Tag, run.Messages; len(messages) > 0; tag++ {
		m := message.First(messages)
		exchange, key, properties, body := m.Open()
		if messages = messages[len(m):]; run.Stream != "" || m.AMQP10() {
			from := convert.Origin{Stream: run.Stream, Offset: run.ID + message.ID(tag-run.Tag)}
			exchange, key, properties, body = convert.To091(c.shard.converted[:0], m, from, codec.MaxProperties(c.frameMax))
			c.shard.converted = properties
		}
		out := c.Writer.Reserve(codec.MaxDeliverSize + codec.ContentSize(properties, body, c.frameMax))
		out = codec.AppendDeliver(out, ch.number, consumer, tag, run.Redelivered, exchange, key)
		c.Commit(codec.AppendContent(out, ch.number, properties, body, c.frameMax))
	}
	if cap(c.shard.converted) > maxScratch {
		c.shard.converted = nil
	}
	return c.Writer.Backlog() - before
}

// Cancel implements broker.Endpoint.
func (ch *channel) Cancel(consumer string) (told bool) {
	if ch.conn.takesCancel {
		ch.send(&codec.BasicCancel{ConsumerTag: consumer, NoWait: true})
	}
	return ch.conn.takesCancel
}

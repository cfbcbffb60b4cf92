package gateway

import (
	"strconv"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// maxAssembling bounds the unfinished messages of one connection, if the budget allows as much. Some clients interleave those of all their channels.
	maxAssembling = 512 << 20
	// firstRoom is the most that a header's word alone reserves for its body.
	firstRoom = 1536
	// A body's buffer grows by roomAhead times what has arrived, and so moves less often. The budget does not count that
	// room, which the pools may double, so it is given only while less than one part in idleShare of the budget is in use,
	// or to the one message that the budget favours.
	roomAhead, idleShare = 8, 32
)

type expectation uint8

const (
	expectMethod expectation = iota
	expectHeader
	expectBody
)

// publishing is a channel's message in the making, and those that await an answer.
type publishing struct {
	expecting expectation
	// address is the exchange, of exchangeSize bytes, and then the routing key.
	address      []byte
	exchangeSize int
	mandatory    bool
	// content is the message so far, which lacks remaining bytes of its body.
	content   []byte
	remaining int
	// routing is the headers as published, if there are any.
	routing field.Table
	// allowed is the exchange that the user could write to as of the access version allowedIn.
	allowed   string
	allowedIn uint64

	unanswered int
	confirms   confirms
	confirm    *loop.Task
}

func (ch *channel) beginPublish(payload []byte) *codec.Error {
	var publish codec.Publish
	if err := publish.Parse(payload); err != nil {
		return err
	}
	if publish.Immediate {
		return codec.Errorf(codec.NotImplemented, "immediate=true")
	}
	ch.address = append(append(ch.address[:0], publish.Exchange...), publish.RoutingKey...)
	ch.exchangeSize, ch.mandatory, ch.expecting = len(publish.Exchange), publish.Mandatory, expectHeader
	return nil
}

func (ch *channel) receiveContent(frame codec.Frame) *codec.Error {
	before := len(ch.content)
	switch {
	case ch.expecting == expectHeader && frame.Type == codec.FrameHeader:
		if err := ch.beginContent(frame.Payload); err != nil {
			return err
		}
	case ch.expecting == expectHeader:
		return codec.Errorf(codec.UnexpectedFrame, "expected content header for class 60, got non content header frame instead")
	case frame.Type != codec.FrameBody:
		return codec.Errorf(codec.UnexpectedFrame, "expected content body, got non content body frame instead")
	case len(frame.Payload) > ch.remaining:
		return codec.Errorf(codec.UnexpectedFrame, "the content body is longer than its header announced")
	default:
		if arrived := len(ch.content) + len(frame.Payload); arrived > cap(ch.content) {
			ch.growContent(arrived)
		}
		ch.content, ch.remaining = buffer.Append(ch.content, frame.Payload), ch.remaining-len(frame.Payload)
	}
	if ch.conn.assembling += len(ch.content) - before; ch.conn.assembling > ch.gateway.budget.assembling {
		return codec.Errorf(codec.ResourceError, "the connection's unfinished messages take more than %d bytes", ch.gateway.budget.assembling)
	}
	if ch.remaining > 0 {
		return nil
	}
	err := ch.publish(ch.content)
	ch.dropContent()
	return err
}

func (ch *channel) growContent(arrived int) {
	if spare := ch.conn.spare; cap(spare) >= arrived && cap(spare) <= len(ch.content)+ch.remaining {
		spare = append(spare, ch.content...)
		buffer.Put(ch.content)
		ch.content, ch.conn.spare = spare, nil
		return
	}
	ch.content = buffer.Resize(ch.content, ch.grownSize(arrived))
}

func (ch *channel) grownSize(arrived int) int {
	b, size := &ch.gateway.budget, arrived+arrived/2
	if b.held < b.limit/idleShare || b.favoured == ch.conn && ch.conn.assembling == len(ch.content) {
		size = roomAhead * arrived
	}
	return min(size, len(ch.content)+ch.remaining)
}

// A growth is the next move of a message that is too large for the pools. Such memory takes
// milliseconds to get, so the connection's reader prepares it outside the loop.
type growth struct {
	// room is what the present buffer has left, and used what has to move into one of size.
	room, used, size int
}

func (c *connection) nextGrowth() growth {
	ch := c.last
	if ch == nil || ch.expecting != expectBody || len(ch.content)+ch.remaining <= cap(ch.content) {
		return growth{}
	}
	return growth{cap(ch.content) - len(ch.content), cap(ch.content), ch.grownSize(cap(ch.content) + c.frameMax)}
}

// prepare returns nil unless so much input will make the message move.
func (g growth) prepare(input int) []byte {
	if input <= g.room || !buffer.Large(g.size) {
		return nil
	}
	return buffer.Prepare(g.size, g.used)
}

// dropContent keeps a small buffer for the next message.
func (ch *channel) dropContent() {
	ch.conn.assembling -= len(ch.content)
	ch.content, ch.routing, ch.expecting = ch.content[:0], ch.routing[:0], expectMethod
	if cap(ch.content) > 2048 || ch.content == nil {
		buffer.Put(ch.content)
		ch.content, ch.routing = nil, nil
	}
}

func (ch *channel) beginContent(header []byte) *codec.Error {
	size, encoded, err := codec.ParseHeader(header)
	if err != nil {
		return err
	}
	if limit := ch.gateway.MaxMessageSize; size > uint64(limit) {
		return codec.Errorf(codec.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit)
	}
	properties := &ch.gateway.properties
	if err := properties.Parse(encoded); err != nil {
		return codec.Errorf(codec.FrameError, "%v", err)
	}
	var envelope message.Envelope // a literal would be built aside, and copied
	envelope.Exchange, envelope.RoutingKey = ch.address[:ch.exchangeSize], ch.address[ch.exchangeSize:]
	envelope.Properties, envelope.Persistent = encoded, properties.DeliveryMode == message.Persistent
	if properties.UserID != nil || properties.Expiration != nil || len(properties.Headers) > 0 || len(properties.ReplyTo) == len(catalog.ReplyPrefix) {
		if err := ch.inspect(properties, &envelope); err != nil {
			return err
		}
	}
	room := message.MaxEnvelopeSize + len(encoded) + min(int(size), firstRoom)
	ch.content = message.Begin(buffer.Grow(ch.content, room), &envelope, int(size))
	ch.remaining, ch.expecting, ch.conn.longest = int(size), expectBody, max(ch.conn.longest, int(size))
	return nil
}

// inspect acts on the properties that mean something to the broker.
func (ch *channel) inspect(properties *message.Properties, envelope *message.Envelope) *codec.Error {
	if properties.UserID != nil && string(properties.UserID) != ch.conn.user && !ch.conn.account.Is(catalog.Impersonator) {
		return codec.Errorf(codec.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", properties.UserID, ch.conn.user)
	}
	if properties.Expiration != nil {
		milliseconds, err := strconv.ParseInt(string(properties.Expiration), 10, 64)
		if err != nil || milliseconds < 0 || milliseconds > catalog.MaxMilliseconds {
			return codec.Errorf(codec.PreconditionFailed, "invalid expiration '%s': not a number of milliseconds from 0 to %d", properties.Expiration, catalog.MaxMilliseconds)
		}
		envelope.Deadline = ch.gateway.loop.Now().Add(catalog.Milliseconds(milliseconds))
	}
	if string(properties.ReplyTo) == catalog.ReplyPrefix {
		c := ch.consumers.forReplies
		if c == nil {
			return codec.Errorf(codec.PreconditionFailed, "fast reply consumer does not exist")
		}
		envelope.Properties = message.ReplaceText(envelope.Properties, message.ReplyTo, c.replyTo)
	}
	ch.routing = append(ch.routing, properties.Headers...)
	blind := false
	for name, value := range properties.Headers.All() {
		blind = blind || string(name) == "BCC"
		if (string(name) == "BCC" || string(name) == "CC") && value.Kind != field.KindArray {
			return codec.Errorf(codec.PreconditionFailed, "invalid message: header '%s' is of type '%v', not an array", name, value.Kind)
		}
	}
	if blind {
		envelope.Properties = message.ReplaceHeaders(envelope.Properties, properties.Headers.Without("BCC"))
	}
	return nil
}

// publish takes the channel's content, or a message of a transaction that is being committed.
func (ch *channel) publish(m message.Message) *codec.Error {
	g, vhost := ch.gateway, ch.vhost()
	name, key, properties, _ := m.Open()
	var exchange *catalog.Exchange
	if len(name) > 0 {
		exchange = vhost.Exchange(string(name))
	}
	switch err := ch.onPublish(name, exchange, key); {
	case err != nil:
		return err
	case exchange == nil && len(name) > 0 && g.Consensus.InTouch():
		return codec.Errorf(codec.NotFound, "no %s", ch.exchangeText(string(name)))
	case exchange != nil && exchange.Internal:
		return codec.Errorf(codec.AccessRefused, "cannot publish to internal %s", ch.exchangeText(exchange.Name))
	}
	if ch.tx != nil && ch.tx.committed == nil {
		return ch.postpone(m)
	}
	var queues []ident.Queue
	if exchange != nil || len(name) == 0 {
		var err error
		if queues, err = g.Router.Route(vhost, exchange, &route.Message{Key: key, Headers: ch.routing, Properties: properties}); err != nil {
			return codec.Errorf(codec.PreconditionFailed, "%v", err)
		}
	}
	if ch.countPublish(exchange, len(queues) > 0); len(queues) == 0 {
		ch.unroutable(m)
		return nil
	}
	if ch.dispatch(queues, m, ch.tx == nil) && ch.tx == nil {
		ch.conn.assembling, ch.content = ch.conn.assembling-len(m), nil
	}
	return nil
}

// track counts a message as sent to some queues, and returns its tag if it needs one.
func (ch *channel) track(m message.Message, queues int) uint64 {
	if ch.gateway.memoryLow {
		ch.conn.publishedLow += len(m) + messageCost
	}
	if ch.unanswered += queues; len(m) > maxShare {
		ch.conn.largest = len(m)
		if b := &ch.gateway.budget; b.favoured == ch.conn {
			b.finished++
		}
	}
	if !ch.confirms.enabled && !ch.mandatory {
		return 0
	}
	ch.conn.tracked++
	return ch.confirms.track(queues, ch.mandatory)
}

// unroutable ends a message that matched no queue. Out of touch, this node may only not know of one.
func (ch *channel) unroutable(m message.Message) {
	tag := ch.track(m, 1)
	ch.conn.countUnanswered(len(m) + messageCost)
	switch {
	case !ch.gateway.Consensus.InTouch():
		ch.Failed(tag, m, courier.OutOfTouch)
		return
	case ch.mandatory:
		ch.count(meter.Return, 1)
		ch.sendReturn(m)
	default:
		ch.count(meter.Drop, 1)
	}
	ch.Stored(tag, 1, len(m))
}

func (ch *channel) sendReturn(m message.Message) {
	exchange, key, _, _ := m.Open()
	ch.sendContent(&codec.BasicReturn{Code: codec.NoRoute, Text: codec.NoRoute.String(), Exchange: string(exchange), RoutingKey: string(key)}, m)
}

func (ch *channel) sendContent(method codec.Method, m message.Message) {
	if ch.muted {
		return
	}
	ch.send(method)
	_, _, properties, body := m.Open()
	c := ch.conn
	size := codec.ContentSize(properties, body, c.frameMax)
	c.commitReply(codec.AppendContent(c.writer.Reserve(size), ch.number, properties, body, c.frameMax), size)
}

// Stored implements courier.Publisher.
func (ch *channel) Stored(first uint64, count, size int) {
	if first != 0 {
		ch.confirms.answer(first, count)
		ch.confirm.Schedule()
	}
	ch.conn.countUnanswered(-size - count*messageCost)
	if c := ch.conn; len(c.fanouts)+len(c.yielded) > 0 {
		c.goOnSoon()
	}
	ch.conn.unstall()
	if ch.unanswered -= count; ch.released {
		ch.resume.Schedule()
	} else if ch.tx != nil {
		ch.tx.check.Schedule()
	}
}

// Failed implements courier.Publisher.
func (ch *channel) Failed(tag uint64, m message.Message, why courier.Failure) {
	ch.gateway.counts.Failures[why]++
	if ch.count(meter.Fail, 1); ch.tx != nil {
		ch.tx.failed, ch.tx.timedOut = true, ch.tx.timedOut || why == courier.Unanswered
	}
	if tag != 0 && ch.confirms.fail(tag) && why != courier.Full {
		ch.sendReturn(m)
	}
	ch.Stored(tag, 1, len(m))
}

func (ch *channel) sendConfirms() {
	c := ch.conn
	c.tracked -= ch.confirms.flush(func(tag uint64, count int, acked bool) {
		if ch.muted {
			return
		}
		if !acked {
			ch.send(&codec.BasicNack{DeliveryTag: tag, Multiple: count > 1})
			return
		}
		const ackSize = codec.FrameOverhead + 13
		ch.count(meter.Confirm, count)
		c.commitReply(codec.AppendAck(c.writer.Reserve(ackSize), ch.number, tag, count > 1), ackSize)
	})
	c.unstall()
}

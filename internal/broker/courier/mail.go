package courier

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// The steps that each message takes have kinds of their own, so that they allocate nothing. All others are functions.

type requestKind uint8

const (
	toRun requestKind = iota
	toPublish
	toCount
	toGrant
	toAck
	toReject
	toReturn
	toRequeue
)

// A request goes from a port to a line's shard. Each kind uses some of the fields.
type request struct {
	kind         requestKind
	event        meter.Event
	shared       bool
	queue        ident.Queue
	batch        *batch
	handle       *Handle
	ids          message.Range
	subscription *subscription
	count, size  int64
	run          func(*shard)
}

func (c *shard) receive(r *request) {
	switch r.kind {
	case toRun:
		r.run(c)
	case toPublish:
		c.publish(r.queue, r.batch)
	case toCount:
		c.count(r.queue, r.event, int(r.count))
	case toGrant:
		r.subscription.grant(r.count, r.size, r.shared)
	default:
		l := r.handle.line
		l.settle(r.ids, [...]*message.Set{&l.acked, &l.rejected, &l.returned, &l.requeued}[r.kind-toAck])
	}
}

type noticeKind uint8

const (
	ofRun noticeKind = iota
	ofStored
	ofDelivery
	ofRead
)

// A notice goes from a line's shard to a port. Each kind uses some of the fields.
type notice struct {
	kind        noticeKind
	redelivered bool
	// pooled says that the messages are a copy, which the port frees.
	pooled       bool
	receipt      receipt
	subscription *Subscription
	ids          message.Range
	messages     []byte
	read         *Read
	end          message.ID
	run          func()
}

func (p *Port) receive(n *notice) {
	switch n.kind {
	case ofRun:
		n.run()
	case ofStored:
		n.receipt.publisher.Stored(n.receipt.first, n.receipt.count, n.receipt.size)
	case ofRead:
		n.read.receive(n)
	case ofDelivery:
		s := n.subscription
		s.credit -= int64(n.ids.Len())
		s.consumer.Deliver(n.ids, n.redelivered, n.messages)
		if s.handle.giveBack(n.messages); n.pooled {
			buffer.Put(n.messages)
		}
	}
}

// tell has a function run on a port's shard.
func (c *shard) tell(p *Port, run func()) { c.notices.Send(p.number, notice{run: run}) }

// keep returns messages that are lent until this iteration ends, in a form that lasts until a port has seen them.
func (c *shard) keep(p *Port, messages []byte) []byte {
	if p.loop == c.loop {
		return messages
	}
	return slices.Clone(messages)
}

func (c *shard) deliver(to *Subscription, ids message.Range, redelivered bool, messages []byte) {
	n, p := notice{kind: ofDelivery, subscription: to, ids: ids, redelivered: redelivered, messages: messages}, to.handle.port
	if n.pooled = p.loop != c.loop; n.pooled {
		n.messages = append(buffer.Get(len(messages)), messages...)
	}
	c.lent += rpc.Bulk(messages)
	c.notices.Send(p.number, n)
}

// giveBack tells the line's shard that bulky messages have been seen, and so count as their client's output.
func (h *Handle) giveBack(messages []byte) {
	if bulk := rpc.Bulk(messages); bulk > 0 {
		h.ask(func(c *shard) {
			c.lent -= bulk
			c.room.Schedule()
		})
	}
}

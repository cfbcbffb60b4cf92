package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/replica"
)

// The delivery mark runs ahead of the deliveries by a lead that grows while
// they have to wait for it. A crash flags at most that many messages needlessly.
const (
	minMarkLead = 64
	maxMarkLead = 8192
)

// maxRunSize ends a frame of deliveries.
const maxRunSize = 60 << 10

type mark struct {
	committed, logged, wanted message.ID
	lead                      message.ID
	// overtaken is set once the deliveries have had to wait for the logged mark.
	overtaken bool
}

func newMark(at message.ID) mark { return mark{committed: at, logged: at, lead: minMarkLead} }

// A run is consecutive messages for one consumer, which share a frame.
type run struct {
	consumer    *queue.Consumer
	ids         message.Range
	redelivered bool
	data        []byte
}

func (o *owner) deliver() {
	o.queue.Dispatch(o.host.loop.Now(), o)
	o.sendRun()
	o.calls = slices.DeleteFunc(o.calls, o.carryOut)
	o.logRemoved()
	if m := &o.mark; m.wanted > m.logged {
		m.logged, m.overtaken = m.wanted, false
		o.append(&replica.Entry{Kind: replica.Mark, Safe: true, Mark: m.logged})
		o.await(waiter{number: uint64(m.logged)})
	}
}

// markExactly lowers the mark to what was delivered.
func (o *owner) markExactly() {
	if o.queue == nil || o.queue.Cursor() >= o.mark.logged {
		return
	}
	cursor := o.queue.Cursor()
	o.waiters = slices.DeleteFunc(o.waiters, func(w waiter) bool { return w.attachment == nil })
	o.mark = mark{committed: min(o.mark.committed, cursor), logged: cursor, lead: o.mark.lead}
	o.append(&replica.Entry{Kind: replica.Mark, Safe: true, Mark: cursor})
}

// Read implements queue.Output.
func (o *owner) Read(id message.ID) (message.Message, bool) { return o.copy.Read(id) }

// Deliverable implements queue.Output.
func (o *owner) Deliverable(id message.ID, delivered message.Message) bool {
	if !o.safe(delivered.Persistent()) {
		return true
	}
	m := &o.mark
	if id >= m.committed && id >= minMarkLead && !m.overtaken {
		m.lead, m.overtaken = min(2*m.lead, maxMarkLead), true
	}
	if id+m.lead/2 >= max(m.logged, m.wanted) {
		m.wanted = id + m.lead
	}
	return id < m.committed
}

// Deliver implements queue.Output.
func (o *owner) Deliver(consumer *queue.Consumer, delivery queue.Delivery) {
	r := &o.host.run
	if r.consumer != consumer || r.ids.End != delivery.ID || r.redelivered != delivery.Redelivered || len(r.data) >= maxRunSize {
		o.sendRun()
		r.consumer, r.ids.First, r.redelivered = consumer, delivery.ID, delivery.Redelivered
	}
	r.ids.End, r.data = delivery.ID+1, buffer.Append(r.data, delivery.Message)
}

func (o *owner) sendRun() {
	r := &o.host.run
	if r.consumer == nil {
		return
	}
	o.attachmentOf(r.consumer).reply(protocol.Reply{
		Kind: protocol.Deliver, Number: r.consumer.ID, First: r.ids.First, Redelivered: r.redelivered, Messages: r.data,
	})
	if r.consumer, r.data = nil, r.data[:0]; cap(r.data) > 4*maxRunSize {
		buffer.Put(r.data)
		r.data = nil
	}
}

func (o *owner) attachmentOf(consumer *queue.Consumer) *attachment {
	for _, a := range o.attachments {
		if a.session.node == consumer.Node {
			return a
		}
	}
	panic("host: a consumer outlived its attachment")
}

// Wanted implements queue.Output.
func (o *owner) Wanted(consumer *queue.Consumer) {
	o.sendRun()
	o.attachmentOf(consumer).reply(protocol.Reply{Kind: protocol.Wanted, Number: consumer.ID})
}

// Expired implements queue.Output.
func (o *owner) Expired(id message.ID) { o.removed.Add(message.One(id)) }

// ExpiresAt implements queue.Output.
func (o *owner) ExpiresAt(deadline time.Time) {
	if o.expiry == nil {
		o.expiry = o.host.loop.NewTimer(o.flush.Schedule)
	}
	o.expiry.Reset(deadline.Sub(o.host.loop.Now()))
}

package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxRunSize bounds a frame of several deliveries.
const maxRunSize = 64 << 10

// A run is consecutive messages for one consumer, which share a frame. Its data is borrowed from the store.
type run struct {
	consumer    *queue.Consumer
	ids         message.Range
	redelivered bool
	data        []byte
}

// extend takes in a message that lies right behind the run in memory.
func (r *run) extend(m message.Message) bool {
	size := len(r.data) + len(m)
	if size > min(cap(r.data), maxRunSize) || &r.data[:size][len(r.data)] != &m[0] {
		return false
	}
	r.data = r.data[:size]
	return true
}

// delivery is the queue's way out to its consumers, as a queue.Output.
type delivery struct {
	owner  *owner
	expiry *loop.Timer
	// awaitsRoom has the credits whose line the owner stands in.
	awaitsRoom []*bulkCredit
	lastRank   uint64
}

func (d *delivery) deliver() {
	o := d.owner
	if o.stream != nil {
		o.stream.work()
	} else if o.record.Delays != "" {
		if o.intake.AdvanceDelays(o.host.loop.Now(), d) {
			o.flush.Schedule()
		}
	} else {
		if next := o.queue.TakeOver(); next != nil {
			d.attachmentOf(next).reply(rpc.Reply{Kind: rpc.Ranked, Number: next.ID, Count: int64(next.Rank)})
		}
		o.queue.Dispatch(o.host.loop.Now(), d)
	}
	d.sendRun()
	o.letters.logDead()
	o.calls.pending = slices.DeleteFunc(o.calls.pending, o.calls.carryOut)
	o.letters.logDead()
	o.marks.log()
}

// withPast returns the message with its x-delivery-count and its modifications, if it has come back before.
func (o *owner) withPast(next *queue.Delivery) message.Message {
	if next.Returns == 0 && o.modifications.Len() == 0 {
		return next.Message
	}
	headers := o.modifications.Of(next.ID)
	if next.Returns > 0 {
		headers = headers.Overlay(field.Table{}.With(message.DeliveryCountHeader, field.Int(next.Returns)))
	}
	return next.Message.Modified(headers)
}

// Read implements queue.Output.
func (d *delivery) Read(id message.ID) (message.Message, bool) { return d.owner.copy.Read(id) }

// Deliverable implements queue.Output.
func (d *delivery) Deliverable(id message.ID, m message.Message) bool {
	o := d.owner
	return !o.safe(m.Persistent()) && !o.copy.Journaled(id) || o.marks.allow(id)
}

// Fits implements queue.Output.
func (d *delivery) Fits(node ident.Node, m message.Message) bool {
	o := d.owner
	return rpc.Bulk(m) == 0 || o.host.sessions[node].bulk.admits(o)
}

// Deliver implements queue.Output.
func (d *delivery) Deliver(consumer *queue.Consumer, next *queue.Delivery) {
	r, m := &d.owner.host.run, d.owner.withPast(next)
	if r.consumer != consumer || r.ids.End != next.ID || r.redelivered != next.Redelivered || !r.extend(m) {
		d.sendRun()
		r.consumer, r.ids.First, r.redelivered, r.data = consumer, next.ID, next.Redelivered, m
	}
	r.ids.End = next.ID + 1
}

func (d *delivery) sendRun() {
	r := &d.owner.host.run
	if r.consumer == nil {
		return
	}
	d.owner.countTraffic(r.consumer.Node, r.ids.Len())
	d.attachmentOf(r.consumer).reply(rpc.Reply{
		Kind: rpc.Deliver, Number: r.consumer.ID, First: r.ids.First, Redelivered: r.redelivered, Messages: r.data,
	})
	r.consumer, r.data = nil, nil
}

func (d *delivery) attachmentOf(consumer *queue.Consumer) *attachment {
	for _, a := range d.owner.attachments {
		if a.session.node == consumer.Node {
			return a
		}
	}
	panic("host: a consumer outlived its attachment")
}

// Wanted implements queue.Output.
func (d *delivery) Wanted(consumer *queue.Consumer) {
	d.sendRun()
	d.attachmentOf(consumer).reply(rpc.Reply{Kind: rpc.Wanted, Number: consumer.ID})
}

// ExpiresAt implements queue.Output.
func (d *delivery) ExpiresAt(deadline time.Time) {
	o := d.owner
	if d.expiry == nil {
		d.expiry = o.host.loop.NewTimer(o.flush.Schedule)
	}
	d.expiry.Reset(deadline.Sub(o.host.loop.Now()))
}

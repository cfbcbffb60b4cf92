package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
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

func (o *owner) deliver() {
	if o.record.Delays != "" {
		o.advanceDelays()
	} else {
		if next := o.queue.TakeOver(); next != nil {
			o.attachmentOf(next).reply(rpc.Reply{Kind: rpc.Ranked, Number: next.ID, Count: int64(next.Rank)})
		}
		o.queue.Dispatch(o.host.loop.Now(), o)
	}
	o.sendRun()
	o.logDead()
	o.calls = slices.DeleteFunc(o.calls, o.carryOut)
	o.logDead()
	o.logMarks()
}

// counted returns the message with its x-delivery-count, if it has come back before.
func counted(delivery *queue.Delivery) message.Message {
	if delivery.Returns == 0 {
		return delivery.Message
	}
	const header = message.DeliveryCountHeader
	envelope, body := delivery.Message.Unpack()
	envelope.Properties = message.ReplaceHeaders(envelope.Properties, message.HeadersOf(envelope.Properties).Without(header).With(header, field.Int(delivery.Returns)))
	return append(message.Begin(nil, &envelope, len(body)), body...)
}

// Read implements queue.Output.
func (o *owner) Read(id message.ID) (message.Message, bool) { return o.copy.Read(id) }

// Fits implements queue.Output.
func (o *owner) Fits(node ident.Node, m message.Message) bool {
	return rpc.Bulk(m) == 0 || o.host.sessions[node].hasRoom(o)
}

// Deliver implements queue.Output.
func (o *owner) Deliver(consumer *queue.Consumer, delivery *queue.Delivery) {
	r, m := &o.host.run, counted(delivery)
	if r.consumer != consumer || r.ids.End != delivery.ID || r.redelivered != delivery.Redelivered || !r.extend(m) {
		o.sendRun()
		r.consumer, r.ids.First, r.redelivered, r.data = consumer, delivery.ID, delivery.Redelivered, m
	}
	r.ids.End = delivery.ID + 1
}

func (o *owner) sendRun() {
	r := &o.host.run
	if r.consumer == nil {
		return
	}
	o.attachmentOf(r.consumer).reply(rpc.Reply{
		Kind: rpc.Deliver, Number: r.consumer.ID, First: r.ids.First, Redelivered: r.redelivered, Messages: r.data,
	})
	r.consumer, r.data = nil, nil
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
	o.attachmentOf(consumer).reply(rpc.Reply{Kind: rpc.Wanted, Number: consumer.ID})
}

// ExpiresAt implements queue.Output.
func (o *owner) ExpiresAt(deadline time.Time) {
	if o.expiry == nil {
		o.expiry = o.host.loop.NewTimer(o.flush.Schedule)
	}
	o.expiry.Reset(deadline.Sub(o.host.loop.Now()))
}

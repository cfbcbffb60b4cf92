package host

import (
	"cmp"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

// An attachment joins one session to one queue. Once detached, it keeps its
// consumers and messages for the grace, but sends and takes nothing.
type attachment struct {
	session  *session
	owner    *owner
	attached bool
	// Batches are dropped while dropping is set. PausedFor is the reason, until the courier is told to resume.
	dropping  bool
	pausedFor rpc.Outcome
	// light describes the last batch that was looked at.
	light, probed bool
	consumers     map[uint64]*queue.Consumer
	// The batches up to heldUpTo have come from a spool. They may still be on the link too.
	heldUpTo uint64
	// The numbers that are committed, and have yet to be told.
	stored, settled uint64
}

func (o *owner) attach(s *session, request *rpc.Request) {
	o.flush.Schedule()
	old := s.attachments[o.record.ID]
	if old != nil {
		if len(old.consumers) > 0 {
			o.abandonment.usedAt = o.host.loop.Now()
		}
		o.remove(old)
	}
	o.abandonment.lapsed = slices.DeleteFunc(o.abandonment.lapsed, func(node ident.Node) bool { return node == s.node })
	a := &attachment{session: s, owner: o, attached: true}
	s.attachments[o.record.ID], o.attachments = a, append(o.attachments, a)
	o.queue.Claim(s.node, &request.IDs)
	a.reply(rpc.Reply{Kind: rpc.Attached, Number: request.Number})
	for _, subscription := range request.Subscriptions {
		if o.state == dying || !a.subscribe(subscription, old != nil || o.state == gathering) {
			a.reply(rpc.Reply{Kind: rpc.Cancelled, Number: subscription.ID})
		}
	}
	o.queue.Resume(s.node, a.consumers[request.Last])
	o.abandonment.check()
}

func (a *attachment) detach() {
	a.attached, a.probed = false, false
	for _, consumer := range a.consumers {
		consumer.Count, consumer.Asks = 0, false
	}
}

func (o *owner) remove(a *attachment) {
	a.attached = false
	delete(a.session.attachments, o.record.ID)
	o.attachments = slices.DeleteFunc(o.attachments, func(other *attachment) bool { return other == a })
	for _, id := range keys(a.consumers) {
		o.queue.Unsubscribe(a.consumers[id])
		o.stream.leave(a.consumers[id])
	}
}

// release gives up on a node: its consumers go, and its messages are requeued.
func (o *owner) release(a *attachment) {
	o.remove(a)
	o.queue.Release(a.session.node)
	if len(a.consumers) > 0 {
		o.abandonment.lapsed, o.abandonment.usedAt = append(o.abandonment.lapsed, a.session.node), o.host.loop.Now()
	}
	o.abandonment.check()
	o.flush.Schedule()
}

func (a *attachment) reply(reply rpc.Reply) {
	if a.attached {
		reply.Queue = a.owner.record.ID
		a.session.bulk.take(rpc.Bulk(reply.Messages))
		a.session.reply(reply)
	}
}

func (a *attachment) handle(request *rpc.Request) error {
	// Scheduled ahead of the journal's write, so that a delivery mark joins the same batch.
	a.owner.flush.Schedule()
	switch request.Kind {
	case rpc.Publish, rpc.LightPublish, rpc.ExtendedPublish:
		return a.publish(request)
	case rpc.Settle:
		a.settle(request)
	case rpc.Modify:
		a.owner.modify(request.Modification)
	case rpc.Credit:
		if consumer := a.consumers[request.Subscription.ID]; consumer != nil {
			consumer.Count += request.Subscription.Count
			consumer.Bytes += request.Subscription.Bytes
			consumer.Asks = request.Subscription.Shared
			consumer.Wake()
		}
	case rpc.Echo:
		a.probed = false
	case rpc.Recall:
		a.owner.work() // credit that came just before gets its chance
		if consumer := a.consumers[request.Subscription.ID]; consumer != nil {
			a.reply(rpc.Reply{Kind: rpc.Recalled, Number: consumer.ID, Count: consumer.Count})
			consumer.Count, consumer.Asks = 0, true
			consumer.Wake()
		}
	default:
		a.call(request)
	}
	return nil
}

func (a *attachment) publish(request *rpc.Request) error {
	o := a.owner
	count, whole := message.Count(request.Messages)
	if !whole {
		return varint.ErrMalformed
	}
	if a.dropping = a.dropping && !request.Restart; a.dropping {
		return nil
	}
	origin := o.copy.Origin(a.session.node, a.session.boot)
	a.light = request.Light
	switch reason := o.refusal(a.light); {
	case request.Number <= origin.Rejected:
		// A resend, and which of its messages were rejected is not kept.
		a.reply(rpc.Reply{Kind: rpc.Rejected, Number: request.Number, Count: int64(max(count, 1)), Outcome: rpc.TimedOut})
	case request.Number <= origin.Number:
	case reason != rpc.OK || request.Number <= a.heldUpTo:
		a.pause(request.Number, cmp.Or(reason, rpc.HeldFirst))
		return nil
	default:
		origin.Number = request.Number
		rejected := a.take(request, count, origin)
		for _, places := range rejected.Ranges() {
			a.reply(rpc.Reply{Kind: rpc.Rejected, Number: request.Number, First: places.First, Count: int64(places.Len())})
		}
	}
	o.await(waiter{attachment: a, kind: rpc.Stored, number: request.Number})
	return nil
}

// take logs a new batch, and returns the places of the messages that are rejected. The end of a transaction counts as one message.
func (a *attachment) take(request *rpc.Request, count int, origin queuelog.Origin) (rejected message.Set) {
	o := a.owner
	if o.countTraffic(a.session.node, count); a.light {
		o.countLight(len(request.Messages))
	}
	// A link reuses its buffer, and this node's own courier does not.
	constant := a.session.node == o.host.Node && buffer.Large(len(request.Messages))
	if o.intake.Rejects() {
		o.work() // so that the queue's length is up to date
	}
	entry := &o.host.entry
	*entry = queuelog.Entry{Kind: queuelog.Publish, Safe: o.safe(request.Persistent), Origin: origin}
	if o.stream != nil {
		// An offset is for good, so a stream takes a transaction's messages as they come.
		request.Count, request.IDs = 0, message.Set{}
		if request.Step == queuelog.Stage {
			request.Step = queuelog.NoStep
		}
	}
	if request.Kind == rpc.ExtendedPublish {
		entry.Extension = &queuelog.Extension{Step: request.Step, Transaction: queuelog.Transaction{Node: origin.Node, Boot: origin.Boot, Number: request.Transaction}}
		delete(o.transactions.heardAt, entry.Extension.Transaction)
	}
	if step := entry.Step(); step == queuelog.Commit || step == queuelog.Abort {
		if o.intake.End(entry, request.Count, &request.IDs); entry.Step() == queuelog.Abort {
			rejected.Add(message.One(0))
		}
		return rejected
	}
	entry.Messages, entry.Constant = request.Messages, constant
	rejected = o.intake.Take(entry, count, o.host.loop.Now())
	if entry.Messages = nil; entry.Overflowed.Len() > 0 {
		o.letters.awaitDeath(death{entry.Index, message.Overflowed, entry.Overflowed})
	}
	return rejected
}

func (a *attachment) pause(number uint64, reason rpc.Outcome) {
	a.dropping, a.pausedFor = true, reason
	a.reply(rpc.Reply{Kind: rpc.Paused, Number: number, Outcome: reason})
}

// resume asks for the dropped batches once the reason to drop them has changed.
func (a *attachment) resume() {
	o := a.owner
	if a.pausedFor != o.refusal(a.light) {
		a.pausedFor = rpc.OK
		a.reply(rpc.Reply{Kind: rpc.Resumed})
	} else if o.host.Store.Pressure() != store.Relaxed {
		o.host.pressed[o.record.ID] = struct{}{}
	}
}

func (a *attachment) settle(request *rpc.Request) {
	o := a.owner
	o.queue.Settle(a.session.node, &request.IDs, &o.letters.removed)
	o.queue.Reject(a.session.node, &request.Rejected)
	o.queue.Requeue(a.session.node, &request.Requeued)
	if returned := o.queue.Return(a.session.node, &request.Returned); returned.Len() > 0 {
		o.append(&queuelog.Entry{Kind: queuelog.Return, Subjects: returned})
	}
	o.letters.logDead()
	o.await(waiter{attachment: a, kind: rpc.Settled, number: request.Number})
}

// subscribe lets a consumer that is back in time keep its rank, so the single active one stays the same.
// The parts of a queue must agree on the ranks, and leave them as they are.
func (a *attachment) subscribe(s rpc.Subscription, inTime bool) bool {
	if o := a.owner; o.settings.SingleActive && (!inTime && o.part == nil || s.Rank == 0) {
		o.delivery.lastRank = max(o.delivery.lastRank, uint64(o.record.Epoch)<<32) + 1
		s.Rank = o.delivery.lastRank
		a.reply(rpc.Reply{Kind: rpc.Ranked, Number: s.ID, Count: int64(s.Rank)})
	}
	consumer := &queue.Consumer{
		Node: a.session.node, ID: s.ID, Priority: s.Priority, Exclusive: s.Exclusive, Rank: s.Rank, Count: s.Count, Bytes: s.Bytes, Asks: s.Shared,
	}
	if !a.owner.queue.Subscribe(consumer) {
		return false
	}
	if a.consumers == nil {
		a.consumers = map[uint64]*queue.Consumer{}
	}
	a.consumers[s.ID] = consumer
	a.owner.stream.join(consumer, s.Membership)
	if o := a.owner; !o.abandonment.consumed && o.record.AutoDelete && o.record.Replicated() {
		o.host.Consensus.Insist(catalog.Command{Consumed: o.claim()}, nil) // its consumers may go down with this node
	}
	a.owner.abandonment.consumed, a.owner.abandonment.sparedUntil = true, time.Time{}
	return true
}

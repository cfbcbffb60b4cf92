package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/queue"
)

// A pendingCall waits for the queue to deliver, and a Get also for its message.
type pendingCall struct {
	attachment        *attachment
	kind              protocol.RequestKind
	number            uint64
	subscription      protocol.Subscription
	ifUnused, ifEmpty bool
}

func (a *attachment) call(request *protocol.Request) {
	o := a.owner
	o.work() // so that the call sees the effects of all that came before it
	switch request.Kind {
	case protocol.Barrier:
		o.await(waiter{attachment: a, kind: protocol.Answer, number: request.Number})
	case protocol.Unsubscribe:
		a.unsubscribe(request.Subscription.ID)
		if o.dying {
			a.answer(request.Number, protocol.Dying)
		} else {
			a.answer(request.Number, protocol.OK)
		}
	default:
		o.calls = append(o.calls, pendingCall{a, request.Kind, request.Number, request.Subscription, request.IfUnused, request.IfEmpty})
		o.work()
	}
}

// carryOut reports whether the call is done with.
func (o *owner) carryOut(call pendingCall) bool {
	a, outcome := call.attachment, protocol.OK
	switch {
	case !a.attached:
	case o.dying:
		outcome = protocol.Dying
	case call.kind == protocol.Get:
		return o.get(call)
	case call.kind == protocol.Purge:
		purged := o.queue.Purge()
		o.removed.AddAll(&purged)
		o.logRemoved()
		o.await(waiter{attachment: a, kind: protocol.Answer, number: call.number, count: purged.Len()})
		return true
	case call.kind == protocol.Subscribe:
		if o.flush.Schedule(); !a.subscribe(call.subscription) {
			outcome = protocol.InUse
		}
	case call.kind == protocol.Delete:
		outcome = o.delete(call.ifUnused, call.ifEmpty)
	}
	a.answer(call.number, outcome)
	return true
}

func (o *owner) get(call pendingCall) bool {
	delivery, ok := o.queue.Get(call.attachment.session.node, o.host.loop.Now(), o)
	if !ok && o.queue.Ready() > 0 {
		return false
	}
	call.attachment.reply(protocol.Reply{
		Kind: protocol.Answer, Number: call.number, Count: int64(o.queue.Ready()),
		First: delivery.ID, Redelivered: delivery.Redelivered, Messages: delivery.Message,
	})
	o.flush.Schedule() // the next message may need its expiry watched
	return true
}

func (a *attachment) answer(number uint64, outcome protocol.Outcome) {
	q := a.owner.queue
	a.reply(protocol.Reply{Kind: protocol.Answer, Number: number, Outcome: outcome, Count: int64(q.Ready()), Consumers: int64(len(q.Consumers()))})
}

func (a *attachment) unsubscribe(id uint64) {
	gone := a.consumers[id]
	delete(a.consumers, id)
	a.owner.queue.Unsubscribe(func(consumer *queue.Consumer) bool { return consumer == gone })
	a.owner.deleteIfAbandoned()
}

func (o *owner) delete(ifUnused, ifEmpty bool) protocol.Outcome {
	switch {
	case ifEmpty && (o.queue.Ready() > 0 || o.copy.NextID(0) != o.admitted):
		return protocol.NotEmpty
	case ifUnused && len(o.queue.Consumers()) > 0:
		return protocol.InUse
	case !o.host.Consensus.InTouch():
		return protocol.NoMajority // closing the queue now could close it for long
	}
	o.die(ifEmpty)
	return protocol.OK
}

func (o *owner) deleteIfAbandoned() {
	if !o.record.AutoDelete || !o.consumed || o.dying || !o.gatherUntil.IsZero() || len(o.queue.Consumers()) > 0 {
		return
	}
	// Nothing is destroyed for a node that is only suspect. If it comes back, it has the grace to bring its consumers.
	h := o.host
	if slices.ContainsFunc(o.lapsed, func(node ident.Node) bool { return h.Catalog.Member(node).Health == catalog.Suspect }) {
		o.sparedUntil = h.loop.Now().Add(grace)
	}
	if !h.loop.Now().Before(o.sparedUntil) {
		o.die(false)
		return
	}
	if o.reprieve == nil {
		o.reprieve = h.loop.NewTimer(o.deleteIfAbandoned)
	}
	o.reprieve.Start(grace / 4)
}

// die closes the queue for the rest of the epoch, so that what was checked stays true until the catalog deletes it.
func (o *owner) die(ifEmpty bool) {
	o.dying = true
	command := &catalog.DeleteQueue{Queue: o.record.ID, Epoch: o.record.Epoch, IfEmpty: ifEmpty}
	o.host.Consensus.Insist(catalog.Command{DeleteQueue: command}, nil)
}

package host

import (
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/queue"
)

func (a *attachment) call(request *protocol.Request) {
	o := a.owner
	o.work() // so that the call sees the effects of all that came before it
	outcome := protocol.OK
	switch {
	case request.Kind == protocol.Barrier:
		o.await(waiter{attachment: a, kind: protocol.Answer, number: request.Number})
		return
	case request.Kind == protocol.Unsubscribe:
		a.unsubscribe(request.Subscription.ID)
	case o.dying:
	case request.Kind == protocol.Get:
		o.gets = append(o.gets, pendingGet{a, request.Number})
		return
	case request.Kind == protocol.Purge:
		o.removed = o.queue.Purge()
		count := o.removed.Len()
		o.logRemoved()
		o.await(waiter{attachment: a, kind: protocol.Answer, number: request.Number, count: count})
		return
	case request.Kind == protocol.Subscribe:
		if !a.subscribe(request.Subscription) {
			outcome = protocol.InUse
		}
	case request.Kind == protocol.Delete:
		a.answer(request.Number, o.delete(request.IfUnused, request.IfEmpty))
		return
	}
	if o.dying {
		outcome = protocol.Dying
	}
	a.answer(request.Number, outcome)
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
	case ifEmpty && o.queue.Ready() > 0:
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
	if o.record.AutoDelete && o.consumed && !o.dying && len(o.queue.Consumers()) == 0 {
		o.die(false)
	}
}

// die closes the queue for the rest of the epoch, so that what was checked stays true until the catalog deletes it.
func (o *owner) die(ifEmpty bool) {
	o.dying = true
	command := &catalog.DeleteQueue{Queue: o.record.ID, Epoch: o.record.Epoch, IfEmpty: ifEmpty}
	o.host.Consensus.Insist(catalog.Command{DeleteQueue: command}, nil)
}

package host

import (
	"time"

	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/protocol"
)

// A pendingCall waits for the queue to deliver, and a Get also for its message.
type pendingCall struct {
	attachment        *attachment
	kind              protocol.RequestKind
	number            uint64
	subscription      protocol.Subscription
	ifUnused, ifEmpty bool
	from              message.ID
	since             time.Time
}

// letterPatience is how long a kind of call waits for dead letters that are under way.
var letterPatience = map[protocol.RequestKind]time.Duration{
	protocol.Status: 100 * time.Millisecond, protocol.Delete: 15 * time.Second, protocol.Drain: 15 * time.Second,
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
		o.calls = append(o.calls, pendingCall{a, request.Kind, request.Number, request.Subscription, request.IfUnused, request.IfEmpty, request.From, o.host.loop.Now()})
		o.work()
	}
}

// carryOut reports whether the call is done with.
func (o *owner) carryOut(call pendingCall) bool {
	a, outcome, now := call.attachment, protocol.OK, o.host.loop.Now()
	if call.kind == protocol.Status || call.kind == protocol.Get {
		o.usedAt = now
	}
	switch {
	case !a.attached:
	case o.dying:
		outcome = protocol.Dying
	case o.lettersUnderWay() && now.Sub(call.since) < letterPatience[call.kind]:
		return false
	case call.kind == protocol.Get:
		return o.get(call)
	case call.kind == protocol.Peek:
		return o.peek(call)
	case call.kind == protocol.Purge:
		withheld := o.withheld.Clone()
		o.restore(&withheld)
		purged := o.queue.Purge()
		o.purgedAt = o.record.Version
		o.removed.AddAll(&purged)
		o.logDead()
		o.await(waiter{attachment: a, kind: protocol.Answer, number: call.number, count: purged.Len()})
		return true
	case call.kind == protocol.Subscribe:
		if o.flush.Schedule(); !a.subscribe(call.subscription, false) {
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
		First: delivery.ID, Redelivered: delivery.Redelivered, Messages: counted(&delivery),
	})
	o.flush.Schedule() // the next message may need its expiry watched
	return true
}

// maxGlimpse is how much of a body a peek shows.
const maxGlimpse = 64 << 10

func (o *owner) peek(call pendingCall) bool {
	id, redelivered, found := o.queue.NextReady(call.from)
	if !found {
		call.attachment.answer(call.number, protocol.OK)
		return true
	}
	m, loaded := o.Read(id)
	if !loaded {
		return false
	}
	envelope, body := m.Unpack()
	shown := body[:min(len(body), maxGlimpse)]
	call.attachment.reply(protocol.Reply{
		Kind: protocol.Peeked, Number: call.number, Count: int64(len(body)), First: id, Redelivered: redelivered || m.Redelivered(),
		Messages: append(message.Begin(nil, &envelope, len(shown)), shown...),
	})
	return true
}

func (a *attachment) answer(number uint64, outcome protocol.Outcome) {
	q := a.owner.queue
	a.reply(protocol.Reply{Kind: protocol.Answer, Number: number, Outcome: outcome, Count: int64(q.Ready()), Consumers: int64(q.Consumers()), Bytes: q.Bytes()})
}

func (a *attachment) unsubscribe(id uint64) {
	if gone := a.consumers[id]; gone != nil {
		delete(a.consumers, id)
		a.owner.queue.Unsubscribe(gone)
	}
	a.owner.usedAt = a.owner.host.loop.Now()
	a.owner.deleteIfAbandoned()
}

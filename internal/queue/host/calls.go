package host

import (
	"math"
	"time"

	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

// calls are the requests that an owner answers once all that came before them has taken effect.
type calls struct {
	owner   *owner
	pending []pendingCall
}

// A pendingCall waits for the queue to deliver, and a Get also for its message.
type pendingCall struct {
	attachment   *attachment
	kind         rpc.RequestKind
	number       uint64
	subscription rpc.Subscription
	conditions   rpc.Conditions
	from         message.ID
	version      uint64
	seek         *seek
	since        time.Time
}

// letterPatience is how long a kind of call waits for dead letters that are under way.
var letterPatience = map[rpc.RequestKind]time.Duration{
	rpc.Status: 100 * time.Millisecond, rpc.Delete: 15 * time.Second, rpc.Seal: 15 * time.Second, rpc.Drain: 15 * time.Second,
}

func (a *attachment) call(request *rpc.Request) {
	o := a.owner
	o.work() // so that the call sees the effects of all that came before it
	switch request.Kind {
	case rpc.Barrier:
		o.await(waiter{attachment: a, kind: rpc.Answer, number: request.Number})
	case rpc.Unsubscribe:
		a.unsubscribe(request.Subscription.ID)
		if o.state == dying {
			a.answer(request.Number, rpc.Dying)
		} else {
			a.answer(request.Number, rpc.OK)
		}
	case rpc.Yield:
		o.stream.yield(a.consumers[request.Subscription.ID])
		a.answer(request.Number, rpc.OK)
		o.flush.Schedule()
	default:
		call := pendingCall{a, request.Kind, request.Number, request.Subscription, request.Conditions, request.From, request.Version, nil, o.host.loop.Now()}
		if request.Kind == rpc.Seek && o.stream != nil {
			call.seek = &seek{Place: request.Place, index: o.copy.Last().Index}
		}
		o.calls.pending = append(o.calls.pending, call)
		o.work()
	}
}

// carryOut reports whether the call is done with.
func (c *calls) carryOut(call pendingCall) bool {
	o := c.owner
	a, outcome, now := call.attachment, rpc.OK, o.host.loop.Now()
	if call.kind == rpc.Status || call.kind == rpc.Get {
		o.abandonment.usedAt = now
	}
	switch {
	case !a.attached:
	case o.state == dying:
		outcome = rpc.Dying
	case o.letters.underWay() && now.Sub(call.since) < letterPatience[call.kind]:
		return false
	case call.kind == rpc.Subscribe && o.part.sealed(), call.kind == rpc.Seal && o.record.Version < call.version:
		return false
	case call.kind == rpc.Get && o.queue.Waits():
	case call.kind == rpc.Get:
		return c.get(call)
	case call.seek != nil:
		number, outcome, done := o.stream.find(call.seek)
		if done {
			a.reply(rpc.Reply{Kind: rpc.Answer, Number: call.number, Outcome: outcome, First: message.ID(number)})
		}
		return done
	case call.kind == rpc.Available:
		reply := rpc.Reply{Kind: rpc.Answer, Number: call.number, Count: int64(o.queue.Available(a.consumers[call.subscription.ID], call.from))}
		if o.stream != nil {
			reply.First = o.copy.End()
		}
		a.reply(reply)
		return true
	case call.kind == rpc.Peek:
		return c.peek(call)
	case call.kind == rpc.Purge:
		withheld := o.damage.withheld.Clone()
		o.damage.restore(&withheld)
		purged := o.queue.Purge()
		o.gaps.purgedAt = o.record.Version
		o.letters.removed.AddAll(&purged)
		o.letters.logDead()
		o.await(waiter{attachment: a, kind: rpc.Answer, number: call.number, count: purged.Len()})
		return true
	case call.kind == rpc.Subscribe:
		if o.flush.Schedule(); !a.subscribe(call.subscription, false) {
			outcome = rpc.InUse
		}
	case call.kind == rpc.Seal && o.part != nil:
		outcome = o.part.seal(&call)
	case call.kind == rpc.Delete && o.part != nil:
		outcome = rpc.Gone // the caller has yet to learn of the other parts
	case call.kind == rpc.Delete:
		outcome = o.abandonment.delete(call.conditions)
	}
	a.answer(call.number, outcome)
	return true
}

func (c *calls) get(call pendingCall) bool {
	o := c.owner
	got, ok := o.queue.Get(call.attachment.session.node, o.host.loop.Now(), &o.delivery)
	if !ok && o.queue.Ready() > 0 {
		return false
	}
	call.attachment.reply(rpc.Reply{
		Kind: rpc.Answer, Number: call.number, Count: int64(o.queue.Ready()),
		First: got.ID, Redelivered: got.Redelivered, Messages: o.withPast(&got),
	})
	o.flush.Schedule() // the next message may need its expiry watched
	return true
}

// maxGlimpse is how much of a body a peek shows.
const maxGlimpse = 64 << 10

func (c *calls) peek(call pendingCall) bool {
	o := c.owner
	id, redelivered, found := o.queue.NextReady(call.from)
	if !found {
		call.attachment.answer(call.number, rpc.OK)
		return true
	}
	m, loaded := o.copy.Read(id)
	if !loaded {
		return false
	}
	from := convert.Origin{Offset: id}
	if o.stream != nil {
		from.Stream = o.record.Name
	}
	m = m.Modified(o.modifications.Of(id))
	envelope, _ := m.Unpack()
	exchange, key, properties, body := convert.To091(nil, m, from, math.MaxInt)
	envelope.Exchange, envelope.RoutingKey, envelope.Properties, envelope.AMQP10 = exchange, key, properties, false
	shown := body[:min(len(body), maxGlimpse)]
	call.attachment.reply(rpc.Reply{
		Kind: rpc.Peeked, Number: call.number, Count: int64(len(body)), First: id, Redelivered: redelivered || m.Redelivered(),
		Messages: append(message.Begin(nil, &envelope, len(shown)), shown...),
	})
	return true
}

func (a *attachment) answer(number uint64, outcome rpc.Outcome) {
	q := a.owner.queue
	a.reply(rpc.Reply{Kind: rpc.Answer, Number: number, Outcome: outcome, Count: int64(q.Ready()), Consumers: int64(q.Consumers()), Bytes: q.Bytes()})
}

func (a *attachment) unsubscribe(id uint64) {
	if gone := a.consumers[id]; gone != nil {
		delete(a.consumers, id)
		a.owner.queue.Unsubscribe(gone)
		a.owner.stream.leave(gone)
		a.owner.flush.Schedule()
	}
	a.owner.abandonment.usedAt = a.owner.host.loop.Now()
	a.owner.abandonment.check()
}

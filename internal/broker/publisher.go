package broker

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// lightSize is how much a client may have unanswered, and still go ahead of those that keep a disk busy.
const lightSize = 64 << 10

// Outcome is what has become of a publish.
type Outcome uint8

const (
	// Stored means that every queue which it went to has it.
	Stored Outcome = iota
	// Unroutable means that it matched no queue.
	Unroutable
	// Full means that a queue has refused it, for its length limit.
	Full
	// Unavailable means that a queue is down or did not answer, or that this node is out of touch. The queue may have it all the same.
	Unavailable
)

// Taken reports whether the broker has done all that it had to.
func (o Outcome) Taken() bool { return o <= Unroutable }

// A Publisher is a session's way to send messages: one in the making, and those that await an answer.
type Publisher struct {
	session *Session
	// draft lacks remaining bytes of its body.
	draft     draft
	remaining int
	// allowed is the exchange that the user could write to as of the access version allowedIn.
	allowed   string
	allowedIn uint64

	// unanswered counts each message once for each of its queues.
	unanswered int
	confirms   confirms
	flush      *loop.Task
}

// A draft is a message as it was published.
type draft struct {
	message   message.Message
	mandatory bool
	// A settled message gets no confirm. With toQueue, its key names a queue that has to exist.
	settled, toQueue bool
	// blindHeaders is nil unless the headers had a BCC, which routes the message and is not stored.
	blindHeaders field.Table
}

// read fills in what routing looks at, and returns the exchange.
func (d *draft) read(m *route.Message) (exchange []byte) {
	exchange, m.Key, m.Properties, m.Sections = d.message.Open()
	if !d.message.AMQP10() {
		m.Sections = nil
	}
	if m.Headers = d.blindHeaders; m.Headers == nil {
		m.Headers = message.HeadersOf(m.Properties)
	}
	return exchange
}

// EnableConfirms has the outcome of each publish from now on told to the endpoint.
func (p *Publisher) EnableConfirms() error {
	if p.session.tx != nil {
		return refusal.Errorf(refusal.Invalid, "cannot switch from tx to confirm mode")
	}
	p.confirms.enable()
	return nil
}

// Flush tells the outcomes that are known. That happens by itself before the iteration ends.
func (p *Publisher) Flush() {
	s := p.session
	s.client.Input.tracked -= p.confirms.flush(func(number uint64, count int, outcome Outcome) {
		if s.state == sessionClosed {
			return
		} else if outcome == Stored && !s.sole || outcome == Unroutable && s.isChannel() {
			s.count(meter.Confirm, count)
		}
		s.endpoint.Confirm(number, count, outcome)
	})
	if s.client.Input.Review(); s.link != nil && s.state == sessionOpen {
		s.endpoint.Resume()
	}
}

// publish takes a whole message, which is the publisher's draft or part of a commit.
// It reports whether the message's memory has a new owner.
func (p *Publisher) publish(d *draft) (kept bool, err error) {
	s, b, rights := p.session, p.session.shard, &p.session.client.rights
	routing := route.Message{Spreader: &b.spreader}
	name := d.read(&routing)
	var exchange *catalog.Exchange
	if len(name) > 0 {
		exchange = rights.vhost.Exchange(string(name))
	}
	// The last exchange that was allowed is remembered, so a stream of messages costs one match.
	if p.allowedIn != b.accessVersion || p.allowed != string(name) {
		if err := rights.onExchange(write, string(name)); err != nil {
			return false, err
		}
		p.allowed, p.allowedIn = string(name), b.accessVersion
	}
	if len(rights.topics) > 0 {
		if err := rights.onTopics(write, exchange, routing.Key, routing.Headers); err != nil {
			return false, err
		}
	}
	var queues []ident.Queue
	switch missing := exchange == nil && len(name) > 0; {
	case missing && b.Consensus.InTouch():
		return false, refusal.Errorf(refusal.NotFound, "no %s", rights.exchangeText(string(name)))
	case exchange != nil && exchange.Internal:
		return false, rights.internal(exchange.Name)
	case s.tx != nil && d == &p.draft:
		return false, s.tx.add(d)
	case !missing:
		if queues, err = b.Router.Route(rights.vhost, exchange, &routing); err != nil {
			return false, refusal.Errorf(refusal.Invalid, "%v", err)
		}
	}
	if len(queues) == 0 && d.toQueue && b.Consensus.InTouch() {
		return false, refusal.Errorf(refusal.NotFound, "no %s", rights.queueText(string(routing.Key)))
	} else if s.countPublish(exchange, len(queues) > 0); len(queues) == 0 {
		p.unroutable(d)
		return false, nil
	} else if s.link != nil && p.turnsAway(d, queues) {
		(*receipts)(p).Failed(p.trackUnsent(d), d.message, courier.Unanswered)
		return false, nil
	}
	return p.send(d, queues), nil
}

// send gives a routed message to its queues, and reports whether it has kept the message's memory.
func (p *Publisher) send(d *draft, queues []ident.Queue) (kept bool) {
	pace, m := &p.session.client.pace, d.message
	if tx := p.session.tx; tx != nil {
		tx.commit.count(queues)
	}
	tag, size := p.track(d, len(queues)), len(queues)*(len(m)+messageCost)
	if len(pace.fanouts) > 0 || len(queues) > 1 && (size > maxUnanswered || len(queues) > wideFanout) {
		pace.gather(p, queues, taggedMessage{m, tag})
		return true
	}
	if pace.send(size); d == &p.draft {
		return p.session.shard.Courier.PublishPooled(queues, m, (*receipts)(p), tag)
	}
	p.session.shard.Courier.Publish(queues, m, (*receipts)(p), tag)
	return false
}

// track counts a message as sent to some queues, and returns its tag if it needs one.
func (p *Publisher) track(d *draft, queues int) uint64 {
	in := &p.session.client.Input
	in.published(len(d.message))
	if l := p.session.link; l != nil {
		l.sent(queues * (len(d.message) + messageCost))
	}
	if p.unanswered += queues; !p.confirms.enabled && !d.mandatory || d.settled {
		return 0
	}
	in.tracked++
	return p.confirms.track(queues, d.mandatory)
}

// trackUnsent is track for a message that is answered at once.
func (p *Publisher) trackUnsent(d *draft) uint64 {
	p.session.client.Input.unanswered += len(d.message) + messageCost
	return p.track(d, 1)
}

// unroutable ends a message that matched no queue. Out of touch, this node may only not know of one.
func (p *Publisher) unroutable(d *draft) {
	s, tag := p.session, p.trackUnsent(d)
	switch {
	case !s.shard.Consensus.InTouch():
		(*receipts)(p).Failed(tag, d.message, courier.OutOfTouch)
		return
	case d.mandatory:
		s.count(meter.Return, 1)
		s.endpoint.Return(d.message)
	case s.link != nil && !d.settled:
		s.count(meter.Return, 1)
	default:
		s.count(meter.Drop, 1)
	}
	if tag != 0 {
		p.confirms.fail(tag, Unroutable)
	}
	(*receipts)(p).Stored(tag, 1, len(d.message))
}

// firstSick returns a sick queue that a message would go to, or 0. The message may lack its body.
func (p *Publisher) firstSick(d *draft) ident.Queue {
	b, vhost := p.session.shard, p.session.client.rights.vhost
	routing := route.Message{Spreader: &b.spreader}
	name := d.read(&routing)
	if len(name) > 0 && vhost.Exchange(string(name)) == nil {
		return 0
	}
	queues, _ := b.Router.Route(vhost, vhost.Exchange(string(name)), &routing) // its publish reports the error
	b.Router.Charge(len(queues))
	if i := slices.IndexFunc(queues, b.Courier.Sick); i >= 0 {
		return queues[i]
	}
	return 0
}

// receipts is a Publisher as a courier.Publisher.
type receipts Publisher

func (r *receipts) Stored(first uint64, count, size int) {
	s, c := r.session, r.session.client
	if first != 0 {
		r.confirms.answer(first, count)
		r.flush.Schedule()
	}
	if s.link != nil {
		s.link.add(-size - count*messageCost)
		r.flush.Schedule()
	}
	if c.Input.answered(size + count*messageCost); len(c.pace.fanouts)+len(c.pace.yielded) > 0 {
		c.pace.goOnSoon()
	}
	if r.unanswered -= count; s.state == sessionClosing && r.unanswered == 0 {
		s.shard.loop.Later(s.endIfDone)
	}
	if s.tx != nil {
		s.tx.task.Schedule()
	}
}

func (r *receipts) Failed(tag uint64, m message.Message, why courier.Failure) {
	s, outcome := r.session, Unavailable
	if s.shard.meters.counts.Failures[why]++; why == courier.Full {
		outcome = Full
	}
	if s.count(meter.Fail, 1); s.tx != nil {
		s.tx.commit.fail(why)
	}
	if tag != 0 && r.confirms.fail(tag, outcome) && outcome != Full && s.state != sessionClosed {
		s.endpoint.Return(m)
	}
	r.Stored(tag, 1, len(m))
}

func (r *receipts) Held(queue ident.Queue, reason rpc.Outcome) {
	c := r.session.client
	if reason != rpc.Busy {
		c.blocking.hold(reason)
	}
	if len(c.pace.fanouts) > 0 && !c.shard.Courier.Behind(queue) {
		c.pace.fanouts[0].sick = c.Input.unanswered // so that its healthy queues get the message
		c.pace.goOnSoon()
	}
	if c.Input.setSick(queue); r.session.link != nil {
		r.session.link.stall()
		c.shard.loop.Later(r.session.endIfDone)
	}
}

func (r *receipts) Terms() courier.Terms {
	c, tx := r.session.client, r.session.tx
	terms := courier.Terms{Light: c.Input.unanswered <= lightSize && len(c.pace.fanouts) == 0, MayHold: tx == nil}
	if tx != nil {
		terms.Transaction, terms.Durable = tx.commit.number, tx.commit.durable
	}
	return terms
}

// Package outbox takes dead letters, and delayed messages that are due, from a
// queue's owner to the queues that they route to.
//
// A message stays stored in its own queue until each of those has committed
// it. The outbox keeps only sets of ids, and reads a message again for each
// try, so a target that is down holds up nothing else and takes no memory.
package outbox

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/courier"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/route"
)

const (
	// window is the bytes that may be on their way to one target.
	window = 1 << 20
	// turnBudget is the bytes that one turn routes.
	turnBudget = 1 << 20
	retryAfter = 250 * time.Millisecond
)

// Office is what all of a node's outboxes use.
type Office struct {
	Loop      *loop.Loop
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Router    *route.Router
	Courier   *courier.Courier
	scratch   []byte
}

// Source is the queue that the messages are stored in.
type Source interface {
	// Read returns a message, or false if it has to be fetched first.
	Read(message.ID) (message.Message, bool)
	// Sent says that messages may be removed.
	Sent(message.Range)
	// Wake asks for a call of Work.
	Wake()
}

// Outbox belongs to one epoch of one queue.
type Outbox struct {
	office *Office
	source Source
	record *catalog.Queue
	to     *catalog.DeadLetters
	timer  *loop.Timer
	closed bool

	reasons [message.ReasonCount]message.Set
	// unrouted messages have no targets yet. Stranded ones had no route as of strandedAt.
	unrouted, stranded message.Set
	strandedAt         catalog.Index
	// doubtful messages may have reached a target before, and go flagged as redelivered.
	doubtful message.Set
	targets  []*target
}

// A target is a queue that has yet to commit some messages.
type target struct {
	outbox       *Outbox
	queue        ident.Queue
	owed, flying message.Set
	bytes        int
	restUntil    time.Time
}

// New makes an outbox. A queue of delayed messages has no DeadLetters.
func (office *Office) New(record *catalog.Queue, to *catalog.DeadLetters, source Source) *Outbox {
	return &Outbox{office: office, source: source, record: record, to: to, timer: office.Loop.NewTimer(source.Wake)}
}

// Add takes messages whose death is committed. Inherited ones come from an earlier epoch.
func (o *Outbox) Add(reason message.Reason, ids *message.Set, inherited bool) {
	o.reasons[reason].AddAll(ids)
	if o.unrouted.AddAll(ids); inherited {
		o.doubtful.AddAll(ids)
	}
}

// Discard gives up messages that cannot be read, and adds them to removed.
func (o *Outbox) Discard(ids message.Range, removed *message.Set) {
	for i := range o.reasons {
		for part := range o.reasons[i].Within(ids) {
			removed.Add(part)
		}
	}
	o.unrouted.Remove(ids)
	o.stranded.Remove(ids)
	for _, t := range o.targets {
		t.owed.Remove(ids)
	}
	o.forget(ids)
}

// Busy reports whether messages are about to be routed, or on their way.
func (o *Outbox) Busy() bool { return o.unrouted.Len() > 0 || o.Flying() }

// Flying reports whether messages are on their way.
func (o *Outbox) Flying() bool {
	return slices.ContainsFunc(o.targets, func(t *target) bool { return t.flying.Len() > 0 })
}

// Len is the number of messages that the outbox has not got rid of.
func (o *Outbox) Len() (count int) {
	for i := range o.reasons {
		count += o.reasons[i].Len()
	}
	return count
}

// Close ends the outbox. The next epoch sends again what it had not finished.
func (o *Outbox) Close() {
	o.closed = true
	o.timer.Stop()
}

// Work sends what can be sent.
func (o *Outbox) Work() {
	office := o.office
	if o.stranded.Len() > 0 && o.strandedAt != office.Catalog.Index() && office.Consensus.InTouch() && o.unrouted.Len() == 0 {
		o.unrouted, o.stranded = o.stranded, message.Set{}
	}
	for _, t := range o.targets {
		t.resend()
	}
	budget := turnBudget
	for o.unrouted.Len() > 0 && budget > 0 {
		id := o.unrouted.First()
		m, ok := o.source.Read(id)
		if !ok {
			break
		}
		budget -= len(m)
		o.unrouted.Remove(message.One(id))
		o.route(id, m)
	}
	o.targets = slices.DeleteFunc(o.targets, func(t *target) bool { return t.owed.Len()+t.flying.Len() == 0 })
	if budget <= 0 {
		o.timer.Reset(0)
	} else if o.Len() > 0 {
		o.timer.Start(retryAfter)
	}
}

// reason is -1 for a message that has been discarded.
func (o *Outbox) reason(id message.ID) int {
	return slices.IndexFunc(o.reasons[:], func(ids message.Set) bool { return ids.Overlaps(message.One(id)) })
}

func (o *Outbox) write(id message.ID, m message.Message) letter {
	var l letter
	if now := o.office.Loop.Now(); o.to == nil {
		l = release(m, now)
	} else {
		l = bury(m, o.record.Name, message.Reason(o.reason(id)), o.to, now)
	}
	l.envelope.Redelivered = o.doubtful.Overlaps(message.One(id))
	return l
}

func (o *Outbox) route(id message.ID, m message.Message) {
	office, l := o.office, o.write(id, m)
	vhost, name := office.Catalog.Vhost(o.record.Vhost), o.record.Delays
	if o.to != nil {
		name = o.to.Exchange
	}
	var queues []ident.Queue
	if exchange := vhost.Exchange(name); exchange != nil || name == "" {
		queues = office.Router.Route(vhost, exchange, &route.Message{
			Key: l.envelope.RoutingKey, SoleKey: l.envelope.SoleKey, Headers: l.headers, Properties: l.envelope.Properties,
		})
	}
	if len(queues) == 0 && (!office.Consensus.InTouch() || o.to != nil && o.to.AtLeastOnce) {
		if o.stranded.Len() == 0 {
			o.strandedAt = office.Catalog.Index()
		}
		if o.stranded.Add(message.One(id)); !office.Consensus.InTouch() {
			o.strandedAt = 0
		}
		return
	}
	for _, queue := range queues {
		if l.circles(office.Catalog.Queue(queue).Name) {
			continue
		}
		if t := o.target(queue); t.owed.Len() == 0 && t.open() {
			t.send(id, &l)
		} else {
			t.owed.Add(message.One(id))
		}
	}
	o.finish(message.One(id))
}

func (o *Outbox) target(queue ident.Queue) *target {
	for _, t := range o.targets {
		if t.queue == queue {
			return t
		}
	}
	o.targets = append(o.targets, &target{outbox: o, queue: queue})
	return o.targets[len(o.targets)-1]
}

// finish lets go of those of some messages that no target awaits.
func (o *Outbox) finish(ids message.Range) {
	var done message.Set
	done.Add(ids)
	for _, t := range o.targets {
		for _, awaited := range []*message.Set{&t.owed, &t.flying} {
			for part := range awaited.Within(ids) {
				done.Remove(part)
			}
		}
	}
	for _, part := range done.Ranges() {
		o.forget(part)
		o.source.Sent(part)
	}
}

func (o *Outbox) forget(ids message.Range) {
	o.doubtful.Remove(ids)
	for i := range o.reasons {
		o.reasons[i].Remove(ids)
	}
}

func (t *target) open() bool {
	office := t.outbox.office
	return t.bytes < window && !office.Loop.Now().Before(t.restUntil) && office.Courier.Line(t.queue) != nil
}

func (t *target) resend() {
	o := t.outbox
	if o.office.Catalog.Queue(t.queue) == nil {
		owed := t.owed
		t.owed = message.Set{}
		for _, ids := range owed.Ranges() {
			o.finish(ids)
		}
	}
	for t.owed.Len() > 0 && t.open() {
		id := t.owed.First()
		m, ok := o.source.Read(id)
		if !ok {
			return
		}
		l := o.write(id, m)
		t.owed.Remove(message.One(id))
		t.send(id, &l)
	}
}

// send uses the id as the tag, one up, since tag 0 means none.
func (t *target) send(id message.ID, l *letter) {
	office := t.outbox.office
	encoded := append(message.Begin(office.scratch[:0], &l.envelope, len(l.body)), l.body...)
	if cap(encoded) <= 64<<10 {
		office.scratch = encoded
	}
	t.flying.Add(message.One(id))
	t.bytes += len(encoded)
	office.Courier.Publish([]ident.Queue{t.queue}, encoded, t, uint64(id)+1)
}

func (t *target) land(first uint64, count, size int) message.Range {
	ids := message.Range{First: message.ID(first - 1), End: message.ID(first - 1 + uint64(count))}
	t.flying.Remove(ids)
	t.bytes -= size
	t.outbox.source.Wake()
	return ids
}

// Stored implements courier.Publisher.
func (t *target) Stored(first uint64, count, size int) {
	if !t.outbox.closed {
		t.outbox.finish(t.land(first, count, size))
	}
}

// Failed implements courier.Publisher.
func (t *target) Failed(tag uint64, m message.Message, rejected bool) {
	o := t.outbox
	if o.closed {
		return
	}
	ids := t.land(tag, 1, len(m))
	if rejected && (o.to == nil || !o.to.AtLeastOnce) || o.reason(ids.First) < 0 {
		o.finish(ids)
		return
	}
	if !rejected {
		o.doubtful.Add(ids)
	}
	t.owed.Add(ids)
	t.restUntil = o.office.Loop.Now().Add(retryAfter)
}

// Held implements courier.Publisher. The window already bounds what waits.
func (t *target) Held(protocol.Outcome) {}

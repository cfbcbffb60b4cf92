// Package outbox takes dead letters, and delayed messages that are due, from a
// queue's owner to the queues that they route to.
//
// A message stays stored in its own queue until each of those has committed
// it. The outbox keeps only sets of ids, and reads a message again for each
// try, so a target that is down holds up nothing else and takes no memory.
// Each is stamped with its id, so a target takes it once, whichever owner sends it again.
package outbox

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/queue/host"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// iterationBudget is the bytes that all outboxes route and send in one iteration. Past it, each may still use leastBudget.
	iterationBudget, leastBudget = 128 << 10, 1 << 10
	// stepCost is the bytes that a step of routing counts as.
	stepCost   = 8
	retryAfter = 250 * time.Millisecond
	// searchPause, for each message that has no route, spaces the searches for one.
	searchPause = 100 * time.Microsecond
)

// Office is what all of a shard's outboxes use.
type Office struct {
	Loop      *loop.Loop
	Catalog   *catalog.Catalog
	Consensus consensus.Proxy
	Router    *route.Router
	Courier   *courier.Port
	// Totals is shared by the offices of a node.
	Totals           *Totals
	scratch, stamped []byte
	spent            spending
	flights          map[ident.Node]*flight
	// owing has the outboxes that have targets.
	owing map[*Outbox]struct{}
}

// Owes reports whether any of some parts has yet to take letters that may have been routed before a catalog index.
func (office *Office) Owes(parts []*catalog.Queue, before catalog.Index) (owes bool) {
	for o := range office.owing {
		for _, part := range parts {
			if t := o.byQueue[part.ID]; t != nil && t.awaitsEarlier(before) {
				owes = true
			}
		}
	}
	return owes
}

// spending is the bytes that have been spent in the iteration that began at a time.
type spending struct {
	at    time.Time
	bytes int
}

func (s *spending) in(now time.Time) *int {
	if s.at != now {
		*s = spending{at: now}
	}
	return &s.bytes
}

// Outbox belongs to one epoch of one queue.
type Outbox struct {
	office *Office
	source host.Source
	record *catalog.Queue
	// to is nil without a dead-letter exchange. With setsAside, a letter that is past the delivery limit is kept though it has no route.
	to             *catalog.DeadLetters
	setsAside      bool
	timer          *loop.Timer
	closed, warned bool
	// toRemoved says that to is only for the letters that were waiting.
	toRemoved bool
	// opened is set once the source has been asked for its set-aside queue.
	opened bool

	reasons [message.ReasonCount]message.Set
	// unrouted messages have no targets yet. Stranded ones had no route as of strandedAt.
	unrouted, stranded message.Set
	strandedAt         catalog.Index
	searchAfter        time.Time
	// doubtful messages may have reached a target before, and go flagged as redelivered.
	doubtful message.Set
	// aside has messages that are to be set aside, whatever their route.
	aside message.Set
	// open messages may be sent again, by this owner or the next. Untold counts each target's letters since it was last told which.
	open    message.Set
	untold  map[ident.Queue]int
	targets []*target
	byQueue map[ident.Queue]*target
	// bytes are on their way to all targets.
	bytes int
	spent spending
}

// New makes an outbox.
func (office *Office) New(record *catalog.Queue, source host.Source) host.Outbox {
	if office.owing == nil {
		office.owing = map[*Outbox]struct{}{}
	}
	return &Outbox{office: office, source: source, record: record, timer: office.Loop.NewTimer(source.Wake), byQueue: map[ident.Queue]*target{}, untold: map[ident.Queue]int{}}
}

// Redirect follows the queue's settings. Without an exchange, the letters that wait get one more try at their old one.
func (o *Outbox) Redirect(settings *catalog.Settings) {
	to := settings.DeadLetters
	if o.toRemoved = to == nil && o.to != nil; o.toRemoved {
		to = &catalog.DeadLetters{Exchange: o.to.Exchange, Key: o.to.Key}
	}
	o.to, o.setsAside = to, settings.SetsAside
}

// Add takes messages whose death is committed. Inherited ones come from an earlier epoch.
func (o *Outbox) Add(reason message.Reason, ids *message.Set, inherited bool) {
	if o.reasons[reason].AddAll(ids); o.toRemoved && reason == message.OverLimit {
		o.aside.AddAll(ids)
	}
	o.open.AddAll(ids)
	if o.unrouted.AddAll(ids); inherited {
		o.doubtful.AddAll(ids)
	}
}

// Discard lets go of messages that cannot be read, and adds them to removed.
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

// Forget takes messages whose removal is committed.
func (o *Outbox) Forget(ids *message.Set) { o.open.RemoveAll(ids) }

// stamp now and then tells the target what it may forget. That gets rarer as it gets longer, so each letter bears a small part.
func (o *Outbox) stamp(id message.ID, target ident.Queue) message.Stamp {
	const leastBetween, maxUntold = 64, 1024
	stamp := message.Stamp{Producer: message.Producer{Source: uint64(o.record.ID), Epoch: o.source.DeathEpoch(id)}, Sequence: id, Sender: o.record.Epoch}
	untold, known := o.untold[target]
	if !known && len(o.untold)%maxUntold == maxUntold-1 {
		maps.DeleteFunc(o.untold, func(queue ident.Queue, _ int) bool { return o.office.Catalog.Queue(queue) == nil })
	}
	if gaps := o.open.Runs(); untold >= leastBetween+gaps || !known && gaps <= leastBetween {
		stamp.Open, untold = &o.open, 0
	}
	o.untold[target] = untold + 1
	return stamp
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
	delete(o.office.owing, o)
	o.timer.Stop()
}

// Work sends what can be sent.
func (o *Outbox) Work() {
	office := o.office
	if o.stranded.Len() > 0 && o.strandedAt != office.Catalog.Index() && office.Consensus.InTouch() && o.unrouted.Len() == 0 &&
		office.Loop.Now().After(o.searchAfter) {
		o.searchAfter = office.Loop.Now().Add(time.Duration(o.stranded.Len()) * searchPause)
		o.unrouted, o.stranded = o.stranded, message.Set{}
	}
	for _, t := range o.targets {
		t.resend()
	}
	for o.unrouted.Len() > 0 && o.hasBudget() {
		id := o.unrouted.First()
		m, ok := o.source.Read(id)
		if !ok {
			break
		}
		o.unrouted.Remove(message.One(id))
		work := office.Router.Work()
		o.spend((len(m) + letterCost) * max(o.route(id, m), 1))
		o.spend((office.Router.Work() - work) * stepCost)
	}
	o.targets = slices.DeleteFunc(o.targets, func(t *target) bool {
		finished := t.owed.Len()+t.flying.Len() == 0
		if finished {
			delete(o.byQueue, t.queue)
		}
		return finished
	})
	if len(o.targets) == 0 {
		delete(office.owing, o)
	}
	if !o.hasBudget() && o.Len() > 0 {
		o.timer.Reset(0)
	} else if o.Len() > 0 {
		o.timer.Start(retryAfter)
	}
}

func (o *Outbox) hasBudget() bool {
	now := o.office.Loop.Now()
	return *o.office.spent.in(now) < iterationBudget || *o.spent.in(now) < leastBudget
}

func (o *Outbox) spend(bytes int) {
	now := o.office.Loop.Now()
	*o.office.spent.in(now) += bytes
	*o.spent.in(now) += bytes
}

// reason is -1 for a message that has been discarded.
func (o *Outbox) reason(id message.ID) int {
	return slices.IndexFunc(o.reasons[:], func(ids message.Set) bool { return ids.Overlaps(message.One(id)) })
}

func (o *Outbox) write(id message.ID, m message.Message, to *catalog.DeadLetters) letter {
	var l letter
	if now := o.office.Loop.Now(); to == nil {
		l = release(m, now)
	} else {
		l = bury(m, o.record.Name, message.Reason(o.reason(id)), to, now)
	}
	l.envelope.Persistent = l.envelope.Persistent || to != o.to // one that is set aside may have been safe without it
	l.envelope.Redelivered = l.envelope.Redelivered || o.doubtful.Overlaps(message.One(id))
	return l
}

// A letterID spreads the letters without a key. Each owner that sends one chooses the same part, which takes it once.
type letterID message.ID

func (id letterID) Spread(parts []ident.Queue) ident.Queue {
	const run = 64 // so that they share batches
	return parts[uint64(id)/run%uint64(len(parts))]
}

func (o *Outbox) match(id message.ID, l *letter, to *catalog.DeadLetters) ([]ident.Queue, error) {
	vhost, name := o.office.Catalog.Vhost(o.record.Vhost), o.record.Delays
	if to != nil {
		name = to.Exchange
	}
	exchange := vhost.Exchange(name)
	if exchange == nil && name != "" {
		return nil, nil
	}
	routing := route.Message{Key: l.envelope.RoutingKey, SoleKey: l.envelope.SoleKey, Headers: l.headers, Properties: l.envelope.Properties, Spreader: letterID(id)}
	if l.envelope.AMQP10 {
		routing.Sections = l.body
	}
	return o.office.Router.Route(vhost, exchange, &routing)
}

func (o *Outbox) maySetAside(id message.ID) bool {
	return o.setsAside && o.reason(id) == int(message.OverLimit)
}

// hasNoWay reports whether a letter would be dropped, since each of its queues is one that it has died in. There may be none.
func (o *Outbox) hasNoWay(l *letter, queues []ident.Queue) bool {
	if len(queues) == 0 {
		return !o.to.AtLeastOnce && o.office.Consensus.InTouch()
	}
	return !slices.ContainsFunc(queues, func(queue ident.Queue) bool { return !l.circles(o.office.Catalog.Queue(queue).Name) })
}

// route returns the number of queues that the message goes to.
func (o *Outbox) route(id message.ID, m message.Message) int {
	office, to := o.office, o.to
	var l letter
	var queues []ident.Queue
	var tooCostly error
	aside := to == nil && o.record.Delays == "" || o.aside.Overlaps(message.One(id))
	if !aside {
		l = o.write(id, m, to)
		queues, tooCostly = o.match(id, &l, to)
	}
	if aside || o.maySetAside(id) && o.hasNoWay(&l, queues) {
		to = &catalog.DeadLetters{Key: []byte(o.record.SetAsideName()), AtLeastOnce: true}
		l = o.write(id, m, to)
		if queues, tooCostly = o.match(id, &l, to); len(queues) == 0 || !o.opened {
			o.opened = true
			o.source.OpenSetAside()
		}
	}
	if len(queues) == 0 && (tooCostly != nil || !office.Consensus.InTouch() || to != nil && to.AtLeastOnce) {
		if tooCostly != nil && !o.warned {
			o.warned = true
			o.source.Unroutable(tooCostly)
		}
		if o.stranded.Len() == 0 {
			o.strandedAt = office.Catalog.Index()
		}
		if o.stranded.Add(message.One(id)); !office.Consensus.InTouch() {
			o.strandedAt = 0
		}
		return 0
	}
	for _, queue := range queues {
		if l.circles(office.Catalog.Queue(queue).Name) {
			continue
		}
		t := o.target(queue)
		if to != o.to {
			t.instead = to
		}
		if t.owed.Len() == 0 && t.open() {
			t.send(id, &l)
		} else {
			t.owed.Add(message.One(id))
		}
	}
	o.finish(message.One(id))
	return len(queues)
}

func (o *Outbox) target(queue ident.Queue) *target {
	if o.byQueue[queue] == nil {
		o.byQueue[queue] = &target{outbox: o, queue: queue, limit: math.MaxInt32}
		o.targets, o.office.owing[o] = append(o.targets, o.byQueue[queue]), struct{}{}
	}
	return o.byQueue[queue]
}

// finish lets go of those of some messages that no target awaits.
func (o *Outbox) finish(ids message.Range) {
	var done message.Set
	done.Add(ids)
	for _, unsent := range []*message.Set{&o.unrouted, &o.stranded} {
		for part := range unsent.Within(ids) {
			done.Remove(part)
		}
	}
	for _, t := range slices.Backward(o.targets) { // the last is most likely to be still waiting
		if done.Len() == 0 {
			return
		}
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
	o.aside.Remove(ids)
	for i := range o.reasons {
		o.reasons[i].Remove(ids)
	}
}

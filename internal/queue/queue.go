// Package queue is one queue's semantics, with no I/O, goroutine or clock:
// which messages are ready, who holds the others, who gets the next, and which die.
//
// It keeps sets of ids, so its memory follows the gaps and not the backlog.
// The lowest id goes first, so a lower subqueue is a higher priority.
package queue

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Queue is the state of a queue at its owner.
type Queue struct {
	ready     message.Set
	held      []holding
	subqueues []subqueue
	// overtaken messages were staged while later ones were delivered. They are below their cursor, and have not been delivered.
	overtaken message.Set
	// dead messages have left the queue, and wait for TakeDead. It is nil while there are none.
	dead *Dead

	// levels are in falling order of priority. Exclusive says whether the last consumer to come was.
	levels    []*level
	consumers int
	exclusive bool

	succession succession
	// part is nil unless the queue is one.
	part   *part
	gauges gauges

	rules   Rules
	returns message.Tally
	// With a byte limit, bytes is the bodies of the ready messages that are not in unmeasured.
	bytes      int64
	unmeasured message.Set

	// lasting is empty, or one message that is known to have no deadline.
	lasting message.Range
	// steps counts towards maxSteps, which it reached at restedAt.
	steps    int
	restedAt time.Time

	// delivery is scratch: copying one for each message shows in a profile.
	delivery Delivery
}

// Dead is messages by the reason of their death.
type Dead [message.ReasonCount]message.Set

type subqueue struct {
	// cursor is above every message that may have been delivered.
	cursor message.ID
	// fresh is the first message that has not yet had to wait for a consumer.
	fresh, end message.ID
	// deadline is that of message timed, if it is set.
	timed    message.ID
	deadline time.Time
}

// A holding is the messages that a node's channels have not settled. Which
// channel has which is the broker's business.
type holding struct {
	node ident.Node
	ids  message.Set
}

// New makes a queue without limits, in which some messages are ready. OpenSubqueue must follow for each of their subqueues.
func New(ready *message.Set) *Queue {
	return &Queue{ready: ready.Clone(), rules: Rules{MaxLength: Unlimited, MaxBytes: Unlimited, DeliveryLimit: Unlimited}}
}

// OpenSubqueue says where a subqueue ends. Its messages below mark count as delivered before.
func (q *Queue) OpenSubqueue(mark, end message.ID) {
	*q.subqueue(end.Subqueue()) = subqueue{cursor: min(mark, end), fresh: end, end: end}
}

func (q *Queue) subqueue(id message.Subqueue) *subqueue {
	for i := range q.subqueues {
		if q.subqueues[i].end.Subqueue() == id {
			return &q.subqueues[i]
		}
	}
	q.subqueues = append(q.subqueues, subqueue{cursor: id.Start(), fresh: id.Start(), end: id.Start()})
	return &q.subqueues[len(q.subqueues)-1]
}

// Ready is the number of messages that wait for a consumer.
func (q *Queue) Ready() int { return q.ready.Len() }

// Unacknowledged is the number of messages that are held.
func (q *Queue) Unacknowledged() int {
	count := 0
	for i := range q.held {
		count += q.held[i].ids.Len()
	}
	return count
}

// Cursor is above every message of a subqueue that may have been delivered.
func (q *Queue) Cursor(id message.Subqueue) message.ID { return q.subqueue(id).cursor }

// Left reports whether a message was admitted, and is neither ready nor held any more.
func (q *Queue) Left(id message.ID) bool {
	return id < q.subqueue(id.Subqueue()).end && !q.ready.Overlaps(message.One(id)) &&
		!slices.ContainsFunc(q.held, func(h holding) bool { return h.ids.Overlaps(message.One(id)) })
}

// Admit adds new messages.
func (q *Queue) Admit(ids message.Range) {
	q.makeReady(ids)
	l := q.subqueue(ids.First.Subqueue())
	if l.end = max(l.end, ids.End); ids.First < l.cursor {
		q.overtaken.Add(message.Range{First: ids.First, End: min(ids.End, l.cursor)})
	}
}

// haveWaited has new messages expire even if they find a consumer waiting.
func (q *Queue) haveWaited(ids message.Range) { q.subqueue(ids.First.Subqueue()).fresh = ids.End }

// wasDelivered reports whether a ready message may have been.
func (q *Queue) wasDelivered(id message.ID) bool {
	return id < q.Cursor(id.Subqueue()) && !q.overtaken.Overlaps(message.One(id))
}

// Purge removes the ready messages and returns them.
func (q *Queue) Purge() message.Set {
	purged := q.ready
	q.ready, q.overtaken = message.Set{}, message.Set{}
	q.returns.Forget(&purged)
	q.remeasure()
	return purged
}

// Withhold moves those of ids that are ready into withheld.
func (q *Queue) Withhold(ids, withheld *message.Set) { q.takeUnread(withheld, ids) }

// Restore puts withheld messages back in their old places.
func (q *Queue) Restore(ids *message.Set) {
	for _, part := range ids.Ranges() {
		q.makeReady(part)
	}
}

// Discard moves the messages of a range into removed, whether ready or held.
func (q *Queue) Discard(ids message.Range, removed *message.Set) {
	var set message.Set
	set.Add(ids)
	q.takeUnread(removed, &set)
	for i := range q.held {
		move(&q.held[i].ids, removed, &set)
	}
}

func (q *Queue) die(id message.ID, reason message.Reason) { q.dying(reason).Add(message.One(id)) }

func (q *Queue) dying(reason message.Reason) *message.Set {
	if q.dead == nil {
		q.dead = &Dead{}
	}
	return &q.dead[reason]
}

// TakeDead returns the messages that have died since the last call, or nil.
func (q *Queue) TakeDead() *Dead {
	dead := q.dead
	if q.dead = nil; dead != nil {
		for i := range dead {
			q.returns.Forget(&dead[i])
		}
	}
	return dead
}

func (q *Queue) heldBy(node ident.Node) *message.Set {
	for i := range q.held {
		if q.held[i].node == node {
			return &q.held[i].ids
		}
	}
	q.held = append(q.held, holding{node: node})
	return &q.held[len(q.held)-1].ids
}

// Settle moves those of ids that a node holds into settled.
func (q *Queue) Settle(node ident.Node, ids, settled *message.Set) {
	move(q.heldBy(node), settled, ids)
	q.returns.Forget(settled)
}

// Reject has those of ids die that a node holds.
func (q *Queue) Reject(node ident.Node, ids *message.Set) {
	if ids.Len() > 0 {
		move(q.heldBy(node), q.dying(message.Rejected), ids)
	}
}

// Requeue puts those of ids that a node holds back in their old places.
func (q *Queue) Requeue(node ident.Node, ids *message.Set) {
	held := q.heldBy(node)
	for _, r := range ids.Ranges() {
		for part := range held.Within(r) {
			q.makeReady(part)
		}
		held.Remove(r)
	}
}

// Return is Requeue for messages that a consumer has seen. If the queue counts
// that, it returns those that it counted, and those past the limit die.
func (q *Queue) Return(node ident.Node, ids *message.Set) (counted message.Set) {
	if held := q.heldBy(node); q.rules.CountsReturns {
		counted = held.Common(ids)
		q.returns.Raise(&counted)
		for _, r := range counted.Ranges() {
			for id := r.First; id < r.End && q.rules.DeliveryLimit != Unlimited; id++ {
				if q.returns.Of(id) > q.rules.DeliveryLimit {
					held.Remove(message.One(id))
					q.die(id, message.OverLimit)
				}
			}
		}
		if q.dead != nil {
			counted.RemoveAll(&q.dead[message.OverLimit])
		}
	}
	q.Requeue(node, ids)
	return counted
}

// Release requeues all that a node holds.
func (q *Queue) Release(node ident.Node) {
	for _, ids := range q.heldBy(node).Ranges() {
		q.makeReady(ids)
	}
	q.held = slices.DeleteFunc(q.held, func(h holding) bool { return h.node == node })
}

// Claim makes a node hold just the messages that it names, as far as they were
// delivered and nobody else has them now.
func (q *Queue) Claim(node ident.Node, ids *message.Set) {
	q.Release(node)
	delivered := ids.Clone()
	for _, l := range q.subqueues {
		delivered.Remove(message.Range{First: l.cursor, End: l.end})
	}
	if q.takeUnread(q.heldBy(node), &delivered); q.priorityTakesOver() {
		q.succession.dealt.AddAll(&delivered) // nothing says which consumer has them
	}
}

func move(from, to, ids *message.Set) {
	for _, r := range ids.Ranges() {
		for part := range from.Within(r) {
			to.Add(part)
		}
		from.Remove(r)
	}
}

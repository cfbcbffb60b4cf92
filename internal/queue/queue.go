// Package queue is one queue's semantics, with no I/O, goroutine or clock:
// which messages are ready, who holds the others, and who gets the next.
//
// It keeps sets of ids, so its memory follows the gaps and not the backlog.
package queue

import (
	"slices"

	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
)

// Queue is the state of a queue at its owner.
type Queue struct {
	ready message.Set
	held  []holding
	// cursor is above every message that may have been delivered.
	cursor message.ID
	// fresh is the first message that has not yet had to wait for a consumer.
	fresh, end message.ID

	// consumers are in falling order of priority, and take turns within one.
	consumers []*Consumer
	levels    []level
}

// A holding is the messages that a node's channels have not settled. Which
// channel has which is the gateway's business.
type holding struct {
	node ident.Node
	ids  message.Set
}

// New makes a queue in which all live messages are ready, and those below mark count as delivered before.
func New(live *message.Set, mark, end message.ID) *Queue {
	return &Queue{ready: live.Clone(), cursor: min(mark, end), fresh: end, end: end}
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

// Cursor is above every message that may have been delivered.
func (q *Queue) Cursor() message.ID { return q.cursor }

// Admit adds new messages.
func (q *Queue) Admit(ids message.Range) {
	q.ready.Add(ids)
	q.end = ids.End
}

// Purge removes the ready messages and returns them.
func (q *Queue) Purge() message.Set {
	purged := q.ready
	q.ready = message.Set{}
	return purged
}

// Discard moves the messages of a range into removed, whether ready or held.
func (q *Queue) Discard(ids message.Range, removed *message.Set) {
	var set message.Set
	set.Add(ids)
	move(&q.ready, removed, &set)
	for i := range q.held {
		move(&q.held[i].ids, removed, &set)
	}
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
}

// Requeue returns those of ids that a node holds to their old places.
func (q *Queue) Requeue(node ident.Node, ids *message.Set) { move(q.heldBy(node), &q.ready, ids) }

// Release requeues all that a node holds.
func (q *Queue) Release(node ident.Node) {
	q.ready.AddAll(q.heldBy(node))
	q.held = slices.DeleteFunc(q.held, func(h holding) bool { return h.node == node })
}

// Claim makes a node hold just the messages that it names, as far as they were
// delivered and nobody else has them now.
func (q *Queue) Claim(node ident.Node, ids *message.Set) {
	q.Release(node)
	delivered := ids.Clone()
	delivered.Remove(message.Range{First: q.cursor, End: q.end})
	move(&q.ready, q.heldBy(node), &delivered)
}

func move(from, to, ids *message.Set) {
	for _, r := range ids.Ranges() {
		for part := range from.Within(r) {
			to.Add(part)
		}
		from.Remove(r)
	}
}

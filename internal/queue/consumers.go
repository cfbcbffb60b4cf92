package queue

import (
	"slices"

	"github.com/warrenmq/warren/internal/ident"
)

// Consumer is a subscription. Its owner adds to the credit as it likes.
type Consumer struct {
	Node      ident.Node
	ID        uint64
	Priority  int64
	Exclusive bool
	// Rank orders the consumers of a queue with a single active one, which is the lowest.
	Rank uint64
	// Count and Bytes are its credit. One message may overdraw Bytes.
	Count, Bytes int64
	// Asks is set if the consumer is to say when it is passed over for lack of Count.
	Asks bool
}

// A level is the consumers of one priority, up to end, and whose turn it is.
type level struct{ end, turn int }

// Consumers lists the consumers. It is read-only.
func (q *Queue) Consumers() []*Consumer { return q.consumers }

// Active returns the single active consumer, or nil if the queue has none or is not of that kind.
func (q *Queue) Active() *Consumer {
	if !q.rules.SingleActive || len(q.consumers) == 0 {
		return nil
	}
	return q.consumers[0]
}

// Subscribe adds a consumer, unless it clashes with exclusive use.
func (q *Queue) Subscribe(consumer *Consumer) bool {
	if len(q.consumers) > 0 && (consumer.Exclusive || q.consumers[0].Exclusive) || consumer.Exclusive && q.rules.SingleActive {
		return false
	}
	at := len(q.consumers)
	for at > 0 && q.precedes(consumer, q.consumers[at-1]) {
		at--
	}
	q.regroup(slices.Insert(slices.Clone(q.consumers), at, consumer))
	return true
}

func (q *Queue) precedes(a, b *Consumer) bool {
	if q.rules.SingleActive {
		return a.Rank < b.Rank
	}
	return a.Priority > b.Priority
}

// eligible lists the consumers that may be delivered to.
func (q *Queue) eligible() []*Consumer {
	if q.rules.SingleActive {
		return q.consumers[:min(len(q.consumers), 1)]
	}
	return q.consumers
}

// Unsubscribe removes the consumers that match. What they hold stays held.
func (q *Queue) Unsubscribe(matches func(*Consumer) bool) {
	if slices.ContainsFunc(q.consumers, matches) {
		q.regroup(slices.DeleteFunc(slices.Clone(q.consumers), matches))
	}
}

// regroup sets a new list of consumers, in which each level keeps its turn.
func (q *Queue) regroup(consumers []*Consumer) {
	var next []*Consumer
	for _, l := range q.levels {
		if i := slices.IndexFunc(q.consumers[l.turn:l.end], func(c *Consumer) bool { return slices.Contains(consumers, c) }); i >= 0 {
			next = append(next, q.consumers[l.turn+i])
		}
	}
	q.consumers, q.levels = consumers, q.levels[:0]
	for i, consumer := range q.eligible() {
		if i == 0 || consumer.Priority != consumers[i-1].Priority {
			q.levels = append(q.levels, level{turn: i})
		}
		l := &q.levels[len(q.levels)-1]
		if l.end = i + 1; slices.Contains(next, consumer) {
			l.turn = i
		}
	}
}

// nextConsumer returns the consumer whose turn it is among those with credit, and its level.
func (q *Queue) nextConsumer(out Output, crowded []ident.Node) (*Consumer, int) {
	start := 0
	for i := range q.levels {
		l := &q.levels[i]
		for range l.end - start {
			consumer := q.consumers[l.turn]
			if consumer.Count > 0 && consumer.Bytes > 0 && !slices.Contains(crowded, consumer.Node) {
				return consumer, i
			}
			if consumer.Asks && consumer.Count <= 0 {
				consumer.Asks = false
				out.Wanted(consumer)
			}
			q.passTurn(i)
		}
		start = l.end
	}
	return nil, 0
}

func (q *Queue) passTurn(i int) {
	l := &q.levels[i]
	if l.turn++; l.turn < l.end {
		return
	}
	if l.turn = 0; i > 0 {
		l.turn = q.levels[i-1].end
	}
}

package queue

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Consumer is a subscription. Its owner changes the credit as it likes, and then calls Wake.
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

	// level is nil unless it is subscribed, and its neighbours are nil while it is out of the ring.
	level          *level
	previous, next *Consumer
}

// A level is the consumers of one priority. They take turns in a ring, which one leaves when it is found
// without credit, so that busy consumers add nothing to the cost of a delivery.
//
// A queue with a single active consumer has one level, whose ring is in order of rank and never turns.
type level struct {
	priority int64
	members  int
	turn     *Consumer
}

// enter puts a consumer into the ring ahead of another, which is nil for an empty ring.
func (l *level) enter(consumer, before *Consumer) {
	if before == nil {
		l.turn, consumer.previous, consumer.next = consumer, consumer, consumer
		return
	}
	consumer.previous, consumer.next = before.previous, before
	before.previous.next, before.previous = consumer, consumer
}

func (l *level) leave(consumer *Consumer) {
	switch {
	case consumer.next == nil:
		return
	case consumer.next == consumer:
		l.turn = nil
	case l.turn == consumer:
		l.turn = consumer.next
	}
	consumer.previous.next, consumer.next.previous = consumer.next, consumer.previous
	consumer.previous, consumer.next = nil, nil
}

// enterByRank looks from the end, where a new consumer belongs.
func (l *level) enterByRank(consumer *Consumer) {
	before := l.turn
	if before == nil || consumer.Rank < before.Rank {
		l.enter(consumer, before)
		l.turn = consumer
		return
	}
	for consumer.Rank < before.previous.Rank {
		before = before.previous
	}
	l.enter(consumer, before)
}

// Wake has a consumer that was passed over wait for a turn again, behind the others.
func (c *Consumer) Wake() {
	if c.level != nil && c.next == nil {
		c.level.enter(c, c.level.turn)
	}
}

// Consumers is the number of consumers.
func (q *Queue) Consumers() int { return q.consumers }

// Active returns the single active consumer, or nil if the queue has none or is not of that kind.
func (q *Queue) Active() *Consumer {
	if !q.rules.SingleActive || q.consumers == 0 {
		return nil
	}
	return q.levels[0].turn
}

// Subscribe adds a consumer, unless it clashes with exclusive use.
func (q *Queue) Subscribe(consumer *Consumer) bool {
	if q.consumers > 0 && (consumer.Exclusive || q.exclusive) || consumer.Exclusive && q.rules.SingleActive {
		return false
	}
	priority := consumer.Priority
	if q.rules.SingleActive {
		priority = 0
	}
	at, found := q.findLevel(priority)
	if !found {
		q.levels = slices.Insert(q.levels, at, &level{priority: priority})
	}
	q.consumers, q.exclusive, consumer.level = q.consumers+1, consumer.Exclusive, q.levels[at]
	if consumer.level.members++; q.rules.SingleActive {
		consumer.level.enterByRank(consumer)
		q.succession.subscribed(consumer)
	} else {
		consumer.Wake()
	}
	return true
}

func (q *Queue) findLevel(priority int64) (int, bool) {
	return slices.BinarySearchFunc(q.levels, priority, func(l *level, priority int64) int { return cmp.Compare(priority, l.priority) })
}

// Unsubscribe removes a consumer, if the queue has it. What it holds stays held.
func (q *Queue) Unsubscribe(consumer *Consumer) {
	l := consumer.level
	if l == nil {
		return
	}
	q.succession.unsubscribed(consumer, consumer == q.Active())
	l.leave(consumer)
	q.consumers, consumer.level = q.consumers-1, nil
	if l.members--; l.members == 0 {
		at, _ := q.findLevel(l.priority)
		q.levels = slices.Delete(q.levels, at, at+1)
	}
}

// eligible yields the consumers that may be delivered to, among them all that have credit.
func (q *Queue) eligible(yield func(*Consumer) bool) {
	for _, l := range q.levels {
		for consumer := l.turn; consumer != nil; consumer = consumer.next {
			if !yield(consumer) || q.rules.SingleActive {
				return
			}
			if consumer.next == l.turn {
				break
			}
		}
	}
}

// nextConsumer returns the consumer whose turn it is among those with credit.
func (q *Queue) nextConsumer(out Output, crowded []ident.Node) *Consumer {
	if q.challenger() != nil {
		return nil
	}
	for _, l := range q.levels {
		for firstCrowded := (*Consumer)(nil); l.turn != nil && l.turn != firstCrowded; {
			consumer := l.turn
			hasCredit := consumer.Count > 0 && consumer.Bytes > 0
			if hasCredit && !slices.Contains(crowded, consumer.Node) {
				return consumer
			}
			if consumer.Asks && consumer.Count <= 0 {
				consumer.Asks = false
				out.Wanted(consumer)
			}
			switch {
			case q.rules.SingleActive:
				return nil
			case hasCredit:
				l.turn, firstCrowded = consumer.next, cmp.Or(firstCrowded, consumer)
			default:
				l.leave(consumer)
			}
		}
	}
	return nil
}

func (q *Queue) passTurn(consumer *Consumer, id message.ID) {
	if !q.rules.SingleActive {
		consumer.level.turn = consumer.next
	} else if q.rules.PriorityTakesOver {
		q.succession.dealt.Add(message.One(id))
	}
}

package queue

import (
	"cmp"
	"math"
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
	// inLine is set while it is among its level's unasked.
	inLine bool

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
	// A part has a second level for each priority, for the consumers that are away on other nodes.
	away    bool
	members int
	turn    *Consumer
	// unasked consumers of a part have been passed over, and have yet to be told.
	unasked []*Consumer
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
	} else if q.part != nil {
		return q.part.holder
	}
	return q.levels[0].turn
}

// Subscribe adds a consumer, unless it clashes with exclusive use.
func (q *Queue) Subscribe(consumer *Consumer) bool {
	if q.consumers > 0 && (consumer.Exclusive || q.exclusive) || consumer.Exclusive && q.rules.SingleActive {
		return false
	}
	wanted := level{priority: consumer.Priority, away: q.part != nil && consumer.Node != q.part.home}
	if q.rules.SingleActive {
		wanted = level{}
	}
	at, found := q.findLevel(&wanted)
	if !found {
		q.levels = slices.Insert(q.levels, at, new(wanted))
	}
	q.consumers, q.exclusive, consumer.level = q.consumers+1, consumer.Exclusive, q.levels[at]
	consumer.inLine = false
	if consumer.level.members++; q.rules.SingleActive {
		consumer.level.enterByRank(consumer)
		q.succession.subscribed(consumer)
	} else {
		consumer.Wake()
	}
	if q.part != nil {
		q.part.due = nil
	}
	return true
}

func (q *Queue) findLevel(like *level) (int, bool) {
	return slices.BinarySearchFunc(q.levels, like, func(l, like *level) int {
		switch {
		case l.priority != like.priority || l.away == like.away:
			return cmp.Compare(like.priority, l.priority)
		case l.away:
			return 1
		default:
			return -1
		}
	})
}

// Unsubscribe removes a consumer, if the queue has it. What it holds stays held.
func (q *Queue) Unsubscribe(consumer *Consumer) {
	l := consumer.level
	if l == nil {
		return
	}
	q.succession.unsubscribed(consumer, consumer == q.Active())
	if p := q.part; p != nil {
		if p.due = nil; p.holder == consumer {
			p.holder = nil
		}
	}
	l.leave(consumer)
	q.consumers, consumer.level = q.consumers-1, nil
	if l.members--; l.members == 0 {
		at, _ := q.findLevel(l)
		q.levels = slices.Delete(q.levels, at, at+1)
	}
}

// eligible yields the consumers that may be delivered to, among them all that have credit.
func (q *Queue) eligible(yield func(*Consumer) bool) {
	if q.Waits() {
		return
	} else if q.rules.SingleActive {
		if active := q.Active(); active != nil {
			yield(active)
		}
		return
	}
	for _, l := range q.levels {
		for consumer := l.turn; consumer != nil; consumer = consumer.next {
			if !yield(consumer) {
				return
			}
			if consumer.next == l.turn {
				break
			}
		}
	}
}

func (c *Consumer) hasCredit() bool { return c.Count > 0 && c.Bytes > 0 }

// nextConsumer returns the consumer whose turn it is among those with credit.
func (q *Queue) nextConsumer(out Output, crowded []ident.Node) *Consumer {
	if q.Waits() {
		return nil
	} else if q.rules.SingleActive {
		return q.nextActive(out, crowded)
	}
	for at, l := range q.levels {
		if l.away && q.leavesToHome(at) {
			return nil
		}
		for firstCrowded := (*Consumer)(nil); l.turn != nil && l.turn != firstCrowded; {
			switch consumer := l.turn; {
			case !consumer.hasCredit():
				q.passOver(consumer, out)
				l.leave(consumer)
			case slices.Contains(crowded, consumer.Node):
				l.turn, firstCrowded = consumer.next, cmp.Or(firstCrowded, consumer)
			default:
				return consumer
			}
		}
	}
	return nil
}

// nextActive returns nil too while the single active consumer is about to be replaced.
func (q *Queue) nextActive(out Output, crowded []ident.Node) *Consumer {
	active := q.Active()
	if active == nil || q.challenger() != nil || q.part != nil && active != q.part.due {
		return nil
	} else if active.hasCredit() && !slices.Contains(crowded, active.Node) {
		return active
	}
	q.passOver(active, out)
	return nil
}

func (q *Queue) passOver(consumer *Consumer, out Output) {
	if !consumer.Asks || consumer.Count > 0 {
		return
	}
	if consumer.Asks = false; q.part == nil || q.rules.SingleActive {
		out.Wanted(consumer)
	} else if !consumer.inLine {
		consumer.inLine, consumer.level.unasked = true, append(consumer.level.unasked, consumer)
	}
}

func (q *Queue) passTurn(consumer *Consumer, id message.ID) {
	if !q.rules.SingleActive {
		if consumer.level.turn = consumer.next; q.part != nil && !consumer.level.away {
			q.part.taken++
		}
	} else if q.priorityTakesOver() {
		q.succession.dealt.Add(message.One(id))
	}
}

// Available counts the ready messages from an id on, unless they are kept from the consumer, which may be nil.
func (q *Queue) Available(consumer *Consumer, from message.ID) int {
	if consumer == nil || q.Waits() || q.rules.SingleActive && consumer != q.Active() {
		return 0
	} else if from == 0 {
		return q.ready.Len()
	}
	return q.ready.CountWithin(message.Range{First: from, End: math.MaxUint64})
}

package queue

import (
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// pacePeriod is the time in which a part's own node must be able to clear its backlog, for other nodes to be spared the hop.
	pacePeriod = 250 * time.Millisecond
	// leastPace keeps a slow flow from waiting for that. Its hops cost little.
	leastPace = 32
	// askPause is how long the consumers that were asked for credit have, before twice as many are asked.
	askPause = time.Millisecond
)

// part is how a queue deals to consumers that it shares with the other parts of a partitioned queue.
type part struct {
	// number counts from 1, and home is the owner's node.
	number int
	home   ident.Node
	waits  bool

	// taken counts what consumers at home have got in the period that ends at periodEnd, and pace in the one before.
	taken, pace int
	periodEnd   time.Time
	// asks is how many more consumers may be asked until askAgainAt, and burst how many might at first.
	asks, burst int
	askAgainAt  time.Time
	retryAt     time.Time

	// With a single active consumer, holder may have unsettled messages, and due should get the next. Either may be nil.
	holder, due *Consumer
}

// SetPart makes the queue a part. One that waits delivers nothing.
// It reports whether that is new, and any consumers must be subscribed again to be dealt to as a part's.
func (q *Queue) SetPart(number int, home ident.Node, waits bool) (resubscribe bool) {
	if q.part == nil {
		q.part, resubscribe = &part{number: number, home: home, holder: q.Active()}, !q.rules.SingleActive
		q.succession = succession{}
	}
	q.part.waits = waits
	return resubscribe
}

// Waits reports whether the queue is a part that delivers nothing yet.
func (q *Queue) Waits() bool { return q.part != nil && q.part.waits }

// RetryAt is when Dispatch has more to do though nothing has changed, or zero.
func (q *Queue) RetryAt() time.Time {
	if q.part == nil {
		return time.Time{}
	}
	return q.part.retryAt
}

// Keeps reports whether any of some messages is ready or held.
func (q *Queue) Keeps(ids message.Range) bool {
	return q.ready.Overlaps(ids) || slices.ContainsFunc(q.held, func(h holding) bool { return h.ids.Overlaps(ids) })
}

func (p *part) beginDispatch(now time.Time) {
	if p.retryAt = (time.Time{}); now.Before(p.periodEnd) {
		return
	}
	if p.pace = p.taken; now.Sub(p.periodEnd) >= pacePeriod {
		p.pace = 0
	}
	p.taken, p.periodEnd = 0, now.Add(pacePeriod)
}

// leavesToHome reports whether a level is passed over, since the consumers of its priority at home keep up.
func (q *Queue) leavesToHome(at int) bool {
	p, l := q.part, q.levels[at]
	if !l.away || at == 0 || q.levels[at-1].priority != l.priority || q.ready.Len()+leastPace > max(p.pace, p.taken) {
		return false
	}
	p.retryAt = p.periodEnd
	return true
}

// askForCredit follows a Dispatch. Each consumer that is asked may take its credit from another part, so they are asked a few at a time.
func (q *Queue) askForCredit(now time.Time, out Output) {
	p := q.part
	if q.ready.Len() == 0 || p.waits {
		p.burst, p.askAgainAt = 0, time.Time{}
		return
	}
	if !now.Before(p.askAgainAt) {
		p.burst = min(max(2*p.burst, q.ready.Len()), q.consumers)
		p.asks, p.askAgainAt = p.burst, now.Add(askPause)
	}
	for at, l := range q.levels {
		for ; len(l.unasked) > 0 && !q.leavesToHome(at); l.unasked[0], l.unasked = nil, l.unasked[1:] {
			consumer := l.unasked[0]
			if consumer.level == l && consumer.Count <= 0 {
				if p.asks == 0 {
					p.retryAt = p.askAgainAt
					return
				}
				p.asks--
				out.Wanted(consumer)
			}
			consumer.inLine = false
		}
	}
}

// shareOut finds the single active consumer. Every part has the same consumers in the same order, so each works out its own
// share alone: they go round the consumers. The part changes hands only while nothing is unsettled.
func (q *Queue) shareOut() {
	p := q.part
	if p.due == nil && q.consumers > 0 {
		p.due = q.sharer(p.number - 1)
	}
	if p.holder != p.due && q.Unacknowledged() == 0 {
		p.holder = p.due
	}
}

// sharer returns the consumer that a count ends at, from 0 and in order of rank. Where priorities take over, only the highest counts.
func (q *Queue) sharer(count int) *Consumer {
	consumer, sharers, highest := q.levels[0].turn, q.consumers, int64(math.MinInt64)
	if q.rules.PriorityTakesOver {
		sharers = 0
		for range q.consumers {
			if consumer.Priority > highest {
				sharers, highest = 0, consumer.Priority
			}
			if consumer.Priority == highest {
				sharers++
			}
			consumer = consumer.next
		}
	}
	for count %= sharers; count > 0 || consumer.Priority < highest; consumer = consumer.next {
		if consumer.Priority >= highest {
			count--
		}
	}
	return consumer
}

// Resume follows a node's Claim on a part. It takes the consumer there that was last delivered to, or nil if that has gone.
func (q *Queue) Resume(node ident.Node, last *Consumer) {
	if held := q.heldBy(node).Len(); q.part == nil || held == 0 {
		return
	} else if held < q.Unacknowledged() {
		last = nil
	}
	q.part.holder = last
}

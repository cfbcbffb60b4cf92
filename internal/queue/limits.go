package queue

import (
	"math"
	"time"

	"github.com/warrenmq/warren/internal/storage/message"
)

// Unlimited is a limit that is not set.
const Unlimited = -1

// Rules are a queue's limits.
type Rules struct {
	// MaxLength and MaxBytes count the ready messages and their bodies.
	MaxLength, MaxBytes int64
	// Rejects has a full queue refuse publishes, where others drop their head.
	// Lenient has it refuse only once it is past a limit.
	Rejects, Lenient bool
	// CountsReturns must be set for a DeliveryLimit, which is how often a message may come back.
	CountsReturns bool
	DeliveryLimit int64
	// With PriorityTakesOver, a consumer of a higher priority replaces the SingleActive one.
	SingleActive, PriorityTakesOver bool
}

// SetRules applies to all that happens from now on.
func (q *Queue) SetRules(rules Rules) {
	measured := q.rules.MaxBytes != Unlimited
	if q.rules = rules; measured != (rules.MaxBytes != Unlimited) {
		q.remeasure()
	}
}

// SetReturns says how often messages have come back so far.
func (q *Queue) SetReturns(returns message.Tally) { q.returns = returns }

func (q *Queue) remeasure() {
	if q.bytes, q.unmeasured = 0, (message.Set{}); q.rules.MaxBytes != Unlimited {
		q.unmeasured = q.ready.Clone()
	}
}

// measure adds up the bodies that have become ready. It reads them again
// rather than remember a size for each message that is held.
func (q *Queue) measure(now time.Time, out Output) {
	for q.unmeasured.Len() > 0 && q.hasSteps(now, out) {
		q.steps++
		id := q.unmeasured.First()
		m, ok := out.Read(id)
		if !ok {
			return
		}
		q.unmeasured.Remove(message.One(id))
		q.bytes += int64(m.BodySize())
	}
}

func (q *Queue) makeReady(ids message.Range) {
	if q.ready.Add(ids); q.rules.MaxBytes != Unlimited {
		q.unmeasured.Add(ids)
	}
}

func (q *Queue) takeReady(id message.ID, m message.Message) {
	if q.overtaken.Len() > 0 {
		q.overtaken.Remove(message.One(id))
	}
	switch q.ready.Remove(message.One(id)); {
	case q.rules.MaxBytes == Unlimited:
	case q.unmeasured.Overlaps(message.One(id)):
		q.unmeasured.Remove(message.One(id))
	default:
		q.bytes -= int64(m.BodySize())
	}
}

// takeUnread moves ready messages whose sizes are not at hand.
func (q *Queue) takeUnread(to, ids *message.Set) {
	ready, unmeasured := q.ready.Len(), q.unmeasured.Len()
	move(&q.ready, to, ids)
	if q.unmeasured.RemoveAll(ids); ready-q.ready.Len() != unmeasured-q.unmeasured.Len() {
		q.remeasure()
	}
}

func (r *Rules) exceeded(length, bytes int64) bool {
	return r.MaxLength != Unlimited && length > r.MaxLength || r.MaxBytes != Unlimited && bytes > r.MaxBytes
}

// trim drops the head until the queue is within its limits.
func (q *Queue) trim(now time.Time, out Output) {
	for q.measure(now, out); !q.rules.Rejects && q.rules.exceeded(int64(q.ready.Len()), q.bytes); {
		id, m, ok := q.head(now, out)
		if !ok || !q.rules.exceeded(int64(q.ready.Len()), q.bytes) {
			return
		}
		q.takeReady(id, m)
		q.die(id, message.Overflowed)
		q.steps++
	}
}

// Measured reports whether the queue knows its size, which Gate needs.
func (q *Queue) Measured() bool { return q.unmeasured.Len() == 0 }

// Bytes is the size of the ready bodies. They are measured only under a limit, and fill it until they are.
func (q *Queue) Bytes() int64 {
	if !q.Measured() {
		return max(q.bytes, q.rules.MaxBytes)
	}
	return q.bytes
}

// Gate decides on the publishes to a queue that rejects when it is full.
type Gate struct {
	rules         *Rules
	length, bytes int64
	// Messages go straight to a consumer, and so take no room, while both kinds of credit last.
	wanted, wantedBytes int64
}

// Gate begins with some messages that are taken and not admitted yet.
func (q *Queue) Gate(arriving, arrivingBytes int64) Gate {
	g := Gate{rules: &q.rules, length: int64(q.ready.Len()) + arriving, bytes: q.bytes + arrivingBytes}
	if !q.rules.Rejects {
		return g
	}
	for consumer := range q.eligible {
		if consumer.Count > 0 && consumer.Bytes > 0 {
			g.wanted, g.wantedBytes = g.wanted+min(consumer.Count, math.MaxInt32), g.wantedBytes+consumer.Bytes
		}
	}
	spoken := min(g.wanted, g.length)
	g.wantedBytes -= g.bytes
	if g.wanted, g.length = g.wanted-spoken, g.length-spoken; g.length == 0 {
		g.bytes = 0
	}
	return g
}

// Takes reports whether there is room for a message, and counts it if so.
func (g *Gate) Takes(m message.Message) bool {
	switch length, bytes := g.length+1, g.bytes+int64(m.BodySize()); {
	case !g.rules.Rejects:
	case g.wanted > 0 && g.wantedBytes > 0:
		g.wanted, g.wantedBytes = g.wanted-1, g.wantedBytes-int64(len(m))
	case g.rules.Lenient && g.rules.exceeded(g.length, g.bytes), !g.rules.Lenient && g.rules.exceeded(length, bytes):
		return false
	default:
		g.length, g.bytes = length, bytes
	}
	return true
}

// TakesAlone is for a message that would otherwise wait for good. It lets an empty queue take it, whatever the limits.
func (g *Gate) TakesAlone(m message.Message) bool {
	if g.length > 0 {
		return false
	}
	g.length, g.bytes = 1, int64(m.BodySize())
	return true
}

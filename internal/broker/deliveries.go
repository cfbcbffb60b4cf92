package broker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Settlement is what a client decides about a delivery.
type Settlement uint8

const (
	// Accept removes the message.
	Accept Settlement = iota
	// Reject has it dead-lettered.
	Reject
	// Requeue has it delivered again.
	Requeue
)

// Deliveries are a session's consumers, and the messages that it has been given. Their tags count from 1.
type Deliveries struct {
	session   *Session
	consumers roster[*consumer]
	// feeds are in order of subscription, as a queue deals to them: a shared prefetch that went round in another order would starve some.
	feeds roster[*feed]
	// byTag and forReplies leave out those that are being cancelled.
	byTag      map[string]*consumer
	forReplies *consumer
	credit     credit

	lastTag uint64
	unacked unacked
	// records has what unacked takes.
	records memory.Account
	// withheld is what Withhold has said, of a link or of all links of a session.
	withheld int
	// lines have delivered here, so closing waits for their settlements.
	lines lineSet
	// gets counts those from partitioned queues, whose parts take turns.
	gets int
	// overdue consumers have had their timers fire in this iteration.
	overdue []*consumer
}

// A Run is consecutive messages of a queue, as they are delivered.
type Run struct {
	// Messages are borrowed.
	Messages []byte
	// Tag is the first one's in the session, and ID its place in the queue. The others' count on from there.
	Tag         uint64
	ID          message.ID
	Redelivered bool
	// Stream is the name of the one that they are from, or empty. Their ids are then their offsets, and End is the one after its last.
	Stream string
	End    message.ID
}

// add gives a delivery its tags, and returns the first.
func (d *Deliveries) add(next delivery, noAck, redelivered bool) uint64 {
	event := meter.Deliver
	switch {
	case next.consumer == nil && noAck:
		event = meter.GetNoAck
	case next.consumer == nil:
		event = meter.Get
	case noAck:
		event = meter.DeliverNoAck
	}
	if d.session.countAt(next.line, event, next.ids.Len()); redelivered {
		d.session.countAt(next.line, meter.Redeliver, next.ids.Len())
	}
	if next.tag, d.lastTag = d.lastTag+1, d.lastTag+uint64(next.ids.Len()); noAck {
		next.line.Ack(next.ids)
		return next.tag
	}
	d.unacked.add(next)
	d.charge()
	d.countUnacked(next, 1)
	return next.tag
}

// charge follows a change of what is unacknowledged. Each record also has its ranges in the courier and in its queue.
func (d *Deliveries) charge() {
	const recordCost = 256
	d.records.Set(d.unacked.length * recordCost)
}

func (d *Deliveries) countUnacked(of delivery, sign int64) {
	if c := of.consumer; c != nil {
		if c.unacked += sign * int64(of.ids.Len()); c.unacked == 0 {
			c.timer.Stop()
		}
		d.credit.pooled += sign * int64(of.ids.Len())
	}
}

// Settle settles the delivery of a tag. With multiple it settles all up to that tag, and tag 0 then stands for the last.
func (d *Deliveries) Settle(tag uint64, multiple bool, how Settlement) error {
	if tag == 0 && multiple && d.unacked.length > 0 {
		tag = d.unacked.last().endTag() - 1
	} else if tag == 0 && multiple {
		return nil
	}
	known := d.unacked.take(tag, multiple, func(taken delivery) {
		if tx := d.session.tx; tx != nil {
			tx.settles = append(tx.settles, pendingSettle{taken, how})
		} else {
			d.settle(taken, how)
		}
	})
	if d.charge(); !known {
		return refusal.Errorf(refusal.Invalid, "unknown delivery tag %d", tag)
	}
	return nil
}

// Recover requeues all that is unacknowledged.
func (d *Deliveries) Recover() {
	for held := range d.unacked.All {
		d.settle(*held, Requeue)
	}
	d.unacked = unacked{}
	d.charge()
}

func (d *Deliveries) settle(settled delivery, how Settlement) {
	// Ahead of the line's flush, so that the credit goes with the settlement.
	if d.credit.replenish.Schedule(); settled.consumer != nil {
		d.credit.reviewConsumer(settled.consumer)
	}
	switch d.countUnacked(settled, -1); {
	case settled.line == nil:
	case how == Requeue:
		settled.line.Return(settled.ids)
	case how == Reject:
		settled.line.Reject(settled.ids)
	default:
		settled.line.Ack(settled.ids)
		d.session.countAt(settled.line, meter.Ack, settled.ids.Len())
	}
}

// A lineSet drops the lines that have ended whenever it has doubled.
type lineSet struct {
	lines   map[*courier.Handle]struct{}
	sweepAt int
}

func (s *lineSet) add(line *courier.Handle) {
	if _, known := s.lines[line]; known {
		return
	} else if s.lines == nil {
		s.lines, s.sweepAt = map[*courier.Handle]struct{}{}, 64
	} else if len(s.lines) >= s.sweepAt {
		maps.DeleteFunc(s.lines, func(old *courier.Handle, _ struct{}) bool { return old.Ended() })
		s.sweepAt = max(2*len(s.lines), 64)
	}
	s.lines[line] = struct{}{}
}

// take empties the set, and returns its lines by queue.
func (s *lineSet) take() []*courier.Handle {
	lines := slices.SortedFunc(maps.Keys(s.lines), func(a, b *courier.Handle) int { return cmp.Compare(a.Queue(), b.Queue()) })
	s.lines = nil
	return lines
}

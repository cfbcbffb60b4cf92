package host

import (
	"time"

	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/replica"
)

// maxHopBytes is how much of its delayed messages a queue moves on in one turn.
const maxHopBytes = 256 << 10

// A death is messages that go to the outbox once it is committed. Then a new
// owner knows that they may have been sent, and never delivers them here again.
type death struct {
	index  replica.Index
	reason message.Reason
	ids    message.Set
}

// logDead logs what has died in the queue, or left it in another way.
func (o *owner) logDead() {
	if dead := o.queue.TakeDead(); dead != nil {
		for reason := range message.ReasonCount {
			o.logDeaths(reason, &dead[reason])
		}
	}
	if o.removed.Len() > 0 {
		o.append(&replica.Entry{Kind: replica.Settle, Subjects: o.removed})
		o.removed.Clear()
	}
}

func (o *owner) logDeaths(reason message.Reason, ids *message.Set) {
	switch {
	case ids.Len() == 0:
	case !o.sendsLetters():
		o.removed.AddAll(ids)
	default:
		o.append(&replica.Entry{Kind: replica.Die, Reason: reason, Subjects: *ids})
		o.deaths = append(o.deaths, death{o.copy.Last().Index, reason, *ids})
		o.flush.Schedule()
	}
}

func (o *owner) sendLetters() {
	for ; len(o.deaths) > 0 && o.deaths[0].index <= o.replica.Committed(); o.deaths = o.deaths[1:] {
		o.outbox.Add(o.deaths[0].reason, &o.deaths[0].ids, false)
	}
	if !o.handover.holdsLetters(o.host.loop.Now()) && !o.disowning {
		o.outbox.Work()
	}
	o.logDead()
}

// lettersUnderWay reports whether dead letters are about to reach queues that are up.
func (o *owner) lettersUnderWay() bool {
	return o.outbox != nil && (len(o.deaths) > 0 || o.outbox.Busy())
}

// Sent implements outbox.Source.
func (o *owner) Sent(ids message.Range) { o.removed.Add(ids) }

// Wake implements outbox.Source.
func (o *owner) Wake() { o.flush.Schedule() }

// advanceDelays moves the delayed messages whose stage is over to their next
// lanes, in one entry that also removes them from the last, or else to the outbox.
func (o *owner) advanceDelays() {
	now, s := o.host.loop.Now(), sorter{owner: o}
	entry := replica.Entry{Kind: replica.Publish}
	for budget := maxHopBytes; ; {
		id, m, ok := o.queue.NextDue(now, o)
		if !ok {
			break
		}
		if envelope, _ := m.Unpack(); envelope.Due.After(envelope.Deadline) {
			s.hop(m, envelope.Deadline, envelope.Due)
			entry.Subjects.Add(message.One(id))
			entry.Safe = entry.Safe || o.safe(m.Persistent())
		} else {
			o.queue.Finish(id)
		}
		if budget -= len(m); budget <= 0 {
			o.ExpiresAt(time.Time{})
			break
		}
	}
	if entry.Subjects.Len() > 0 {
		s.log(&entry)
		o.flush.Schedule()
	}
}

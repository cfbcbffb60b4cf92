package queue

import (
	"cmp"
	"time"

	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A Verdict says whether a queue has stored a batch.
type Verdict uint8

const (
	// NotStored means that nobody can have seen its messages.
	NotStored Verdict = iota
	// Stored includes those that the queue has rejected.
	Stored
	// Unknown means that they may have been delivered, and left no trace.
	Unknown
)

// TakeHeld logs stamped messages that a node has held. It stops at one that has to wait for room, and returns the count before that.
func (in *Intake) TakeHeld(entry *queuelog.Entry, now time.Time) (count int) {
	entry.Extension = &queuelog.Extension{}
	t, before := in.begin(entry, now), len(in.arrivals)
	for rest := entry.Messages; len(rest) > 0; count++ {
		m := message.First(rest)
		if rest = rest[len(m):]; t.offerStamped(m) == deferred {
			break
		}
	}
	t.finish(entry, in.append)
	for i := before; i < len(in.arrivals); i++ {
		in.arrivals[i].waited, in.arrivals[i].held = true, true
	}
	return count
}

func (t *taking) offerStamped(stamped message.Message) fate {
	var stamp message.Stamp
	m, wellFormed := stamped.Unstamp(&stamp)
	receipts := &t.entry.Extension.Receipts
	if !wellFormed {
		return refused
	} else if t.in.producers.Has(&stamp) || receipts.Has(&stamp) {
		receipts.Note(&stamp, false)
		return taken
	}
	verdict, outcome := NotStored, taken
	if stamp.Attempt.Number != 0 {
		attempt := stamp.Attempt // so that only this case allocates
		verdict = t.in.log.Judge(&attempt)
	}
	if verdict == Unknown {
		envelope, body := m.Unpack()
		envelope.Redelivered = true
		m = append(message.Begin(nil, &envelope, len(body)), body...)
	}
	if verdict != Stored {
		outcome = t.offer(m, cmp.Or(stamp.Since, t.now), !stamp.Since.IsZero())
	}
	if outcome != deferred {
		receipts.Note(&stamp, outcome != refused) // a letter that is refused may be tried again
	}
	return outcome
}

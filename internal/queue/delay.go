package queue

import (
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// DelayHeader has the milliseconds for which a delayed exchange holds a message back.
const DelayHeader = "x-delay"

// Delay reads DelayHeader. Some clients can send only a string or a float.
func Delay(headers field.Table) int64 {
	value, _ := headers.Get(DelayHeader)
	var delay float64
	switch number := value.Native().(type) {
	case int64:
		delay = float64(number)
	case float64:
		delay = math.Ceil(number)
	case string:
		whole, _ := strconv.ParseInt(number, 10, 64) // anything else is no delay
		delay = float64(whole)
	}
	return int64(min(max(delay, 0), catalog.MaxMilliseconds))
}

// hopBits is how many of a delay's leading bits one hop covers.
const hopBits = 5

// Hop splits off the first stage of a delay in milliseconds, and names the
// subqueue for stages of just that length.
//
// Since all in a subqueue wait equally long, its first message is always the next
// to be due, and the rest can stay on disk. What remains is under a sixteenth,
// and the message is written again to the subqueue for that.
func Hop(delay int64) (stage int64, subqueue message.Subqueue) {
	shift := max(bits.Len64(uint64(delay))-hopBits, 0)
	return delay >> shift << shift, message.Subqueue(int64(shift)<<hopBits | delay>>shift)
}

// NextDue removes and returns the subqueue head with the earliest deadline, if that has passed.
func (q *Queue) NextDue(now time.Time, out Output) (message.ID, message.Message, bool) {
	var earliest *subqueue
	for i := range q.subqueues {
		l := &q.subqueues[i]
		switch empty := !q.ready.Overlaps(l.ids()); {
		case empty:
		case !q.timeHead(l, out):
			return 0, nil, false // it may be the earliest
		case earliest == nil || l.deadline.Before(earliest.deadline):
			earliest = l
		}
	}
	if earliest == nil {
		return 0, nil, false
	}
	if now.Before(earliest.deadline) {
		out.ExpiresAt(earliest.deadline)
		return 0, nil, false
	}
	m, ok := out.Read(earliest.timed)
	if ok {
		q.takeReady(earliest.timed, m)
		earliest.deadline = time.Time{}
	}
	return earliest.timed, m, ok
}

func (l *subqueue) ids() message.Range {
	return message.Range{First: l.end.Subqueue().Start(), End: l.end}
}

// timeHead reports whether the subqueue has a first message whose deadline is known.
func (q *Queue) timeHead(l *subqueue, out Output) bool {
	for ids := range q.ready.Within(l.ids()) {
		if l.timed != ids.First || l.deadline.IsZero() {
			m, ok := out.Read(ids.First)
			if !ok {
				return false
			}
			l.timed = ids.First
			l.deadline, _ = m.Deadline()
		}
		return true
	}
	return false
}

// maxHopBytes is how much of its delayed messages a queue moves on in one call.
const maxHopBytes = 256 << 10

// AdvanceDelays moves the delayed messages whose stage is over to their next subqueues, in one entry
// that also removes them from the last. Those whose whole delay is over die, to leave for their exchange.
// It reports whether it has logged an entry.
func (in *Intake) AdvanceDelays(now time.Time, out Output) bool {
	b, entry := batch{log: in.log}, queuelog.Entry{Kind: queuelog.Publish}
	for budget := maxHopBytes; ; {
		id, m, ok := in.queue.NextDue(now, out)
		if !ok {
			break
		}
		if envelope, _ := m.Unpack(); envelope.Due.After(envelope.Deadline) {
			b.hop(m, envelope.Deadline, envelope.Due)
			entry.Subjects.Add(message.One(id))
			entry.Safe = entry.Safe || in.log.Safe(m.Persistent())
		} else {
			in.queue.die(id, message.Due)
		}
		if budget -= len(m); budget <= 0 {
			out.ExpiresAt(time.Time{})
			break
		}
	}
	if entry.Subjects.Len() > 0 {
		b.finish(&entry, in.append)
	}
	return entry.Subjects.Len() > 0
}

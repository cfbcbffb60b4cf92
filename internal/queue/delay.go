package queue

import (
	"math/bits"
	"time"

	"github.com/warrenmq/warren/internal/message"
)

// hopBits is how many of a delay's leading bits one hop covers.
const hopBits = 5

// Hop splits off the first stage of a delay in milliseconds, and names the
// lane for stages of just that length.
//
// Since all in a lane wait equally long, its first message is always the next
// to be due, and the rest can stay on disk. What remains is under a sixteenth,
// and the message is written again to the lane for that.
func Hop(delay int64) (stage int64, lane message.Lane) {
	shift := max(bits.Len64(uint64(delay))-hopBits, 0)
	return delay >> shift << shift, message.Lane(int64(shift)<<hopBits | delay>>shift)
}

// NextDue removes and returns the lane head with the earliest deadline, if that has passed.
func (q *Queue) NextDue(now time.Time, out Output) (message.ID, message.Message, bool) {
	var earliest *lane
	for i := range q.lanes {
		l := &q.lanes[i]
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

func (l *lane) ids() message.Range { return message.Range{First: l.end.Lane().Start(), End: l.end} }

// timeHead reports whether the lane has a first message whose deadline is known.
func (q *Queue) timeHead(l *lane, out Output) bool {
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

// Finish has a delayed message that NextDue returned leave for its exchange.
func (q *Queue) Finish(id message.ID) { q.die(id, message.Due) }

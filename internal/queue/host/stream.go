package host

import (
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

const (
	// maxSlack caps how far a stream grows between two looks at its size.
	maxSlack = 8 << 20
	// measuredRunSize is how exactly it is cut.
	measuredRunSize = 1 << 10
	// A stream's age is looked at every sixteenth of its limit, within these bounds.
	leastAgePause, longestAgePause = 100 * time.Millisecond, time.Minute
)

// stream is what an owner does only for a stream: retention, seeks and single active consumers. Its readers are in reads.go.
type stream struct {
	owner   *owner
	groups  queue.Groups
	members map[*queue.Consumer]*queue.Member

	// grown is the bytes that have been committed since the last look at the size, and arriving those that have yet to be.
	grown    int64
	arriving []arrivingBytes
	// measured has the sizes within the block or segment where the stream was last cut, so that it is read only once.
	measured []measuredRun
	// aged is the search for the messages that are too old, while it is under way.
	aged     *queue.Search
	ageTimer *loop.Timer
	ageDueAt time.Time
}

type measuredRun struct {
	ids  message.Range
	size int
}

type arrivingBytes struct {
	index queuelog.Index
	bytes int
}

func newStream(o *owner) *stream {
	return &stream{owner: o, members: map[*queue.Consumer]*queue.Member{}, grown: maxSlack, ageTimer: o.host.loop.NewTimer(o.flush.Schedule)}
}

func (s *stream) first() message.ID {
	if id, _, found := s.owner.queue.NextReady(0); found {
		return id
	}
	return s.owner.copy.End()
}

// state is what the committed chunks add up to.
func (s *stream) state() *queuelog.Stream { return streamState(s.owner.copy) }

func streamState(stored *store.Copy) *queuelog.Stream {
	if annotations := stored.Annotations(); annotations != nil && annotations.Stream != nil {
		return annotations.Stream
	}
	return &queuelog.Stream{}
}

// followPolicy has both limits looked at anew.
func (s *stream) followPolicy() { s.grown, s.aged, s.ageDueAt = maxSlack, nil, time.Time{} }

func (s *stream) work() {
	o := s.owner
	s.retainSize(o.settings.Stream)
	s.retainAge(o.settings.Stream)
	s.groups.Turns(func(consumer *queue.Consumer, active bool) {
		turn := rpc.Reply{Kind: rpc.Turn, Number: consumer.ID}
		if active {
			turn.Count = 1
		}
		o.delivery.attachmentOf(consumer).reply(turn)
	})
}

// appended takes an entry that has just been logged.
func (s *stream) appended(entry *queuelog.Entry) {
	for _, r := range s.owner.gaps.retrievals {
		if r.duplicates != nil {
			r.duplicates.note(entry.Messages)
		}
	}
	if len(entry.Messages) > 0 && s.owner.settings.Stream.MaxBytes != catalog.None {
		s.arriving = append(s.arriving, arrivingBytes{entry.Index, len(entry.Messages)})
	}
}

// retainSize spares the last chunk, so that a reader at the tail gets a message that is larger than the limit.
func (s *stream) retainSize(limits *catalog.Retention) {
	for ; len(s.arriving) > 0 && s.arriving[0].index <= s.owner.replica.Committed(); s.arriving = s.arriving[1:] {
		s.grown += int64(s.arriving[0].bytes)
	}
	slack := min(limits.Slack, limits.MaxBytes/4, maxSlack-1)
	if limits.MaxBytes == catalog.None || s.grown <= slack {
		return
	}
	ids, size, within := s.owner.copy.Tail(limits.MaxBytes)
	from, found := ids.First, true
	if size-within > slack {
		from, found = s.locate(ids, within)
	}
	if found {
		s.grown = 0
		s.cut(min(from, s.state().LastChunk))
	}
}

// locate returns the offset from which some messages take at least some bytes. It reports false if it has to wait for the disk.
func (s *stream) locate(ids message.Range, bytes int64) (message.ID, bool) {
	stored, next := s.owner.copy, max(ids.First, s.first())
	if s.measured = slices.DeleteFunc(s.measured, func(run measuredRun) bool { return run.ids.End <= next || run.ids.End > ids.End }); len(s.measured) > 0 {
		next = s.measured[len(s.measured)-1].ids.End
	}
	for live, found := firstLive(stored, next); found && live.First < ids.End; live, found = firstLive(stored, next) {
		messages, count, ok := stored.ReadRun(message.Range{First: live.First, End: min(live.End, ids.End)}, measuredRunSize, false)
		if !ok {
			return ids.First, stored.Unreadable(live.First)
		}
		next = live.First + message.ID(count)
		s.measured = append(s.measured, measuredRun{message.Range{First: live.First, End: next}, len(messages)})
	}
	for _, run := range slices.Backward(s.measured) {
		if bytes -= int64(run.size); bytes <= 0 {
			return run.ids.First, true
		}
	}
	return ids.First, true
}

func (s *stream) retainAge(limits *catalog.Retention) {
	o := s.owner
	if limits.MaxAge == catalog.None || o.queue.Ready() == 0 {
		s.aged = nil
		return
	}
	now, age := o.host.loop.Now(), catalog.Milliseconds(limits.MaxAge)
	if s.aged == nil && now.Before(s.ageDueAt) {
		return
	} else if s.aged == nil {
		oldest, ok := o.copy.Read(s.first())
		if !ok {
			return
		} else if expiry := time.UnixMilli(oldest.Appended()).Add(age); now.Before(expiry) {
			s.lookAtAge(expiry)
			return
		}
		s.aged = queue.NewSearch(now.Add(-age).UnixMilli()+1, s.owner.copy.End())
	}
	if young, found := o.queue.Find(s.aged, o.copy.Read); found {
		s.aged = nil
		s.cut(young)
		s.lookAtAge(now.Add(min(max(age/16, leastAgePause), longestAgePause)))
	}
}

func (s *stream) lookAtAge(at time.Time) {
	s.ageDueAt = at
	s.ageTimer.Reset(at.Sub(s.owner.host.loop.Now()))
}

// cut removes the messages below an offset.
func (s *stream) cut(below message.ID) {
	s.owner.damage.discard(new(message.SetOf(message.Range{End: below})))
}

// A seek is a call that looks for a place.
type seek struct {
	rpc.Place
	// index is where the log ended when the call came. What was stored under a name before then is in the answer.
	index  queuelog.Index
	search *queue.Search
}

// find reports false if the seek has to wait, for the log or for the disk.
func (s *stream) find(k *seek) (number uint64, outcome rpc.Outcome, done bool) {
	o, first, end := s.owner, uint64(s.first()), uint64(s.owner.copy.End())
	switch k.Kind {
	case rpc.AtFirst:
		number = first
	case rpc.AtLast:
		number = max(first, uint64(s.state().LastChunk))
	case rpc.AtNext:
		number = end
	case rpc.AtOffset:
		number = min(max(first, k.Number), end)
	case rpc.AtTime:
		if k.search == nil {
			k.search = queue.NewSearch(int64(min(k.Number, math.MaxInt64)), s.owner.copy.End())
		}
		id, found := o.queue.Find(k.search, o.copy.Read)
		return max(first, uint64(id)), rpc.OK, found
	default:
		tracking := &s.state().Offsets
		if k.Kind == rpc.AtSequence {
			tracking = &s.state().Sequences
		}
		number, known := tracking.Get(k.Name)
		if !known {
			outcome = rpc.Unknown
		}
		return number, outcome, o.replica.Committed() >= k.index
	}
	return number, rpc.OK, true
}

func (s *stream) join(consumer *queue.Consumer, m rpc.Membership) {
	if s != nil && m.Group != "" {
		s.members[consumer] = s.groups.Join(consumer, m.Group, m.Partition, m.Active)
	}
}

func (s *stream) leave(consumer *queue.Consumer) {
	if s != nil && s.members[consumer] != nil {
		s.groups.Leave(s.members[consumer])
		delete(s.members, consumer)
	}
}

func (s *stream) yield(consumer *queue.Consumer) {
	if s != nil && s.members[consumer] != nil {
		s.groups.Yield(s.members[consumer])
	}
}

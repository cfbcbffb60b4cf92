package queue

import (
	"time"

	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// A stream's messages are all ready, and none is ever dealt to a consumer. Each message's id is its offset.

// beginChunk gives a stream's entry its time. That never goes back, whatever a new owner's clock says, so that it can be searched.
func (in *Intake) beginChunk(entry *queuelog.Entry, now time.Time) {
	if entry.Extension == nil {
		entry.Extension = &queuelog.Extension{}
	}
	in.stream.At = max(in.stream.At, now.UnixMilli())
	entry.Extension.Chunk = &queuelog.Chunk{At: in.stream.At}
}

// offerToStream leaves out what a named producer has sent before.
func (t *taking) offerToStream(m message.Message) fate {
	state, chunk := t.in.stream, t.entry.Extension.Chunk
	if !m.Tracked() {
		t.addTimed(m, chunk.At)
		return taken
	}
	track, rest, wellFormed := m.Untrack()
	name := string(track.Name)
	last, known := state.Sequences.Get(name)
	switch {
	case !wellFormed:
		return refused
	case track.Kind == message.StoredOffset:
		remember(&state.Offsets, &chunk.Offsets, queuelog.Named{Name: name, Number: track.Number})
		return taken
	case name != "" && track.After != 0 && (!known || last < track.After-1):
		return refused
	}
	highest, isNew := last, false
	for number := track.Number; len(rest) > 0; {
		next := message.First(rest)
		if rest = rest[len(next):]; !known || number > last {
			t.addTimed(next, chunk.At)
			highest, isNew = number, true
		}
		if track.Kind == message.Numbered {
			number++
		}
	}
	if isNew && name != "" {
		remember(&state.Sequences, &chunk.Sequences, queuelog.Named{Name: name, Number: highest})
	}
	return taken
}

// raiseSequence keeps the producer of a message that is taken back from adding it again.
func (t *taking) raiseSequence(m message.Message) {
	if name, id, named := m.Producer(); named {
		if last, known := t.in.stream.Sequences.Get(string(name)); !known || id > last {
			remember(&t.in.stream.Sequences, &t.entry.Extension.Chunk.Sequences, queuelog.Named{Name: string(name), Number: id})
		}
	}
}

func remember(tracking *queuelog.Tracking, logged *[]queuelog.Named, named queuelog.Named) {
	if n := len(*logged); n > 0 && (*logged)[n-1].Name == named.Name {
		*logged = (*logged)[:n-1]
	}
	tracking.Set(named)
	*logged = append(*logged, named)
}

func (b *batch) addTimed(m message.Message, at int64) {
	const timeSize = 8
	p := b.next(0, len(m)+timeSize)
	p.data = message.AppendTimed(p.data, m, at)
}

// A Search finds the first of a stream's messages that came at or after a time. Each step halves the offsets that are left.
type Search struct {
	at        int64
	low, high message.ID
}

// NewSearch takes Unix milliseconds, and the offset after the stream's last message.
func NewSearch(at int64, end message.ID) *Search { return &Search{at: at, high: end} }

// Find returns that message's offset, or the end. It reports false if it has to go on once a message has been fetched.
func (q *Queue) Find(s *Search, read func(message.ID) (message.Message, bool)) (message.ID, bool) {
	for s.low < s.high {
		middle := s.low + (s.high-s.low)/2
		id, _, found := q.NextReady(middle)
		if !found || id >= s.high {
			s.high = middle
			continue
		}
		m, ok := read(id)
		switch {
		case !ok:
			return 0, false
		case m.Appended() < s.at:
			s.low = id + 1
		default:
			s.high = middle
		}
	}
	return s.low, true
}

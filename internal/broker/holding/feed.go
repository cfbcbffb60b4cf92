package holding

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// batchSize is where a batch ends, and window the bytes that one feed may have unanswered.
	batchSize, window = 128 << 10, 2 << 20
	// The pause after a refusal doubles, from firstRest up to checkInterval.
	firstRest = 2 * time.Millisecond
)

// A feed sends a spool's messages to one node, in order. It keeps no bytes, and reads them again after any failure.
type feed struct {
	spool *spool
	kind  rpc.RequestKind
	node  ident.Node
	epoch ident.Epoch
	// A backup has all messages below taken. What the queue has leaves the spool instead.
	taken   message.ID
	flights []flight
	takenAt time.Time
	// refusal is OK unless the last answer was one. Batches then go one at a time.
	refusal   rpc.Outcome
	rest      time.Duration
	restUntil time.Time
}

// A flight is a batch that has not been answered.
type flight struct {
	number uint64
	runs   []run
	bytes  int
}

// A run is consecutive messages of the spool, which are consecutive ones of their producer too.
type run struct {
	ids      message.Range
	producer message.Producer
	sequence message.ID
	bytes    int
}

// has reports whether the node has all of the spool below an id.
func (f *feed) has(end message.ID) bool {
	return !f.spool.copy.Live().Overlaps(message.Range{First: f.taken, End: end})
}

func (f *feed) send(end message.ID) {
	sp, s := f.spool, f.spool.shard
	if wait := f.restUntil.Sub(s.loop.Now()); wait > 0 {
		sp.wakeAfter(wait)
		return
	}
	for link := s.Courier.Link(f.node); f.refusal == rpc.OK || len(f.flights) == 0; {
		next, after, unanswered := f.taken, uint64(0), 0
		for _, earlier := range f.flights {
			next, after, unanswered = earlier.runs[len(earlier.runs)-1].ids.End, earlier.number, unanswered+earlier.bytes
		}
		ids := message.Range{First: next, End: end}
		if unanswered >= window || !sp.copy.Live().Overlaps(ids) || !s.admits(sp, link) {
			return
		}
		messages, runs := sp.read(ids)
		if s.loop.Recycle(messages); len(runs) == 0 {
			return
		}
		s.number, s.spent = s.number+1, s.spent+max(len(messages), leastCost)
		s.head = (&rpc.Request{Kind: f.kind, Queue: sp.target, Number: s.number, After: after}).AppendHead(s.head[:0])
		link.Send(s.head, messages)
		f.flights = append(f.flights, flight{s.number, runs, len(messages)})
	}
}

// read returns a batch of the first messages within some ids, in a pooled buffer. It ends at one that has to be fetched from the disk.
func (sp *spool) read(within message.Range) (messages []byte, runs []run) {
	var stamp message.Stamp
	for ids := range sp.copy.Live().Within(within) {
		for id := ids.First; id < ids.End; id++ {
			if sp.unreadable.Len() > 0 && sp.unreadable.Overlaps(message.One(id)) {
				continue
			}
			m, loaded := sp.copy.Read(id)
			if !loaded || len(messages) > 0 && len(messages)+len(m) > batchSize {
				return messages, runs
			} else if messages == nil {
				messages = buffer.Get(max(len(m), min(int(sp.bytes), batchSize)))
			}
			messages = buffer.Append(messages, m)
			m.Unstamp(&stamp) // it was checked when it came
			if n := len(runs); n == 0 || runs[n-1].ids.End != id || runs[n-1].producer != stamp.Producer || runs[n-1].sequence+id-runs[n-1].ids.First != stamp.Sequence {
				runs = append(runs, run{ids: message.Range{First: id}, producer: stamp.Producer, sequence: stamp.Sequence})
			}
			last := &runs[len(runs)-1]
			last.ids.End, last.bytes = id+1, last.bytes+len(m)
		}
	}
	return messages, runs
}

// rewind has the flights from a place on sent again.
func (f *feed) rewind(from int) { f.flights = f.flights[:from] }

// answered may get a refusal ahead of the answers to earlier batches, which wait for their sync.
func (f *feed) answered(reply *rpc.Reply) {
	i, now := slices.IndexFunc(f.flights, func(sent flight) bool { return sent.number == reply.Number }), f.spool.shard.loop.Now()
	if i < 0 {
		return
	}
	runs := firstOf(f.flights[i].runs, int(reply.Count))
	if f.refusal = reply.Outcome; f.refusal != rpc.OK {
		f.rewind(i)
		if f.rest = min(max(2*f.rest, firstRest), checkInterval); len(runs) > 0 {
			f.rest = firstRest
		}
		f.restUntil = now.Add(f.rest)
	} else if i > 0 {
		f.rewind(0) // an earlier answer was lost
		return
	} else {
		f.flights, f.rest = slices.Delete(f.flights, 0, 1), 0
	}
	if len(runs) == 0 || i > 0 {
		return
	}
	if f.takenAt = now; f.kind == rpc.Forward {
		f.spool.remove(runs)
	} else {
		f.taken = runs[len(runs)-1].ids.End
	}
}

// firstOf returns the runs that have the first count messages.
func firstOf(runs []run, count int) []run {
	for i := range runs {
		r := &runs[i]
		if count <= 0 {
			return runs[:i]
		} else if count < r.ids.Len() {
			r.bytes, r.ids.End = r.bytes*count/r.ids.Len(), r.ids.First+message.ID(count)
		}
		count -= r.ids.Len()
	}
	return runs
}

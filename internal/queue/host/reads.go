package host

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/filter"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/store"
)

const (
	// maxReadAtOnce is the bytes that one iteration looks at for a stream's readers. A reply counts as replyCost more.
	maxReadAtOnce, replyCost = 2 << 20, 512
	// crowdedPause is how long reads wait for a link that is full.
	crowdedPause = time.Millisecond
)

// A read is a reader's request, which waits here until there is something to send. Each reader keeps its own place.
type read struct {
	readKey
	rpc.Reading
	timeline  ident.Epoch
	withdrawn bool
	// expressions are compiled when the first message is there. Those that cannot be have been refused by the reader's node.
	expressions *filter.Set
}

type readKey struct {
	session *session
	number  uint64
}

// reads are those of one stream. The owner serves them, and so does any other copy in sync.
// A stream's entries take effect only once they are committed, so a copy's live messages may all be read.
type reads struct {
	host   *shard
	stream ident.Queue
	all    map[readKey]*read
	// due reads are worth a try, in order. Those that are loading wait for the disk, and idle ones for messages from end on.
	due, loading, idle []*read
	end                message.ID
	task               *loop.Task
	timer              *loop.Timer
	// spent is the bytes that have been looked at in the iteration that began at spentAt.
	spent   int
	spentAt time.Time
}

func (s *session) read(request *rpc.Request) {
	h, key := s.host, readKey{s, request.Number}
	rs := h.reads[request.Queue]
	if rs == nil {
		rs = &reads{host: h, stream: request.Queue, all: map[readKey]*read{}}
		rs.task, rs.timer, h.reads[rs.stream] = h.loop.NewTask(rs.work), h.loop.NewTimer(rs.work), rs
	}
	if rs.task.Schedule(); rs.all[key] != nil {
		rs.remove(rs.all[key])
	}
	if request.Reading.Count > 0 {
		rs.all[key] = &read{readKey: key, Reading: request.Reading, timeline: request.Epoch}
		rs.due = append(rs.due, rs.all[key])
	}
}

func (rs *reads) remove(r *read) {
	r.withdrawn = true
	if delete(rs.all, r.readKey); len(rs.idle) > 2*len(rs.all) {
		rs.idle = slices.DeleteFunc(rs.idle, func(r *read) bool { return r.withdrawn })
	}
}

// dropReads is for a link that has closed.
func (s *session) dropReads() {
	for _, id := range keys(s.host.reads) {
		rs := s.host.reads[id]
		for _, r := range slices.Concat(rs.due, rs.loading, rs.idle) {
			if r.session == s && !r.withdrawn {
				rs.remove(r)
			}
		}
		rs.task.Schedule()
	}
}

// wakeReads follows anything that may let a stream's reads go on, or end them.
func (h *shard) wakeReads(id ident.Queue) {
	if len(h.reads) > 0 && h.reads[id] != nil {
		h.reads[id].task.Schedule()
	}
}

// source returns nil unless this node's copy is known to be a part of the stream as it is now.
func (rs *reads) source() *store.Copy {
	h := rs.host
	record, o, f := h.Catalog.Queue(rs.stream), h.owners[rs.stream], h.followers[rs.stream]
	if record != nil && (o != nil && o.stream != nil || f != nil && f.version == 0 && f.matched > 0 && slices.Contains(record.InSync, h.Node)) {
		return h.Store.Copy(rs.stream)
	}
	return nil
}

func (rs *reads) work() {
	h, stored := rs.host, rs.source()
	if len(rs.all) == 0 && h.reads[rs.stream] == rs {
		delete(h.reads, rs.stream)
	}
	if now := h.loop.Now(); now != rs.spentAt {
		rs.spent, rs.spentAt = 0, now
	}
	// Those who have waited for the disk longest get to ask it first.
	due := append(rs.loading, rs.due...)
	if rs.loading, rs.due = nil, nil; stored == nil || stored.End() != rs.end {
		due, rs.idle = append(due, rs.idle...), nil
	}
	for i, r := range due {
		switch {
		case r.withdrawn:
		case rs.spent >= maxReadAtOnce:
			rs.due = append(due[i:], rs.due...)
			rs.timer.Reset(0)
			return
		case stored == nil || r.timeline != h.Catalog.Queue(rs.stream).Timeline:
			rs.finish(r, rpc.Busy)
		default:
			rs.end = stored.End()
			rs.serve(r, stored)
		}
	}
}

func (rs *reads) finish(r *read, outcome rpc.Outcome) {
	r.session.reply(rpc.Reply{Kind: rpc.ReadDone, Queue: rs.stream, Number: r.number, First: r.From, Outcome: outcome})
	rs.spent += replyCost
	rs.remove(r)
}

// serve ends the read if it has sent or passed over anything. Otherwise it puts it where it has to wait.
func (rs *reads) serve(r *read, stored *store.Copy) {
	h, from, waitsIn := rs.host, r.From, &rs.due
	for r.Count > 0 && r.Bytes > 0 && rs.spent < maxReadAtOnce {
		ids, found := firstLive(stored, r.From)
		if !found {
			waitsIn = &rs.idle
			break
		} else if r.Filter.TakesAll() {
			ids.End = ids.First + message.ID(min(ids.Len(), cmp.Or(r.ChunkLength, r.Count)))
		}
		messages, length, ok := stored.ReadRun(ids, maxRunSize, r.ChunkLength > 0)
		if !ok && h.owners[rs.stream] == nil && stored.Unreadable(ids.First) {
			rs.finish(r, rpc.Busy)
			return
		} else if !ok {
			waitsIn = &rs.loading
			break
		} else if r.session.link.Backlog() > h.LinkBacklog || rpc.Bulk(messages) > 0 && !r.session.bulk.hasRoom() {
			rs.timer.Start(crowdedPause)
			break
		}
		rs.spent += len(messages)
		rs.send(r, message.Range{First: ids.First, End: ids.First + message.ID(length)}, messages)
	}
	if r.From > from {
		rs.finish(r, rpc.OK)
	} else if *waitsIn = append(*waitsIn, r); rs.spent >= maxReadAtOnce {
		rs.timer.Reset(0)
	}
}

// firstLive passes over what retention has removed.
func firstLive(stored *store.Copy, from message.ID) (message.Range, bool) {
	for ids := range stored.Live().Within(message.Range{First: from, End: math.MaxUint64}) {
		return ids, true
	}
	return message.Range{}, false
}

// send passes on as much of a run as the read wants.
func (rs *reads) send(r *read, ids message.Range, messages []byte) {
	if r.Filter.TakesAll() {
		rs.reply(r, ids, messages)
		return
	}
	// wanted lies from start to end in messages.
	var wanted message.Range
	var start, end int
	for id, at := ids.First, 0; id < ids.End && r.Count > 0; id++ {
		m := message.First(messages[at:])
		takes := rs.takes(r, m)
		if rs.spent >= maxReadAtOnce && r.ChunkLength == 0 {
			ids.End = id + 1
		}
		if takes && wanted.Len() == 0 {
			wanted.First, start = id, at
		}
		if at += len(m); takes {
			wanted.End, end = id+1, at
		}
		if wanted.Len() > 0 && (id+1 == ids.End || r.ChunkLength == 0 && (!takes || wanted.Len() == r.Count)) {
			rs.reply(r, wanted, messages[start:end])
			wanted = message.Range{}
		}
		r.From = id + 1
	}
}

func (rs *reads) takes(r *read, m message.Message) bool {
	rs.spent += len(r.Filter.Values)
	if takes := r.Filter.Takes(m); !takes || r.Filter.Expressions == "" {
		return takes
	} else if r.expressions == nil {
		const compileCost = 256 // for each byte
		rs.spent += compileCost * len(r.Filter.Expressions)
		if r.expressions, _ = filter.Compile([]byte(r.Filter.Expressions)); r.expressions == nil {
			return false
		}
	}
	takes, cost := r.expressions.Takes(m, rs.host.loop.Now())
	rs.spent += cost
	return takes
}

func (rs *reads) reply(r *read, ids message.Range, messages []byte) {
	r.session.bulk.take(rpc.Bulk(messages))
	r.session.reply(rpc.Reply{Kind: rpc.Run, Queue: rs.stream, Number: r.number, First: ids.First, Count: int64(ids.Len()), Bytes: int64(rs.end), Messages: messages})
	r.Spend(ids, len(messages))
	rs.spent += replyCost
}

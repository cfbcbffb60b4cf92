package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

// Any copy may ask any other for messages by id, whoever owns the queue. A fetch changes nothing at the copy that answers it.

const (
	fetchTimeout = 10 * time.Second
	// fetchPause follows a fetch that has had no answer, or none for now.
	fetchPause = time.Second
	// maxFetches is how many one node is asked at a time.
	maxFetches = 2
	// maxFetched ends an answer.
	maxFetched = 2 << 20
)

// Fetched is an answer. Without ids, the copy has none of those that were asked for, unless later is set.
type fetched struct {
	ids      message.Range
	messages []byte
	// position is an entry of the other log that vouches for the messages, or zero if that copy is distrusted.
	position queuelog.Position
	// shared says that the other log has the entry which the question named.
	shared, later bool
}

// An outgoingFetch awaits its turn, and then its answer.
type outgoingFetch struct {
	request rpc.Transfer
	// timeout is nil until the request is sent.
	timeout *loop.Timer
	done    func(fetched)
}

func (h *shard) canFetchFrom(node ident.Node) bool {
	member := h.Catalog.Member(node)
	return h.backupLinks[node] != nil && member.Health.Alive() && member.Protocol >= catalog.GapProtocol
}

// fetch asks a node for the first run that it has of some messages. They are borrowed for the call of done.
func (h *shard) fetch(kind rpc.TransferKind, node ident.Node, record *catalog.Queue, ids *message.Set, known queuelog.Position, done func(fetched)) {
	h.attempts++
	request := rpc.Transfer{Kind: kind, Queue: record.ID, Attempt: h.attempts, Position: known, Extent: ids.Clone()}
	h.outgoing[node] = append(h.outgoing[node], &outgoingFetch{request: request, done: done})
	h.sendFetches(node)
}

func (h *shard) sendFetches(node ident.Node) {
	for _, f := range h.outgoing[node][:min(len(h.outgoing[node]), maxFetches)] {
		if f.timeout == nil {
			if sent := &h.loads[node].fetches; sent.Add(1) > maxFetches { // other shards have sent theirs
				sent.Add(-1)
				h.fetchTimer.Start(watchInterval)
				return
			}
			f.timeout = h.loop.After(fetchTimeout, func() { h.endFetch(node, f.request.Attempt, fetched{later: true}) })
			h.head = f.request.AppendHead(h.head[:0])
			h.backupLinks[node].Send(h.head, nil)
		}
	}
}

func (h *shard) retryFetches() {
	for _, node := range keys(h.outgoing) {
		h.sendFetches(node)
	}
}

func (h *shard) endFetch(node ident.Node, number uint64, answer fetched) {
	all := h.outgoing[node]
	if i := slices.IndexFunc(all[:min(len(all), maxFetches)], func(f *outgoingFetch) bool { return f.timeout != nil && f.request.Attempt == number }); i >= 0 {
		f := all[i]
		all[i] = all[0]
		h.outgoing[node] = all[1:]
		f.timeout.Stop()
		h.loads[node].fetches.Add(-1)
		h.sendFetches(node)
		f.done(answer)
	}
}

func (h *shard) receiveFetched(node ident.Node, t *rpc.Transfer) error {
	count, whole := message.Count(t.Payload)
	if !whole {
		return varint.ErrMalformed
	}
	h.endFetch(node, t.Attempt, fetched{message.Range{First: t.First, End: t.First + message.ID(count)}, t.Payload, t.Position, t.Commit != 0, t.Behind})
	return nil
}

func (h *shard) abandonFetches(node ident.Node) {
	all := h.outgoing[node]
	delete(h.outgoing, node)
	for _, f := range all {
		if f.timeout.Stop(); f.timeout != nil {
			h.loads[node].fetches.Add(-1)
		}
		f.done(fetched{later: true})
	}
}

// An incomingFetch gathers its answer while the disk is read.
type incomingFetch struct {
	node    ident.Node
	request rpc.Transfer
	ids     message.Range
	data    []byte
}

func (h *shard) receiveFetch(node ident.Node, t *rpc.Transfer) {
	h.incoming[t.Queue] = append(h.incoming[t.Queue], &incomingFetch{node: node, request: *t})
	h.answerFetches(t.Queue)
}

func (h *shard) answerFetches(id ident.Queue) {
	if h.incoming[id] = slices.DeleteFunc(h.incoming[id], h.answerFetch); len(h.incoming[id]) == 0 {
		delete(h.incoming, id)
	}
}

// answerFetch reports false if it has to wait for the disk.
func (h *shard) answerFetch(f *incomingFetch) bool {
	link, answer := h.ownerLinks[f.node], rpc.Transfer{Kind: rpc.Fetched, Queue: f.request.Queue, Attempt: f.request.Attempt}
	if link == nil {
		return true
	}
	if h.Store.Has(answer.Queue) && !f.gather(h.Store.Copy(answer.Queue), &answer) {
		return false
	}
	h.head = answer.AppendHead(h.head[:0])
	link.Send(h.head, answer.Payload)
	if record := h.Catalog.Queue(answer.Queue); record != nil && len(answer.Payload) > 0 {
		h.logAbout(record).Info("another copy is repaired from this one", "copy", h.Catalog.Name(f.node), "bytes", len(answer.Payload))
	}
	return true
}

func (f *incomingFetch) gather(stored *store.Copy, answer *rpc.Transfer) bool {
	wanted, damage := &f.request.Extent, stored.Damage()
	if f.request.Kind == rpc.Retrieve {
		wanted.RemoveAll(new(stored.Uncommitted()))
	}
	readable := stored.Live().Common(wanted)
	readable.RemoveAll(&damage.IDs)
	if f.data == nil && readable.Len() > 0 {
		f.ids = message.Range{First: readable.First(), End: readable.First()}
	}
	for len(f.data) < maxFetched && readable.Overlaps(message.One(f.ids.End)) {
		m, ok := stored.Read(f.ids.End)
		if !ok {
			return false
		}
		f.data, f.ids.End = append(f.data, m...), f.ids.End+1
	}
	answer.First, answer.Payload, answer.Position = f.ids.First, f.data, stored.Log().Base()
	if f.data == nil {
		firstPending(stored, wanted, answer)
	}
	if known := f.request.Position; known.Index > 0 && stored.Log().Holds(known) {
		answer.Commit = known.Index
	}
	answer.Behind = slices.ContainsFunc(damage.Passing.Ranges(), wanted.Overlaps)
	return true
}

// firstPending looks among the entries that are not final here. They may be committed all the same.
func firstPending(stored *store.Copy, wanted *message.Set, answer *rpc.Transfer) {
	for entry := range stored.Pending() {
		rest := entry.Messages
		for ids := range entry.Ranges() {
			all := message.SetOf(ids)
			taken := wanted.Common(&all)
			if taken.RemoveAll(&entry.Overflowed); taken.Len() > 0 {
				run := taken.Ranges()[0]
				rest = rest[message.Span(rest, int(run.First-ids.First)):]
				answer.First, answer.Payload, answer.Position = run.First, rest[:message.Span(rest, run.Len())], entry.Position
				return
			}
			rest = rest[message.Span(rest, ids.Len()):]
		}
	}
}

// minus returns the ids of a set that are not in another.
func minus(all, some *message.Set) *message.Set {
	rest := all.Clone()
	rest.RemoveAll(some)
	return &rest
}

package store

import (
	"iter"
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// Copy is one queue's log on this node: the state that its final entries
// have built, and the later entries, which a new owner might still replace.
type Copy struct {
	store     *Store
	shard     *shard
	queue     ident.Queue
	dropped   bool
	recovered bool

	log          queuelog.Log
	pending      []pendingEntry
	pendingBytes int
	unsynced     []unsyncedEntries

	live        message.Set
	journaled   message.Set // the live messages that survive a restart
	annotations *queuelog.Annotations
	subqueues   []*subqueue
	origins     []queuelog.Origin // the last batch from each node

	// since is the oldest journal file that recovery needs for this copy, or 0.
	since           uint64
	checkpointBytes int
	// obsolete segments were compacted, but the last checkpoint still lists them.
	obsolete []uint64
	memory   int
	unswept  bool
	// persisting counts the calls of Persist whose checkpoint has yet to be written.
	persisting int

	// damaged has the segments that are, or have been.
	damaged []*segment

	// replay is nil once recovery is over. Lost counts the messages that it could not keep.
	replay *replay
	lost   int
	// accounted is set if recovery has distrusted the copy.
	accounted *message.Set
}

type pendingEntry struct {
	queuelog.Entry
	file uint64
}

// unsyncedEntries is the first of a copy's entries in a journal batch.
type unsyncedEntries struct {
	ticket uint64
	first  queuelog.Index
}

// Log is the shape of the copy's log. It is read-only.
func (c *Copy) Log() *queuelog.Log { return &c.log }

// Last is the position of the last entry.
func (c *Copy) Last() queuelog.Position { return c.log.Last }

// Pending yields the entries that are not final. They are read-only.
func (c *Copy) Pending() iter.Seq[*queuelog.Entry] {
	return func(yield func(*queuelog.Entry) bool) {
		for i := 0; i < len(c.pending) && yield(&c.pending[i].Entry); i++ {
		}
	}
}

// PendingBytes is the size of the messages in those entries.
func (c *Copy) PendingBytes() int { return c.pendingBytes }

// Recovered reports whether all that the copy holds was read from disk, and no owner has added to it or matched it since.
func (c *Copy) Recovered() bool { return c.recovered }

// Matched says that an owner has found the log to hold all that is committed.
func (c *Copy) Matched() { c.recovered = false }

// Synced is the highest index up to which every journaled entry is on disk.
func (c *Copy) Synced() queuelog.Index {
	if len(c.unsynced) > 0 {
		return c.unsynced[0].first - 1
	}
	return c.log.Last.Index
}

// Live is the set of messages that final entries have added and not removed. It is read-only.
func (c *Copy) Live() *message.Set { return &c.live }

// Held is the messages that would be live if every entry were final. A restart forgets that the last ones are.
func (c *Copy) Held() *message.Set {
	held := c.live.Clone()
	for entry := range c.Pending() {
		if entry.Kind == queuelog.Publish {
			for ids := range entry.Ranges() {
				held.Add(ids)
			}
		}
		if entry.Kind == queuelog.Publish || entry.Kind == queuelog.Settle {
			held.RemoveAll(&entry.Subjects)
		}
	}
	return &held
}

// Journaled reports whether a live message would come through a crash, or is about to be written down.
func (c *Copy) Journaled(id message.ID) bool {
	return c.persisting > 0 || c.journaled.Overlaps(message.One(id))
}

// Mark is a subqueue's delivery mark according to the final entries.
func (c *Copy) Mark(id message.Subqueue) message.ID { return c.subqueue(id).mark }

// Annotations is what the final entries say beside that. It may be nil, and is read-only.
func (c *Copy) Annotations() *queuelog.Annotations { return c.annotations }

// MayHaveStaged reports whether the log may have a transaction that has not ended.
func (c *Copy) MayHaveStaged() bool {
	return c.annotations != nil && len(c.annotations.Staging) > 0 ||
		slices.ContainsFunc(c.pending, func(entry pendingEntry) bool { return entry.Step() == queuelog.Stage })
}

// Uncommitted returns the messages of the transactions that are open or aborted, as if every entry were final.
func (c *Copy) Uncommitted() (ids message.Set) {
	if !c.MayHaveStaged() {
		return ids
	}
	staging := c.annotations.Common(&c.live).Staging
	for entry := range c.Pending() {
		if entry.Step() == queuelog.Abort {
			ids.AddAll(&entry.Subjects)
		}
		if entry.Step() != queuelog.NoStep {
			staging.Apply(entry)
		}
	}
	ids.AddAll(new(staging.All()))
	return ids
}

// NextID is the id for the next message appended to a subqueue.
func (c *Copy) NextID(id message.Subqueue) message.ID {
	for i := len(c.pending) - 1; i >= 0; i-- {
		for ids := range c.pending[i].Ranges() {
			if ids.First.Subqueue() == id {
				return ids.End
			}
		}
	}
	return c.subqueue(id).next
}

// Origin returns the last batch that the log has from a boot. Its Number is 0 if there is none.
func (c *Copy) Origin(node ident.Node, boot ident.Boot) queuelog.Origin {
	if last := c.LastBatch(node); last.Boot == boot {
		return last
	}
	return queuelog.Origin{Node: node, Boot: boot}
}

// LastBatch returns the last batch that the log has from any boot of a node, or zero.
func (c *Copy) LastBatch(node ident.Node) queuelog.Origin {
	for i := len(c.pending) - 1; i >= 0; i-- {
		if origin := c.pending[i].Origin; origin.Node == node {
			return origin
		}
	}
	for _, origin := range c.origins {
		if origin.Node == node {
			return origin
		}
	}
	return queuelog.Origin{}
}

// Append adds an entry, whose memory it does not keep, and applies the entries
// up to final. It replaces any that are not final from its index on. An entry
// that is final at once is journaled only if something safe depends on it.
func (c *Copy) Append(entry *queuelog.Entry, final queuelog.Index) {
	if buffer.Large(len(entry.Messages)) && !entry.Constant {
		entry = new(entry.Clone()) // once, for both the journal and the subqueue
	}
	var file uint64
	if entry.Safe || final < entry.Index || len(c.pending) > 0 ||
		slices.ContainsFunc(entry.Subjects.Ranges(), c.journaled.Overlaps) {
		h := c.shard
		if entry.Extension != nil {
			c.store.journal.extend()
		}
		c.store.journal.extendFor(entry.Messages)
		h.head = entry.AppendHead(varint.AppendUint(c.begin(), final))
		file = c.dependOn(h.appendEntry(h.head, entry.Messages))
		c.unsyncedFrom(entry.Index)
	}
	c.accept(entry, final, file)
	c.shard.noteActivity()
}

// unsyncedFrom notes that the last record changes the log from an index on.
func (c *Copy) unsyncedFrom(first queuelog.Index) {
	c.recovered = false
	for i := range c.unsynced {
		c.unsynced[i].first = min(c.unsynced[i].first, first)
	}
	if h := c.shard; len(c.unsynced) == 0 || c.unsynced[len(c.unsynced)-1].ticket != h.ticket {
		c.unsynced = append(c.unsynced, unsyncedEntries{h.ticket, first})
		h.waiters = append(h.waiters, waiter{ticket: h.ticket, copy: c})
	}
}

// cut forgets the entries that are not final from an index on.
func (c *Copy) cut(from queuelog.Index) {
	for n := len(c.pending); n > 0 && c.pending[n-1].Index >= from; n-- {
		c.pendingBytes -= len(c.pending[n-1].Messages)
		c.pending = slices.Delete(c.pending, n-1, n)
	}
}

// Finalize applies the entries up to an index that has become final.
func (c *Copy) Finalize(final queuelog.Index) {
	for len(c.pending) > 0 && c.pending[0].Index <= final {
		entry := c.pending[0]
		c.pending[0], c.pending = pendingEntry{}, c.pending[1:]
		c.apply(&entry.Entry, entry.file)
		c.pendingBytes -= len(entry.Messages)
		buffer.Put(entry.Messages)
		c.shard.noteActivity()
	}
}

func (c *Copy) record(kind recordKind, head, payload []byte) (file uint64) {
	return c.dependOn(c.store.journal.append(c.shard, kind, head, payload))
}

func (c *Copy) dependOn(file uint64) uint64 {
	if c.since == 0 {
		c.since = file
	}
	return file
}

func (c *Copy) recordApplied() {
	c.record(recordFinal, varint.AppendUint(c.begin(), c.log.Applied), nil)
}

func (c *Copy) accept(entry *queuelog.Entry, final queuelog.Index, file uint64) {
	c.cut(entry.Index)
	c.log.Extend(entry.Position)
	c.Finalize(final)
	if entry.Index <= final {
		c.apply(entry, file)
	} else {
		c.pending = append(c.pending, pendingEntry{entry.Clone(), file})
		c.pendingBytes += len(entry.Messages)
	}
}

// apply makes an entry take effect. File is where it was journaled, or 0.
func (c *Copy) apply(entry *queuelog.Entry, file uint64) {
	c.log.Applied = entry.Index
	switch entry.Kind {
	case queuelog.Marker:
		// The last owner may have marked past the log's end, but delivered nothing there that is still held.
		for _, l := range c.subqueues {
			l.mark = min(l.mark, l.next)
		}
	case queuelog.Mark:
		c.subqueue(entry.Mark.Subqueue()).mark = entry.Mark
	case queuelog.Publish:
		rest := entry.Messages
		for ids := range entry.Ranges() {
			size := len(rest)
			if len(entry.More) > 0 {
				size = message.Span(rest, ids.Len())
			}
			if entry.Constant && len(entry.More) == 0 {
				c.share(c.extend(ids, file), block{ids: ids, data: slices.Clip(rest), file: file})
			} else {
				c.hold(c.extend(ids, file), ids, rest[:size], file)
			}
			rest = rest[size:]
		}
		c.advanceOrigin(entry.Origin)
		c.settle(&entry.Subjects)
	case queuelog.Settle:
		c.settle(&entry.Subjects)
	case queuelog.Die, queuelog.Return:
	}
	if c.annotations == nil && entry.Concerns() {
		c.annotations = &queuelog.Annotations{}
	}
	if c.annotations != nil {
		c.annotations.Apply(entry, &c.live)
	}
}

func (c *Copy) settle(ids *message.Set) {
	if ids.Len() == 0 {
		return
	}
	c.noteReplayed(ids.Ranges()...)
	c.live.RemoveAll(ids)
	c.journaled.RemoveAll(ids)
	for _, l := range c.subqueues {
		for settled := range ids.Within(l.all()) {
			c.reap(l, settled)
		}
	}
}

// extend makes new ids live, and returns their subqueue, which must then be given the messages.
func (c *Copy) extend(ids message.Range, file uint64) *subqueue {
	l := c.subqueue(ids.First.Subqueue())
	l.next = ids.End
	c.noteReplayed(ids)
	c.live.Add(ids)
	if file != 0 {
		c.journaled.Add(ids)
	}
	return l
}

func (c *Copy) advanceOrigin(batch queuelog.Origin) {
	for i := range c.origins {
		if c.origins[i].Node == batch.Node {
			c.origins[i] = batch
			return
		}
	}
	c.origins = append(c.origins, batch)
}

func (c *Copy) batchSynced(ticket uint64) {
	for len(c.unsynced) > 0 && c.unsynced[0].ticket <= ticket {
		c.unsynced = slices.Delete(c.unsynced, 0, 1)
	}
	if !c.dropped {
		c.store.observer.Synced(c.queue)
	}
}

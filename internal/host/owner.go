package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/replica"
	"github.com/warrenmq/warren/internal/store"
)

// An owner leads one epoch of one queue.
type owner struct {
	host    *Host
	record  *catalog.Queue
	copy    *store.Copy
	replica *replica.Owner
	queue   *queue.Queue
	flush   *loop.Task
	expiry  *loop.Timer

	attachments []*attachment
	waiters     []waiter
	gets        []pendingGet
	// removed has left the queue, and has yet to be logged.
	removed message.Set
	mark    mark

	consumed bool // it has had a consumer
	dying    bool
	deposed  bool
}

// A waiter is something to do once an index is committed: a reply, or else moving the mark.
type waiter struct {
	index      replica.Index
	attachment *attachment
	kind       protocol.ReplyKind
	number     uint64
	count      int
}

// lead returns the owner of a queue that the catalog has granted to this boot, opening its epoch on first use.
func (h *Host) lead(record *catalog.Queue) *owner {
	if o := h.owners[record.ID]; o != nil {
		return o
	}
	stored := h.Store.Copy(record.ID)
	last := stored.Last()
	rules, ok := replica.Lead(record.Grant, h.Node, h.boot, last)
	if !ok {
		h.Log.Error("a queue's files are newer than the catalog, so it is not served; restore both from the same backup",
			"queue", record.Name, "catalog_epoch", uint64(record.Epoch), "stored_epoch", uint64(last.Epoch))
		return nil
	}
	o := &owner{host: h, record: record, copy: stored, replica: rules}
	o.flush = h.loop.NewTask(o.work)
	h.owners[record.ID] = o
	position, _ := rules.Open()
	// With no history there is no mark for the marker to lower, and nothing to sync.
	stored.Append(&replica.Entry{Position: position, Kind: replica.Marker, Safe: last.Index > 0}, rules.Final())
	o.queue = queue.New(stored.Live(), stored.Mark(0), stored.NextID(0))
	o.mark = newMark(stored.Mark(0))
	return o
}

func (o *owner) stepDown() {
	o.deposed = true
	o.expiry.Stop()
	for len(o.attachments) > 0 {
		o.remove(o.attachments[0])
	}
	delete(o.host.owners, o.record.ID)
}

// safe reports whether messages of a kind must survive a crash.
func (o *owner) safe(persistent bool) bool { return persistent && o.record.Survives() }

func (o *owner) append(entry *replica.Entry) {
	entry.Position = o.replica.Next()
	o.copy.Append(entry, o.replica.Final())
}

func (o *owner) logRemoved() {
	if o.removed.Len() > 0 {
		o.append(&replica.Entry{Kind: replica.Settle, Settled: o.removed})
		o.removed.Clear()
	}
}

// await has a waiter wait for all that is in the log now.
func (o *owner) await(w waiter) {
	w.index = o.copy.Last().Index
	o.waiters = append(o.waiters, w)
	o.flush.Schedule()
}

// work does all that has become possible.
func (o *owner) work() {
	if !o.deposed {
		o.commit()
		o.deliver()
	}
}

func (o *owner) commit() {
	o.replica.Acknowledge(o.host.Node, replica.Position{Epoch: o.record.Epoch, Index: o.copy.Synced()})
	done := 0
	for ; done < len(o.waiters) && o.waiters[done].index <= o.replica.Committed(); done++ {
		switch w := &o.waiters[done]; w.kind {
		case protocol.Stored:
			w.attachment.stored = w.number
		case protocol.Settled:
			w.attachment.settled = w.number
		case protocol.Answer:
			w.attachment.reply(protocol.Reply{Kind: protocol.Answer, Number: w.number, Count: int64(w.count)})
		default:
			o.mark.committed = message.ID(w.number)
		}
	}
	if done == 0 {
		return
	}
	o.waiters = slices.Delete(o.waiters, 0, done)
	for _, a := range o.attachments {
		if a.stored != 0 {
			a.reply(protocol.Reply{Kind: protocol.Stored, Number: a.stored})
		}
		if a.settled != 0 {
			a.reply(protocol.Reply{Kind: protocol.Settled, Number: a.settled})
		}
		a.stored, a.settled = 0, 0
	}
}

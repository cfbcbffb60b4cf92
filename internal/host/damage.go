package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/protocol"
)

// copyPatience is how long the last copy in sync waits for an absent one that may have its damaged messages.
const copyPatience = 5 * time.Minute

// damage is what is unreadable of a copy. The store reports it once, so it is kept through
// epochs and boots, until the copy is to be rebuilt or has given the messages up.
type damage struct {
	ids message.Set
	err error
	// since is when the last copy in sync began to wait for another.
	since             time.Time
	told, withdrawing bool
}

// Damaged implements store.Observer. A copy makes way for a healthy one, and is rebuilt. The last one gives the messages up.
func (h *Host) Damaged(id ident.Queue, ids message.Range, err error) {
	record := h.Catalog.Queue(id)
	if record == nil {
		return
	}
	if h.damage[id] == nil {
		h.damage[id] = &damage{err: err}
		if !h.leads(record) {
			h.Log.Error("a queue's copy is damaged; it is rebuilt if another is in sync", "queue", record.Name, "error", err)
		}
	}
	h.damage[id].ids.Add(ids)
	h.reviewDamage(id)
}

// reviewDamage leaves the damage to the owner if that is this node, and else takes the copy out of the in-sync set once it can.
func (h *Host) reviewDamage(id ident.Queue) {
	switch d, record := h.damage[id], h.Catalog.Queue(id); {
	case d == nil || record == nil || h.boot == 0:
	case h.leads(record):
		if o := h.lead(record); o != nil {
			o.damage = d
			o.flush.Schedule()
		}
	case !d.withdrawing && h.Catalog.MayWithdraw(record, h.Node):
		d.withdrawing = true
		h.Consensus.Insist(catalog.Command{Withdraw: id}, func(outcome catalog.Outcome) {
			d.withdrawing = false
			h.answerDamage(id, outcome)
		})
	}
}

// answerDamage has the next attempt rebuild a copy from nothing, if the catalog has taken it out of the in-sync set.
func (h *Host) answerDamage(id ident.Queue, outcome catalog.Outcome) {
	record := h.Catalog.Queue(id)
	if outcome != catalog.Done || record == nil || slices.Contains(record.InSync, h.Node) || h.damage[id] == nil {
		h.reviewDamage(id)
		return
	}
	delete(h.damage, id)
	h.Store.Copy(id).Distrust()
	if f := h.followers[id]; f != nil {
		f.end(protocol.Again)
	}
}

func (o *owner) handleDamage() {
	switch h := o.host; {
	case o.disowning:
	case len(o.record.InSync) == 1:
		o.salvage()
	default:
		h.Log.Error("a queue's copy is damaged; it makes way for another, and is rebuilt", "queue", o.record.Name, "error", o.damage.err)
		o.disowning = true
		h.Consensus.Insist(catalog.Command{Disown: o.claim()}, func(outcome catalog.Outcome) {
			o.disowning = false
			h.answerDamage(o.record.ID, outcome)
		})
	}
}

// salvage gives up the damaged messages that no other copy may have. One that has them needs none sent to be in sync again.
func (o *owner) salvage() {
	h, d := o.host, o.damage
	if d.since.IsZero() {
		d.since = h.loop.Now()
	}
	var lost message.Set
	for _, ids := range d.ids.Ranges() {
		for live := range o.copy.Live().Within(ids) {
			lost.Add(live)
		}
	}
	d.ids = lost.Clone()
	for _, b := range o.backups {
		if b.phase == filling {
			lost.RemoveAll(&b.have)
		} else if h.loop.Now().Sub(d.since) < copyPatience {
			lost.Clear()
		}
	}
	o.giveUp(&lost, d.err)
	if d.ids.RemoveAll(&lost); d.ids.Len() == 0 {
		o.damage = nil
		delete(h.damage, o.record.ID)
	} else if !d.told {
		d.told = true
		h.Log.Error("messages are damaged; they wait for a copy that is out of sync, and may have them",
			"queue", o.record.Name, "messages", d.ids.Len(), "given_up_after", copyPatience, "error", d.err)
	}
}

func (o *owner) giveUp(lost *message.Set, err error) {
	o.logDead()
	for _, ids := range lost.Ranges() {
		if o.queue.Discard(ids, &o.removed); o.outbox != nil {
			o.outbox.Discard(ids, &o.removed)
		}
	}
	if count := o.removed.Len(); count > 0 {
		o.host.lostMessages += count
		o.host.Log.Error("messages are damaged, and lost, since the queue has no other copy in sync", "queue", o.record.Name, "messages", count, "error", err)
	}
	o.logDead()
}

// countLoss is for a copy that goes on as recovery left it, since no other can rebuild it.
func (h *Host) countLoss(record *catalog.Queue) {
	if count := h.Store.TakeLoss(record.ID); count > 0 {
		h.lostMessages += count
		h.Log.Error("a queue goes on with what is intact of it, since it has no other copy in sync", "queue", record.Name, "estimated_loss", count)
	}
}

// LostMessages counts those that this node has given up as damaged while it ran.
func (h *Host) LostMessages() int { return h.lostMessages }

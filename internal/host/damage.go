package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/protocol"
)

type damage struct {
	ids message.Range
	err error
}

// Damaged implements store.Observer. A copy makes way for a healthy one, and is rebuilt. The last one gives the messages up.
func (h *Host) Damaged(id ident.Queue, ids message.Range, err error) {
	switch record := h.Catalog.Queue(id); {
	case h.boot == 0 || record == nil:
	case !h.leads(record):
		h.withdraw(record, err)
	default:
		if o := h.lead(record); o != nil {
			o.damages = append(o.damages, damage{ids, err})
			o.flush.Schedule()
		}
	}
}

// withdraw takes this node's copy, which another node leads or none does, out of the in-sync set.
func (h *Host) withdraw(record *catalog.Queue, err error) {
	if h.withdrawing[record.ID] {
		return
	}
	h.Log.Error("a queue's copy is damaged; it is rebuilt if another is in sync", "queue", record.Name, "error", err)
	h.withdrawing[record.ID] = true
	h.Consensus.Insist(catalog.Command{Withdraw: record.ID}, func(outcome catalog.Outcome) {
		if delete(h.withdrawing, record.ID); outcome == catalog.Done {
			h.distrust(record.ID)
		}
	})
}

// distrust has the next attempt rebuild a copy from nothing.
func (h *Host) distrust(id ident.Queue) {
	record := h.Catalog.Queue(id)
	if record == nil || slices.Contains(record.InSync, h.Node) || !h.Store.Has(id) {
		return
	}
	h.Store.Copy(id).Distrust()
	if f := h.followers[id]; f != nil {
		f.end(protocol.Again)
	}
}

func (o *owner) handleDamage() {
	h, damages := o.host, o.damages
	switch o.damages = nil; {
	case o.disowning:
		o.damages = damages[:1]
	case len(o.record.InSync) == 1:
		for _, d := range damages {
			o.giveUp(d)
		}
	default:
		h.Log.Error("a queue's copy is damaged; it makes way for another, and is rebuilt", "queue", o.record.Name, "error", damages[0].err)
		o.disowning, o.damages = true, damages[:1]
		h.Consensus.Insist(catalog.Command{Disown: o.claim()}, func(catalog.Outcome) {
			o.disowning = false
			o.flush.Schedule()
			h.distrust(o.record.ID)
		})
	}
}

func (o *owner) giveUp(d damage) {
	o.logDead()
	if o.queue.Discard(d.ids, &o.removed); o.outbox != nil {
		o.outbox.Discard(d.ids, &o.removed)
	}
	if count := o.removed.Len(); count > 0 {
		o.host.lostMessages += count
		o.host.Log.Error("messages are damaged, and lost, since the queue has no other copy in sync", "queue", o.record.Name, "messages", count, "error", d.err)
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

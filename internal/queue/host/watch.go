package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/queue/rpc"
)

// watchInterval is the tick in which owners count how long they have waited.
const watchInterval = 50 * time.Millisecond

// watch keeps an owner on the tick for as long as time matters to it.
func (o *owner) watch() {
	if h := o.host; !o.watched && o.awaitsTime() {
		o.watched, h.watched = true, append(h.watched, o)
		h.ticker.Start(watchInterval)
	}
}

func (o *owner) awaitsTime() bool {
	return o.state == surveying || o.state == gathering || len(o.record.Gaps) > 0 && slices.ContainsFunc(o.gaps.retrievals, func(r *retrieval) bool { return !r.asking && o.host.answerable(r.node) }) || o.inheritance.raising() || o.part.pauses() ||
		o.record.Successor != 0 || len(o.calls.pending) > 0 || slices.ContainsFunc(o.replication.backups, (*backup).awaitsTime) ||
		slices.ContainsFunc(o.attachments, func(a *attachment) bool { return a.attached && a.pausedFor == rpc.DiskBehind })
}

func (b *backup) awaitsTime() bool {
	return b.owes() || b.phase == filling && b.moving() || b.phase == resting && !b.queued && b.reachable()
}

// tick counts in its own steps, so an owner that was frozen drops nobody for it.
func (h *shard) tick() {
	watched := h.watched
	h.watched = nil
	for _, o := range watched {
		o.watched = false
		for _, b := range o.replication.backups {
			if b.owes() {
				b.stalled += watchInterval
			}
		}
		o.flush.Schedule()
	}
}

// wakeOwners has the owners of replicated queues look at their copies again.
func (h *shard) wakeOwners() {
	for _, id := range keys(h.owners) {
		if o := h.owners[id]; o.record.Replicated() || len(o.record.Gaps) > 0 {
			o.flush.Schedule()
		}
	}
}

package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
)

const (
	// inheritProtocol brought catalog.Inherit.
	inheritProtocol = 2
	// raisePatience bounds how long publishes wait for the copies that a new binding calls for.
	raisePatience = 5 * time.Second
	// lowerAfter gathers the changes that can only call for fewer copies.
	lowerAfter = time.Second
)

// inheritance keeps a delayed exchange's queue as safe as the queues that the exchange leads to.
type inheritance struct {
	wanted catalog.Safety
	// reviewAt is when wanted is worked out again, or zero.
	reviewAt time.Time
	// raisingUntil is set while publishes wait for more copies.
	raisingUntil time.Time
}

// followBindings has the owners of delayed exchanges' queues look again, at once where they may need more copies.
func (h *Host) followBindings(changes *catalog.Changes) {
	if len(h.delaying) == 0 {
		return
	}
	var highest catalog.Safety
	raise := func(queue *catalog.Queue) {
		highest = catalog.Safety{Factor: max(highest.Factor, queue.Factor), MinCopies: max(highest.MinCopies, queue.MinCopies)}
	}
	anything, changed := len(changes.Members) > 0, false
	for _, change := range changes.Bindings {
		if queue := h.Catalog.Queue(change.Queue); change.Added && queue != nil {
			raise(queue)
		}
		anything, changed = anything || change.Added && change.Queue == 0, changed || !change.Added
	}
	for _, change := range changes.Queues {
		if old, record := change.Old, change.New; old != nil && record != nil && (old.Safety() != record.Safety() || old.Applied != record.Applied) {
			raise(record)
			anything, changed = anything || record.Delays != "", true
		}
	}
	for _, o := range h.delaying {
		if i, now := o.inheritance, h.loop.Now(); anything || highest.Exceeds(i.wanted) {
			i.reviewAt = now
			o.flush.Schedule()
		} else if changed && i.reviewAt.IsZero() {
			i.reviewAt = now.Add(lowerAfter)
			o.flush.Schedule()
		}
	}
}

func (o *owner) inherit() {
	h, i, now := o.host, o.inheritance, o.host.loop.Now()
	if h.Catalog.Spoken() < inheritProtocol {
		i.reviewAt = time.Time{}
		return
	}
	if !i.reviewAt.IsZero() && !now.Before(i.reviewAt) {
		before := i.wanted
		if i.wanted, i.reviewAt = h.Catalog.Inheritance(o.record), (time.Time{}); i.wanted.Factor > max(before.Factor, o.record.Factor) {
			i.raisingUntil = now.Add(raisePatience)
		}
	}
	if !i.raisingUntil.IsZero() && (now.After(i.raisingUntil) || len(o.record.InSync) >= min(i.wanted.Factor, h.openHolders())) {
		i.raisingUntil = time.Time{}
	}
	if i.wanted != o.record.Inherited && !o.proposing {
		o.propose(catalog.Command{Since: inheritProtocol, Inherit: &catalog.Inherit{Queue: o.record.ID, Version: o.record.Version, Safety: i.wanted}})
	}
}

// openHolders counts the nodes that could take a copy now.
func (h *Host) openHolders() int {
	return len(slices.DeleteFunc(slices.Clone(h.Catalog.Members()), func(m *catalog.Member) bool { return !m.Holds() || m.Health != catalog.Running || m.DiskFull }))
}

func (i *inheritance) raising() bool { return i != nil && !i.raisingUntil.IsZero() }

func (i *inheritance) awaitsTime() bool { return i.raising() || i != nil && !i.reviewAt.IsZero() }

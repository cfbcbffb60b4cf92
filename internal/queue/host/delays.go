package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/cluster/catalog"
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
	owner  *owner
	wanted catalog.Safety
	// raisingUntil is set while publishes wait for more copies.
	raisingUntil time.Time
}

// followBindings has the delayed exchanges' queues reviewed, within the iteration where they may need more copies.
func (h *shard) followBindings(changes *catalog.Changes) {
	if len(h.delaying) == 0 {
		return
	}
	var highest catalog.Safety
	anything, lowered := len(changes.Members) > 0 || changes.Policies, false
	for _, change := range changes.Bindings {
		if queue := h.Catalog.Queue(change.Queue); change.Added && queue != nil {
			highest = highest.Max(queue.Safety())
		}
		anything, lowered = anything || change.Added && change.Queue == 0, lowered || !change.Added
	}
	if anything || slices.ContainsFunc(h.delaying, func(o *owner) bool { return highest.Exceeds(o.inheritance.wanted) }) {
		h.delaysDue.Schedule()
	} else if lowered {
		h.delaysTimer.Start(lowerAfter)
	}
}

func (h *shard) reviewDelays() {
	if h.Catalog.Spoken() < inheritProtocol {
		return
	}
	records := make([]*catalog.Queue, len(h.delaying))
	for i, o := range h.delaying {
		records[i] = o.record
	}
	for i, wanted := range h.Catalog.Inheritances(records) {
		if o := h.delaying[i]; wanted != o.inheritance.wanted {
			if wanted.Factor > max(o.inheritance.wanted.Factor, o.record.Factor) {
				o.inheritance.raisingUntil = h.loop.Now().Add(raisePatience)
			}
			o.inheritance.wanted = wanted
			o.flush.Schedule()
		}
	}
}

func (i *inheritance) work() {
	o := i.owner
	h, now := o.host, o.host.loop.Now()
	if !i.raisingUntil.IsZero() && (now.After(i.raisingUntil) || len(o.record.InSync) >= min(i.wanted.Factor, h.openHolders())) {
		i.raisingUntil = time.Time{}
	}
	if i.wanted != o.record.Inherited && !o.proposing {
		o.propose(catalog.Command{Since: inheritProtocol, Inherit: &catalog.Inherit{Queue: o.record.ID, Version: o.record.Version, Safety: i.wanted}})
	}
}

// openHolders counts the nodes that could take a copy now.
func (h *shard) openHolders() int {
	return len(slices.DeleteFunc(slices.Clone(h.Catalog.Members()), func(m *catalog.Member) bool { return !m.Holds() || m.Health != catalog.Running || m.DiskFull }))
}

func (i *inheritance) raising() bool { return i != nil && !i.raisingUntil.IsZero() }

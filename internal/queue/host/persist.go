package host

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A queue with one copy journals only what is safe, and delivers ahead of its
// disk. Before it gets another copy, its owner stops both, writes down the rest,
// and has the catalog record it as persisted. Once the last other copy has gone,
// the owner has that undone, and only then goes back to the quick way.
type persisting struct {
	begun, written bool
	// attempt rises whenever an entry may go unjournaled, which voids a write that is under way.
	attempt uint64
}

func (o *owner) followMode() {
	o.replica.SetReplicated(o.record.Replicated())
	if s := &o.persisting; !o.record.Replicated() {
		*s = persisting{attempt: s.attempt + 1}
	}
}

// persist also finishes a move and lets spare copies go, which an owner may do once it has opened its epoch.
func (o *owner) persist() {
	record, s := o.record, &o.persisting
	if len(record.Copies) > 1 && !o.proposing && o.host.Catalog.AwaitsOpening(record) {
		o.propose(catalog.Command{Since: catalog.GapProtocol, Open: o.claim()})
	}
	if record.Persisted == record.Spreads() && !record.Arrived() || o.proposing {
		return
	}
	change := &catalog.Change{Queue: record.ID, Version: record.Version, Nodes: []ident.Node{record.Owner}}
	switch {
	case record.Arrived():
		o.propose(catalog.Command{FinishMove: change})
	case record.Persisted:
		o.propose(catalog.Command{Relax: change})
	case !s.begun:
		s.begun = true
		o.markDelivered()
		attempt := s.attempt
		o.copy.Persist(func() {
			s.written = s.written || s.attempt == attempt
			o.flush.Schedule()
		})
	case !s.written:
	case o.consumed && record.AutoDelete && !record.Consumed:
		o.propose(catalog.Command{Consumed: o.claim()})
	default:
		o.propose(catalog.Command{Persist: change})
	}
}

// propose insists on a command that ends the record's version, unless another does so first.
func (o *owner) propose(command catalog.Command) {
	o.proposing = true
	o.host.Consensus.Insist(command, nil)
}

// markDelivered raises the marks over the transient messages that went out without one.
func (o *owner) markDelivered() {
	extent := o.copy.Extent()
	for _, ids := range extent.Ranges() {
		m := o.markOf(ids.End.Subqueue())
		m.wanted = max(m.wanted, o.queue.Cursor(ids.End.Subqueue()))
	}
	o.logMarks()
}

package host

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A queue with one copy journals only what is safe, and delivers ahead of its
// disk. Before it gets another copy, its owner stops both, writes down the rest,
// and has the catalog record it as persisted. Once the last other copy has gone,
// the owner has that undone, and only then goes back to the quick way.
type persistence struct {
	owner          *owner
	begun, written bool
	// attempt rises whenever an entry may go unjournaled, which voids a write that is under way.
	attempt uint64
}

func (p *persistence) follow() {
	o := p.owner
	o.replica.SetReplicated(awaitsCommits(o.record))
	if !o.record.Replicated() {
		*p = persistence{owner: o, attempt: p.attempt + 1}
	}
}

// work also finishes a move and lets spare copies go, which an owner may do once it has opened its epoch.
func (p *persistence) work() {
	o := p.owner
	record := o.record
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
	case !p.begun:
		p.begun = true
		o.marks.raise()
		attempt := p.attempt
		o.copy.Persist(func() {
			p.written = p.written || p.attempt == attempt
			o.flush.Schedule()
		})
	case !p.written:
	case o.abandonment.consumed && record.AutoDelete && !record.Consumed:
		o.propose(catalog.Command{Consumed: o.claim()})
	default:
		o.propose(catalog.Command{Persist: change})
	}
}

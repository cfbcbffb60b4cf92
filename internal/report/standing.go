package report

import "github.com/warrenmq/warren/internal/catalog"

// Standing is how this node stands with the other members.
type Standing struct {
	Member *catalog.Member
	// HasLeader says that a leader of the catalog is known, and InTouch that this node's catalog is current.
	HasLeader, Leading, InTouch bool
	Unreachable                 int
}

// Standing belongs in a turn. Its Member is nil until the catalog lists this node.
func (r *Reporter) Standing() Standing {
	o := &r.options
	s := Standing{Member: o.Catalog.Member(o.Node), HasLeader: o.Consensus.Leader() != 0, Leading: o.Consensus.Leading(), InTouch: o.Consensus.InTouch()}
	for _, member := range o.Catalog.Members() {
		if member.ID == o.Node || member.Health == catalog.Removed {
			continue
		}
		// Without a majority the catalog records no loss, so the links count too.
		if member.Health == catalog.Suspect || member.Health == catalog.Lost || !o.Consensus.Contact(member.ID).Linked {
			s.Unreachable++
		}
	}
	return s
}

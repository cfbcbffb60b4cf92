package report

import "github.com/warrenmq/warren/internal/cluster/catalog"

// Standing is how this node stands with the other members.
type Standing struct {
	Member *catalog.Member
	// HasLeader says that a leader of the catalog is known, and InTouch that this node's catalog is current.
	HasLeader, Leading, InTouch bool
	Unreachable                 int
}

// Standing belongs on the loop. Its Member is nil until the catalog lists this node.
func (r *Reporter) Standing() Standing {
	o := &r.options
	s := Standing{Member: o.Catalog.Member(o.Node), HasLeader: o.Consensus.Leader() != 0, Leading: o.Consensus.Leading(), InTouch: o.Consensus.InTouch()}
	for _, member := range o.Catalog.Members() {
		if member.ID == o.Node || member.Health == catalog.Removed {
			continue
		}
		if !r.reaches(member) {
			s.Unreachable++
		}
	}
	return s
}

// reaches asks the link too, since without a majority the catalog records no loss.
func (r *Reporter) reaches(member *catalog.Member) bool {
	return member.Health != catalog.Suspect && member.Health != catalog.Lost && (member.ID == r.options.Node || r.options.Consensus.Contact(member.ID).Linked)
}

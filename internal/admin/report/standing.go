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
		if member.ID != o.Node && member.Health != catalog.Removed && !r.reaches(member) {
			s.Unreachable++
		}
	}
	return s
}

// reaches asks the link too, since without a majority the catalog records no loss.
func (r *Reporter) reaches(member *catalog.Member) bool {
	return member.Health != catalog.Suspect && member.Health != catalog.Lost && (member.ID == r.options.Node || r.options.Consensus.Contact(member.ID).Linked)
}

// Opened says that the node has finished its start, and that its AMQP ports are open. It belongs on the loop.
func (r *Reporter) Opened() { r.opened = true }

// serves is what the other nodes are told, and so what a rolling restart waits for.
func (r *Reporter) serves() bool { return r.opened && r.options.Broker.Serving() }

// Serving reports whether the node takes clients.
func (r *Reporter) Serving() bool { return r.Unready() == "" }

// Unready says why the node takes no clients, or is empty if it does. Anyone may be told.
func (r *Reporter) Unready() (reason string) {
	reason = "the node is stopping"
	r.loop.Do(func() {
		switch {
		case !r.serves():
			reason = r.options.Hindrance()
		case r.options.Broker.Draining():
			reason = "the node is drained; 'warren node resume' takes it into use again"
		default:
			reason = ""
		}
	})
	return reason
}

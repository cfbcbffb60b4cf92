package consensus

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/internal/base/ident"
)

// Role is a node's place in the Raft group.
type Role uint8

// The roles. A node that has joined the catalog is an Outsider until the leader adds it.
const (
	Outsider Role = iota
	Learner
	Voter
)

// catchUpSlack is how many entries a member may lack and still count as caught up.
const catchUpSlack = 64

// Role is a node's role, as far as this node has applied the log.
func (c *Consensus) Role(node ident.Node) Role {
	switch {
	case slices.Contains(c.roles.GetVoters(), uint64(node)):
		return Voter
	case slices.Contains(c.roles.GetLearners(), uint64(node)):
		return Learner
	default:
		return Outsider
	}
}

// ProposeRole asks for one step of membership change. Raft drops it while another is under way.
func (c *Consensus) ProposeRole(node ident.Node, role Role) {
	kind := [...]pb.ConfChangeType{Outsider: pb.ConfChangeRemoveNode, Learner: pb.ConfChangeAddLearnerNode, Voter: pb.ConfChangeAddNode}[role]
	c.beginRound()
	_ = c.raft.ProposeConfChange(&pb.ConfChange{Type: &kind, NodeId: new(uint64(node))}) // the controller asks again
	c.step.Schedule()
}

func (c *Consensus) applyRoleChange(data []byte) error {
	change := &pb.ConfChange{}
	if err := proto.Unmarshal(data, change); err != nil {
		return err
	}
	c.roles = c.raft.ApplyConfChange(change)
	return nil
}

// CaughtUp reports whether the leader knows a member to have nearly all of the log.
func (c *Consensus) CaughtUp(node ident.Node) (caughtUp bool) {
	c.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id == uint64(node) {
			caughtUp = progress.State == tracker.StateReplicate && progress.Match+catchUpSlack >= uint64(c.catalog.Index())
		}
	})
	return caughtUp
}

// Resign has the leader pass its role to a voter that has caught up, and reports whether there is one.
func (c *Consensus) Resign() bool {
	for _, id := range c.roles.GetVoters() {
		node := ident.Node(id)
		if contact := c.Contact(node); node != c.options.Node && !c.catalog.Member(node).Draining && !contact.Refused && !contact.Unfit && contact.Silence < electionTicks*Tick && c.CaughtUp(node) {
			c.beginRound()
			c.raft.TransferLeader(id)
			c.step.Schedule()
			return true
		}
	}
	return false
}

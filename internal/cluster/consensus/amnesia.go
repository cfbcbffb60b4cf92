package consensus

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/ident"
)

// A node whose files were put back from a backup has forgotten votes and
// entries that others count on. They tell it so ahead of any Raft message.

// deadlockTicks is how long all voters must be present, and elect nobody, before an amnesic one votes.
const deadlockTicks = 20 * electionTicks

// watchAmnesia counts how long the voters have failed without this node's vote.
func (c *Consensus) watchAmnesia() {
	c.deadlocked++
	for _, voter := range c.roles.GetVoters() {
		if c.leader != 0 || !c.Contact(ident.Node(voter)).Linked {
			c.deadlocked = 0
		}
	}
}

// abstains keeps an amnesic node out of elections. It never wins one.
func (c *Consensus) abstains(message *pb.Message) bool {
	switch message.GetType() {
	case pb.MsgPreVote, pb.MsgVote:
		return c.amnesic && c.deadlocked < deadlockTicks
	case pb.MsgPreVoteResp, pb.MsgVoteResp:
		return c.amnesic
	default:
		return false
	}
}

// forgotten deals with a leader that counts on entries which this node once
// had, before its files were put back from a backup. Raft would panic. An answer
// from a later term has the leader step down, and the next one asks afresh.
func (c *Consensus) forgotten(message *pb.Message) bool {
	last, _ := c.storage.LastIndex() // it reports no error
	if message.GetType() != pb.MsgHeartbeat || message.GetCommit() <= last || message.GetTerm() < c.term {
		return false
	}
	c.sendRaft(&pb.Message{Type: pb.MsgHeartbeatResp.Enum(), From: message.To, To: message.From, Term: new(message.GetTerm() + 1)})
	return true
}

package consensus

import (
	pb "go.etcd.io/raft/v3/raftpb"
)

// After a crash, nodes may differ on whether a change of voters was committed. If the longest log is then with a node
// that takes itself for a learner, and another needs its vote, nobody can win. So a pre-vote and a learner's refusal say
// how far their sender has applied the log, in fields that Raft leaves unused there.

func (c *Consensus) tellCommit(message *pb.Message) {
	if kind := message.GetType(); kind == pb.MsgPreVote || kind == pb.MsgPreVoteResp && message.GetReject() && c.Role(c.options.Node) != Voter {
		index := uint64(c.catalog.Index())
		if term, err := c.storage.Term(index); err == nil {
			message.Commit, message.RejectHint = &index, &term
		}
	}
}

// learnCommit commits this node's log up to an entry that the sender has applied.
func (c *Consensus) learnCommit(message *pb.Message) {
	if kind := message.GetType(); kind != pb.MsgPreVoteResp && (kind != pb.MsgPreVote || c.Role(c.options.Node) == Voter) {
		return
	}
	status, index := c.raft.BasicStatus(), message.GetCommit()
	term, err := c.storage.Term(index)
	if err != nil || term != message.GetRejectHint() || index <= status.GetCommit() || status.Lead == status.ID || c.storage.writing {
		return
	}
	// Raft takes a commit index only from a leader. Neither call reports an error.
	_ = c.raft.Step(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: message.From, To: message.To, Term: status.Term, Commit: &index})
	_ = c.raft.ForgetLeader()
}

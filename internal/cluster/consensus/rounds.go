package consensus

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// roundPatience keeps a slow node from holding up the commands that deal with it, and a client that has left those that remain.
const roundPatience = 2 * time.Millisecond

// An append costs every node a sync and several messages, however little it carries. So the leader
// appends in rounds: proposals gather until the last round has settled. Those who are answered often ask
// again at once, so each node waits for as many commands as it has answered, and the leader for as many entries.
type rounds struct {
	gathered []*pb.Entry
	// end is the last entry in this node's log.
	end catalog.Index
	// unsettled counts the entries that this node has appended as leader, and expected those that the next round waits for.
	unsettled, expected int
	review              *loop.Task
	overdue             *loop.Timer
}

func (r *rounds) settledUpTo(index catalog.Index) {
	if index >= r.end {
		r.expected, r.unsettled = r.unsettled+len(r.gathered), 0
		r.review.Schedule()
	}
}

func (c *Consensus) gather(entries ...*pb.Entry) {
	c.rounds.gathered = append(c.rounds.gathered, entries...)
	c.rounds.review.Schedule()
}

func (c *Consensus) reviewRound() {
	if r := &c.rounds; len(r.gathered) > 0 && c.Leading() && (c.leases.settled < r.end || len(r.gathered) < r.expected) {
		r.overdue.Start(roundPatience)
	} else {
		c.beginRound()
	}
}

// beginRound has a follower pass its proposals on to the leader.
func (c *Consensus) beginRound() {
	r := &c.rounds
	if r.overdue.Stop(); len(r.gathered) == 0 {
		return
	}
	// Any proposal may be lost, so all are repeated.
	_ = c.raft.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(uint64(c.options.Node)), Entries: r.gathered})
	if c.Leading() {
		r.unsettled += len(r.gathered)
	}
	r.gathered, r.expected = nil, 0
	c.step.Schedule()
}

package consensus

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// InTouch reports whether this node holds a lease, and so has applied every change that has been answered.
// Without a boot it may have one from a deposed leader, while the new one knows it only as dead.
func (c *Consensus) InTouch() bool { return c.inTouchAt(c.loop.Now()) }

func (c *Consensus) inTouchAt(now time.Time) bool {
	return c.proposals.boot != 0 && now.Before(c.leases.expiry)
}

// Settled is an index that every node in touch has applied.
func (c *Consensus) Settled() catalog.Index { return c.leases.settled }

// renewLeases keeps an idle cluster cheap: the leader's grants and its followers' progress travel with Raft's own
// heartbeats and their answers. The other voters, who only need their verdicts ready, hear less often.
func (c *Consensus) renewLeases() {
	if c.Leading() {
		if l := &c.leases; c.ticks%paceTicks == 0 {
			l.pace, l.nextPace = l.nextPace, c.catalog.Index()
		}
		c.settle()
		return
	}
	if c.ticks > c.answeredAt+c.heartbeatTicks {
		c.answeredAt = c.ticks - 1
		c.reportProgress(c.leader)
	}
	if c.ticks%(2*c.heartbeatTicks-2) == 0 {
		for _, voter := range c.roles.GetVoters() {
			if ident.Node(voter) != c.leader {
				c.reportProgress(ident.Node(voter))
			}
		}
	}
}

// accompany sends what travels with a heartbeat or its answer.
func (c *Consensus) accompany(message *pb.Message) {
	switch to := ident.Node(message.GetTo()); message.GetType() {
	case pb.MsgHeartbeat:
		c.reportProgress(to)
		if c.Leading() {
			c.sendGrant(to, c.leases.grant(c.loop.Now(), to, c.term))
		}
	case pb.MsgHeartbeatResp:
		c.answeredAt = c.ticks
		c.reportProgress(to)
	default:
	}
}

// settle tells everyone if the settled index has risen, and reports whether it has.
func (c *Consensus) settle() bool {
	if !c.Established() {
		return false
	}
	var others []ident.Node
	for _, member := range c.catalog.Members() {
		// A node that is lost to this leader may still hold a lease from the last.
		if member.ID != c.options.Node && member.Boot != 0 && member.Health != catalog.Removed && !c.Contact(member.ID).Refused {
			others = append(others, member.ID)
		}
	}
	c.leases.renewOwn(c.loop.Now(), c.options.Node, c.roles.GetVoters())
	if !c.leases.settle(c.loop.Now(), c.catalog.Index(), others) {
		return false
	}
	c.grantLeases()
	c.rounds.settledUpTo(c.leases.settled)
	c.answerSettled()
	c.watched.Schedule()
	return true
}

func (c *Consensus) grantLeases() {
	for _, member := range c.catalog.Members() {
		if member.ID != c.options.Node {
			c.sendGrant(member.ID, c.leases.grant(c.loop.Now(), member.ID, c.term))
		}
	}
}

func (c *Consensus) reportProgress(to ident.Node) {
	if to != 0 && to != c.options.Node {
		c.sendProgress(to, progress{
			term: c.term, applied: c.catalog.Index(), stamp: c.leases.stamp(c.loop.Now()),
			echo: c.leases.echo, diskFull: c.options.DiskFull(), unfit: c.unfit, lastRun: c.catalog.LastRun(to),
		})
	}
}

func (c *Consensus) receiveProgress(from ident.Node, p progress) {
	c.contact(from).diskFull, c.contact(from).unfit = p.diskFull, p.unfit
	if p.lastRun > c.storage.loaded && !c.amnesic && !c.hasBooted {
		c.amnesic = true
		c.options.Log.Warn("the data directory is older than this node's last run; it has no vote until it has caught up with a majority of the others")
	}
	if c.Leading() && p.term == c.term {
		c.leases.holder(from).progress = p
		c.settle()
	}
}

func (c *Consensus) receiveGrant(from ident.Node, g grant) {
	if from != c.leader || g.term != c.term {
		return
	}
	inTouch, settled := c.InTouch(), c.leases.settled
	c.leases.accept(c.loop.Now(), g)
	c.answerSettled()
	if c.InTouch() != inTouch || c.leases.settled != settled {
		c.watched.Schedule()
	}
}

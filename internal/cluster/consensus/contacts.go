package consensus

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/peer"
)

// Contact is what this node has seen of another.
type Contact struct {
	// Silence is counted in this node's own ticks, and only by a voter, so a
	// node that was frozen accuses nobody.
	Silence time.Duration
	// Refused means that the node's process is gone: its port is closed, and so is its link.
	Refused  bool
	Linked   bool
	DiskFull bool
	// Unfit means that the node says its disk has stalled.
	Unfit bool
}

type contact struct {
	link             peer.Link
	inbound, refused bool
	// refusedBoot is the boot that the refusal was about. The node may have started again out of this one's reach.
	refusedBoot     ident.Boot
	diskFull, unfit bool
	silentTicks     int
}

func (c *Consensus) contact(node ident.Node) *contact {
	if c.contacts[node] == nil {
		c.contacts[node] = &contact{}
	}
	return c.contacts[node]
}

// Contact describes a node, which may be this one.
func (c *Consensus) Contact(node ident.Node) Contact {
	if node == c.options.Node {
		return Contact{Linked: true, DiskFull: c.options.DiskFull(), Unfit: c.unfit}
	}
	k := c.contacts[node]
	if k == nil {
		return Contact{}
	}
	return Contact{
		Silence: time.Duration(k.silentTicks) * Tick, Refused: k.refused && k.refusedBoot == c.bootOf(node) && !k.inbound,
		Linked: k.link != nil, DiskFull: k.diskFull, Unfit: k.unfit,
	}
}

func (c *Consensus) bootOf(node ident.Node) ident.Boot {
	if member := c.catalog.Member(node); member != nil {
		return member.Boot
	}
	return 0
}

func (c *Consensus) watch() {
	voting := c.Role(c.options.Node) == Voter
	for _, member := range c.catalog.Members() {
		if k := c.contact(member.ID); voting {
			k.silentTicks++
		} else {
			k.silentTicks = 0
		}
	}
}

// watchDisk has a node whose disk stalls say so. It gives up the lead, as it can apply nothing.
func (c *Consensus) watchDisk() {
	stall := c.options.DiskStall()
	if c.storage.writing {
		stall = max(stall, c.loop.Now().Sub(c.storage.writingSince))
	}
	if stall >= c.options.UnfitAfter && !c.unfit {
		c.options.Log.Warn("a write to the disk has not finished; this node's replicated queues move to other copies", "waited", stall.Round(Tick))
	}
	if c.unfit = stall >= c.options.UnfitAfter; c.unfit && c.Leading() {
		c.Resign()
	}
}

// Refused takes the network's word that a node does not listen.
func (c *Consensus) Refused(node ident.Node) {
	if k := c.contact(node); !k.refused || k.refusedBoot != c.bootOf(node) {
		k.refused, k.refusedBoot = true, c.bootOf(node)
		c.noteLoss(node)
	}
}

func (c *Consensus) noteLoss(node ident.Node) {
	if !c.Contact(node).Refused {
		return
	}
	c.watched.Schedule()
	c.settle()
	if node != c.leader {
		return
	}
	_ = c.raft.ForgetLeader() // it reports no error
	c.step.Schedule()
	rivals := slices.DeleteFunc(slices.Clone(c.roles.GetVoters()), func(id uint64) bool { return c.Contact(ident.Node(id)).Refused })
	if rank := slices.Index(rivals, uint64(c.options.Node)); rank >= 0 {
		c.takeover.term, c.takeover.rounds, c.takeover.period = c.term, takeoverRounds, time.Duration(len(rivals))*takeoverSlot
		c.takeover.timer.Reset(takeoverDelay + time.Duration(rank)*takeoverSlot)
	}
}

// When the leader is gone for certain, the voters campaign in turn, so as not
// to split the vote. If that fails, Raft's own time-out is still running.
const (
	takeoverDelay  = 2 * time.Millisecond
	takeoverSlot   = 12 * time.Millisecond
	takeoverRounds = 5
)

type takeover struct {
	timer  *loop.Timer
	term   uint64
	rounds int
	period time.Duration
}

func (c *Consensus) campaign() {
	t := &c.takeover
	if status := c.raft.BasicStatus(); status.GetTerm() != t.term || t.rounds == 0 ||
		status.Lead != raft.None && !c.Contact(ident.Node(status.Lead)).Refused {
		return
	}
	t.rounds--
	t.timer.Reset(t.period)
	_ = c.raft.Campaign() // it reports no error
	c.step.Schedule()
}

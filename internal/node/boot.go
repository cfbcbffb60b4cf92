package node

import (
	"fmt"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

const (
	registerAgainAfter = 250 * time.Millisecond
	// votePatience bounds how long a new node waits for its vote before it serves.
	votePatience = 3 * time.Second
)

// registration is a node's way from its start, or from being declared lost, to serving.
type registration struct {
	token uint64
	// The last attempt named triedBoot as the previous one.
	triedBoot ident.Boot
	triedAt   time.Time
	boot      ident.Boot
	begunAt   time.Time
	awaited   catalog.Index
	recorded  bool
	ready     bool
}

func (c *Core) register() {
	self := c.Catalog.Member(c.options.Node)
	if c.boot != 0 || c.stopping || self == nil || c.Consensus.Leader() == 0 {
		return
	}
	if self.Boot == c.triedBoot && c.loop.Now().Sub(c.triedAt) < registerAgainAfter {
		return
	}
	c.triedBoot, c.triedAt = self.Boot, c.loop.Now()
	command := &catalog.Register{
		Previous: self.Boot, Token: c.token, Address: c.options.Address, Witness: c.options.Witness, Zone: c.options.Zone,
		DiskFull: c.Consensus.Contact(self.ID).DiskFull, Protocol: catalog.Protocol,
	}
	command.Doubtful, command.AllDoubtful = c.options.Store.Doubtful()
	if !c.hasBooted {
		command.Loaded = c.Consensus.Loaded()
	}
	c.Consensus.Try(catalog.Command{Register: command})
}

// followOwnBoot begins a boot when the catalog shows this process's token, and ends it on the verdict.
func (c *Core) followOwnBoot() {
	self := c.Catalog.Member(c.options.Node)
	if self != nil && self.Health == catalog.Removed {
		c.Host.End() // before it can hear that its copies are not assigned, and delete them
		c.options.Fatal(errRemoved(self.Name))
	}
	if self == nil || self.Token != c.token {
		return
	}
	switch {
	case self.Health.Alive() && c.boot == 0:
		c.boot, c.begunAt, c.hasBooted = self.Boot, c.loop.Now(), true
		c.Consensus.SetBoot(c.boot)
		c.recordRun()
		if self.Restored {
			c.options.Log.Warn("the data directory is older than this node's last run; its copies of replicated queues are not trusted")
		}
		if c.boot-c.triedBoot > catalog.RecoveryGap {
			c.Host.Recovered()
		}
		c.Host.Begin(c.boot)
		c.Courier.Begin(c.boot)
		c.Holder.Begin()
	case !self.Health.Alive():
		if c.boot != 0 {
			c.options.Log.Warn("the cluster has declared this node lost; it closes its clients and registers again")
			c.Broker.End("the cluster has declared this node lost; connect again")
		}
		c.registration = registration{token: c.options.Random.Uint64()}
		c.Host.End()
		c.Holder.End()
		c.Courier.End()
		c.Consensus.SetBoot(0)
	}
}

// recordRun makes this boot count for catalog.LastRun. A commit index reaches a
// disk only with the next entry, so a second command keeps the first known through a crash.
func (c *Core) recordRun() {
	c.Consensus.Insist(catalog.Command{}, func(catalog.Outcome) {
		c.Consensus.Insist(catalog.Command{}, func(catalog.Outcome) { c.recorded = true })
	})
}

// checkReady waits until every node in touch knows of this boot. It also waits
// for the node's vote, so that a cluster whose ports are open survives the loss of one.
func (c *Core) checkReady() {
	if !c.recorded || c.ready || c.stopping {
		return
	}
	if c.awaited == 0 && (!c.owedVote() || c.loop.Now().Sub(c.begunAt) > votePatience) {
		c.awaited = c.Catalog.Index()
	}
	if c.awaited != 0 && c.Consensus.Settled() >= c.awaited && c.Consensus.InTouch() {
		c.ready = true
		c.Broker.Begin(c.boot)
		c.options.Ready()
	}
}

func errRemoved(name string) error {
	return fmt.Errorf("the cluster has forgotten node '%s', or another node has joined under that name and replaced it; its files are kept, and to join again it needs an empty --data-dir", name)
}

func (c *Core) owedVote() bool {
	voters := 0
	for _, member := range c.Catalog.Members() {
		if member.Health.Alive() && c.Consensus.Role(member.ID) == consensus.Voter {
			voters++
		}
	}
	return voters < catalog.MaxVoters && c.Consensus.Role(c.options.Node) != consensus.Voter && !c.Catalog.Member(c.options.Node).Draining
}

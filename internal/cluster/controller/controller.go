// Package controller acts while this node is the Raft leader: it gives the
// verdicts on members, keeps the Raft group in step with them, and has queues
// repaired and moved, and their owners balanced.
//
// It works from the current state alone, so a new leader takes up where the
// last one stopped, and a lost proposal is simply made again.
package controller

import (
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

// repeatAfter is how long a proposal gets to apply before it is made again.
const repeatAfter = 250 * time.Millisecond

// Options configure a Controller.
type Options struct {
	SuspectAfter, LostAfter time.Duration
	// A lost copy is replaced after RepairAfter, or after UrgentRepairAfter if too few are left.
	RepairAfter, UrgentRepairAfter time.Duration
}

// Controller belongs to a loop.
type Controller struct {
	options   Options
	loop      *loop.Loop
	catalog   *catalog.Catalog
	consensus *consensus.Consensus
	verdicts  map[ident.Node]attempt[catalog.Verdict]
	role      attempt[roleChange]
	resigned  attempt[bool]
	swept     attempt[catalog.Sweep]
	spells    map[ident.Node]spell
	plannedAt time.Time
	// open has the queues that need work. A change of the members makes a survey of all due.
	open      map[ident.Queue]struct{}
	surveyDue bool
	balance   balancing
}

// An attempt keeps a proposal from being repeated while it is on its way.
type attempt[T comparable] struct {
	what T
	at   time.Time
}

func (a attempt[T]) covers(what T, now time.Time) bool {
	return a.what == what && now.Sub(a.at) < repeatAfter
}

// New makes a Controller.
func New(l *loop.Loop, c *catalog.Catalog, raft *consensus.Consensus, options Options) *Controller {
	return &Controller{
		options: options, loop: l, catalog: c, consensus: raft,
		verdicts: map[ident.Node]attempt[catalog.Verdict]{}, spells: map[ident.Node]spell{}, open: map[ident.Queue]struct{}{},
	}
}

// Review proposes what is due.
func (c *Controller) Review() {
	if !c.consensus.Leading() {
		c.surveyDue = true
		clear(c.open)
		return
	}
	c.judge()
	if !c.consensus.Established() {
		return
	}
	c.continueSweep()
	if c.planCopies(); c.catalog.Member(c.consensus.Leader()).Draining && !c.resigned.covers(true, c.loop.Now()) {
		c.resigned = attempt[bool]{true, c.loop.Now()}
		c.consensus.Resign()
	}
	if change, due := c.nextRoleChange(); due && !c.role.covers(change, c.loop.Now()) {
		c.role = attempt[roleChange]{change, c.loop.Now()}
		c.consensus.ProposeRole(change.node, change.role)
	}
}

// continueSweep finishes the work of a node that has changed a policy, and may have died.
func (c *Controller) continueSweep() {
	step, due := c.catalog.Rematch(c.catalog.Index())
	if !due {
		return
	}
	if sweep := *c.catalog.Vhost(step.Rematch.Vhost).Sweep; !c.swept.covers(sweep, c.loop.Now()) {
		c.swept = attempt[catalog.Sweep]{sweep, c.loop.Now()}
		c.consensus.Try(step)
	}
}

// judge need not wait for the leader to be established, since a verdict names the boot that it is about.
func (c *Controller) judge() {
	var commands []catalog.Command
	for _, member := range c.catalog.Members() {
		verdict, due := c.verdict(member)
		if due && !c.verdicts[member.ID].covers(verdict, c.loop.Now()) {
			c.verdicts[member.ID] = attempt[catalog.Verdict]{verdict, c.loop.Now()}
			commands = append(commands, catalog.Command{Verdict: &verdict})
		}
	}
	if len(commands) > 0 {
		c.consensus.Try(commands...)
	}
}

func (c *Controller) verdict(member *catalog.Member) (verdict catalog.Verdict, due bool) {
	contact := c.consensus.Contact(member.ID)
	verdict = catalog.Verdict{Node: member.ID, Boot: member.Boot, Health: catalog.Running, DiskFull: contact.DiskFull}
	switch {
	case contact.Refused || contact.Silence >= c.options.LostAfter:
		verdict.Health = catalog.Lost
	case contact.Silence >= c.options.SuspectAfter || contact.Unfit:
		verdict.Health = catalog.Suspect
	}
	if member.Health == catalog.Joining {
		return verdict, verdict.Health == catalog.Lost
	}
	return verdict, member.Health.Alive() && (verdict.Health != member.Health || verdict.DiskFull != member.DiskFull)
}

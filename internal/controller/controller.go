// Package controller acts while this node is the Raft leader: it gives the
// verdicts on members, keeps the Raft group in step with them, and has queues
// repaired and their owners balanced.
//
// It works from the current state alone, so a new leader takes up where the
// last one stopped, and a lost proposal is simply made again.
package controller

import (
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/loop"
)

// MaxVoters is how many members get a vote.
const MaxVoters = 5

const (
	// repeatAfter is how long a proposal gets to apply before it is made again.
	repeatAfter = 250 * time.Millisecond
	// idleReplan is how often the queues are looked over while the catalog does not change.
	idleReplan = 500 * time.Millisecond
)

// Options configure a Controller.
type Options struct {
	SuspectAfter, LostAfter time.Duration
	// A lost copy is replaced after RepairAfter, or after UrgentRepairAfter if too few are left.
	RepairAfter, UrgentRepairAfter time.Duration
}

// Controller belongs to a loop.
type Controller struct {
	options    Options
	loop       *loop.Loop
	catalog    *catalog.Catalog
	consensus  *consensus.Consensus
	verdicts   map[ident.Node]attempt[catalog.Verdict]
	role       attempt[roleChange]
	spells     map[ident.Node]spell
	plannedAt  time.Time
	plannedFor catalog.Index
}

type roleChange struct {
	node ident.Node
	role consensus.Role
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
	return &Controller{options: options, loop: l, catalog: c, consensus: raft, verdicts: map[ident.Node]attempt[catalog.Verdict]{}, spells: map[ident.Node]spell{}}
}

// Review proposes what is due.
func (c *Controller) Review() {
	if c.watchMembers(); !c.consensus.Leading() {
		return
	}
	c.judge()
	if !c.consensus.Established() {
		return
	}
	c.planCopies()
	if change, due := c.nextRoleChange(); due && !c.role.covers(change, c.loop.Now()) {
		c.role = attempt[roleChange]{change, c.loop.Now()}
		c.consensus.ProposeRole(change.node, change.role)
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

// nextRoleChange adds new members as learners and gives votes to up to
// MaxVoters of them. A lost voter is demoted only after its successor has a vote.
func (c *Controller) nextRoleChange() (change roleChange, due bool) {
	var voters, lostVoters int
	var candidate, surplus ident.Node
	for _, member := range c.catalog.Members() {
		switch role := c.consensus.Role(member.ID); {
		case member.Health == catalog.Removed:
			if role != consensus.Outsider {
				return roleChange{member.ID, consensus.Outsider}, true
			}
		case role == consensus.Outsider:
			return roleChange{member.ID, consensus.Learner}, true
		case role == consensus.Voter && member.Health == catalog.Lost:
			voters, lostVoters, surplus = voters+1, lostVoters+1, member.ID
		case role == consensus.Voter:
			if voters++; lostVoters == 0 && member.ID != c.consensus.Leader() {
				surplus = member.ID
			}
		case candidate == 0 && member.Health == catalog.Running && c.consensus.CaughtUp(member.ID):
			candidate = member.ID
		}
	}
	if voters > MaxVoters {
		return roleChange{surplus, consensus.Learner}, true
	}
	return roleChange{candidate, consensus.Voter}, candidate != 0 && voters-lostVoters < MaxVoters
}

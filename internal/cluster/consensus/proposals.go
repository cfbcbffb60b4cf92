package consensus

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	maxBatchCommands = 128
	resendAfter      = 500 * time.Millisecond
)

type proposal struct {
	command catalog.Command
	// deadline is zero for a proposal that is never given up.
	deadline time.Time
	done     func(catalog.Outcome)
	index    catalog.Index
	outcome  catalog.Outcome
}

// proposals are this boot's commands, in each of their stages.
type proposals struct {
	boot  ident.Boot
	flush *loop.Task
	// The next batch waits for expected commands, until it is overdue.
	expected int
	overdue  *loop.Timer
	// held commands wait for every member to know them, and let later ones pass.
	held []*proposal
	// numbered commands have been sent, and go on from number decided+1.
	unsent, numbered  []*proposal
	applied, settling []*proposal
	decided           uint64
	progressAt        time.Time
}

// Propose has a command applied once. It calls done when every node in touch
// has applied it, or with NoMajority when the time is up.
func (c *Consensus) Propose(command catalog.Command, done func(catalog.Outcome)) {
	c.enqueue(&proposal{command: command, done: done, deadline: c.loop.Now().Add(c.options.ProposalTimeout)})
}

// Insist proposes a command for as long as the boot lasts. It calls done as
// soon as this node has applied it.
func (c *Consensus) Insist(command catalog.Command, done func(catalog.Outcome)) {
	c.enqueue(&proposal{command: command, done: done})
}

// Try proposes commands that guard themselves. It neither repeats nor answers.
func (c *Consensus) Try(commands ...catalog.Command) {
	c.propose(&catalog.Batch{Node: c.options.Node, Commands: commands})
}

// SetBoot says whose commands are proposed from now on, or 0 between boots. Those of the last boot end.
func (c *Consensus) SetBoot(boot ident.Boot) {
	p := &c.proposals
	ended := slices.Concat(p.settling, p.applied, p.numbered, p.unsent, p.held)
	*p = proposals{boot: boot, flush: p.flush, overdue: p.overdue}
	if boot != 0 {
		c.amnesic, c.hasBooted = false, true
	}
	for _, each := range ended {
		if !each.deadline.IsZero() {
			each.answer(catalog.NoMajority)
		}
	}
}

func (c *Consensus) enqueue(p *proposal) {
	if p.command.Since > c.catalog.Spoken() {
		c.proposals.held = append(c.proposals.held, p)
		return
	}
	c.proposals.unsent = append(c.proposals.unsent, p)
	c.proposals.flush.Schedule()
}

func (c *Consensus) propose(batch *catalog.Batch) { c.gather(&pb.Entry{Data: batch.Encode()}) }

// sendProposals lets commands gather while earlier ones are under way.
func (c *Consensus) sendProposals() {
	switch p := &c.proposals; {
	case len(p.numbered) > 0 || len(p.unsent) == 0:
	case len(p.settling) > 0 || len(p.unsent) < p.expected:
		p.overdue.Start(roundPatience)
	default:
		c.sendAll()
	}
}

func (c *Consensus) sendUnsent() {
	if len(c.proposals.numbered) == 0 {
		c.sendAll()
	}
}

func (c *Consensus) sendAll() {
	p := &c.proposals
	if c.leader == 0 || p.boot == 0 {
		return
	}
	p.overdue.Stop()
	p.expected = 0
	var load catalog.Load
	for _, each := range p.numbered {
		load.Add(c.catalog, &each.command)
	}
	for len(p.unsent) > 0 && load.Add(c.catalog, &p.unsent[0].command) { // the rest go once these have applied
		p.numbered, p.unsent[0], p.unsent = append(p.numbered, p.unsent[0]), nil, p.unsent[1:]
	}
	p.progressAt = c.loop.Now()
	first := p.decided + 1
	for chunk := range slices.Chunk(p.numbered, maxBatchCommands) {
		batch := &catalog.Batch{Node: c.options.Node, Boot: p.boot, First: first, Commands: make([]catalog.Command, 0, len(chunk))}
		for _, each := range chunk {
			batch.Commands = append(batch.Commands, each.command)
		}
		c.propose(batch)
		first += uint64(len(chunk))
	}
}

// reviewHeld lets commands go once the last member is upgraded, or answers them when their time is up.
func (c *Consensus) reviewHeld() {
	held := c.proposals.held
	c.proposals.held = nil
	for _, each := range held {
		if each.deadline.IsZero() || c.loop.Now().Before(each.deadline) {
			c.enqueue(each)
		} else {
			each.answer(catalog.Unspoken)
		}
	}
}

func (c *Consensus) retryProposals() {
	c.reviewHeld()
	p, now := &c.proposals, c.loop.Now()
	var late []*proposal
	overdue := func(each *proposal) bool {
		if each.done == nil || each.deadline.IsZero() || now.Before(each.deadline) {
			return false
		}
		late = append(late, each)
		return true
	}
	p.unsent, p.settling = slices.DeleteFunc(p.unsent, overdue), slices.DeleteFunc(p.settling, overdue)
	for _, each := range p.numbered {
		if overdue(each) {
			each.command = catalog.Command{} // its number must still be used up
		}
	}
	if len(p.numbered) > 0 && c.leader != 0 && now.Sub(p.progressAt) > resendAfter {
		c.sendAll()
	}
	for _, each := range late {
		each.answer(catalog.NoMajority)
	}
}

func (p *proposal) answer(outcome catalog.Outcome) {
	if done := p.done; done != nil {
		p.done = nil
		done(outcome)
	}
}

func (p *proposals) decide(number uint64, index catalog.Index, outcome catalog.Outcome) {
	if number == p.decided+1 && len(p.numbered) > 0 {
		first := p.numbered[0]
		first.index, first.outcome = index, outcome
		p.decided, p.numbered, p.applied = number, p.numbered[1:], append(p.applied, first)
	}
}

// skipTo ends the commands that a snapshot covers. Their outcomes are unknown, so their proposers look again.
func (p *proposals) skipTo(number uint64, index catalog.Index) {
	for p.decided < number && len(p.numbered) > 0 {
		p.decide(p.decided+1, index, catalog.Outdated)
	}
}

func (c *Consensus) answerApplied() {
	p := &c.proposals
	for len(p.applied) > 0 {
		first := p.applied[0]
		if p.applied, p.progressAt = p.applied[1:], c.loop.Now(); first.deadline.IsZero() {
			first.answer(first.outcome)
		} else {
			p.settling = append(p.settling, first)
		}
	}
	if len(p.unsent) > 0 {
		p.flush.Schedule()
	}
	c.answerSettled()
}

func (c *Consensus) answerSettled() {
	p := &c.proposals
	for len(p.settling) > 0 && p.settling[0].index <= c.leases.settled {
		first := p.settling[0]
		p.settling = p.settling[1:]
		p.expected = max(p.expected, len(p.unsent)) + 1 // those that wait already, and each that is answered
		p.flush.Schedule()
		first.answer(first.outcome)
	}
}

// Idle reports whether all of this node's proposals have been applied.
func (c *Consensus) Idle() bool { return len(c.proposals.unsent)+len(c.proposals.numbered) == 0 }

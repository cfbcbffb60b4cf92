package controller

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

const (
	maxBatchCommands = 256
	// maxPassCommands keeps one pass within 16 Raft entries, so that a change to all queues holds up no verdict.
	maxPassCommands = 16*maxBatchCommands - maxHandovers
)

// A spell is how long a member has been in its state, as this node saw it.
type spell struct {
	boot   ident.Boot
	health catalog.Health
	since  time.Time
}

// Update follows the catalog on every node, so that a new leader does not begin the waits again.
func (c *Controller) Update(changes *catalog.Changes) {
	for _, change := range changes.Members {
		member := change.New
		if s := c.spells[member.ID]; s.boot != member.Boot || s.health != member.Health {
			c.spells[member.ID] = spell{member.Boot, member.Health, c.loop.Now()}
		}
		c.surveyDue, c.balance.periodEnd = true, time.Time{}
	}
	c.balance.due = c.balance.due || len(changes.Members)+len(changes.Queues) > 0
	for _, change := range changes.Queues {
		if change.New != nil && !c.surveyDue && c.needsWork(change.New) {
			c.open[change.New.ID] = struct{}{}
		}
	}
}

func (c *Controller) lasted(node ident.Node, health catalog.Health, duration time.Duration) bool {
	s := c.spells[node]
	return s.health == health && c.loop.Now().Sub(s.since) >= duration
}

// needsWork reports whether a queue is anywhere else than where it should stay.
func (c *Controller) needsWork(queue *catalog.Queue) bool {
	return !queue.IsExclusive() && (len(queue.Moves) > 0 || queue.Successor != 0 || len(queue.InSync) != len(queue.Copies) ||
		queue.Persisted && len(queue.Copies) != c.catalog.WantedCopies(queue) || slices.ContainsFunc(queue.Copies, func(node ident.Node) bool {
		member := c.catalog.Member(node)
		return member.Draining || queue.Persisted && member.Health != catalog.Running
	}))
}

// A plan is one pass over the queues that need work. Its candidates count what it has decided so far.
type plan struct {
	*Controller
	candidates []placement.Candidate
	commands   []catalog.Command
	handovers  int
	// moves counts each node's that are under way. Nodes that are repairing begin none.
	moves     map[ident.Node]int
	repairing map[ident.Node]bool
}

// planCopies repairs, trims, moves and balances. The owners do the copying, a few queues at a time.
// Its cost follows the queues that need work, so a declare in a large cluster costs what it does in a small one.
func (c *Controller) planCopies() {
	if c.loop.Now().Sub(c.plannedAt) < repeatAfter || !c.surveyDue && !c.balance.due && len(c.open) == 0 {
		return
	}
	c.plannedAt = c.loop.Now()
	p := plan{Controller: c, candidates: c.catalog.Candidates(), moves: map[ident.Node]int{}, repairing: map[ident.Node]bool{}}
	queues := c.openQueues()
	for _, queue := range queues {
		p.count(queue)
	}
	for _, queue := range queues {
		if len(p.commands) == maxPassCommands {
			break
		}
		if copies := p.copies(queue); !slices.Equal(copies, queue.Copies) {
			p.commands = append(p.commands, catalog.Command{Assign: &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: copies}})
		} else {
			p.planMoves(queue)
		}
	}
	if !slices.ContainsFunc(queues, func(queue *catalog.Queue) bool { return len(queue.Moves) > 0 }) {
		p.balanceOwners()
	}
	for commands := range slices.Chunk(p.commands, maxBatchCommands) {
		c.consensus.Try(commands...)
	}
}

// openQueues lists the queues that need work and are up, by id. One that is down comes back with its next change.
func (c *Controller) openQueues() (queues []*catalog.Queue) {
	if c.surveyDue {
		c.surveyDue = false
		for queue := range c.catalog.AllQueues() {
			if c.needsWork(queue) {
				c.open[queue.ID] = struct{}{}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		if queue := c.catalog.Queue(id); queue != nil && !c.catalog.Down(queue) && c.needsWork(queue) {
			queues = append(queues, queue)
		} else {
			delete(c.open, id)
		}
	}
	return queues
}

// count notes what a queue has under way.
func (p *plan) count(queue *catalog.Queue) {
	if successor := placement.Find(p.candidates, queue.Successor); successor != nil {
		p.handOver(queue, successor)
	}
	var arriving ident.Node
	if move := queue.Moving(); move != nil {
		arriving = move.To
		p.countMove(queue, move)
	}
	for _, node := range queue.Copies {
		if member := p.catalog.Member(node); node != arriving && !slices.Contains(queue.InSync, node) && member.Health == catalog.Running && !member.DiskFull {
			p.repairing[node], p.repairing[queue.Owner] = true, true
		}
	}
}

// copies returns the nodes that a queue should be assigned to. A lost copy
// stays assigned until enough others are in sync, as it may yet be the best there is.
func (p *plan) copies(queue *catalog.Queue) []ident.Node {
	if !queue.Persisted {
		return queue.Copies
	}
	wanted, leaving := p.catalog.WantedCopies(queue), cmp.Or(queue.Moving(), &catalog.Move{}).From
	inSync := slices.DeleteFunc(slices.Clone(queue.InSync), func(node ident.Node) bool { return p.catalog.Member(node).Health != catalog.Running })
	if queue.Moving() == nil && len(queue.Copies) > wanted && len(inSync) >= wanted && slices.Contains(inSync, queue.Owner) && !p.catalog.Member(queue.Owner).Draining {
		if p.catalog.AwaitsOpening(queue) {
			return queue.Copies
		}
		return p.trim(queue, inSync, wanted)
	}
	patience := p.options.RepairAfter
	if len(inSync) <= 1 || len(inSync) < p.catalog.MinCopies(queue) {
		patience = min(patience, p.options.UrgentRepairAfter)
	}
	copies := slices.DeleteFunc(slices.Clone(queue.Copies), func(node ident.Node) bool {
		return p.catalog.Member(node).Health == catalog.Removed && !slices.Contains(queue.InSync, node)
	})
	staying := slices.DeleteFunc(slices.Clone(copies), func(node ident.Node) bool {
		member := p.catalog.Member(node)
		stuck := member.DiskFull && !slices.Contains(queue.InSync, node)
		return stuck || node == leaving || p.lasted(node, catalog.Lost, patience) || member.Health == catalog.Removed
	})
	for len(staying) < wanted {
		replacement := placement.Replacement(p.candidates, copies, p.catalog.Zones(staying))
		if replacement == nil {
			break
		}
		replacement.Copies++
		copies, staying = append(copies, replacement.Node), append(staying, replacement.Node)
	}
	return copies
}

// trim keeps the owner, and then the in-sync copies that are not draining, in other zones, and on the least loaded nodes.
func (p *plan) trim(queue *catalog.Queue, inSync []ident.Node, wanted int) []ident.Node {
	var others []placement.Candidate
	for _, node := range inSync {
		if candidate := placement.Find(p.candidates, node); node != queue.Owner {
			candidate.Copies--
			others = append(others, *candidate)
		}
	}
	kept := placement.Spread(others, p.catalog.Zones([]ident.Node{queue.Owner}), wanted-1, nil)
	for _, node := range kept {
		placement.Find(p.candidates, node).Copies++
	}
	return append([]ident.Node{queue.Owner}, kept...)
}

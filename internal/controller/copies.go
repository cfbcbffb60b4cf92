package controller

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/placement"
)

const (
	// steadyAfter is how long a node must have run before it is handed queues to even things out.
	steadyAfter = 2 * time.Second
	// maxHandovers bounds the queues that pause at one time for the sake of balance.
	maxHandovers     = 128
	maxBatchCommands = 256
)

// A spell is how long a member has been in its state, as this node saw it.
type spell struct {
	boot   ident.Boot
	health catalog.Health
	since  time.Time
}

// watchMembers runs on every node, so that a new leader does not begin the waits again.
func (c *Controller) watchMembers() {
	for _, member := range c.catalog.Members() {
		if s := c.spells[member.ID]; s.boot != member.Boot || s.health != member.Health {
			c.spells[member.ID] = spell{member.Boot, member.Health, c.loop.Now()}
		}
	}
}

func (c *Controller) lasted(node ident.Node, health catalog.Health, duration time.Duration) bool {
	s := c.spells[node]
	return s.health == health && c.loop.Now().Sub(s.since) >= duration
}

// A plan is one pass over the replicated queues. Its candidates count what it has decided so far.
type plan struct {
	*Controller
	candidates []placement.Candidate
	commands   []catalog.Command
	handovers  int
}

// planCopies repairs, trims and balances. The owners do the copying, a few queues at a time.
func (c *Controller) planCopies() {
	now := c.loop.Now()
	if now.Sub(c.plannedAt) < repeatAfter || c.plannedFor == c.catalog.Index() && now.Sub(c.plannedAt) < idleReplan {
		return
	}
	c.plannedAt, c.plannedFor = now, c.catalog.Index()
	p := plan{Controller: c, candidates: c.catalog.Candidates()}
	queues := slices.DeleteFunc(c.catalog.ReplicatedQueues(), func(queue *catalog.Queue) bool { return c.catalog.Down(queue) || !queue.Secured })
	for _, queue := range queues {
		if successor := placement.Find(p.candidates, queue.Successor); successor != nil {
			p.move(queue, successor)
		}
	}
	for _, queue := range queues {
		if copies := p.copies(queue); !slices.Equal(copies, queue.Copies) {
			p.commands = append(p.commands, catalog.Command{Assign: &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: copies}})
		} else {
			p.balance(queue)
		}
	}
	for commands := range slices.Chunk(p.commands, maxBatchCommands) {
		c.consensus.Try(commands...)
	}
}

// copies returns the nodes that a queue should be assigned to. A lost copy
// stays assigned until enough others are in sync, as it may yet be the best there is.
func (p *plan) copies(queue *catalog.Queue) []ident.Node {
	wanted := p.catalog.WantedCopies(queue)
	inSync := slices.DeleteFunc(slices.Clone(queue.InSync), func(node ident.Node) bool { return p.catalog.Member(node).Health != catalog.Running })
	if len(queue.Copies) > wanted && len(inSync) >= wanted && slices.Contains(inSync, queue.Owner) {
		return p.trim(queue, inSync, wanted)
	}
	patience := p.options.RepairAfter
	if len(inSync) <= 1 || len(inSync) < p.catalog.MinCopies(queue) {
		patience = min(patience, p.options.UrgentRepairAfter)
	}
	copies := slices.DeleteFunc(slices.Clone(queue.Copies), func(node ident.Node) bool {
		return p.catalog.Member(node).Health == catalog.Removed && !slices.Contains(queue.InSync, node)
	})
	for _, node := range copies {
		member := p.catalog.Member(node)
		if stuck := member.DiskFull && !slices.Contains(queue.InSync, node); !stuck && !p.lasted(node, catalog.Lost, patience) && member.Health != catalog.Removed {
			wanted--
		}
	}
	for range wanted {
		if replacement := placement.Replacement(p.candidates, copies); replacement != nil {
			replacement.Copies++
			copies = append(copies, replacement.Node)
		}
	}
	return copies
}

// trim keeps the owner, and the in-sync copies on the least loaded nodes.
func (p *plan) trim(queue *catalog.Queue, inSync []ident.Node, wanted int) []ident.Node {
	load := func(node ident.Node) int {
		if node == queue.Owner {
			return -1
		}
		return placement.Find(p.candidates, node).Copies
	}
	slices.SortStableFunc(inSync, func(a, b ident.Node) int { return load(a) - load(b) })
	for _, node := range inSync[wanted:] {
		placement.Find(p.candidates, node).Copies--
	}
	return inSync[:wanted]
}

func (p *plan) balance(queue *catalog.Queue) {
	if queue.Pinned || queue.Successor != 0 || p.handovers >= maxHandovers {
		return
	}
	successor := placement.Successor(p.candidates, func(node ident.Node) bool {
		return slices.Contains(queue.InSync, node) && p.lasted(node, catalog.Running, steadyAfter)
	})
	if successor != nil && !successor.Shunned && successor.Owned+1 < placement.Find(p.candidates, queue.Owner).Owned {
		p.move(queue, successor)
		p.commands = append(p.commands, catalog.Command{Appoint: &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: []ident.Node{successor.Node}}})
	}
}

func (p *plan) move(queue *catalog.Queue, successor *placement.Candidate) {
	placement.Find(p.candidates, queue.Owner).Owned--
	successor.Owned++
	p.handovers++
}

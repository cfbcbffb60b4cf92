package controller

import (
	"cmp"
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
	maxHandovers = 128
	// restPerQueue spaces the searches that find nothing, so that their share of the time is the same at any size.
	restPerQueue = 100 * time.Microsecond
)

// balancing is when to look for owners to change.
type balancing struct {
	due       bool
	notBefore time.Time
}

// balanceOwners evens out the owners among the in-sync copies, which moves no data.
func (p *plan) balanceOwners() {
	if !p.balance.due || p.loop.Now().Before(p.balance.notBefore) {
		return
	}
	steady := slices.DeleteFunc(slices.Clone(p.candidates), func(c placement.Candidate) bool { return c.Shunned || !p.lasted(c.Node, catalog.Running, steadyAfter) })
	p.balance.due = slices.ContainsFunc(p.candidates, func(c placement.Candidate) bool { return !c.Shunned && placement.Find(steady, c.Node) == nil })
	byOwned := func(a, b placement.Candidate) int { return cmp.Compare(a.Owned, b.Owned) }
	if len(steady) == 0 || slices.MinFunc(steady, byOwned).Owned+1 >= slices.MaxFunc(p.candidates, byOwned).Owned {
		return
	}
	byNode, queues, before := map[ident.Node]*placement.Candidate{}, p.catalog.ReplicatedQueues(), p.handovers
	for i := range p.candidates {
		byNode[p.candidates[i].Node] = &p.candidates[i]
	}
	for _, queue := range queues {
		if queue.Pinned || queue.Successor != 0 || p.handovers >= maxHandovers || p.catalog.Down(queue) {
			continue
		}
		best := byNode[queue.Owner]
		for _, node := range queue.InSync {
			if c := byNode[node]; c != nil && c.Owned < best.Owned && !c.Shunned && p.lasted(node, catalog.Running, steadyAfter) {
				best = c
			}
		}
		if best.Owned+1 < byNode[queue.Owner].Owned {
			p.handOver(queue, best)
			p.commands = append(p.commands, catalog.Command{Appoint: &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: []ident.Node{best.Node}}})
		}
	}
	if p.handovers > before {
		p.balance.due = true // the proposals may be lost
	} else {
		p.balance.notBefore = p.loop.Now().Add(time.Duration(len(queues)) * restPerQueue)
	}
}

func (p *plan) handOver(queue *catalog.Queue, successor *placement.Candidate) {
	placement.Find(p.candidates, queue.Owner).Owned--
	successor.Owned++
	p.handovers++
}

package controller

import (
	"cmp"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

const (
	// steadyAfter is how long a node must have run before it is handed queues to even things out.
	steadyAfter = 2 * time.Second
	// maxHandovers bounds the queues that pause at one time for the sake of balance.
	maxHandovers = 128
	// restPerQueue spaces the searches that find nothing, so that their share of the time is the same at any size.
	restPerQueue = 100 * time.Microsecond
	// Other queues that come and go tip the balance to and fro. So a queue changes hands for its sake
	// at most maxRehandings times in a period, which a change of the members also ends.
	maxRehandings = 2
	balancePeriod = 10 * time.Minute
)

// balancing is when to look for owners to change.
type balancing struct {
	due       bool
	notBefore time.Time
	periodEnd time.Time
	// firstEpochs has the epoch that each queue had when it was first asked to change hands in this period.
	firstEpochs map[ident.Queue]ident.Epoch
}

// permits reports whether a queue may change hands once more. It counts epochs, since a proposal may be lost.
func (b *balancing) permits(queue *catalog.Queue, now time.Time) bool {
	if !now.Before(b.periodEnd) {
		b.periodEnd, b.firstEpochs = now.Add(balancePeriod), map[ident.Queue]ident.Epoch{}
	}
	if _, asked := b.firstEpochs[queue.ID]; !asked {
		b.firstEpochs[queue.ID] = queue.Epoch
	}
	return queue.Epoch < b.firstEpochs[queue.ID]+maxRehandings
}

// balanceOwners evens out the owners among the in-sync copies, which moves no data.
func (p *plan) balanceOwners() {
	if !p.balance.due || p.loop.Now().Before(p.balance.notBefore) {
		return
	}
	steady := slices.DeleteFunc(slices.Clone(p.candidates), func(c placement.Candidate) bool { return c.Shunned || !p.lasted(c.Node, catalog.Running, steadyAfter) })
	p.balance.due = slices.ContainsFunc(p.candidates, func(c placement.Candidate) bool { return !c.Shunned && placement.Find(steady, c.Node) == nil })
	p.spreadParts(steady)
	byOwned := func(a, b placement.Candidate) int { return cmp.Compare(a.Owned, b.Owned) }
	if len(steady) == 0 || slices.MinFunc(steady, byOwned).Owned+1 >= slices.MaxFunc(p.candidates, byOwned).Owned {
		return
	}
	byNode, queues, before := map[ident.Node]*placement.Candidate{}, p.catalog.ReplicatedQueues(), p.handovers
	for i := range p.candidates {
		byNode[p.candidates[i].Node] = &p.candidates[i]
	}
	for _, queue := range queues {
		if queue.Pinned || queue.Attracted == queue.Owner || queue.Part != nil || queue.Successor != 0 || p.handovers >= maxHandovers || p.catalog.Down(queue) {
			continue
		}
		best := byNode[queue.Owner]
		for _, node := range queue.InSync {
			if c := byNode[node]; c != nil && c.Owned < best.Owned && !c.Shunned && p.lasted(node, catalog.Running, steadyAfter) {
				best = c
			}
		}
		if best.Owned+1 < byNode[queue.Owner].Owned {
			p.appoint(queue, best.Node)
		}
	}
	if p.handovers > before {
		p.balance.due = true // the proposals may be lost
	} else {
		p.balance.notBefore = p.loop.Now().Add(time.Duration(len(queues)) * restPerQueue)
	}
}

// spreadParts evens out the owners of each partitioned queue by itself, so that its clients find a part on their own node.
func (p *plan) spreadParts(steady []placement.Candidate) {
	queues, before := p.catalog.PartitionedQueues(), p.handovers
	for _, first := range queues {
		parts, owned := p.catalog.Parts(first), map[ident.Node]int{}
		for _, part := range parts {
			owned[cmp.Or(part.Successor, part.Owner)]++
		}
		for _, part := range parts {
			if len(part.InSync) < 2 || part.Pinned || part.Successor != 0 || p.handovers >= maxHandovers || p.catalog.Down(part) {
				continue
			}
			best := part.Owner
			for _, node := range part.InSync {
				if owned[node] < owned[best] && placement.Find(steady, node) != nil {
					best = node
				}
			}
			if owned[best]+1 < owned[part.Owner] && p.appoint(part, best) {
				owned[best], owned[part.Owner] = owned[best]+1, owned[part.Owner]-1
			}
		}
	}
	if p.handovers > before {
		p.balance.due = true // the proposals may be lost
	} else {
		p.balance.notBefore = p.loop.Now().Add(time.Duration(len(queues)) * restPerQueue)
	}
}

// appoint asks for a handover, and reports false if the queue has had too many.
func (p *plan) appoint(queue *catalog.Queue, successor ident.Node) bool {
	if !p.balance.permits(queue, p.loop.Now()) {
		p.balance.due = true
		return false
	}
	p.handOver(queue, placement.Find(p.candidates, successor))
	p.commands = append(p.commands, catalog.Command{Appoint: &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: []ident.Node{successor}}})
	return true
}

func (p *plan) handOver(queue *catalog.Queue, successor *placement.Candidate) {
	placement.Find(p.candidates, queue.Owner).Owned--
	successor.Owned++
	p.handovers++
}

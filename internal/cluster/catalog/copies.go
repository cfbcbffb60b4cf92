package catalog

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// Change is a command about one queue's copies. It applies only to the version that it names.
type Change struct {
	Queue   ident.Queue `json:"queue"`
	Version uint64      `json:"version"`
	// Nodes is the new set, or the one node that the command is about.
	Nodes []ident.Node `json:"nodes,omitempty"`
}

// Claim is a command from a queue's owner. It applies only in the epoch that it names.
type Claim struct {
	Queue ident.Queue `json:"queue"`
	Epoch ident.Epoch `json:"epoch"`
}

// Spreads reports whether the queue has, or is to get, more than one copy.
func (q *Queue) Spreads() bool { return q.Factor > 1 || len(q.Copies) > 1 || q.Moving() != nil }

// Replicated reports whether the queue's owner must journal every entry, and deliver only what is committed.
func (q *Queue) Replicated() bool { return q.Persisted || q.Spreads() }

// ReplicatedQueues lists the replicated queues by id.
func (c *Catalog) ReplicatedQueues() []*Queue {
	return slices.SortedFunc(maps.Values(c.replicated), compareQueues)
}

// WantedCopies is a queue's factor, capped at the members that hold queues, lost or not.
func (c *Catalog) WantedCopies(queue *Queue) int {
	return max(min(queue.Factor, c.holders), 1)
}

// MinCopies is how many in-sync copies a confirm needs.
func (c *Catalog) MinCopies(queue *Queue) int {
	if queue.MinCopies > 0 {
		return queue.MinCopies
	}
	if queue.Interim > 0 {
		return min(queue.Interim, c.defaultMinimum(queue))
	}
	return c.defaultMinimum(queue)
}

func (c *Catalog) defaultMinimum(queue *Queue) int { return (c.WantedCopies(queue) + 1) / 2 }

func without(nodes []ident.Node, node ident.Node) []ident.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(other ident.Node) bool { return other == node })
}

func (c *Catalog) onVersion(change *Change, apply func(*Queue, []ident.Node) Outcome) Outcome {
	unknown := func(node ident.Node) bool { return c.Member(node) == nil }
	if queue := c.queues[change.Queue]; queue != nil && queue.Version == change.Version && len(change.Nodes) > 0 && !slices.ContainsFunc(change.Nodes, unknown) {
		return apply(queue, change.Nodes)
	}
	return Outdated
}

func (c *Catalog) inEpoch(claim *Claim, apply func(*Queue) Outcome) Outcome {
	if queue := c.queues[claim.Queue]; queue != nil && queue.Epoch == claim.Epoch && !c.Down(queue) {
		return apply(queue)
	}
	return Outdated
}

func (c *Catalog) setInSync(queue *Queue, nodes []ident.Node) Outcome {
	c.changeQueue(queue, func(q *Queue) { q.InSync = nodes })
	if c.Member(queue.Owner).Leaving {
		c.review(c.queues[queue.ID], c.Candidates())
	}
	return Done
}

func (c *Catalog) assign(queue *Queue, nodes []ident.Node) Outcome {
	if c.Down(queue) || !queue.Persisted || !slices.Contains(nodes, queue.Owner) {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) {
		q.Copies = nodes
		q.InSync = slices.DeleteFunc(slices.Clone(q.InSync), func(node ident.Node) bool { return !slices.Contains(nodes, node) })
	})
	return Done
}

func (c *Catalog) persist(queue *Queue, _ []ident.Node) Outcome {
	if c.Down(queue) {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) { q.Persisted = true })
	return Done
}

func (c *Catalog) relax(queue *Queue, _ []ident.Node) Outcome {
	if c.Down(queue) {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) { q.Persisted, q.Pinned = false, false })
	return Done
}

func (c *Catalog) appoint(queue *Queue, nodes []ident.Node) Outcome {
	c.changeQueue(queue, func(q *Queue) { q.Successor = nodes[0] })
	return Done
}

func (c *Catalog) attract(queue *Queue, nodes []ident.Node) Outcome {
	c.changeQueue(queue, func(q *Queue) { q.Successor, q.Attracted = nodes[0], nodes[0] })
	return Done
}

// promote gives a queue that is down to a copy that is not in sync.
func (c *Catalog) promote(queue *Queue, nodes []ident.Node) Outcome {
	if !c.Down(queue) || !slices.Contains(queue.Copies, nodes[0]) || !c.Member(nodes[0]).Health.Alive() {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) {
		q.Gaps = queue.gapsOnPromotion(nodes[0])
		c.grant(q, nodes[0])
		q.InSync, q.Timeline = nodes[:1], q.Epoch
	})
	return Done
}

func (c *Catalog) handOver(queue *Queue) Outcome {
	if queue.Successor == 0 {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) { c.grant(q, q.Successor) })
	return Done
}

// disown takes a damaged owner out of the in-sync set, unless it is the last.
func (c *Catalog) disown(queue *Queue) Outcome {
	if len(queue.InSync) == 1 {
		return InUse
	}
	c.changeQueue(queue, func(q *Queue) { q.InSync, q.Boot = without(q.InSync, q.Owner), 0 })
	c.review(c.queues[queue.ID], c.Candidates())
	return Done
}

func (c *Catalog) noteConsumer(queue *Queue) Outcome {
	c.changeQueue(queue, func(q *Queue) { q.Consumed = true })
	return Done
}

// grant begins a new epoch. The last owner stays in sync until the new one
// drops it: should the new one be dead too, the old may yet come back.
func (c *Catalog) grant(q *Queue, node ident.Node) {
	q.Owner, q.Boot, q.Epoch = node, c.Member(node).Boot, q.Epoch+1
	q.Successor, q.Pinned, q.Offers = 0, false, nil
	if q.Attracted != node {
		q.Attracted = 0
	}
	if q.Persisted {
		q.Granted = c.index
	} else {
		q.Timeline = q.Epoch
	}
}

// canSucceed reports whether a node could take a queue from its owner.
func (c *Catalog) canSucceed(queue *Queue, node ident.Node) bool {
	return node != queue.Owner && slices.Contains(queue.InSync, node) && c.Member(node).Health == Running && !c.Member(node).Leaving
}

// reviewQueues draws the consequences of a change in the members' boots or health.
func (c *Catalog) reviewQueues() {
	candidates := c.Candidates()
	for _, queue := range c.QueuesWhere(c.needsReview) {
		if c.queues[queue.ID] != nil { // an earlier one may have taken its other parts along, or a delayed exchange and so its queue
			c.review(queue, candidates)
		}
	}
	c.reviewRaises()
}

func (c *Catalog) needsReview(queue *Queue) bool {
	owner := c.Member(queue.Owner)
	return owner.Boot != queue.Boot || owner.Health != Running || owner.Leaving || queue.Successor != 0 || len(queue.Moves) > 0 || queue.IsExclusive()
}

func (c *Catalog) review(queue *Queue, candidates []placement.Candidate) {
	owner, down := c.Member(queue.Owner), c.Down(queue)
	var successor *placement.Candidate
	if down || owner.Health == Suspect || owner.Leaving {
		successor = placement.Successor(candidates, func(node ident.Node) bool { return c.canSucceed(queue, node) })
	}
	switch {
	case queue.IsExclusive() && !c.Lives(queue.Owner, queue.Exclusive.Boot) && !slices.ContainsFunc(c.members, func(m *Member) bool { return c.Lives(m.ID, queue.Exclusive.Boot) }):
		c.removeQueue(queue, false)
	case successor != nil && (down || owner.Health == Suspect):
		successor.Owned++
		c.changeQueue(queue, func(q *Queue) { c.grant(q, successor.Node) })
	case down && !queue.Survives():
		if !c.replacePart(queue, candidates) {
			c.removeQueue(queue, false)
		}
	case down && owner.Health.Alive() && slices.Contains(queue.InSync, owner.ID):
		c.changeQueue(queue, func(q *Queue) { c.grant(q, owner.ID) })
	case queue.Successor != 0 && c.canSucceed(queue, queue.Successor):
	case successor != nil && owner.Leaving:
		successor.Owned++
		c.changeQueue(queue, func(q *Queue) { q.Successor = successor.Node })
	case queue.Successor != 0 || c.handoverDue(queue):
		c.changeQueue(queue, func(*Queue) {})
	}
}

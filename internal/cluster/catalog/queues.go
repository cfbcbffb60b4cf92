package catalog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// putQueue adds or replaces a record.
func (c *Catalog) putQueue(queue *Queue) {
	old := c.queues[queue.ID]
	if old == nil {
		if c.count(queue, 1); queue.IsExclusive() {
			insert(c.exclusive, queue.Exclusive, queue.ID, struct{}{})
		}
	} else if old.Owner != queue.Owner || !slices.Equal(old.Copies, queue.Copies) {
		c.count(old, -1)
		c.count(queue, 1)
	}
	if queue.Replicated() {
		c.replicated[queue.ID] = queue
	} else {
		delete(c.replicated, queue.ID)
	}
	if delete(c.moving, queue.ID); len(queue.Moves) > 0 {
		c.moving[queue.ID] = queue
	}
	if c.queues[queue.ID] = queue; queue.IsFirst() {
		if c.vhosts[queue.Vhost].queues[queue.Name] = queue; queue.Part != nil {
			c.indexParts(queue)
		}
	}
	c.changes.Queues = append(c.changes.Queues, QueueChange{Old: old, New: queue})
}

// changeQueue replaces a record with its next version.
func (c *Catalog) changeQueue(old *Queue, change func(*Queue)) {
	queue := *old
	queue.Version++
	if change(&queue); !c.canSucceed(&queue, queue.Successor) {
		queue.Successor = 0
	}
	if c.advance(&queue); queue.Interim > 0 && len(queue.InSync) >= c.defaultMinimum(&queue) {
		queue.Interim = 0
	}
	c.putQueue(&queue)
}

// removeQueue takes any part of a partitioned queue for the whole.
func (c *Catalog) removeQueue(queue *Queue, discarded bool) {
	vhost, first := c.vhosts[queue.Vhost], queue.First()
	for _, part := range c.Parts(queue) {
		c.count(part, -1)
		delete(c.queues, part.ID)
		delete(c.replicated, part.ID)
		delete(c.moving, part.ID)
		c.changes.Queues = append(c.changes.Queues, QueueChange{Old: part, Discarded: discarded})
	}
	delete(c.partitioned, first)
	delete(c.raising, first)
	delete(vhost.queues, queue.Name)
	remove(c.exclusive, queue.Exclusive, first)
	c.removeBindings(vhost.BindingsTo(first, "")...)
}

func (c *Catalog) count(queue *Queue, step int) {
	if c.load(queue.Owner).owned += step; !queue.Internal() && queue.IsFirst() {
		c.vhosts[queue.Vhost].declared += step
	}
	for _, node := range queue.Copies {
		c.load(node).copies += step
		c.load(queue.Owner).shared[node] += step
	}
}

// Candidates lists the live members that hold queues. Those to avoid are shunned.
func (c *Catalog) Candidates(avoid ...ident.Node) []placement.Candidate {
	candidates := make([]placement.Candidate, 0, len(c.members))
	for _, member := range c.members {
		if load := c.load(member.ID); member.Health.Alive() && !member.Witness {
			candidates = append(candidates, placement.Candidate{
				Node: member.ID, Owned: load.owned, Copies: load.copies, Zone: member.Zone, Closed: member.DiskFull || member.Draining,
				Shunned: member.Health != Running || member.DiskFull || member.Draining || member.Leaving || slices.Contains(avoid, member.ID),
			})
		}
	}
	return candidates
}

func (c *Catalog) declareQueue(proposer ident.Node, command *DeclareQueue) Outcome {
	vhost := c.vhosts[command.Vhost]
	if vhost == nil || vhost.queues[command.Name] != nil {
		return Outdated
	}
	if !command.Internal() && vhost.Limits.Reached(MaxQueues, vhost.declared) {
		return OverLimit
	}
	queue := &Queue{Definition: command.Definition, OwnFactor: command.Factor, OwnMinCopies: command.MinCopies, Version: 1, Created: c.index}
	queue.apply(vhost.match(queue.subject()))
	queue.sizeStream()
	candidates, locator := c.Candidates(command.Avoid...), cmp.Or(queue.Applied.locator(), command.Locator)
	if len(candidates) == 0 {
		return NoRoom
	}
	if command.Home != 0 {
		locator = placement.ClientLocal
	}
	owner := placement.Owner(candidates, locator, cmp.Or(command.Home, proposer), command.Seed)
	if command.IsExclusive() && placement.Find(candidates, proposer) != nil {
		owner = proposer
	}
	c.place(queue, owner, candidates)
	// A new owner makes a stream's clients connect again, so no balance may be the cause of that.
	queue.Pinned = queue.Spreads() && locator == placement.ClientLocal || queue.IsStream()
	c.putQueue(queue)
	c.addParts(queue, false, command.Avoid)
	return Done
}

// place gives a new record its id and its copies.
func (c *Catalog) place(queue *Queue, owner ident.Node, candidates []placement.Candidate) {
	c.lastQueue++
	queue.ID, queue.Persisted = c.lastQueue, queue.Spreads()
	queue.Copies = append([]ident.Node{owner}, placement.Backups(candidates, owner, max(queue.Factor-1, 0), c.load(owner).shared)...)
	queue.Grant = Grant{Owner: owner, Boot: c.Member(owner).Boot, Epoch: 1, InSync: queue.Copies}
}

func (c *Catalog) deleteQueue(command *DeleteQueue) Outcome {
	queue := c.queues[command.Queue]
	if queue == nil {
		return Done
	}
	if command.Epoch != 0 && command.Epoch != queue.Epoch {
		return Outdated
	}
	if command.Versions != nil && !slices.EqualFunc(c.Parts(queue), command.Versions, func(part *Queue, version uint64) bool { return part.Version == version }) {
		return Outdated
	}
	c.removeQueue(queue, !command.IfEmpty)
	return Done
}

func (c *Catalog) release(connection Connection) {
	for _, id := range slices.Backward(c.Exclusive(connection)) {
		c.removeQueue(c.queues[id], true)
	}
}

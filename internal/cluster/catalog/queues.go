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
	c.queues[queue.ID], c.vhosts[queue.Vhost].queues[queue.Name] = queue, queue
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

func (c *Catalog) removeQueue(queue *Queue, discarded bool) {
	vhost := c.vhosts[queue.Vhost]
	c.count(queue, -1)
	delete(c.queues, queue.ID)
	delete(c.replicated, queue.ID)
	delete(c.moving, queue.ID)
	delete(vhost.queues, queue.Name)
	remove(c.exclusive, queue.Exclusive, queue.ID)
	c.changes.Queues = append(c.changes.Queues, QueueChange{Old: queue, Discarded: discarded})
	c.removeBindings(vhost.BindingsTo(queue.ID, "")...)
}

func (c *Catalog) count(queue *Queue, step int) {
	if c.load(queue.Owner).owned += step; !queue.Internal() {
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
	c.lastQueue++
	queue.ID, queue.Persisted, queue.Pinned = c.lastQueue, queue.Spreads(), queue.Spreads() && locator == placement.ClientLocal
	queue.Copies = append([]ident.Node{owner}, placement.Backups(candidates, owner, max(queue.Factor-1, 0), c.load(owner).shared)...)
	queue.Grant = Grant{Owner: owner, Boot: c.Member(owner).Boot, Epoch: 1, InSync: queue.Copies}
	c.putQueue(queue)
	return Done
}

func (c *Catalog) deleteQueue(command *DeleteQueue) Outcome {
	queue := c.queues[command.Queue]
	if queue == nil {
		return Done
	}
	if command.Epoch != 0 && command.Epoch != queue.Epoch {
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

package catalog

import (
	"slices"

	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/placement"
	"github.com/warrenmq/warren/internal/replica"
)

// putQueue adds or replaces a record.
func (c *Catalog) putQueue(queue *Queue) {
	old := c.queues[queue.ID]
	if old != nil {
		c.count(old, -1)
	} else if queue.IsExclusive() {
		c.exclusive[queue.Exclusive] = append(c.exclusive[queue.Exclusive], queue.ID)
	}
	if c.count(queue, 1); queue.Replicated() {
		c.replicated[queue.ID] = queue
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
	c.putQueue(&queue)
}

func (c *Catalog) removeQueue(queue *Queue, discarded bool) {
	vhost := c.vhosts[queue.Vhost]
	c.count(queue, -1)
	delete(c.queues, queue.ID)
	delete(c.replicated, queue.ID)
	delete(vhost.queues, queue.Name)
	if others := slices.DeleteFunc(c.exclusive[queue.Exclusive], func(id ident.Queue) bool { return id == queue.ID }); len(others) > 0 {
		c.exclusive[queue.Exclusive] = others
	} else {
		delete(c.exclusive, queue.Exclusive)
	}
	c.changes.Queues = append(c.changes.Queues, QueueChange{Old: queue, Discarded: discarded})
	c.removeBindings(vhost.to[destination{queue: queue.ID}])
}

func (c *Catalog) count(queue *Queue, step int) {
	c.load(queue.Owner).owned += step
	for _, node := range queue.Copies {
		c.load(node).copies += step
		c.load(queue.Owner).shared[node] += step
	}
}

// Candidates lists the live members that hold queues. Those to avoid are shunned.
func (c *Catalog) Candidates(avoid ...ident.Node) []placement.Candidate {
	var candidates []placement.Candidate
	for _, member := range c.members {
		if load := c.load(member.ID); member.Health.Alive() && !member.Witness {
			candidates = append(candidates, placement.Candidate{
				Node: member.ID, Owned: load.owned, Copies: load.copies,
				Shunned: member.Health != Running || member.DiskFull || member.Leaving || slices.Contains(avoid, member.ID),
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
	candidates, locator := c.Candidates(command.Avoid...), command.Locator
	if len(candidates) == 0 {
		return NoRoom
	}
	if command.IsExclusive() {
		locator = placement.ClientLocal
	}
	owner := placement.Owner(candidates, locator, proposer, command.Seed)
	copies := append([]ident.Node{owner}, placement.Backups(candidates, owner, max(command.Factor-1, 0), c.load(owner).shared)...)
	c.lastQueue++
	c.putQueue(&Queue{
		ID: c.lastQueue, Definition: command.Definition, Copies: copies, Version: 1, Created: c.index,
		Pinned: command.Replicated() && locator == placement.ClientLocal,
		Grant:  replica.Grant{Owner: owner, Boot: c.Member(owner).Boot, Epoch: 1, InSync: copies},
	})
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
	for _, id := range slices.Backward(slices.Clone(c.exclusive[connection])) {
		c.removeQueue(c.queues[id], true)
	}
}

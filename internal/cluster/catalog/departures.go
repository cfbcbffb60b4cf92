package catalog

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// Drain begins to empty a node, or resumes its use.
type Drain struct {
	Node     ident.Node `json:"node"`
	Draining bool       `json:"draining,omitempty"`
}

// Forget removes a member for good.
type Forget struct {
	Node       ident.Node `json:"node"`
	AcceptLoss bool       `json:"accept_loss,omitempty"`
}

// Needed reports whether a node is the last one that is there to hold queues.
func (c *Catalog) Needed(node ident.Node) bool {
	return c.Member(node).Holds() && !slices.ContainsFunc(c.members, func(m *Member) bool { return m.ID != node && m.Holds() && m.Health.Alive() })
}

func (c *Catalog) drain(command *Drain) Outcome {
	switch known := c.Member(command.Node); {
	case known == nil || known.Health == Removed:
		return Outdated
	case command.Draining && c.Needed(command.Node):
		return InUse
	default:
		member := *known
		member.Draining = command.Draining
		if c.putMember(member); known.Draining && !member.Draining {
			c.callOffDrain(member.ID)
		}
		c.reviewQueues()
		return Done
	}
}

// callOffDrain cancels the moves that a drain has made. Those that a user asked for name an owner.
func (c *Catalog) callOffDrain(node ident.Node) {
	for _, queue := range c.MovingQueues() {
		if first := queue.Moves[0]; len(queue.Moves) == 1 && first.From == node && !first.Lead {
			c.setMoves(&SetMoves{Queue: queue.ID})
		}
	}
}

// Dependents lists the queues whose confirmed messages no other live node is known to have.
func (c *Catalog) Dependents(node ident.Node) []*Queue {
	return slices.DeleteFunc(c.Queues(), func(queue *Queue) bool {
		if queue.Misses(node) {
			return false
		}
		return queue.IsExclusive() || !slices.Contains(queue.Copies, node) || len(queue.InSync) > 0 && !slices.Contains(queue.InSync, node) ||
			slices.ContainsFunc(queue.InSync, func(other ident.Node) bool { return other != node && c.Member(other).Health.Alive() })
	})
}

// remove ends a member. Its record stays, so that the node is refused if it comes back.
func (c *Catalog) remove(member *Member) {
	c.putMember(Member{ID: member.ID, Name: member.Name, Boot: member.Boot, Health: Removed})
	delete(c.sequences, member.ID)
	delete(c.holdings, member.ID)
}

func (c *Catalog) forget(command *Forget) Outcome {
	node := command.Node
	switch known := c.Member(node); {
	case known == nil || known.Health == Removed:
		return Done
	case c.Needed(node) || !command.AcceptLoss && len(c.Dependents(node))+len(c.HeldFor(node)) > 0:
		return InUse
	default:
		c.remove(known)
	}
	for _, queue := range c.Queues() {
		if slices.Contains(queue.Copies, node) || slices.ContainsFunc(queue.Moves, func(m Move) bool { return m.To == node }) {
			c.changeQueue(queue, func(q *Queue) { c.dropForgotten(q, node) })
		}
	}
	c.reviewQueues()
	return Done
}

// dropForgotten takes a forgotten node out of a record. A durable queue that has no other copy begins again elsewhere, empty.
func (c *Catalog) dropForgotten(q *Queue, node ident.Node) {
	q.Copies, q.InSync, q.Offers = without(q.Copies, node), without(q.InSync, node), nil
	q.Moves = slices.DeleteFunc(slices.Clone(q.Moves), func(m Move) bool { return m.To == node })
	if candidates := c.Candidates(); len(q.Copies) == 0 && q.Survives() && len(candidates) > 0 {
		c.beginEmpty(q, placement.Owner(candidates, placement.Balanced, 0, 0))
	}
}

// beginEmpty gives a queue to a node that has no copy of it.
func (c *Catalog) beginEmpty(q *Queue, owner ident.Node) {
	q.Copies, q.Persisted, q.Moves, q.Timeline, q.Gaps, q.Offers = []ident.Node{owner}, false, nil, q.Epoch+1, nil, nil
	q.Grant = Grant{Owner: owner, Boot: c.Member(owner).Boot, Epoch: q.Epoch + 1, InSync: q.Copies}
}

// RecoveryGap is how far a recovery moves each counter on, past whatever the lost voters may have agreed on unheard.
const RecoveryGap = 1 << 20

// Recover returns the state from which one survivor goes on alone. Every boot is over, and every member keeps its copies.
func (c *Catalog) Recover(survivor ident.Node) *Snapshot {
	s := c.Snapshot()
	s.Unissued = append(slices.Clip(s.Unissued), s.LastQueue)
	s.Index, s.LastBoot, s.LastQueue = s.Index+RecoveryGap, s.LastBoot+RecoveryGap, s.LastQueue+RecoveryGap
	for i, old := range s.Members {
		if member := *old; member.Health != Removed {
			member.Health, member.Draining, s.Members[i] = Lost, member.Draining && member.ID != survivor, &member
		}
	}
	for i, old := range s.Queues {
		queue := *old
		queue.Epoch, queue.Version = queue.Epoch+RecoveryGap, queue.Version+RecoveryGap
		queue.Successor, queue.Offers, queue.Moves, s.Queues[i] = 0, nil, nil, &queue
	}
	return s
}

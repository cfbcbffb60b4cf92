package catalog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Offer is what a node has of a queue that has no copy in sync.
type Offer struct {
	Queue ident.Queue `json:"queue"`
	Epoch ident.Epoch `json:"epoch"`
	Node  ident.Node  `json:"node"`
	// Reach counts the messages that the copy has ever had, and Messages those that it holds.
	Reach    int `json:"reach"`
	Messages int `json:"messages"`
	// Whole copies are only behind. The others are damaged, or partly repaired.
	Whole bool `json:"whole,omitempty"`
	// Unaccounted has the ids that the copy neither holds nor knows to have left the queue. Protocol 1 does not say.
	Unaccounted []message.Range `json:"unaccounted,omitempty"`
}

// distrust acts on a restarted node's copies that may lack committed entries,
// and on those of queues that do not outlive a process. Such a copy leaves the
// in-sync set, even if it is the last. The new version also stops any proposal
// that was on its way to add it.
func (c *Catalog) distrust(node ident.Node, doubtful []ident.Queue, all bool) {
	for _, queue := range c.QueuesWhere(func(q *Queue) bool { return q.Persisted && slices.Contains(q.Copies, node) }) {
		if _, named := slices.BinarySearch(doubtful, queue.ID); named || all || !queue.Survives() {
			c.changeQueue(queue, func(q *Queue) {
				q.InSync = without(q.InSync, node)
				q.Offers = slices.DeleteFunc(slices.Clone(q.Offers), func(offer Offer) bool { return offer.Node == node })
			})
		}
	}
}

// mayWithdraw reports whether a node's copy is not the owner's, and another in the in-sync set could take over.
func (c *Catalog) mayWithdraw(queue *Queue, node ident.Node) bool {
	return queue.Owner != node && slices.ContainsFunc(queue.InSync, func(other ident.Node) bool { return other != node && c.Member(other).Health.Alive() })
}

// withdrawCopy takes a damaged copy out of the in-sync set.
// The new version also stops any proposal that was on its way to add it.
func (c *Catalog) withdrawCopy(node ident.Node, id ident.Queue) Outcome {
	queue := c.queues[id]
	if queue == nil || !c.mayWithdraw(queue, node) {
		return InUse
	}
	c.changeQueue(queue, func(q *Queue) { q.InSync = without(q.InSync, node) })
	return Done
}

// offer promotes the best copy once all have spoken. One that cannot say what it
// lacks leaves the choice to a user if a whole copy has more messages.
func (c *Catalog) offer(offer Offer) Outcome {
	queue := c.queues[offer.Queue]
	if queue == nil || queue.Epoch != offer.Epoch || len(queue.InSync) > 0 {
		return Outdated
	}
	offers := append(slices.DeleteFunc(slices.Clone(queue.Offers), func(other Offer) bool { return other.Node == offer.Node }), offer)
	c.changeQueue(queue, func(q *Queue) { q.Offers = offers })
	silent := func(node ident.Node) bool {
		return c.Member(node).Health != Removed && !slices.ContainsFunc(offers, func(other Offer) bool { return other.Node == node })
	}
	best := slices.MaxFunc(offers, func(a, b Offer) int {
		return cmp.Or(cmp.Compare(a.Reach, b.Reach), cmp.Compare(a.Messages, b.Messages))
	})
	rival := func(other Offer) bool {
		return len(best.Unaccounted) == 0 && other.Whole && other.Messages > best.Messages
	}
	if !slices.ContainsFunc(queue.Copies, silent) && !slices.ContainsFunc(offers, rival) {
		c.promote(c.queues[queue.ID], []ident.Node{best.Node})
	}
	return Done
}

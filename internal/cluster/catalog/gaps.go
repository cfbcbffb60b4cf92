package catalog

import (
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// GapProtocol is the Protocol that brought gaps, and the fetches between copies.
const GapProtocol = 2

// MaxGapRanges bounds the ranges of one Gap, since every node keeps them.
const MaxGapRanges = 1024

// A Gap is messages that a queue lacks or may lack, and that some copies may have which are not in sync.
// Each of those is neither repaired nor deleted until an owner has fetched them from it.
type Gap struct {
	// Version is that of the record before the gap, and tells it from the others.
	Version uint64          `json:"version"`
	IDs     []message.Range `json:"ids"`
	// Damaged says that the queue had just these messages. Otherwise there may be none,
	// and only those count that a log has from beyond After.
	Damaged bool              `json:"damaged,omitempty"`
	After   queuelog.Position `json:"after,omitzero"`
	// Unverified says that the queue went on after a crash with no other copy to show that its disk had not gone back in time.
	Unverified bool `json:"unverified,omitempty"`
	// Pending is the part of IDs that the queue had in entries not known to be committed. Only a log that lacks After can have replaced them.
	Pending []message.Range `json:"pending,omitempty"`
	Nodes   []ident.Node    `json:"nodes"`
}

// SetGaps replaces a queue's gaps, if its record has a version. It comes from the owner.
type SetGaps struct {
	Queue   ident.Queue `json:"queue"`
	Version uint64      `json:"version"`
	Gaps    []Gap       `json:"gaps,omitempty"`
}

// Messages returns the gap's ids as a set.
func (g *Gap) Messages() message.Set { return message.SetOf(g.IDs...) }

// AllBut returns every id that is not in a set. Where that takes too many ranges, it returns some of the set too.
func AllBut(known *message.Set) []message.Range {
	var rest message.Set
	rest.Add(message.Range{End: math.MaxInt64})
	ranges := known.Ranges()
	for _, part := range ranges[:min(len(ranges), MaxGapRanges-1)] {
		rest.Remove(part)
	}
	return slices.Clone(rest.Ranges())
}

// Awaits reports whether a node's copy may have messages that the queue lacks.
func (q *Queue) Awaits(node ident.Node) bool {
	return slices.ContainsFunc(q.Gaps, func(gap Gap) bool { return slices.Contains(gap.Nodes, node) })
}

// Misses is Awaits for messages that are known to exist, or that nothing else speaks against.
func (q *Queue) Misses(node ident.Node) bool {
	return slices.ContainsFunc(q.Gaps, func(gap Gap) bool { return (gap.Damaged || gap.Unverified) && slices.Contains(gap.Nodes, node) })
}

// AwaitsOpening reports whether a queue has copies to spare, which stay until its owner has opened its epoch.
// One that has restarted may have gone back in time, and finds out only then.
func (c *Catalog) AwaitsOpening(queue *Queue) bool {
	return len(queue.Copies) > c.WantedCopies(queue) && queue.Moving() == nil && queue.Opened != queue.Epoch &&
		c.Member(queue.Owner).Registered > queue.Created && c.spoken >= GapProtocol
}

func (c *Catalog) open(queue *Queue) Outcome {
	c.changeQueue(queue, func(q *Queue) { q.Opened = q.Epoch })
	return Done
}

// Keepers lists the nodes that keep a copy: the assigned ones, and those that are awaited.
func (q *Queue) Keepers() []ident.Node {
	nodes := slices.Clone(q.Copies)
	for _, gap := range q.Gaps {
		for _, node := range gap.Nodes {
			if !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// GapsWithout returns the gaps with a node taken out of those that match, and without any that then has no node left.
func (q *Queue) GapsWithout(node ident.Node, matches func(*Gap) bool) (gaps []Gap) {
	for _, gap := range q.Gaps {
		if matches(&gap) {
			gap.Nodes = without(gap.Nodes, node)
		}
		if len(gap.Nodes) > 0 {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func (c *Catalog) setGaps(command *SetGaps) Outcome {
	queue := c.queues[command.Queue]
	if queue == nil || queue.Version != command.Version || slices.ContainsFunc(command.Gaps, func(gap Gap) bool {
		return len(gap.Nodes) == 0 || slices.ContainsFunc(gap.Nodes, func(node ident.Node) bool { return c.Member(node) == nil })
	}) {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) {
		if slices.ContainsFunc(command.Gaps, func(gap Gap) bool { return !gap.Damaged && gap.Version == command.Version }) {
			q.Surveyed = q.Epoch
		}
		q.Gaps, q.LossAccepted = command.Gaps, false
	})
	return Done
}

func (c *Catalog) acceptLoss(id ident.Queue) Outcome {
	if c.queues[id] == nil {
		return Outdated
	}
	c.changeQueue(c.queues[id], func(q *Queue) { q.LossAccepted = true })
	return Done
}

// gapsOnPromotion has a promoted copy fetch, from the others that have made an offer, what it cannot account for.
func (q *Queue) gapsOnPromotion(node ident.Node) []Gap {
	gaps, gap := q.GapsWithout(node, func(*Gap) bool { return true }), Gap{Version: q.Version}
	for _, offer := range q.Offers {
		if offer.Node == node {
			gap.IDs = offer.Unaccounted
		} else if offer.Messages > 0 {
			gap.Nodes = append(gap.Nodes, offer.Node)
		}
	}
	if len(gap.IDs) == 0 || len(gap.Nodes) == 0 {
		return gaps
	}
	if q.Awaits(node) {
		gap.IDs = AllBut(&message.Set{}) // the others may have used its ids again
	}
	return append(gaps, gap)
}

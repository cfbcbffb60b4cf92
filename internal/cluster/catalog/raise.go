package catalog

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// A raise of a queue to N parts takes some keys from each old part to a new one. Three steps keep each key's order.
//
//  1. Each node says that it has Switched: all that it had routed to the old parts has arrived there.
//  2. Once every live node has, and none holds publishes for it, an old part is Fenced at N: it gets no more of the keys that have left it.
//  3. Its owner says that it has Cleared N, once all that it had at that moment is settled.
//
// A new part Waits until every older one has cleared the count that the new one is Of.

// Raise names one raise, for a step of it.
type Raise struct {
	Queue ident.Queue `json:"queue"`
	Parts int         `json:"parts"`
}

// RaisingQueues lists the first parts of the queues whose raises are not finished, by id.
func (c *Catalog) RaisingQueues() []*Queue { return byKey(c.raising) }

func (c *Catalog) noteSwitch(node ident.Node, raise *Raise) Outcome {
	first := c.raising[raise.Queue]
	if first == nil || len(first.Part.All) != raise.Parts {
		return Outdated
	}
	if !slices.Contains(first.Part.Switched, node) {
		c.changePart(first.ID, func(p *Part) { p.Switched = append(slices.Clip(p.Switched), node) })
		c.fence(c.queues[first.ID])
	}
	return Done
}

// reviewRaises follows a change of the members, or of what they hold.
func (c *Catalog) reviewRaises() {
	for _, first := range c.RaisingQueues() {
		c.fence(first)
	}
}

func (c *Catalog) fence(first *Queue) {
	if slices.ContainsFunc(c.members, func(m *Member) bool { return m.Health.Alive() && !slices.Contains(first.Part.Switched, m.ID) }) {
		return
	}
	count := len(first.Part.All)
	for _, part := range c.Parts(first) {
		if max(part.Part.Cleared, part.Part.Fenced) < count && len(c.HeldOn(part.ID)) == 0 {
			c.changePart(part.ID, func(p *Part) { p.Fenced = count })
		}
	}
}

// MustClear reports whether a part's owner has step 3 to do.
func (q *Queue) MustClear() bool { return q.Part != nil && q.Part.Fenced > q.Part.Cleared }

func (c *Catalog) noteClear(raise *Raise) Outcome {
	queue := c.queues[raise.Queue]
	if queue == nil || queue.Part == nil || raise.Parts <= queue.Part.Cleared || raise.Parts > queue.Part.Fenced {
		return Outdated
	}
	c.changePart(queue.ID, func(p *Part) { p.Cleared = raise.Parts })
	parts, cleared := c.Parts(queue), raise.Parts
	for _, part := range parts {
		cleared = min(cleared, part.Part.Cleared)
	}
	for _, part := range parts {
		if part.Waits() && part.Part.Of <= cleared {
			c.changePart(part.ID, func(p *Part) { p.Waits = false })
		}
	}
	if cleared == len(parts) {
		c.changePart(queue.First(), func(p *Part) { p.Raising, p.Switched = false, nil })
	}
	return Done
}

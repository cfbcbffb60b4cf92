package catalog

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
)

// WhenDown says which publishes are held for a queue that is down.
type WhenDown string

// The values of ArgumentWhenDown. The first is the default, and has no name.
const (
	ArgumentWhenDown = "x-when-down"

	// HoldUntold holds those whose publisher can be told nothing.
	HoldUntold WhenDown = ""
	HoldAll    WhenDown = "hold"
	HoldNone   WhenDown = "reject"
)

// WhenDown is quicker than Settings. Nothing is held for a queue that would not come back.
func (q *Queue) WhenDown() WhenDown {
	value, set := q.Arguments.Get(ArgumentWhenDown)
	if !set {
		value, _ = q.Applied.Table().Get("when-down")
	}
	switch {
	case !q.Survives() || string(value.Data) == string(HoldNone):
		return HoldNone
	case string(value.Data) == string(HoldAll):
		return HoldAll
	default:
		return HoldUntold
	}
}

// Holding replaces the list of queues that the proposing node holds publishes for. A node needs no majority to hold
// them, so the list may be behind. It serves to tell an operator what the node's loss would cost.
type Holding struct {
	// Queues are in order.
	Queues []ident.Queue `json:"queues,omitempty"`
}

func (c *Catalog) setHolding(node ident.Node, holding *Holding) {
	if c.holdings[node] = holding.Queues; len(holding.Queues) == 0 {
		delete(c.holdings, node)
	}
	c.reviewRaises()
}

// Holding lists the queues that a node has last said it holds publishes for. It is read-only.
func (c *Catalog) Holding(node ident.Node) []ident.Queue { return c.holdings[node] }

// HeldFor lists those of them that still exist.
func (c *Catalog) HeldFor(node ident.Node) (queues []*Queue) {
	for _, id := range c.holdings[node] {
		if queue := c.queues[id]; queue != nil {
			queues = append(queues, queue)
		}
	}
	return queues
}

// HeldOn lists the nodes that have last said they hold publishes for a queue, in no order.
func (c *Catalog) HeldOn(queue ident.Queue) (nodes []ident.Node) {
	for node, queues := range c.holdings {
		if _, holds := slices.BinarySearch(queues, queue); holds {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

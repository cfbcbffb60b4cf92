package catalog

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// Move takes a copy of a queue to another node, or gives the queue another owner.
//
// Once the controller has started it, the owner persists the queue, To is
// assigned and catches up, the owner hands over if it is to, and whoever owns
// the queue then finishes the move. Until that, From keeps its copy and stays
// in sync, so a move can be cancelled, or a node can die, at any step.
type Move struct {
	// From is the node that gives its copy up, or 0.
	From ident.Node `json:"from,omitempty"`
	// To may have a copy already. It becomes the owner if Lead is set, or if From is the owner.
	To      ident.Node `json:"to"`
	Lead    bool       `json:"lead,omitempty"`
	Started bool       `json:"started,omitempty"`
}

// SetMoves replaces a queue's moves. Without any it cancels them.
type SetMoves struct {
	Queue ident.Queue `json:"queue"`
	// Version, unless 0, is the one that the moves were made for.
	Version uint64 `json:"version,omitempty"`
	Moves   []Move `json:"moves,omitempty"`
}

// Moving returns the move that is under way, or nil.
func (q *Queue) Moving() *Move {
	if len(q.Moves) == 0 || !q.Moves[0].Started {
		return nil
	}
	return &q.Moves[0]
}

func (m *Move) awaitsHandover(q *Queue) bool { return q.Owner != m.To && (m.Lead || q.Owner == m.From) }

// Arrived reports whether a move is under way and lacks only its finish.
func (q *Queue) Arrived() bool {
	m := q.Moving()
	return m != nil && slices.Contains(q.InSync, m.To) && !m.awaitsHandover(q)
}

// MovingQueues lists the queues that have moves, started or not, by id.
func (c *Catalog) MovingQueues() []*Queue { return byKey(c.moving) }

func (c *Catalog) setMoves(command *SetMoves) Outcome {
	queue := c.queues[command.Queue]
	if queue == nil || queue.IsExclusive() || command.Version != 0 && command.Version != queue.Version ||
		slices.ContainsFunc(command.Moves, func(m Move) bool { return !c.Member(m.To).Holds() || m.From == m.To }) {
		return Outdated
	}
	c.changeQueue(queue, func(q *Queue) {
		if q.Moves = command.Moves; queue.Moving() != nil && q.Successor == queue.Moving().To {
			q.Successor = 0
		}
	})
	return Done
}

// advance takes the steps of a move that need nobody's word. It never assigns a destination that the controller would take out again.
func (c *Catalog) advance(q *Queue) {
	if m := q.Moving(); m != nil && q.Persisted && !slices.Contains(q.Copies, m.To) && !c.Down(q) && c.Member(m.To).Holds() {
		q.Copies = append(slices.Clip(q.Copies), m.To)
	} else if c.handoverDue(q) {
		q.Successor = m.To
	}
}

func (c *Catalog) handoverDue(q *Queue) bool {
	m := q.Moving()
	return m != nil && q.Successor == 0 && m.awaitsHandover(q) && c.canSucceed(q, m.To)
}

func (c *Catalog) finishMove(queue *Queue, _ []ident.Node) Outcome {
	if !queue.Arrived() || c.Down(queue) {
		return Outdated
	}
	m := queue.Moving()
	c.changeQueue(queue, func(q *Queue) {
		q.Copies, q.InSync = without(q.Copies, m.From), without(q.InSync, m.From)
		q.Moves, q.Pinned = slices.Clone(q.Moves[1:]), q.Pinned || m.Lead
	})
	return Done
}

// MovesTo pairs each copy that goes with one that comes. The owner changes at most once.
func (q *Queue) MovesTo(goal *placement.Queue) (moves []Move) {
	only := func(nodes, others []ident.Node, last ident.Node) []ident.Node {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node ident.Node) bool { return slices.Contains(others, node) })
		if i := slices.Index(nodes, last); i >= 0 {
			nodes = append(slices.Delete(nodes, i, i+1), last)
		}
		return nodes
	}
	going, coming := only(q.Copies, goal.Copies, q.Owner), only(goal.Copies, q.Copies, goal.Owner)
	for i := range min(len(going), len(coming)) {
		moves = append(moves, Move{From: going[i], To: coming[i], Lead: coming[i] == goal.Owner})
	}
	if goal.Owner != q.Owner && !slices.Contains(coming, goal.Owner) {
		moves = slices.Insert(moves, 0, Move{To: goal.Owner, Lead: true})
	}
	return moves
}

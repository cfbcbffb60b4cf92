package controller

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// maxMoves bounds the moves that one node takes part in. Its host copies fewer than that at one time.
const maxMoves = 32

// countMove counts a copy that is on its way as having arrived.
func (p *plan) countMove(queue *catalog.Queue, move *catalog.Move) {
	p.moves[queue.Owner]++
	p.moves[move.To]++
	if to := placement.Find(p.candidates, move.To); to != nil && !slices.Contains(queue.Copies, move.To) {
		to.Copies++
	}
}

// planMoves gives up a queue's next move, starts it, or makes one to empty a node that is draining.
func (p *plan) planMoves(queue *catalog.Queue) {
	moves := slices.Clone(queue.Moves)
	if len(moves) == 0 {
		if moves = p.evacuation(queue); moves == nil {
			return
		}
	}
	closed := func(move catalog.Move) bool { return !p.catalog.Member(move.To).Holds() }
	switch next := &moves[0]; {
	case slices.ContainsFunc(moves, closed): // the catalog would refuse the whole list
		moves = slices.DeleteFunc(moves, closed)
	case p.hopeless(queue, next):
		moves = moves[1:]
	case next.Started || p.catalog.Member(next.To).Health != catalog.Running:
		return
	case max(p.moves[queue.Owner], p.moves[next.To]) >= maxMoves:
		return
	case (p.repairing[queue.Owner] || p.repairing[next.To]) && !slices.Contains(queue.InSync, next.To):
		return
	default:
		next.Started = true
		p.countMove(queue, next)
	}
	p.commands = append(p.commands, catalog.Command{SetMoves: &catalog.SetMoves{Queue: queue.ID, Version: queue.Version, Moves: moves}})
}

// hopeless gives a destination that has died as long to return as any copy that is missed.
func (p *plan) hopeless(queue *catalog.Queue, move *catalog.Move) bool {
	to := p.catalog.Member(move.To)
	return to.DiskFull && !slices.Contains(queue.InSync, to.ID) || p.lasted(to.ID, catalog.Lost, p.options.UrgentRepairAfter)
}

// evacuation returns the move that takes a copy off a draining node, or nil. It waits rather than leave fewer copies than are wanted.
func (p *plan) evacuation(queue *catalog.Queue) []catalog.Move {
	draining := func(node ident.Node) bool { return p.catalog.Member(node).Draining }
	i := slices.IndexFunc(queue.Copies, draining)
	if i < 0 || p.moves[queue.Owner] >= maxMoves {
		return nil
	}
	var to *placement.Candidate
	staying, wanted := slices.DeleteFunc(slices.Clone(queue.Copies), draining), p.catalog.WantedCopies(queue)
	if len(staying) < wanted {
		to = placement.Replacement(p.candidates, queue.Copies, p.catalog.Zones(staying))
	} else if staying = slices.DeleteFunc(staying, func(node ident.Node) bool { return !slices.Contains(queue.InSync, node) }); len(staying) >= wanted {
		to = placement.Successor(p.candidates, func(node ident.Node) bool { return slices.Contains(staying, node) })
	}
	if to == nil {
		return nil
	}
	return []catalog.Move{{From: queue.Copies[i], To: to.Node}}
}

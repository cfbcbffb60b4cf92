package simulation_test

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

// moveQueue asks for a move whatever the target's health, since a real operator's view may be late.
func (w *world) moveQueue() {
	queue := w.managedQueue()
	record, to := queue.follow(), pick(w, w.machines...)
	if len(record.Moves) > 0 || to.id == record.Owner {
		return
	}
	moves := []catalog.Move{moveTo(record, to.id)}
	// A rebalance also moves other copies than the owner's, and several in a row.
	if from, next := pick(w, record.Copies...), pick(w, w.machines...); from != to.id && !slices.Contains(record.Copies, next.id) && next != to && w.chance(1, 2) {
		if moves = append(moves, catalog.Move{From: from, To: next.id}); from == moves[0].From {
			moves = moves[1:]
		}
	}
	w.note("the operator moves %s: %+v", queue.name, moves)
	w.order(catalog.Command{SetMoves: &catalog.SetMoves{Queue: queue.id, Version: record.Version, Moves: moves}})
	switch w.Random.IntN(6) {
	case 0:
		w.After(w.anyScale(300*time.Millisecond), queue.cancelMove)
	case 1:
		queue.atAnyStep(queue.cancelMove)
	case 2:
		w.ambush(queue)
	case 3, 4:
		queue.atAnyStep(func() { w.strike(pick(w, w.machine(record.Owner), w.machine(moves[0].To), w.leader())) })
	}
}

// moveTo is what `warren queue move` asks for.
func moveTo(record *catalog.Queue, to ident.Node) catalog.Move {
	if slices.Contains(record.Copies, to) {
		return catalog.Move{To: to, Lead: true}
	}
	return catalog.Move{From: record.Owner, To: to, Lead: true}
}

func (l *ledger) cancelMove() {
	if !l.world.healing {
		l.world.note("the operator cancels the move of %s", l.name)
		l.world.order(catalog.Command{SetMoves: &catalog.SetMoves{Queue: l.id}})
	}
}

// atAnyStep acts just after one of the record's next versions. Some steps of a move are too short to be hit by time.
func (l *ledger) atAnyStep(act func()) {
	const steps = 6
	l.trap, l.trapVersion = act, l.seen.Version+1+l.world.Random.Uint64N(steps)
}

func (w *world) leader() *machine {
	for _, m := range w.machines {
		if m.power == running && m.core.Consensus.Leading() {
			return m
		}
	}
	return pick(w, w.machines...)
}

// drainNode drains a node or resumes it. Only a wild world may be left with too few for a minimum of copies.
func (w *world) drainNode() {
	m, newest := w.drainable, w.newest()
	if m == nil {
		w.moveQueue()
		return
	}
	if !w.gentle && w.chance(1, 4) {
		m = pick(w, w.machines...)
	}
	set := func(draining bool) {
		w.note("the operator drains %s: %v", m.name, draining)
		w.order(catalog.Command{Drain: &catalog.Drain{Node: m.id, Draining: draining}})
	}
	if newest.Member(m.id).Draining {
		set(false)
		return
	}
	if slices.ContainsFunc(newest.Queues(), func(record *catalog.Queue) bool { return record.MinCopies >= newest.Holders() }) {
		return
	}
	set(true)
	if queue := w.managedQueue(); w.chance(1, 3) {
		queue.atAnyStep(func() { w.strike(pick(w, m, w.machine(pick(w, queue.seen.Copies...)), w.leader())) })
	} else if w.chance(1, 3) {
		queue.atAnyStep(func() {
			if !w.healing {
				set(false)
			}
		})
	}
}

// drainPending reports whether a drained machine still has a copy or a vote.
func (m *machine) drainPending() bool {
	newest := m.world.newest()
	return newest.Member(m.id).Draining && (newest.Copies(m.id) > 0 || m.core.Consensus.Role(m.id) == consensus.Voter)
}

// runCalmly has the operator at work with no faults, and then sees one move through.
func (w *world) runCalmly() {
	for range 8 {
		w.run(w.upTo(time.Second))
		w.moveQueue()
	}
	w.healing = true
	w.run(time.Second) // for the last orders to apply
	w.awaitHealth()
	queue, to := w.managedQueue(), pick(w, w.machines...)
	if !w.newest().Member(to.id).Holds() {
		return
	}
	w.healing = true
	w.commit(catalog.Command{SetMoves: &catalog.SetMoves{Queue: queue.id, Moves: []catalog.Move{moveTo(queue.follow(), to.id)}}})
	w.await("a move's end", healTime, func() bool { return len(queue.follow().Moves) == 0 })
	if owner := queue.follow().Owner; owner != to.id {
		w.fail("%s was moved to %s, and is on %s", queue.name, to.name, w.machine(owner).name)
	}
}

// checkCalmDelivery allows a second delivery, or the flag, only where a consumer gave the message back.
func (l *ledger) checkCalmDelivery(e *entry, redelivered bool) {
	if l.world.calm && !e.returned && (e.delivered || redelivered) {
		l.world.fail("%s was redelivered with no fault; flagged: %v, seen before: %v", e.body, redelivered, e.delivered)
	}
	e.returned = false
}

// vanish ends the checks of a queue that is not durable and has gone with its nodes.
func (l *ledger) vanish() {
	w := l.world
	w.note("%s is gone", l.name)
	if l.durable || w.gentle && !l.exposed {
		w.fail("%s is gone, though it was durable or a copy in sync was unharmed", l.name)
	}
	l.gone, w.queues = true, slices.DeleteFunc(slices.Clone(w.queues), func(other *ledger) bool { return other == l })
}

package simulation_test

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// present lists the machines that have not been wiped.
func (w *world) present() []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.wiped })
}

// wipeDisk loses a machine for good, often while another is behind. The operator then promotes
// what is down or not, forgets the machine, adds a new one, and rebalances.
func (w *world) wipeDisk() {
	others := w.present()[1:] // the first machine drains the queues
	lost, behind := pick(w, others...), pick(w, others...)
	if behind != lost {
		behind.crash(killed)
		w.run(w.upTo(3 * time.Second))
	}
	lost.crash(pick(w, killed, off))
	w.note("%s is wiped", lost.name)
	lost.wiped, w.amnesic, w.publishing = true, true, false
	w.excuseLosses(w.present()...)
	behind.revive()
	w.await("the verdict", healTime, func() bool {
		return w.newest().Member(lost.id).Health == catalog.Lost && !slices.ContainsFunc(w.present(), func(m *machine) bool { return m.client == nil })
	})
	for _, queue := range w.queues {
		queue.promote()
	}
	w.commit(catalog.Command{Forget: &catalog.Forget{Node: lost.id, AcceptLoss: true}})
	w.grow(false)
	w.awaitHealth()
	w.publishing = true
	w.rebalance()
	w.run(w.upTo(time.Second))
}

// promote sometimes gives a queue that is down to any of its copies, and accepts the loss of what that one lacks.
func (l *ledger) promote() {
	w, record := l.world, l.follow()
	copies := slices.DeleteFunc(slices.Clone(record.Copies), func(node ident.Node) bool { return w.machine(node).wiped })
	if !w.newest().Down(record) || len(copies) == 0 || w.chance(1, 2) {
		return
	}
	chosen := w.machine(pick(w, copies...))
	w.note("the operator promotes the copy of %s on %s", l.name, chosen.name)
	l.excuseLosses(chosen)
	w.commit(catalog.Command{Promote: &catalog.Change{Queue: l.id, Version: record.Version, Nodes: []ident.Node{chosen.id}}})
}

func (w *world) rebalance() {
	records := w.newest().Queues()
	plan := make([]*placement.Queue, len(records))
	for i, record := range records {
		plan[i] = &placement.Queue{Owner: record.Owner, Copies: slices.Clone(record.Copies)}
	}
	placement.Rebalance(w.newest().Candidates(), plan)
	for i, record := range records {
		if moves := record.MovesTo(plan[i]); len(moves) > 0 {
			w.note("the operator rebalances %s: %+v", record.Name, moves)
			w.order(catalog.Command{SetMoves: &catalog.SetMoves{Queue: record.ID, Version: record.Version, Moves: moves}})
		}
	}
}

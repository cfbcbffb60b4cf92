package simulation_test

import (
	"slices"
	"time"
)

// victim prefers the machines whose loss matters: owners, their copies and the Raft leader.
func (w *world) victim() *machine {
	record := pick(w, w.queues...).follow()
	m := pick(w, w.machine(record.Owner), w.machine(record.Owner), w.machine(pick(w, record.Copies...)), pick(w, w.machines...))
	if leader := m.core.Consensus.Leader(); leader != 0 && w.chance(1, 5) {
		m = w.machine(leader)
	}
	if w.gentle && m.id == 1 {
		return pick(w, w.machines[1:]...)
	}
	return m
}

// harm does something to one machine, and returns what undoes it.
func (w *world) harm(m *machine) (undo func()) {
	n := &w.network
	switch w.Random.IntN(7) {
	case 0, 1:
		m.crash(pick(w, killed, off))
	case 2:
		m.pause()
	case 3:
		m.stop()
	case 4:
		for _, other := range w.machines {
			n.reset(m, other)
		}
	case 5:
		return w.partition([]*machine{m}, w.machines, true, true)
	default:
		w.note("%s has a slow disk", m.name)
		slowed, usual := m.loop, m.loop.WorkTime
		slowed.WorkTime = pick(w, 50*time.Millisecond, 300*time.Millisecond, 6*time.Second)
		return func() { slowed.WorkTime = min(usual, slowed.WorkTime) }
	}
	return m.revive
}

func (w *world) partition(side, others []*machine, outward, inward bool) (undo func()) {
	n := &w.network
	set := func(blocked bool) {
		for _, a := range side {
			for _, b := range others {
				if !slices.Contains(side, b) {
					n.blocked[a.id][b.id], n.blocked[b.id][a.id] = blocked && outward, blocked && inward
					w.note("%s to %s blocked: %v; back: %v", a.name, b.name, blocked && outward, blocked && inward)
				}
			}
		}
		n.flow()
	}
	set(true)
	return func() { set(false) }
}

// wreak begins any fault, whatever others are under way.
func (w *world) wreak() (undo func()) {
	m, other, direction := w.victim(), w.victim(), w.Random.IntN(3)
	switch w.Random.IntN(12) {
	case 0:
		return w.partition([]*machine{m, other}, w.machines, direction != 0, direction != 1)
	case 1:
		return w.partition([]*machine{m}, w.machines, direction != 0, direction != 1)
	case 2, 3:
		return w.partition([]*machine{m}, []*machine{other}, direction != 0, direction != 1)
	case 4:
		lag := &w.network.lag[m.id]
		for _, to := range w.machines {
			lag[to.id] = pick(w, 0, w.anyScale(2*time.Second))
		}
		w.note("%s lags by %v", m.name, *lag)
		return func() { clear(lag[:]) }
	case 5:
		m.crash(killed)
		other.crash(off)
		return func() { m.revive(); other.revive() }
	case 6:
		if w.chance(1, 2) {
			for _, each := range w.machines {
				each.crash(pick(w, killed, off))
				w.After(w.anyScale(2*time.Second), each.revive)
			}
			return func() {}
		}
	}
	return w.harm(m)
}

func (w *world) runWild(stretch time.Duration) {
	for end := w.Now().Add(stretch); w.Now().Before(end) && w.failure == nil; w.run(pick(w, w.upTo(1500*time.Millisecond), w.anyScale(time.Second))) {
		w.After(pick(w, w.upTo(6*time.Second), w.anyScale(3*time.Second), w.anyScale(35*time.Second)), w.wreak())
	}
	// Now and then, faults last until the clients' time-outs are over.
	if w.chance(1, 8) {
		undo, undoOther := w.wreak(), w.wreak()
		w.run(answerTime + 3*time.Second)
		undo()
		undoOther()
	}
}

func (w *world) runGently(faults int) {
	for range faults {
		w.run(w.upTo(time.Second))
		m := w.victim()
		w.harmed = m
		undo := w.harm(m)
		w.run(pick(w, w.upTo(6*time.Second), w.anyScale(3*time.Second)))
		w.await("a shutdown", 15*time.Second, func() bool { return !m.stopping || m.power != running })
		undo()
		w.await("a slow disk catching up", healTime, func() bool { return m.loop.BusyUntil.Sub(w.Now()) < 100*time.Millisecond })
		w.awaitHealth()
		w.harmed = nil
	}
}

// mend undoes every fault. Those that end later find nothing to do.
func (w *world) mend() {
	w.note("the faults end")
	w.network.blocked, w.network.lag = [8][8]bool{}, [8][8]time.Duration{}
	w.network.flow()
	for _, m := range w.present() {
		m.loop.WorkTime = time.Millisecond
	}
	w.awaitHealth()
}

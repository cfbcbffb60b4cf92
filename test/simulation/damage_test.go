package simulation_test

import (
	"slices"
	"testing"
	"time"
)

// The scrub reports damage once, and often while a restart passes the queue from one copy to the other.
func TestADamagedCopyIsRebuiltWhoeverLeadsWhenItIsFound(t *testing.T) {
	for seed := uint64(1); seed <= max(*seeds/10, 1) && !t.Failed(); seed++ {
		enact(t, seed, story(), (*world).playDamage)
	}
}

func (w *world) playDamage() {
	for range 3 {
		w.grow(false)
	}
	queue := w.declare(plain, 2, 0, nil)
	queue.audience, queue.holdTime, w.publishing = nobody, 5*time.Millisecond, true
	copies := slices.Clone(queue.follow().Copies)
	w.Random.Shuffle(len(copies), func(i, j int) { copies[i], copies[j] = copies[j], copies[i] })
	victim, healthy := w.machine(copies[0]), w.machine(copies[1])
	w.await("a backlog in segments", healTime, func() bool { return len(victim.files("segment-")) > 12 })
	w.publishing = false
	w.run(time.Second)

	// Slow links leave time for the queue to change hands while the catalog has yet to hear of the damage.
	for _, m := range w.machines {
		m.crash(killed)
		w.After(w.anyScale(2*time.Second), m.revive)
		for _, to := range w.machines {
			w.network.lag[m.id][to.id] = w.upTo(100 * time.Millisecond)
		}
	}
	victim.flipBit(victim.files("segment-")[0])
	w.run(10 * time.Second)
	w.mend()

	healthy.crash(killed)
	queue.audience, w.draining = everyNode, true
	w.await("the rebuilt copy delivering all", healTime, func() bool {
		stored, _ := victim.core.Host.Stored(queue.id)
		return stored.Messages == 0
	})
	w.awaitHealth()
	w.await("the queue draining", healTime, w.drained)
	queue.audit()
}

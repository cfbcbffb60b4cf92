package simulation_test

import (
	"slices"
	"strings"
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
	w.await("a backlog in segments", healTime, func() bool { return len(victim.segments()) > 12 })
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
	victim.flipBit(victim.segments()[0])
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

func (m *machine) segments() []string {
	names, err := m.messages.List()
	if err != nil {
		panic(err)
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "segment-") })
}

func (m *machine) flipBit(name string) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	file, err := m.messages.Open(name)
	check(err)
	size, err := file.Size()
	check(err)
	var one [1]byte
	_, err = file.ReadAt(one[:], size/2)
	check(err)
	one[0] ^= 1
	_, err = file.WriteAt(one[:], size/2)
	check(err)
	check(file.Sync())
	m.world.note("%s has a flipped bit in %s", m.name, name)
	m.damaged = true
}

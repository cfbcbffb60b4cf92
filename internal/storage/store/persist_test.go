package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// persist has the model allow for all of a queue's messages after a crash, and require those of now once done is called.
func (w *workload) persist(queue ident.Queue, q *modelQueue, done func()) {
	c := w.store.Copy(queue)
	held := slices.DeleteFunc(slices.Collect(maps.Values(q.messages)), func(m *modelMessage) bool { return m.settled != 0 })
	q.persisting++
	w.loop.Do(func() {
		c.Persist(func() {
			for _, m := range held {
				m.persisted = true
			}
			q.persisting--
			for _, m := range q.messages {
				m.written = true
			}
			done()
		})
	})
}

// places counts where a copy's transient messages are.
func places(c *Copy, counts map[string]int) {
	transient := func(ids message.Range) bool { return c.live.CountWithin(ids) > c.journaled.CountWithin(ids) }
	for _, l := range c.subqueues {
		for _, b := range l.blocks {
			if transient(b.ids) {
				counts[fmt.Sprint("in memory, beside safe ones: ", c.journaled.Overlaps(b.ids))]++
			}
		}
		for _, g := range l.segments {
			if transient(g.ids) {
				counts[fmt.Sprint("in a segment, synced: ", g.synced)]++
			}
		}
	}
}

// The workload goes on while a copy is persisted, and the power is cut at once when that is done, and before every change.
func TestPersistedMessagesSurviveEveryPowerCut(t *testing.T) {
	counts := map[string]int{}
	for seed := range uint64(12) {
		directory := disk.NewMemory()
		w := &workload{rig: newRig(t, seed, directory), model: model{}, random: rand.New(rand.NewPCG(seed, 2)), epoch: 1}
		cut := func(when string) {
			recovered, err := recoverRig(t, seed, directory.PowerCut(w.random), false)
			if when = fmt.Sprintf("seed %d, %s", seed, when); err != nil {
				t.Fatalf("%s: %v", when, err)
			}
			w.model.verify(recovered, when)
		}
		w.onSynced = func(queue ident.Queue) { w.model[queue].synced = w.store.Copy(queue).Synced() }
		waiting := 0
		for step := range 250 {
			if w.step(); step < 80 || w.random.IntN(25) > 0 {
				continue
			}
			directory.BeforeChange = func(operation, name string) error {
				cut("before " + operation + " of " + name)
				return nil
			}
			for range 1 + w.random.IntN(2) {
				queue, q := w.pickQueue()
				places(w.store.Copy(queue), counts)
				waiting++
				w.persist(queue, q, func() {
					waiting--
					cut("once persisted")
				})
			}
		}
		if !w.simulation.RunUntil(time.Minute, func() bool { return waiting == 0 }) {
			t.Fatalf("seed %d: %d copies were never persisted", seed, waiting)
		}
	}
	if len(counts) != 4 {
		t.Errorf("transient messages were only %v", counts)
	}
}

func TestPersistKeepsABacklogThatWasNeverJournaled(t *testing.T) {
	const count = 300
	r := newRig(t, 1, disk.NewMemory())
	for id := range message.ID(count) {
		r.append(1, queuelog.Entry{Kind: queuelog.Publish, IDs: message.One(id), Messages: content(1, id, 1, 100)})
		r.simulation.Run(2 * time.Millisecond)
	}
	r.settle(1, 10, 20)
	var crashed []*disk.Memory
	r.loop.Do(func() {
		r.store.Copy(1).Persist(func() {
			for seed := range uint64(8) {
				crashed = append(crashed, r.disk.PowerCut(rand.New(rand.NewPCG(seed, 0))))
			}
		})
		// A raise that is taken back does not stop the write, so a delivery meanwhile needs its mark.
		if !r.store.Copy(1).Journaled(0) {
			t.Error("a message that is about to be written passes for one that no crash brings back")
		}
	})
	if !r.simulation.RunUntil(time.Minute, func() bool { return crashed != nil }) {
		t.Fatal("the copy was never persisted")
	}
	for _, directory := range crashed {
		recovered := newRig(t, 1, directory)
		if c := recovered.store.Copy(1); c.Live().Len() != count-10 || c.Last() != r.store.Copy(1).Last() {
			t.Fatalf("the copy has %v, and its log ends at %v", c.Live().Ranges(), c.Last())
		}
		for id := range message.ID(count) {
			if id >= 10 && id < 20 {
				continue
			}
			if got, _ := recovered.read(1, id); !slices.Equal(got, content(1, id, 1, 100)) {
				t.Fatalf("message %d reads %q", id, got)
			}
		}
	}
}

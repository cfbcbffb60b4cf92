package store

import (
	"bytes"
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

// workload drives a store and its model with random entries.
type workload struct {
	*rig
	model  model
	random *rand.Rand
	epoch  ident.Epoch
	// last is the messages of the last publish, which the next queues may get too.
	last []message.Message
}

func (w *workload) pickQueue() (ident.Queue, *modelQueue) {
	var open []ident.Queue
	for _, queue := range slices.Sorted(maps.Keys(w.model)) {
		if !w.model[queue].dropped {
			open = append(open, queue)
		}
	}
	if len(open) < 4 {
		queue := ident.Queue(len(w.model) + 1)
		w.model[queue] = &modelQueue{messages: map[message.ID]*modelMessage{}, replicated: queue%3 == 0}
		return queue, w.model[queue]
	}
	queue := open[w.random.IntN(len(open))]
	return queue, w.model[queue]
}

func (w *workload) step() {
	queue, q := w.pickQueue()
	c := w.store.Copy(queue)
	entry := queuelog.Entry{Position: queuelog.Position{Epoch: w.epoch, Index: c.Last().Index + 1}}
	switch choice := w.random.IntN(100); {
	case choice < 55:
		w.fillPublish(&entry, queue, q)
	case choice < 85:
		w.fillSettle(&entry, c, q)
	case choice < 96:
		if live := c.Live().Ranges(); len(live) > 0 {
			id := live[w.random.IntN(len(live))].First
			if got, _ := w.read(queue, id); !bytes.Equal(got, q.messages[id].content) {
				w.t.Fatalf("queue %d, message %d reads %q", queue, id, got)
			}
		}
		return
	case choice < 97:
		q.dropped = true
		w.loop.Do(func() { w.store.Drop(queue) })
		return
	default:
		w.simulation.Run(3 * sweepInterval)
		return
	}
	if !q.replicated {
		q.final = entry.Index
	} else if w.random.IntN(2) == 0 {
		q.final = max(q.final, q.synced)
		w.loop.Do(func() { c.Finalize(q.final) })
	}
	w.loop.Do(func() { c.Append(&entry, q.final) })
	w.simulation.Run(time.Duration(w.random.IntN(1500)) * time.Microsecond)
}

func (w *workload) fillPublish(entry *queuelog.Entry, queue ident.Queue, q *modelQueue) {
	first := w.store.Copy(queue).NextID(message.Subqueue(w.random.IntN(4) / 3))
	entry.Kind, entry.Safe = queuelog.Publish, w.random.IntN(4) > 0
	if w.last == nil || w.random.IntN(3) > 0 {
		w.last = make([]message.Message, 1+w.random.IntN(4))
		for i := range w.last {
			padding := w.random.IntN(150)
			if w.random.IntN(200) == 0 {
				padding = int(tinySizes.JournalFile) + 100
			}
			w.last[i] = content(queue, first+message.ID(i), w.epoch, padding)
		}
	}
	entry.IDs, entry.Messages = message.Range{First: first, End: first + message.ID(len(w.last))}, slices.Concat(w.last...)
	for i, m := range w.last {
		q.messages[first+message.ID(i)] = &modelMessage{content: m, safe: entry.Safe || q.replicated, published: entry.Index}
	}
}

// fillSettle settles mostly from the head, and skips some, which leaves segments sparse.
func (w *workload) fillSettle(entry *queuelog.Entry, c *Copy, q *modelQueue) {
	entry.Kind = queuelog.Settle
	left := 1 + w.random.IntN(8)
	for _, id := range slices.Sorted(maps.Keys(q.messages)) {
		if held := q.messages[id]; left > 0 && held.settled == 0 && c.Live().Overlaps(message.One(id)) && (id%5 > 0 || w.random.IntN(20) == 0) {
			entry.Subjects.Add(message.One(id))
			held.settled = entry.Index
			left--
		}
	}
}

// TestPowerCutAtEveryChange cuts the power before each write, sync, rename and
// delete, those of recovery included. It then goes on from one of the cuts, so
// that later crashes meet what earlier ones left.
func TestPowerCutAtEveryChange(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := &workload{model: model{}, random: rand.New(rand.NewPCG(seed, 1))}
			directory, cuts := disk.NewMemory(), map[string]int{}
			for w.epoch = 1; w.epoch <= 3; w.epoch++ {
				current := directory
				current.BeforeChange = func(operation, name string) error {
					cuts[operation+" "+name[:min(len(name), 7)]]++
					if w.rig != nil && w.store.journal.spared > 0 {
						cuts["a reference"]++
					}
					when := fmt.Sprintf("epoch %d, before %s of %s", w.epoch, operation, name)
					recovered, err := recoverRig(t, seed, current.PowerCut(w.random), w.epoch == 1)
					if err != nil {
						t.Fatalf("%s: %v", when, err)
					}
					w.model.verify(recovered, when)
					return nil
				}
				w.rig = newRig(t, seed, current)
				hook := current.BeforeChange
				current.BeforeChange = nil
				w.model.verify(w.rig, "after a restart")
				w.model.adopt(w.rig)
				current.BeforeChange = hook
				w.onSynced = func(queue ident.Queue) { w.model[queue].synced = w.store.Copy(queue).Synced() }
				for range 130 {
					w.step()
				}
				if directory = current; w.random.IntN(3) > 0 { // otherwise only the process dies
					directory = current.PowerCut(w.random)
				}
			}
			for _, kind := range []string{"write journal", "sync journal", "rename journal", "write segment", "sync segment", "remove segment", "sync .", "a reference"} {
				if cuts[kind] == 0 {
					t.Errorf("the workload never reached %q: %v", kind, cuts)
				}
			}
		})
	}
}

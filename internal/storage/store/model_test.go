package store

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

var tinySizes = Sizes{JournalFile: 4096, Alignment: 128, Segment: 2048, Block: 512, Memory: 6000, Cache: 4096}

// rig is a store on a simulated loop.
type rig struct {
	t          *testing.T
	simulation *loop.Simulation
	loop       *loop.Simulated
	disk       *disk.Memory
	store      *Store
	onSynced   func(ident.Queue)
	fatal      error
	damaged    message.Set
	log        strings.Builder
}

func recoverRig(t *testing.T, seed uint64, directory *disk.Memory, fresh bool) (*rig, error) {
	t.Helper()
	return recoverRigWith(t, seed, directory, Options{Sizes: tinySizes, Directory: directory, Fresh: fresh})
}

func recoverRigWith(t *testing.T, seed uint64, directory *disk.Memory, options Options) (*rig, error) {
	t.Helper()
	r := &rig{t: t, simulation: loop.NewSimulation(seed), disk: directory, onSynced: func(ident.Queue) {}}
	// Tests of one seed count on the time of each write. The others open each directory under any number of shards.
	if r.loop = r.simulation.NewLoop(); seed != 1 {
		r.loop = r.simulation.NewSharded(1 + r.simulation.Random.IntN(4))
	}
	var err error
	r.loop.Do(func() {
		options.Salt, options.FreeLimit = 7, 1000
		options.Log, options.Fatal = slog.New(slog.NewTextHandler(&r.log, nil)), func(err error) { r.fatal = err }
		if r.store, err = Recover(r.loop.Loop, options); err == nil {
			r.store.Start(r)
		}
	})
	return r, err
}

func newRig(t *testing.T, seed uint64, directory *disk.Memory) *rig {
	t.Helper()
	r, err := recoverRig(t, seed, directory, true)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return r
}

func (r *rig) Synced(queue ident.Queue) { r.onSynced(queue) }
func (r *rig) Readable(ident.Queue)     {}
func (r *rig) PressureChanged(Pressure) {}

func (r *rig) Damaged(queue ident.Queue) {
	damage := r.store.Copy(queue).Damage()
	r.damaged.AddAll(&damage.IDs)
}

// content is a message that only this queue, id and epoch have.
func content(queue ident.Queue, id message.ID, epoch ident.Epoch, padding int) message.Message {
	body := fmt.Appendf(nil, "%d/%d/%d/%s", queue, id, epoch, bytes.Repeat([]byte{'x'}, padding))
	return append(message.Begin(nil, &message.Envelope{}, len(body)), body...)
}

func (r *rig) read(queue ident.Queue, id message.ID) (found message.Message, ok bool) {
	r.simulation.RunUntil(5*time.Second, func() bool {
		r.loop.Do(func() {
			found, ok = r.store.Copy(queue).Read(id)
			found = slices.Clone(found)
		})
		return ok || r.damaged.Overlaps(message.One(id))
	})
	return found, ok
}

// append adds an entry that is final at once, as a queue with one copy does.
func (r *rig) append(queue ident.Queue, entry queuelog.Entry) {
	r.loop.Do(func() {
		c := r.store.Copy(queue)
		entry.Position = queuelog.Position{Epoch: 1, Index: c.Last().Index + 1}
		c.Append(&entry, entry.Index)
	})
}

func (r *rig) publish(queue ident.Queue, count, padding int) {
	for range count {
		id := r.store.Copy(queue).NextID(0)
		r.append(queue, queuelog.Entry{Kind: queuelog.Publish, Safe: true, IDs: message.One(id), Messages: content(queue, id, 1, padding)})
		r.simulation.Run(2 * time.Millisecond)
	}
}

// publishAtOnce makes one entry of the messages.
func (r *rig) publishAtOnce(queue ident.Queue, count, padding int) {
	first := r.store.Copy(queue).NextID(0)
	entry := queuelog.Entry{Kind: queuelog.Publish, Safe: true, IDs: message.Range{First: first, End: first + message.ID(count)}}
	for id := first; id < entry.IDs.End; id++ {
		entry.Messages = append(entry.Messages, content(queue, id, 1, padding)...)
	}
	r.append(queue, entry)
}

func (r *rig) settle(queue ident.Queue, first, end message.ID) {
	entry := queuelog.Entry{Kind: queuelog.Settle}
	entry.Subjects.Add(message.Range{First: first, End: end})
	r.append(queue, entry)
}

// modelQueue is what a queue may hold after a crash, by the plainest means.
type modelQueue struct {
	messages map[message.ID]*modelMessage
	synced   queuelog.Index
	// replicated queues make their entries final late, as with a second copy.
	replicated bool
	final      queuelog.Index
	dropped    bool
	// persisting counts the calls of Persist that are not done.
	persisting int
}

type modelMessage struct {
	content            message.Message
	safe               bool
	published, settled queuelog.Index
	// Persist may have written a transient message down. It has promised to for a persisted one.
	written, persisted bool
}

type model map[ident.Queue]*modelQueue

// verify checks a recovered store against the model.
func (m model) verify(r *rig, when string) {
	r.t.Helper()
	if doubtful, all := r.store.Doubtful(); all || len(doubtful) > 0 {
		r.t.Fatalf("%s: a crash passes for damage: %s", when, r.log.String())
	}
	for _, queue := range r.store.Queues() {
		if m[queue] == nil {
			r.t.Fatalf("%s: queue %d was never made", when, queue)
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(m)) {
		q, c := m[queue], r.store.Copy(queue)
		r.loop.Do(func() { c.Finalize(c.Last().Index) })
		for id, want := range q.messages {
			live := c.Live().Overlaps(message.One(id))
			switch {
			case !live && !q.dropped && (want.safe && want.published <= q.synced || want.persisted) && want.settled == 0:
				r.t.Fatalf("%s: queue %d lost confirmed message %d", when, queue, id)
			case live && want.settled != 0 && want.settled <= q.synced:
				r.t.Fatalf("%s: queue %d has message %d, whose settle was synced", when, queue, id)
			case live && !want.safe && !want.written && q.persisting == 0:
				r.t.Fatalf("%s: queue %d has transient message %d", when, queue, id)
			}
		}
		for _, ids := range slices.Clone(c.Live().Ranges()) {
			for id := ids.First; id < ids.End; id++ {
				if got, _ := r.read(queue, id); q.messages[id] == nil || !bytes.Equal(got, q.messages[id].content) {
					r.t.Fatalf("%s: queue %d, message %d reads %q", when, queue, id, got)
				}
			}
		}
	}
}

// adopt makes the model agree with the outcome of a crash, once verified.
func (m model) adopt(r *rig) {
	for queue, q := range m {
		c := r.store.Copy(queue)
		if q.dropped {
			continue
		}
		q.synced, q.final = c.Last().Index, c.Last().Index
		for id, held := range q.messages {
			if held.settled = 0; !c.Live().Overlaps(message.One(id)) {
				delete(q.messages, id)
			}
		}
	}
}

package simulation_test

import (
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/store"
)

// TestDiskSeeds damages, rolls back, wipes and fills disks. A confirmed message may be lost only if no disk is left that has it.
func TestDiskSeeds(t *testing.T) {
	saved := 0
	for seed := uint64(1); seed <= max(*seeds/3, 1) && !t.Failed(); seed++ {
		saved += enact(t, seed, io.Discard, (*world).playDisks).saved
	}
	if saved < 10*int(*seeds/3) {
		t.Errorf("only %d messages were lost by one copy and kept by another, which proves little", saved)
	}
}

func TestDiskReplay(t *testing.T) { replay(t, (*world).playDisks) }

func (w *world) playDisks() {
	w.badDisks = true
	for range pick(w, 3, 3, 4, 5) {
		w.grow(false)
	}
	w.declare(plain, 2, 0, nil).audience = nobody
	w.declare(plain, pick(w, 2, 3), pick(w, 0, 0, 2), nil)
	w.declare(priorities, pick(w, 1, 2, 3), 0, field.Table{}.With("x-max-priority", field.Int(3)))
	for _, queue := range w.queues {
		queue.managed, queue.holdTime = true, 5*time.Millisecond
	}
	for range 2 {
		w.publishing = true
		w.run(w.upTo(2 * time.Second))
		pick(w, w.spoilDisks, w.spoilDisks, w.spoilDisks, w.spoilDisks, w.wipeDisk, w.fillDisk)()
		w.publishing = false
		w.mend()
		w.useQueues()
		w.await("every copy being readable", healTime, w.readable)
	}
	w.draining = true
	w.await("the queues draining", 2*healTime, w.drained)
	for _, queue := range w.queues {
		queue.audit()
	}
}

// spoilDisks crashes some machines, harms the disk of each in its own way, and starts them again far apart.
func (w *world) spoilDisks() {
	everyJournal := w.chance(1, 4) // then no copy is trusted, and the best is promoted
	victims := slices.DeleteFunc(slices.Clone(w.present()), func(*machine) bool { return !everyJournal && w.chance(1, 4) })
	snapshots := map[*machine]*disk.Memory{}
	for _, m := range victims {
		snapshots[m] = m.messages.PowerCut(w.Random)
		w.run(w.upTo(time.Second))
	}
	for _, m := range victims {
		if m.crash(pick(w, killed, off)); w.chance(1, 4) {
			w.run(w.anyScale(3 * time.Second))
		}
	}
	segmentsOnly := w.chance(1, 3)
	for _, m := range victims {
		m.damaged = true
		switch kind := w.Random.IntN(6); {
		case everyJournal:
			w.amnesic = true
			for _, name := range m.files("journal-") {
				m.flipBit(name)
			}
		case segmentsOnly || kind < 2:
			m.damageSegments()
		case kind == 2:
			w.amnesic = true
			m.flipBit(pick(w, m.files("journal-")...))
		case kind < 5:
			w.note("%s is put back from a snapshot", m.name)
			w.amnesic, m.messages = true, snapshots[m]
		}
	}
	w.excuseLosses(w.present()...)
	for _, m := range victims {
		if w.After(pick(w, w.anyScale(2*time.Second), w.upTo(12*time.Second)), m.revive); w.chance(1, 4) {
			m.failReads()
		}
	}
	w.run(3 * time.Second)
	if w.publishing = false; w.chance(1, 3) {
		w.After(w.upTo(3*time.Second), w.wreak())
	}
	w.run(10 * time.Second)
}

func (m *machine) damageSegments() {
	for w, left := m.world, 3; left > 0 && len(m.files("segment-")) > 0; left-- {
		if name := pick(w, m.files("segment-")...); w.chance(1, 4) {
			w.note("%s loses %s", m.name, name)
			must(m.messages.Remove(name))
			must(m.messages.Sync())
		} else {
			m.flipBit(name)
		}
	}
}

// failReads has the device fail on one segment for a while.
func (m *machine) failReads() {
	w, names := m.world, m.files("segment-")
	if len(names) == 0 {
		return
	}
	bad, until := pick(w, names...), w.Now().Add(w.upTo(15*time.Second))
	w.note("%s cannot read %s for %v", m.name, bad, until.Sub(w.Now()))
	m.messages.BeforeRead = func(name string, _, _ int64) error {
		if name == bad && w.Now().Before(until) {
			return syscall.EIO
		}
		return nil
	}
}

// fillDisk leaves a machine no room for a new file or a longer segment.
func (w *world) fillDisk() {
	m := pick(w, w.present()...)
	w.note("%s has a full disk", m.name)
	messages, capacity := m.messages, m.messages.Capacity
	m.damaged, messages.Capacity = true, 0
	messages.BeforeChange = func(operation, name string) error {
		if operation == "create" || operation == "write" && strings.HasPrefix(name, "segment-") {
			return syscall.ENOSPC
		}
		return nil
	}
	w.run(w.upTo(8 * time.Second))
	w.note("%s has room again", m.name)
	messages.Capacity, messages.BeforeChange = capacity, nil
}

// excuseLosses lets the confirmed messages go missing that none of some machines has a copy of.
func (w *world) excuseLosses(machines ...*machine) {
	for _, queue := range w.queues {
		queue.excuseLosses(machines...)
	}
}

func (l *ledger) excuseLosses(machines ...*machine) {
	record, copies := l.follow(), map[string]int{}
	for _, m := range machines {
		// A copy that has been replaced may be deleted at any moment.
		replaced := !slices.Contains(record.InSync, m.id) && !record.Awaits(m.id) && len(record.InSync) >= l.world.newest().WantedCopies(record)
		if slices.Contains(record.Keepers(), m.id) && !replaced {
			for _, body := range m.readAll(l.id) {
				copies[body]++
			}
		}
	}
	for _, e := range l.entries {
		// One that is unanswered may be committed, with its confirm on the way.
		if count := copies[e.body]; count == 0 && !e.acked {
			e.excused = true
		} else if e.confirmed && !e.acked && count < len(record.InSync) {
			l.world.saved++
		}
	}
}

// readAll returns the bodies that a start would find intact on the machine's disk.
func (m *machine) readAll(queue ident.Queue) (bodies []string) {
	simulation := loop.NewSimulation(1)
	l, directory := simulation.NewLoop(), m.messages.PowerCut(rand.New(rand.NewPCG(1, 1)))
	var stored *store.Copy
	l.Do(func() {
		s, err := store.Recover(l.Loop, store.Options{Sizes: sizes, Directory: directory, Salt: uint64(m.id), Log: slog.New(slog.DiscardHandler), Fatal: must})
		must(err)
		s.Start(unobserved{})
		stored = s.Copy(queue)
		stored.Finalize(stored.Last().Index)
	})
	for _, ids := range slices.Clone(stored.Live().Ranges()) {
		for id := ids.First; id < ids.End; id++ {
			simulation.RunUntil(time.Minute, func() (settled bool) {
				l.Do(func() {
					read, ok := stored.Read(id)
					if damage := stored.Damage(); ok {
						_, _, _, body := read.Open()
						bodies, settled = append(bodies, strings.TrimSpace(string(body))), true
					} else {
						settled = damage.IDs.Overlaps(message.One(id))
					}
				})
				return settled
			})
		}
	}
	return bodies
}

type unobserved struct{}

func (unobserved) Synced(ident.Queue)             {}
func (unobserved) Readable(ident.Queue)           {}
func (unobserved) Damaged(ident.Queue)            {}
func (unobserved) PressureChanged(store.Pressure) {}

// useQueues has each owner open its epoch, which an idle one does not.
func (w *world) useQueues() {
	m := w.machines[0]
	m.loop.Do(func() {
		for _, queue := range w.queues {
			if line := m.core.Courier.Ports[0].Handle(queue.id); line != nil {
				line.Status(courier.AtOnce, func(courier.Answer) {})
			}
		}
	})
}

// readable reports whether no queue waits for a copy, and no copy knows of damage.
func (w *world) readable() bool {
	return !slices.ContainsFunc(w.queues, func(queue *ledger) bool {
		return len(queue.follow().Gaps) > 0 || slices.ContainsFunc(w.present(), func(m *machine) bool {
			if !m.store.Has(queue.id) {
				return false
			}
			damage := m.store.Copy(queue.id).Damage()
			return damage.IDs.Len() > 0
		})
	})
}

func (m *machine) files(prefix string) []string {
	names, err := m.messages.List()
	must(err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (m *machine) flipBit(name string) {
	file, err := m.messages.Open(name)
	must(err)
	size, err := file.Size()
	must(err)
	if size == 0 {
		return
	}
	one, offset := []byte{0}, m.world.Random.Int64N(size)
	_, err = file.ReadAt(one, offset)
	must(err)
	_, err = file.WriteAt([]byte{one[0] ^ 1}, offset)
	must(err)
	must(file.Sync())
	m.world.note("%s has a flipped bit at %d in %s", m.name, offset, name)
	m.damaged = true
}

func must(err error) {
	if err != nil {
		panic(fmt.Errorf("the simulated disk: %w", err))
	}
}

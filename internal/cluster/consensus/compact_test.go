package consensus

import (
	"fmt"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// stateWith has one member, and as many more records as asked.
func stateWith(index catalog.Index, records int) *catalog.Snapshot {
	state := &catalog.Snapshot{Index: index, LastBoot: 1, Members: []*catalog.Member{
		{ID: 1, Name: "first", Boot: 1, Token: 1, Health: catalog.Running, Protocol: catalog.Protocol},
	}}
	for number := range records {
		state.Users = append(state.Users, &catalog.User{Name: fmt.Sprint(number)})
	}
	return state
}

// appendEntries has entries applied one after the other.
func (a alone) appendEntries(t *testing.T, count int) {
	t.Helper()
	for range count {
		applied := false
		a.Do(func() { a.Insist(catalog.Command{}, func(catalog.Outcome) { applied = true }) })
		if !a.RunUntil(time.Second, func() bool { return applied }) {
			t.Fatal("an entry was not applied")
		}
	}
}

type snapshotCounter struct {
	MemoryDisk
	count int
}

func (d *snapshotCounter) Save(changes []Record) error {
	for _, change := range changes {
		if change.Snapshot != nil && !change.Restart {
			d.count++
		}
	}
	return d.MemoryDisk.Save(changes)
}

func TestALargerCatalogIsWrittenLessOften(t *testing.T) {
	for records, want := range map[int]int{0: 20, 1000: 4, 10_000: 0} {
		stored := &snapshotCounter{}
		startAlone(t, stored, stateWith(1, records)).appendEntries(t, 2050)
		if stored.count != want {
			t.Errorf("with %d records there were %d snapshots, want %d", records, stored.count, want)
		}
	}
}

// heldWorker runs nothing until it is told to.
type heldWorker struct{ jobs []func() }

func (w *heldWorker) Submit(work, done func()) { w.jobs = append(w.jobs, work, done) }

func (w *heldWorker) release() {
	for _, job := range w.jobs {
		job()
	}
}

// startEncoding gives a node whose snapshot of entry 101 is with the encoder, while later entries have been appended.
func startEncoding(t *testing.T, stored Disk) (alone, *heldWorker) {
	a, encoder := startAlone(t, stored, stateWith(1, 0)), &heldWorker{}
	a.compaction.encoder = encoder
	if a.appendEntries(t, 250); len(encoder.jobs) != 2 {
		t.Fatalf("the encoder has %d jobs, want one", len(encoder.jobs)/2)
	}
	return a, encoder
}

func TestEntriesThatPassASnapshotAreKept(t *testing.T) {
	stored := &MemoryDisk{}
	a, encoder := startEncoding(t, stored)
	a.Do(encoder.release)
	a.Run(time.Second)
	index, entries := stored.stored.Snapshot.GetMetadata().GetIndex(), stored.stored.Entries
	if index != 101 || entries[0].GetIndex() != 102 || index+uint64(len(entries)) != uint64(a.catalog.Index()) {
		t.Errorf("the disk has a snapshot of entry %d and %d entries from %d, and %d are applied", index, len(entries), entries[0].GetIndex(), a.catalog.Index())
	}
}

func TestALeadersSnapshotIsNotWrittenOver(t *testing.T) {
	for name, pause := range map[string]time.Duration{"while it is being written": 0, "once it is written": Tick} {
		t.Run(name, func(t *testing.T) {
			const index, term = 1000, 9
			stored := &MemoryDisk{}
			a, encoder := startEncoding(t, stored)
			a.Do(func() {
				check(t, a.raft.Step(&pb.Message{
					Type: pb.MsgSnap.Enum(), From: new(uint64(2)), To: new(uint64(1)), Term: new(uint64(term)),
					Snapshot: newSnapshot(stateWith(index, 0), term, &pb.ConfState{Voters: []uint64{1, 2}}),
				}))
				a.step.Schedule()
			})
			a.Run(pause)
			a.Do(encoder.release)
			a.Run(time.Second)
			if got := stored.stored.Snapshot.GetMetadata().GetIndex(); got != index {
				t.Errorf("the disk has a snapshot of entry %d, want %d", got, index)
			}
		})
	}
}

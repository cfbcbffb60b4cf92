package consensus

import (
	"slices"
	"sort"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Record is Raft's durable state, or a change to it.
type Record struct {
	HardState *pb.HardState
	// Snapshot replaces the entries up to its index, or all of them if Restart is set.
	Snapshot *pb.Snapshot
	Restart  bool
	// Entries replace those from their first index on.
	Entries []*pb.Entry
	// Partial says that damage may have taken votes and entries. It lasts until a snapshot.
	Partial bool
}

// apply changes a state.
func (r *Record) apply(change Record) {
	if r.Partial = change.Partial || r.Partial && change.Snapshot == nil; change.HardState != nil {
		r.HardState = change.HardState
	}
	from := func(index uint64) int {
		return sort.Search(len(r.Entries), func(i int) bool { return r.Entries[i].GetIndex() >= index })
	}
	if change.Snapshot != nil {
		if r.Snapshot, r.Entries = change.Snapshot, r.Entries[from(change.Snapshot.GetMetadata().GetIndex()+1):]; change.Restart {
			r.Entries = nil
		}
	}
	if len(change.Entries) > 0 {
		r.Entries = append(r.Entries[:from(change.Entries[0].GetIndex())], change.Entries...)
	}
}

// Disk keeps Raft's state. Its methods block.
type Disk interface {
	Load() (Record, error)
	// Save applies changes in order, and syncs them, all or none. After an error that is disk.Passing it may be called again.
	Save([]Record) error
}

// Found writes the state of a cluster whose only member is the founder.
func Found(disk Disk, founder ident.Node, state *catalog.Snapshot) error {
	return found(disk, founder, state, 1)
}

func found(disk Disk, founder ident.Node, state *catalog.Snapshot, term uint64) error {
	index := uint64(state.Index)
	return disk.Save([]Record{{
		HardState: &pb.HardState{Term: &term, Commit: &index},
		Snapshot:  newSnapshot(state, term, &pb.ConfState{Voters: []uint64{uint64(founder)}}), Restart: true,
	}})
}

func newSnapshot(state *catalog.Snapshot, term uint64, roles *pb.ConfState) *pb.Snapshot {
	return &pb.Snapshot{
		Data:     state.Encode(),
		Metadata: &pb.SnapshotMetadata{Index: new(uint64(state.Index)), Term: &term, ConfState: roles},
	}
}

// MemoryDisk is a Disk for simulations.
type MemoryDisk struct{ stored Record }

// Load implements Disk.
func (d *MemoryDisk) Load() (Record, error) {
	stored := d.stored
	stored.Entries = slices.Clone(stored.Entries)
	return stored, nil
}

// Save implements Disk.
func (d *MemoryDisk) Save(changes []Record) error {
	for _, change := range changes {
		d.stored.apply(change)
	}
	return nil
}

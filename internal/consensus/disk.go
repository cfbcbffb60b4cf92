package consensus

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
)

// Record is Raft's durable state, or a change to it.
type Record struct {
	HardState *pb.HardState
	// Snapshot replaces the entries up to its index, or all of them if Restart is set.
	Snapshot *pb.Snapshot
	Restart  bool
	// Entries replace those from their first index on.
	Entries []*pb.Entry
}

// Disk keeps Raft's state. Its methods block.
type Disk interface {
	Load() (Record, error)
	// Save applies changes in order, and syncs them, all or none.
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
		if change.HardState != nil {
			d.stored.HardState = change.HardState
		}
		if change.Snapshot != nil {
			d.stored.Snapshot = change.Snapshot
		}
		d.stored.Entries = append(slices.DeleteFunc(d.stored.Entries, func(entry *pb.Entry) bool {
			return change.Restart || entry.GetIndex() <= change.Snapshot.GetMetadata().GetIndex() ||
				len(change.Entries) > 0 && entry.GetIndex() >= change.Entries[0].GetIndex()
		}), change.Entries...)
	}
	return nil
}

package consensus

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/loop"
)

// snapshotAfter bounds the log in bytes, however much each entry carries. It fits in the room of a new file.
const snapshotAfter = minRoom / 4 * 3

// compaction replaces the log with a snapshot now and then. Snapshots grow with the catalog,
// so they get rarer too, and an entry's share of their cost stays the same.
type compaction struct {
	// index and size are the last snapshot's, and appliedSize is that of the entries since.
	index             uint64
	size, appliedSize int
	// counted is the index at which the catalog's records were last counted.
	counted uint64
	// The encoder is a worker of its own, so that appends go on meanwhile. Encoding says that the last snapshot is with it.
	encoder  loop.Worker
	encoding bool
}

func (c *Consensus) snapshotDue(index uint64) bool {
	p := &c.compaction
	if p.appliedSize >= max(snapshotAfter, p.size) || c.storage.partial && c.hasBooted {
		return true
	}
	if index < max(p.index, p.counted)+c.options.SnapshotEvery {
		return false
	}
	p.counted = index
	return index-p.index >= uint64(c.catalog.Records()/2)
}

// compact keeps some entries more in memory, for members that are only a little behind.
func (c *Consensus) compact() {
	s, p, index := &c.storage, &c.compaction, uint64(c.catalog.Index())
	term, err := s.Term(index)
	if err != nil || p.encoding || !c.snapshotDue(index) {
		return
	}
	_ = s.Compact(max(index-min(c.options.SnapshotEvery/4, index), p.index)) // it refuses only what is compacted already
	p.index, p.appliedSize, p.encoding, s.partial = index, 0, true, false
	state, roles := c.catalog.Snapshot(), c.roles
	var snapshot *pb.Snapshot
	p.encoder.Submit(func() { snapshot = newSnapshot(state, term, roles) }, func() {
		// A snapshot from the leader is newer, and must not be written over.
		if p.encoding = false; index > s.received {
			p.size = len(snapshot.GetData())
			s.queued = append(s.queued, write{Record: Record{Snapshot: snapshot}, needed: true})
			c.write()
		}
	})
}

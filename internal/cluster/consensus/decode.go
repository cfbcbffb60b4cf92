package consensus

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Decoding is most of what an entry costs to apply, and every answer waits for that on every node.
// So a decoder takes an append's entries while they are being synced, if it is free.
type decoder struct {
	worker loop.Worker
	busy   bool
	// done is in the order of the log.
	done []decoded
}

type decoded struct {
	index, term uint64
	batch       *catalog.Batch
}

func (d *decoder) begin(entries []*pb.Entry) {
	if d.busy {
		return
	}
	d.busy = true
	var done []decoded
	d.worker.Submit(func() {
		for _, entry := range entries {
			if batch, err := decodeEntry(entry); err == nil {
				done = append(done, decoded{entry.GetIndex(), entry.GetTerm(), batch})
			}
		}
	}, func() { d.busy, d.done = false, done })
}

// take returns an entry's batch. An entry may have been replaced since its append, but only by one of another term.
func (d *decoder) take(entry *pb.Entry) (*catalog.Batch, error) {
	for len(d.done) > 0 && d.done[0].index <= entry.GetIndex() {
		first := d.done[0]
		d.done[0], d.done = decoded{}, d.done[1:]
		if first.index == entry.GetIndex() && first.term == entry.GetTerm() {
			return first.batch, nil
		}
	}
	return decodeEntry(entry)
}

// decodeEntry gives an empty batch for an entry that holds none.
func decodeEntry(entry *pb.Entry) (*catalog.Batch, error) {
	if entry.GetType() != pb.EntryNormal || len(entry.GetData()) == 0 {
		return &catalog.Batch{}, nil
	}
	return catalog.Decode[catalog.Batch](entry.GetData())
}

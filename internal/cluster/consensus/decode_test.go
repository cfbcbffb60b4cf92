package consensus

import (
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func TestAnEntryThatWasReplacedIsDecodedAgain(t *testing.T) {
	entry := func(index, term, first uint64) *pb.Entry {
		return &pb.Entry{Index: &index, Term: &term, Data: (&catalog.Batch{First: first}).Encode()}
	}
	worker := &heldWorker{}
	d := decoder{worker: worker}
	d.begin([]*pb.Entry{entry(4, 1, 41), entry(5, 1, 51), entry(6, 1, 61), entry(7, 1, 71)})
	worker.release()
	// Entry 5 has lost its contents, so only the decoder can know them.
	for _, step := range []struct {
		entry *pb.Entry
		want  uint64
	}{{entry(3, 1, 31), 31}, {&pb.Entry{Index: new(uint64(5)), Term: new(uint64(1))}, 51}, {entry(6, 2, 62), 62}, {entry(7, 2, 72), 72}} {
		batch, err := d.take(step.entry)
		if check(t, err); batch.First != step.want {
			t.Errorf("entry %d gives batch %d, want %d", step.entry.GetIndex(), batch.First, step.want)
		}
	}
}

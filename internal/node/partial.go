package node

import (
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

// A waryDisk withholds a partial catalog in which its node is the only voter, since Raft would then elect it without
// asking anyone. The node waits as if it had no catalog. The files keep theirs for `warren cluster recover`.
type waryDisk struct {
	consensus.Disk
	node ident.Node
}

func (d waryDisk) Load() (consensus.Record, error) {
	stored, err := d.Disk.Load()
	if err != nil || !stored.Partial || !votesAlone(stored, d.node) {
		return stored, err
	}
	return consensus.Record{Partial: true, HardState: &pb.HardState{Term: new(stored.HardState.GetTerm()), Vote: new(stored.HardState.GetVote())}}, nil
}

// votesAlone looks at the entries that are known to be committed, since no other is applied before an election.
func votesAlone(stored consensus.Record, node ident.Node) bool {
	voters := map[uint64]bool{}
	for _, voter := range stored.Snapshot.GetMetadata().GetConfState().GetVoters() {
		voters[voter] = true
	}
	for _, entry := range stored.Entries {
		change := &pb.ConfChange{}
		if entry.GetIndex() > stored.HardState.GetCommit() || entry.GetType() != pb.EntryConfChange || proto.Unmarshal(entry.GetData(), change) != nil {
			continue
		}
		if delete(voters, change.GetNodeId()); change.GetType() == pb.ConfChangeAddNode {
			voters[change.GetNodeId()] = true
		}
	}
	return len(voters) == 1 && voters[uint64(node)]
}

package consensus

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
)

type sendingLink func(frame []byte)

func (l sendingLink) Send(head, tail []byte) { l(slices.Concat(head, tail)) }
func (sendingLink) Backlog() int             { return 0 }
func (sendingLink) Close()                   {}

// Node 1 led, changed node 2's role in entry 11, and had sent it an entry 12 that its own disk never got.
func TestALeaderIsElectedThoughOnlyOneNodeKnowsThatARoleHasChanged(t *testing.T) {
	for name, c := range map[string]struct {
		before  *pb.ConfState
		change  pb.ConfChangeType
		commits [2]uint64
	}{
		"a demotion that only node 2 has applied":  {&pb.ConfState{Voters: []uint64{1, 2}}, pb.ConfChangeAddLearnerNode, [2]uint64{10, 11}},
		"a promotion that only node 1 has applied": {&pb.ConfState{Voters: []uint64{1}, Learners: []uint64{2}}, pb.ConfChangeAddNode, [2]uint64{11, 10}},
	} {
		t.Run(name, func(t *testing.T) {
			change, err := proto.Marshal(&pb.ConfChange{Type: &c.change, NodeId: new(uint64(2))})
			check(t, err)
			term, state := new(uint64(1)), catalog.New().Snapshot()
			state.Index = 10
			entries := []*pb.Entry{{Index: new(uint64(11)), Term: term, Type: pb.EntryConfChange.Enum(), Data: change}, {Index: new(uint64(12)), Term: term}}

			simulation := loop.NewSimulation(1)
			var nodes [2]*Consensus
			loops := [2]*loop.Simulated{simulation.NewLoop(), simulation.NewLoop()}
			for i, l := range loops {
				stored, self, other := &MemoryDisk{}, ident.Node(i+1), 1-i
				check(t, stored.Save([]Record{{HardState: &pb.HardState{Term: term, Commit: &c.commits[i]}, Snapshot: newSnapshot(state, 1, c.before), Entries: entries[:i+1]}}))
				l.Do(func() {
					nodes[i], err = Open(l.Loop, Options{
						Node: self, Disk: stored, Catalog: catalog.New(), Random: rand.New(rand.NewPCG(1, 1)), Log: slog.New(slog.DiscardHandler),
						SnapshotEvery: 100, UnfitAfter: time.Minute, SuspectAfter: time.Second,
						Applied: func() {}, Watched: func() {}, Fatal: func(err error) { t.Error(err) },
						DiskFull: func() bool { return false }, DiskStall: func() time.Duration { return 0 },
					})
					check(t, err)
					nodes[i].Outbound().Opened(ident.Node(other+1), sendingLink(func(frame []byte) {
						simulation.After(time.Millisecond, func() {
							loops[other].Do(func() { check(t, nodes[other].Inbound().Received(self, frame)) })
						})
					}))
					nodes[i].Start()
				})
			}
			agreed := func() bool {
				return nodes[0].Leader() != 0 && nodes[0].Leader() == nodes[1].Leader() && nodes[nodes[0].Leader()-1].Established()
			}
			if !simulation.RunUntil(time.Minute, agreed) {
				t.Error("no leader within a minute")
			}
		})
	}
}

func (l sendingLink) On(*loop.Loop) peer.Link { return l }

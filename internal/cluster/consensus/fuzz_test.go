package consensus

import (
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/test/fuzzing"
)

// FuzzFormats reads two inputs as batches of the log file, as a change to such a file, or as control frames.
func FuzzFormats(f *testing.F) {
	snapshot := &pb.Snapshot{Data: []byte("state"), Metadata: &pb.SnapshotMetadata{Index: new(uint64(1)), Term: new(uint64(1))}}
	first := (&Record{HardState: &pb.HardState{Term: new(uint64(1))}, Snapshot: snapshot, Restart: true}).append(nil)
	f.Add(uint8(0), first, (&Record{Entries: []*pb.Entry{{Index: new(uint64(2)), Data: []byte("batch")}, {Index: new(uint64(3))}}}).append(nil))
	f.Add(uint8(1), []byte{8, 0}, []byte{2})
	f.Add(uint8(1), []byte{0, 4}, []byte{1, 2, 3})
	f.Add(uint8(2), varint.AppendUint(nil, frameProgress, 2, 9, 1, 1, 0, 1, 5), varint.AppendUint(nil, frameGrant, 2, 9, 1, 1, 1000))
	f.Add(uint8(2), []byte{frameRaft, 0xff}, []byte{9})

	checks := []func(*testing.T, []byte, []byte){checkBatches, checkOverwritten, checkControlFrames}
	f.Fuzz(func(t *testing.T, selector uint8, a, b []byte) { checks[int(selector)%len(checks)](t, a, b) })
}

// logFile has right checksums around any bodies, and a seal.
func logFile(bodies ...[]byte) []byte {
	header := fileHeader{Magic: fileMagic, Version: formatVersion, Salt: 7}
	data := header.encode()
	for _, body := range append(bodies, nil) {
		data = header.appendBatch(data, body, int64(len(data)))
	}
	return data
}

func readBounded(t *testing.T, data []byte) (r reading, err error) {
	fuzzing.Bounded(t, len(data), func() { r, err = readFile(data, nil) })
	return r, err
}

func checkBatches(t *testing.T, first, second []byte) {
	r, err := readBounded(t, logFile(first, second))
	check(t, err)
	if len(first) > 0 && len(second) > 0 && (r.complete != (r.sequence == 2) || r.complete != (r.damage == nil)) {
		t.Fatalf("%d of 2 batches were read, complete is %v, and the damage %v", r.sequence, r.complete, r.damage)
	}
	again, err := readFile(logFile(r.state.append(nil)), nil)
	if err != nil || !again.complete || !sameRecord(again.state, r.state) || again.state.Partial != r.state.Partial {
		t.Fatalf("%v became %+v, %v", r.state, again, err)
	}
}

// checkOverwritten wants the state that was written, or an earlier one and word of the loss.
func checkOverwritten(t *testing.T, place, patch []byte) {
	var bodies [][]byte
	var entries []*pb.Entry
	for index := range uint64(3) {
		entries = append(entries, &pb.Entry{Index: new(index + 1), Data: []byte("batch")})
		bodies = append(bodies, (&Record{Entries: entries[index:]}).append(nil))
	}
	data := logFile(bodies...)
	at := int(binary.LittleEndian.Uint16(slices.Concat(place, []byte{0, 0}))) % len(data)
	copy(data[at:], patch)
	r, err := readBounded(t, data)
	if err != nil {
		return
	}
	// With its seal gone too, the last batch looks like a torn write.
	torn := at+len(patch) > len(data)-alignment
	if r.sequence > 3 || !sameRecord(r.state, Record{Entries: entries[:r.sequence]}) || r.sequence < 3 && (r.complete || r.damage == nil) && !torn {
		t.Fatalf("got %+v", r)
	}
}

// checkControlFrames has a leader, and one that has heard of none, take frames from another node.
func checkControlFrames(t *testing.T, first, second []byte) {
	for _, wait := range []time.Duration{0, 2 * Tick} {
		simulation, stored := loop.NewSimulation(1), &MemoryDisk{}
		l := simulation.NewLoop()
		check(t, Found(stored, 1, catalog.Found(catalog.Member{ID: 1, Name: "n1"}, "/")))
		c, err := Open(l.Loop, Options{
			Node: 1, Disk: stored, Catalog: catalog.New(), Random: rand.New(rand.NewPCG(1, 1)), Log: slog.New(slog.DiscardHandler), SnapshotEvery: 100,
			Applied: func() {}, Watched: func() {}, DiskFull: func() bool { return false }, DiskStall: func() time.Duration { return 0 },
			UnfitAfter: time.Second, SuspectAfter: time.Second, Fatal: func(err error) { t.Fatal(err) },
		})
		check(t, err)
		if wait > 0 {
			l.Do(c.Start)
			simulation.Run(wait)
		}
		for _, frame := range [][]byte{first, second} {
			// Raft trusts its peers, and panics by design at a message that no peer could have sent.
			in := varint.NewReader(frame)
			kind := in.Uint()
			if kind == frameRaft && proto.Unmarshal(in.Rest(), &pb.Message{}) == nil {
				continue
			}
			numbers := 0
			for in.Uint(); in.Err() == nil; in.Uint() {
				numbers++
			}
			l.Do(func() { err = c.Inbound().Received(2, frame) })
			if whole := kind == frameProgress && numbers >= 7 || kind == frameGrant && numbers >= 5; whole != (err == nil) {
				t.Fatalf("kind %d with %d numbers: got %v", kind, numbers, err)
			}
		}
		if c.Settled() > c.catalog.Index() || c.leases.expiry.After(simulation.Now().Add(LeaseTime)) {
			t.Fatalf("a node that does not lead has settled %d, and given a lease until %v", c.Settled(), c.leases.expiry)
		}
	}
}

package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"
)

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openUnsynced spares the tests their syncs: no power is cut here.
func openUnsynced(t rapid.TB, path string) *Bolt {
	t.Helper()
	b, err := OpenBolt(path)
	check(t, err)
	b.db.NoSync = true
	return b
}

// sameRecord takes a missing part for an empty one, as Raft does.
func sameRecord(a, b Record) bool {
	same := func(a, b proto.Message) bool { return proto.Size(a)+proto.Size(b) == 0 || proto.Equal(a, b) }
	return same(a.HardState, b.HardState) && same(a.Snapshot, b.Snapshot) &&
		slices.EqualFunc(a.Entries, b.Entries, func(a, b *pb.Entry) bool { return same(a, b) })
}

// A raftLog draws the changes that Raft may ask for. Its entries are those after base, up to last.
type raftLog struct{ term, base, last uint64 }

func (l *raftLog) drawChange(t *rapid.T) (change Record) {
	l.term++
	if rapid.Bool().Draw(t, "hard state") {
		change.HardState = &pb.HardState{Term: new(l.term), Vote: new(rapid.Uint64().Draw(t, "vote")), Commit: new(l.base)}
	}
	switch rapid.IntRange(0, 4).Draw(t, "snapshot") {
	case 2:
		l.base, change.Snapshot = rapid.Uint64Range(l.base, l.last).Draw(t, "compact to"), &pb.Snapshot{}
	case 3:
		l.base, change.Snapshot = rapid.Uint64Range(l.base+1, l.last+200).Draw(t, "restart at"), &pb.Snapshot{}
		l.last, change.Restart = l.base, true
	}
	if change.Snapshot != nil {
		change.Snapshot.Data, change.Snapshot.Metadata = fmt.Append(nil, "state ", l.term), &pb.SnapshotMetadata{Index: new(l.base), Term: new(l.term)}
	}
	if count := rapid.Uint64Range(0, 30).Draw(t, "entries"); count > 0 {
		l.last -= rapid.Uint64Range(0, l.last-l.base).Draw(t, "overwritten")
		data := make([]byte, rapid.IntRange(0, 600).Draw(t, "size")) // enough for the log to span pages
		for range count {
			l.last++
			change.Entries = append(change.Entries, &pb.Entry{Index: new(l.last), Term: new(l.term), Data: data})
		}
	}
	return change
}

func TestBoltBehavesLikeMemoryDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "catalog.db")
	b := openUnsynced(t, path)
	defer func() { check(t, b.Close()) }()
	rapid.Check(t, func(t *rapid.T) {
		// The cases share a file, since making one costs syncs.
		check(t, b.db.Update(func(tx *bbolt.Tx) error {
			return errors.Join(tx.DeleteBucket(stateBucket), tx.DeleteBucket(logBucket), prepare(tx))
		}))
		var model MemoryDisk
		var log raftLog
		for range 6 {
			var changes []Record
			for range rapid.IntRange(1, 3).Draw(t, "changes") {
				changes = append(changes, log.drawChange(t))
			}
			check(t, errors.Join(b.Save(changes), model.Save(changes)))
			got, err := b.Load()
			want, _ := model.Load()
			if err != nil || !sameRecord(got, want) || uint64(len(got.Entries)) != log.last-log.base {
				t.Fatalf("got %v (%v), want %v", got, err, want)
			}
		}
	})
}

func sampleRecord() Record {
	record := Record{
		HardState: &pb.HardState{Term: new(uint64(7)), Vote: new(uint64(0x1122334455667788)), Commit: new(uint64(11))},
		Snapshot:  &pb.Snapshot{Data: []byte("the catalog"), Metadata: &pb.SnapshotMetadata{Index: new(uint64(10)), Term: new(uint64(6))}},
	}
	for i := range uint64(3) {
		record.Entries = append(record.Entries, &pb.Entry{Index: new(11 + i), Term: new(uint64(7)), Data: fmt.Append(nil, "command ", i)})
	}
	return record
}

// sampleFile writes sampleRecord, and then lets edit at the file.
func sampleFile(t *testing.T, edit func(*bbolt.Tx) error) (path string, contents []byte) {
	path = filepath.Join(t.TempDir(), "catalog.db")
	b := openUnsynced(t, path)
	check(t, b.Save([]Record{sampleRecord()}))
	if edit != nil {
		check(t, b.db.Update(edit))
	}
	check(t, b.Close())
	contents, err := os.ReadFile(path)
	check(t, err)
	return path, contents
}

func loadFile(path string) (Record, error) {
	b, err := OpenBolt(path)
	if err != nil {
		return Record{}, err
	}
	stored, err := b.Load()
	return stored, errors.Join(err, b.Close())
}

func expectRefusal(t *testing.T, path, reason string) {
	t.Helper()
	if stored, err := loadFile(path); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v and error %v, want the path and %q", stored, err, reason)
	}
}

func TestBoltKeepsItsStateWhenReopened(t *testing.T) {
	path, _ := sampleFile(t, nil)
	if got, err := loadFile(path); err != nil || !sameRecord(got, sampleRecord()) {
		t.Errorf("got %v (%v), want %v", got, err, sampleRecord())
	}
}

func TestBoltFindsAFlippedBitInAnyRecord(t *testing.T) {
	path, contents := sampleFile(t, nil)
	record, random := sampleRecord(), rand.New(rand.NewPCG(1, 0))
	for _, value := range []proto.Message{record.HardState, record.Snapshot, record.Entries[0], record.Entries[2]} {
		encoded, err := proto.Marshal(value)
		check(t, err)
		if copies := bytes.Count(contents, encoded); copies != 1 {
			t.Fatalf("the file has %d copies of %v, want one", copies, value)
		}
		// The first is in the checksum.
		for _, offset := range []int{-1, 0, random.IntN(len(encoded)), len(encoded) - 1} {
			damaged := bytes.Clone(contents)
			damaged[bytes.Index(contents, encoded)+offset] ^= 1 << random.IntN(8)
			check(t, os.WriteFile(path, damaged, 0o600))
			expectRefusal(t, path, "fails its checksum")
		}
	}
}

func TestBoltFindsAGapInTheLog(t *testing.T) {
	for _, index := range []uint64{11, 12} {
		path, _ := sampleFile(t, func(tx *bbolt.Tx) error { return tx.Bucket(logBucket).Delete(entryKey(index)) })
		expectRefusal(t, path, fmt.Sprintf("entry %d is missing", index))
	}
}

func TestBoltReportsDamagedPagesWithoutAPanic(t *testing.T) {
	path, contents := sampleFile(t, nil)
	clear(contents[2*os.Getpagesize():]) // all but the two meta pages
	check(t, os.WriteFile(path, contents, 0o600))
	expectRefusal(t, path, "damaged")
}

func TestBoltRefusesANewerFormatAndLeavesItAlone(t *testing.T) {
	path, before := sampleFile(t, func(tx *bbolt.Tx) error { return tx.Bucket(stateBucket).Put(formatKey, []byte{formatVersion + 1}) })
	for range 2 { // a lock left behind would fail the second in another way
		expectRefusal(t, path, "run a newer Warren")
	}
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, before) {
		t.Errorf("the file has changed (%v)", err)
	}
}

func TestBoltFindsAFlippedBitInAKey(t *testing.T) {
	path, contents := sampleFile(t, nil)
	contents[bytes.Index(contents, hardStateKey)] ^= 1
	check(t, os.WriteFile(path, contents, 0o600))
	expectRefusal(t, path, "damaged")
}

package consensus

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/storage/disk"
)

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openUnsynced spares the tests their syncs: no power is cut here.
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

func load(t rapid.TB, directory disk.Directory) (Record, []error) {
	t.Helper()
	files := NewFiles(directory)
	stored, err := files.Load()
	check(t, err)
	return stored, files.Damage
}

// filled returns files that have had some changes, and the state that those come to.
func filled(t *rapid.T) (*disk.Memory, Record) {
	directory, model, log := disk.NewMemory(), &MemoryDisk{}, &raftLog{}
	files := NewFiles(directory)
	check(t, files.Open(false))
	for range rapid.IntRange(1, 12).Draw(t, "saves") {
		var changes []Record
		for range rapid.IntRange(1, 3).Draw(t, "changes") {
			changes = append(changes, log.drawChange(t))
		}
		if rapid.IntRange(0, 9).Draw(t, "large") == 0 && len(changes[0].Entries) > 0 {
			changes[0].Entries[0].Data = make([]byte, minRoom/2)
		}
		check(t, errors.Join(files.Save(changes), model.Save(changes)))
		if rapid.IntRange(0, 5).Draw(t, "restart") == 0 {
			files = NewFiles(directory)
			check(t, files.Open(true))
		}
	}
	return directory, model.stored
}

func TestFilesKeepWhatWasSavedThroughAPowerCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		directory, want := filled(t)
		got, _ := load(t, directory.PowerCut(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))))
		if !sameRecord(got, want) || got.Partial {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// harm flips a bit that matters, cuts a file short or removes it.
func harm(t *rapid.T, directory *disk.Memory, name string) {
	data, err := NewFiles(directory).read(name)
	check(t, err)
	file, err := directory.Open(name)
	check(t, err)
	switch rapid.IntRange(0, 4).Draw(t, "harm") {
	case 0:
		check(t, directory.Remove(name))
	case 1:
		check(t, file.Resize(int64(rapid.IntRange(1, min(len(data)-1, 8<<10)).Draw(t, "size"))))
	default:
		var used []int
		for at := range min(len(data), 16<<10) {
			if data[at] != 0 {
				used = append(used, at)
			}
		}
		at := rapid.SampledFrom(used[:len(used)-4]).Draw(t, "byte") // the seal's own checksum proves nothing of its own
		_, err = file.WriteAt([]byte{data[at] ^ 1<<rapid.IntRange(0, 7).Draw(t, "bit")}, int64(at))
		check(t, err)
	}
}

func TestDamageToOneFileIsFoundAndCostsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		directory, want := filled(t)
		name := rapid.SampledFrom([]string{LogFile, MirrorFile}).Draw(t, "file")
		harm(t, directory, name)
		if got, damage := load(t, directory); !sameRecord(got, want) || got.Partial || len(damage) != 1 || !strings.Contains(damage[0].Error(), name) {
			t.Fatalf("got %v and %v, want %v", got, damage, want)
		}
		check(t, NewFiles(directory).Open(true))
		if got, damage := load(t, directory); !sameRecord(got, want) || damage != nil {
			t.Fatalf("after the repair: %v and %v", got, damage)
		}
	})
}

func TestALossIsKnownUntilASnapshot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		directory, want := filled(t)
		harm(t, directory, LogFile)
		harm(t, directory, MirrorFile)
		files := NewFiles(directory)
		check(t, files.Open(true))
		if got, _ := load(t, directory); !got.Partial && !sameRecord(got, want) {
			t.Fatalf("got %v, want %v or word of the loss", got, want)
		}
		check(t, files.Save([]Record{{Snapshot: &pb.Snapshot{}, Restart: true}}))
		if got, _ := load(t, directory); got.Partial {
			t.Fatal("the loss outlasted a snapshot")
		}
	})
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	directory := disk.NewMemory()
	newer := fileHeader{Magic: fileMagic, Version: formatVersion + 1}.encode()
	file, err := directory.Create(LogFile)
	check(t, err)
	_, err = file.WriteAt(newer, 0)
	check(t, err)
	files := NewFiles(directory)
	if err := files.Open(true); err == nil || !strings.Contains(err.Error(), LogFile+": it has format version 2") {
		t.Errorf("got %v", err)
	}
	if data, _ := files.read(LogFile); !slices.Equal(data, newer) {
		t.Error("the file has changed")
	}
}

// appended has a batch for each of four entries, behind the first.
func appended(t *testing.T) (directory *disk.Memory, overwrite func(name string, batch int64, data []byte)) {
	directory = disk.NewMemory()
	files := NewFiles(directory)
	check(t, files.Open(false))
	for index := range uint64(4) {
		check(t, files.Save([]Record{{Entries: []*pb.Entry{{Index: new(index + 1)}}}}))
	}
	return directory, func(name string, batch int64, data []byte) {
		file, err := directory.Open(name)
		check(t, err)
		_, err = file.WriteAt(data, (1+batch)*alignment)
		check(t, err)
	}
}

func TestFilesWithDifferentBadBatchesMendEachOther(t *testing.T) {
	directory, overwrite := appended(t)
	overwrite(LogFile, 1, make([]byte, alignment))
	overwrite(MirrorFile, 3, make([]byte, alignment))
	if got, damage := load(t, directory); len(got.Entries) != 4 || got.Partial || len(damage) != 2 {
		t.Fatalf("got %v and %v", got, damage)
	}
}

// The mirror is not synced, so a power cut can leave it sealed at an earlier batch.
func TestAMirrorThatIsBehindDoesNotHideWhatTheLogHasLost(t *testing.T) {
	for bad, wantPartial := range map[int64]bool{1: false, 3: true} {
		directory, overwrite := appended(t)
		data, err := NewFiles(directory).read(MirrorFile)
		check(t, err)
		mirror, err := readFile(data, nil)
		check(t, err)
		overwrite(MirrorFile, 3, append(mirror.header.appendBatch(nil, nil, 4*alignment), make([]byte, 2*alignment)...))
		overwrite(LogFile, bad, make([]byte, alignment))
		if got, _ := load(t, directory); got.Partial != wantPartial || !got.Partial && len(got.Entries) != 4 {
			t.Errorf("with batch %d of the log bad: %v", bad, got)
		}
	}
}

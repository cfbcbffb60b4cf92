package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

func (r *rig) files(prefix string) []string {
	names, _ := r.disk.List()
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (r *rig) restart() (*rig, error) {
	r.loop.Do(func() { r.store.Flush(func() {}) })
	r.simulation.Run(100 * time.Millisecond)
	return recoverRig(r.t, 1, r.disk, false)
}

func TestSpaceFollowsLiveData(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	r.publish(1, 1000, 100)
	if used := r.disk.Used(); used < 100_000 {
		t.Fatalf("1000 messages take %d bytes", used)
	}
	if int(r.store.memory.Load()) > 2*tinySizes.Memory {
		t.Errorf("the backlog takes %d bytes of memory", int(r.store.memory.Load()))
	}
	// One message in fifty stays, so only compaction can return the space.
	for first := message.ID(0); first < 1000; first += 50 {
		r.settle(1, first+1, first+50)
	}
	r.simulation.Run(time.Minute)
	if used := r.disk.Used(); used > tinySizes.JournalFile+20*200 {
		t.Errorf("20 messages take %d bytes in %v", used, r.files(""))
	}
	if got, _ := r.read(1, 500); !bytes.Equal(got, content(1, 500, 1, 100)) {
		t.Errorf("a compacted message reads %q", got)
	}
	r.loop.Do(func() { r.store.Drop(1) })
	r.simulation.Run(time.Minute)
	if files := r.files(segmentPrefix); len(files) > 0 || int(r.store.memory.Load()) != 0 || r.store.cached.Load() != 0 {
		t.Errorf("a dropped queue leaves %v, %d bytes held and %d cached", files, int(r.store.memory.Load()), r.store.cached.Load())
	}
}

func TestMessageConsumedInTimeIsWrittenOnce(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	r.disk.BeforeChange = func(operation, name string) error {
		if strings.HasPrefix(name, segmentPrefix) {
			t.Errorf("%s of %s", operation, name)
		}
		return nil
	}
	for id := range message.ID(500) {
		r.publish(1, 1, 100)
		r.settle(1, id, id+1)
	}
	if files := r.files(journalPrefix); len(files) > keptFiles+2 {
		t.Errorf("the journal has grown to %v", files)
	}
}

func flipByte(name string, offset int64, directory *disk.Memory) error {
	return withFile(directory.Open, name, func(file disk.File) error {
		one := []byte{0}
		_, readErr := file.ReadAt(one, offset)
		_, err := file.WriteAt([]byte{one[0] ^ 4}, offset)
		return errors.Join(readErr, err)
	})
}

func TestFailedSyncIsFatalAndConfirmsNothing(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	broken := errors.New("input/output error")
	r.disk.BeforeChange = func(operation, _ string) error {
		if operation == "sync" {
			return broken
		}
		return nil
	}
	r.publish(1, 5, 10)
	if synced := r.store.Copy(1).Synced(); !errors.Is(r.fatal, broken) || synced != 0 {
		t.Errorf("fatal error %v, synced up to %d", r.fatal, synced)
	}
}

func TestFailedSpillPausesPublishesAndLosesNothing(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	r.disk.BeforeChange = func(operation, name string) error {
		if operation == "write" && strings.HasPrefix(name, segmentPrefix) {
			return errors.New("no space left on device")
		}
		return nil
	}
	r.publish(1, 200, 100)
	if r.store.Pressure() != Behind {
		t.Fatalf("pressure is %d", r.store.Pressure())
	}
	r.disk.BeforeChange = nil
	r.simulation.Run(2 * retryDelay)
	if r.store.Pressure() != Relaxed {
		t.Errorf("pressure is still %d", r.store.Pressure())
	}
	for id := range message.ID(200) {
		if got, _ := r.read(1, id); !bytes.Equal(got, content(1, id, 1, 100)) {
			t.Fatalf("message %d reads %q", id, got)
		}
	}
}

func TestLowDiskClearsByItself(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	r.disk.Capacity = 40_000
	r.publish(1, 400, 100)
	if r.store.Pressure() != DiskLow {
		t.Fatalf("pressure is %d with %d bytes free", r.store.Pressure(), r.store.DiskFree())
	}
	r.settle(1, 0, 400)
	if !r.simulation.RunUntil(time.Minute, func() bool { return r.store.Pressure() == Relaxed }) {
		t.Errorf("pressure is still %d", r.store.Pressure())
	}
}

func TestStateSurvivesRetirementAndRestart(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	batch := queuelog.Origin{Node: 3, Boot: 4, Number: 9}
	r.append(1, queuelog.Entry{Kind: queuelog.Publish, Safe: true, Origin: batch, IDs: message.One(0), Messages: content(1, 0, 1, 5)})
	r.append(1, queuelog.Entry{Kind: queuelog.Mark, Safe: true, Mark: 64})
	r.publish(2, 3, 5)
	r.loop.Do(func() { r.store.SetAside(2) })
	r.publish(2, 300, 100)
	r, err := r.restart()
	if err != nil {
		t.Fatal(err)
	}
	c := r.store.Copy(1)
	if c.Origin(3, 4) != batch || c.Origin(3, 5).Number != 0 {
		t.Errorf("the origins are %v", c.origins)
	}
	if c.Mark(0) != 64 {
		t.Errorf("the mark is %d", c.Mark(0))
	}
	if r.append(1, queuelog.Entry{Kind: queuelog.Marker, Safe: true}); c.Mark(0) != 1 {
		t.Errorf("a new epoch leaves the mark at %d, past the log's end", c.Mark(0))
	}
	if got, _ := r.read(FirstSetAside, 2); !bytes.Equal(got, content(2, 2, 1, 5)) || r.store.Copy(2).Live().Len() != 300 {
		t.Errorf("the copy set aside reads %q, and its old id has %d messages", got, r.store.Copy(2).Live().Len())
	}
}

func TestLargeMessageIsStoredWithoutACopy(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	const size = 5 << 20
	large := content(1, 1, 1, size)
	r.publish(1, 1, 100)
	r.append(1, queuelog.Entry{Kind: queuelog.Publish, Safe: true, IDs: message.One(1), Messages: large, Constant: true})
	r.loop.Do(func() {
		if held, _ := r.store.Copy(1).Read(1); &held[0] != &large[0] {
			t.Error("the subqueue has a copy")
		}
	})
	r.publish(1, 1, size)
	for _, place := range []string{"the journal", "a segment"} {
		r.simulation.Run(10 * time.Millisecond)
		restarted := newRig(t, 1, r.disk.PowerCut(r.simulation.Random))
		for id, padding := range []int{100, size, size} {
			if got, _ := restarted.read(1, message.ID(id)); !bytes.Equal(got, content(1, message.ID(id), 1, padding)) {
				t.Errorf("message %d has %d bytes in %s; %s", id, len(got), place, restarted.log.String())
			}
		}
		r.simulation.Run(time.Minute)
	}
}

package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

func shorten(name string, d *disk.Memory) error {
	return withFile(d.Open, name, func(file disk.File) error { return file.Resize(200) })
}

func remove(name string, d *disk.Memory) error { return d.Remove(name) }

func flip(offset int64) func(string, *disk.Memory) error {
	return func(name string, d *disk.Memory) error { return flipByte(name, offset, d) }
}

// backlog has segments, full journal files, and a few batches in the newest.
func backlog(t *testing.T) *rig {
	r := newRig(t, 1, disk.NewMemory())
	r.publish(1, 200, 100)
	for r.store.journal.end < 4*tinySizes.Alignment || r.store.journal.end > tinySizes.JournalFile/2 {
		r.publish(1, 1, 100)
	}
	r.simulation.Run(100 * time.Millisecond)
	return r
}

// intact reads every live message, requires it to be right or reported, and counts the right ones.
func (r *rig) intact() (count int) {
	r.t.Helper()
	for _, ids := range slices.Clone(r.store.Copy(1).Live().Ranges()) {
		for id := ids.First; id < ids.End; id++ {
			if got, ok := r.read(1, id); ok && bytes.Equal(got, content(1, id, 1, 100)) {
				count++
			} else if ok || !r.damaged.Overlaps(message.One(id)) {
				r.t.Fatalf("message %d reads %q, and is not reported", id, got)
			}
		}
	}
	return count
}

func TestDamageIsNamedAndTheRestIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		prefix string
		newest bool
		harm   func(string, *disk.Memory) error
		want   string
	}{
		"oldest journal file missing": {journalPrefix, false, remove, "missing"},
		"newest journal file missing": {journalPrefix, true, remove, "missing"},
		"journal file short":          {journalPrefix, true, shorten, "200 of its"},
		"bit in an old batch":         {journalPrefix, false, flip(150), "checksum"},
		"bit in a recent batch":       {journalPrefix, true, flip(150), "checksum"},
		"bit in a header":             {journalPrefix, true, flip(20), "checksum"},
		"bit in the version":          {journalPrefix, true, flip(8), "checksum"},
		"segment missing":             {segmentPrefix, false, remove, "missing"},
		"segment short":               {segmentPrefix, false, shorten, "200 of its"},
	} {
		t.Run(name, func(t *testing.T) {
			r := backlog(t)
			published, files := r.store.Copy(1).Live().Len(), r.files(test.prefix)
			if test.newest {
				slices.Reverse(files)
			}
			if err := test.harm(files[0], r.disk); err != nil {
				t.Fatal(err)
			}
			// Until the catalog has been told, each start must find it again.
			for range 2 {
				r = newRig(t, 1, r.disk)
				if log := r.log.String(); !strings.Contains(log, test.want) || !strings.Contains(log, files[0]) {
					t.Errorf("got %q, want %q about %s", log, test.want, files[0])
				}
				// A damaged segment is mended in place, so its copy keeps its log.
				inJournal := test.prefix == journalPrefix
				if doubtful, all := r.store.Doubtful(); (len(doubtful) == 1) != inJournal || all != inJournal {
					t.Errorf("doubtful are %v; all: %v", doubtful, all)
				}
				if c := r.store.Copy(1); (c.Mark(0) == c.NextID(0)) != inJournal || (c.Last().Index == 0) != inJournal {
					t.Errorf("the copy is trusted up to %v, with the mark at %d of %d", c.Last(), c.Mark(0), c.NextID(0))
				}
				if kept := r.intact(); kept < published/2 {
					t.Errorf("only %d of %d messages are kept", kept, published)
				}
				r.simulation.Run(3 * sweepInterval)
			}
			r.loop.Do(r.store.Reported)
			r.simulation.Run(3 * sweepInterval)
			if _, all := newRig(t, 1, r.disk).store.Doubtful(); all || r.fatal != nil {
				t.Errorf("after the report, the journal is damaged: %v; fatal: %v", all, r.fatal)
			}
		})
	}
}

func TestUnusableDirectoryIsRefusedAndLeftAlone(t *testing.T) {
	r := backlog(t)
	newest := slices.Max(r.files(journalPrefix))
	if err := errors.Join(flipByte(newest, 8, r.disk), flipByte(newest, 20, r.disk)); err != nil {
		t.Fatal(err)
	}
	r.disk.BeforeChange = func(operation, name string) error {
		t.Errorf("recovery went on to %s %s", operation, name)
		return nil
	}
	if _, err := recoverRig(t, 1, r.disk, false); err == nil || !strings.Contains(err.Error(), newest+" has format version 5") {
		t.Errorf("with a newer format: %v", err)
	}
	if _, err := recoverRig(t, 1, disk.NewMemory(), false); !errors.Is(err, ErrDamaged) {
		t.Errorf("with no journal at all: %v", err)
	}
}

func TestDamagedBlockCostsOnlyItsOwnMessages(t *testing.T) {
	for _, offset := range []int64{0, 8, segmentHeaderSize + 5, segmentHeaderSize + 9, 60} {
		r := backlog(t)
		if err := flipByte(r.files(segmentPrefix)[0], offset, r.disk); err != nil {
			t.Fatal(err)
		}
		lost := r.store.Copy(1).Live().Len() - r.intact()
		if inBlock := offset >= segmentHeaderSize; lost != r.damaged.Len() || lost > 4 || inBlock != (lost > 0) {
			t.Errorf("a bit at offset %d cost %d messages, and %d are reported", offset, lost, r.damaged.Len())
		}
	}
}

// failReads has the device fail on one byte of a file.
func failReads(d *disk.Memory, bad string, at int64) {
	d.BeforeRead = func(name string, offset, end int64) error {
		if name == bad && offset <= at && at < end {
			return syscall.EIO
		}
		return nil
	}
}

func TestReadErrorInTheJournalIsDamageWhereverItMayHideABatch(t *testing.T) {
	roomy := tinySizes
	roomy.Alignment, roomy.JournalFile = pageSize, 64*pageSize
	for page, want := range map[int64]bool{0: true, 2: true, 5: true, 6: true, 7: false, 40: false} {
		options := Options{Sizes: roomy, Directory: disk.NewMemory(), Fresh: true}
		directory := options.Directory.(*disk.Memory)
		r, err := recoverRigWith(t, 1, directory, options)
		if err != nil {
			t.Fatal(err)
		}
		r.publish(1, 5, 100) // on pages 1 to 5, with the trailer on the next
		r.simulation.Run(100 * time.Millisecond)
		failReads(directory, fileName(journalPrefix, 1), page*pageSize)
		if r, err = recoverRigWith(t, 1, directory, options); err != nil {
			t.Fatalf("page %d: %v", page, err)
		}
		_, damaged := r.store.Doubtful()
		if named := strings.Contains(r.log.String(), "input/output error"); damaged != want || named != want || r.store.Copy(1).Held().Len() < 4 {
			t.Errorf("page %d: damaged is %v, with %d messages and the log %q", page, damaged, r.store.Copy(1).Held().Len(), r.log.String())
		}
	}
}

func TestSegmentThatTheDeviceCannotReadIsTriedAgain(t *testing.T) {
	r := backlog(t)
	live := r.store.Copy(1).Live().Len()
	failReads(r.disk, r.files(segmentPrefix)[0], 60)
	if intact, damage := r.intact(), r.store.Copy(1).Damage(); intact == live || damage.Passing.Len() != live-intact {
		t.Fatalf("%d of %d are intact, and %d wait for the device", intact, live, damage.Passing.Len())
	}
	r.disk.BeforeRead = nil
	r.simulation.Run(time.Minute)
	if r.damaged.Clear(); r.intact() != live {
		t.Errorf("%v are still damaged", r.damaged.Ranges())
	}
}

func TestMendedSegmentIsWrittenAnew(t *testing.T) {
	r := backlog(t)
	r.simulation.Run(time.Minute)
	if err := remove(r.files(segmentPrefix)[0], r.disk); err != nil {
		t.Fatal(err)
	}
	r.intact()
	for _, ids := range slices.Clone(r.damaged.Ranges()) {
		for id := ids.First; id < ids.End; id++ {
			r.loop.Do(func() { r.store.Copy(1).Mend(message.One(id), content(1, id, 1, 100)) })
			r.simulation.Run(time.Millisecond)
		}
	}
	r.simulation.Run(time.Minute)
	live := r.store.Copy(1).Live().Len()
	if checked, err := Check(r.disk, 7); r.damaged.Len() == 0 || err != nil || len(checked.Findings) > 0 || newRig(t, 1, r.disk).intact() != live {
		t.Errorf("after %d were mended: %+v and %v", r.damaged.Len(), checked, err)
	}
}

// After a failed sync, Linux keeps the pages for readers and never writes them.
func TestBatchWhoseSyncFailedIsWrittenAgainAtTheNextStart(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	r.disk.BeforeChange = func(operation, _ string) error {
		if operation == "sync" {
			return syscall.EIO
		}
		return nil
	}
	r.publish(1, 1, 10)
	var changes []string
	r.disk.BeforeChange = func(operation, name string) error {
		changes = append(changes, operation+" "+name)
		return nil
	}
	newRig(t, 1, r.disk)
	if name := fileName(journalPrefix, 1); len(changes) < 2 || changes[0] != "write "+name || changes[1] != "sync "+name {
		t.Errorf("the start began with %q", changes)
	}
}

func TestSegmentWriteThatTheSystemHasDroppedIsFoundBeforeTheJournalRetires(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	r.disk.BeforeChange = func(operation, name string) error {
		if operation != "sync" || !strings.HasPrefix(name, segmentPrefix) {
			return nil
		}
		return withFile(r.disk.Open, name, func(file disk.File) error {
			size, _ := file.Size()
			_, err := file.WriteAt(make([]byte, size), 0)
			return err
		})
	}
	count := 0
	for ; r.fatal == nil && count < 200; count++ {
		r.publish(1, 1, 100)
	}
	r.loop.Stop()
	r.disk.BeforeChange = nil
	if kept := newRig(t, 1, r.disk).intact(); r.fatal == nil || kept < count-1 {
		t.Errorf("the fatal error is %v, and %d of %d messages are kept", r.fatal, kept, count)
	}
}

func TestReserveMakesRoomForAJournalThatIsCopiedOnWrite(t *testing.T) {
	options := Options{Sizes: tinySizes, Directory: disk.NewMemory(), Fresh: true}
	options.Reserve = options.JournalFile
	r, err := recoverRigWith(t, 1, options.Directory.(*disk.Memory), options)
	if err != nil {
		t.Fatal(err)
	}
	r.disk.Capacity = r.disk.Used()
	r.disk.BeforeChange = func(operation, _ string) error {
		if free, _ := r.disk.Free(); operation == "write" && free == 0 {
			return syscall.ENOSPC
		}
		return nil
	}
	r.publish(1, 1, 10)
	if r.simulation.Run(time.Second); r.store.Copy(1).Synced() != 1 || r.store.Pressure() != DiskLow {
		t.Errorf("synced up to %d, with pressure %d", r.store.Copy(1).Synced(), r.store.Pressure())
	}
}

package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/disk"
	"github.com/warrenmq/warren/internal/message"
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
				if doubtful, all := r.store.Doubtful(); len(doubtful) != 1 || all != (test.prefix == journalPrefix) {
					t.Errorf("doubtful are %v; all: %v", doubtful, all)
				}
				if c := r.store.Copy(1); c.Mark(0) != c.NextID(0) || c.Last().Index != 0 {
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

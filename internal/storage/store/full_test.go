package store

import (
	"bytes"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A fullDisk has another program on it that takes every byte which the store does not hold.
type fullDisk struct {
	*disk.Memory
	full, spilled bool
}

type fullFile struct {
	disk.File
	disk *fullDisk
}

func (d *fullDisk) Free() (int64, error) {
	if d.full {
		return 0, nil
	}
	return d.Memory.Free()
}

func (d *fullDisk) Create(name string) (disk.File, error) {
	d.spilled = d.spilled || d.full && strings.HasPrefix(name, segmentPrefix)
	file, err := d.Memory.Create(name)
	return fullFile{file, d}, err
}

func (d *fullDisk) Open(name string) (disk.File, error) {
	file, err := d.Memory.Open(name)
	return fullFile{file, d}, err
}

func (f fullFile) refuses(end int64) bool {
	size, _ := f.Size()
	return f.disk.full && end > size
}

func (f fullFile) Resize(size int64) error {
	if f.refuses(size) {
		return syscall.ENOSPC
	}
	return f.File.Resize(size)
}

func (f fullFile) WriteAt(data []byte, offset int64) (int, error) {
	if f.refuses(offset + int64(len(data))) {
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(data, offset)
}

// A file of these has 512 pages.
var fullSizes = Sizes{JournalFile: 64 << 10, Alignment: 128, Segment: 32 << 10, Block: 512, Memory: 1 << 20, Cache: 4096, Reserve: 80 << 10}

func (d *fullDisk) start(t *testing.T) *rig {
	t.Helper()
	r, err := recoverRigWith(t, 1, d.Memory, Options{Sizes: fullSizes, Directory: d, Fresh: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// expectFlushed requires that the journal has room for all that it has been given.
func (r *rig) expectFlushed() {
	r.t.Helper()
	flushed := false
	r.loop.Do(func() { r.store.Flush(func() { flushed = true }) })
	if !r.simulation.RunUntil(time.Minute, func() bool { return flushed }) {
		r.t.Fatalf("the journal is stuck, with %v\n%s", r.files(""), &r.log)
	}
}

func (r *rig) expectLive(first, end message.ID, padding int) {
	r.t.Helper()
	if live := r.store.Copy(1).Live(); live.Len() != int(end-first) || r.store.journalDamaged {
		r.t.Fatalf("live are %v, want %d up to %d\n%s", live.Ranges(), first, end, &r.log)
	}
	for id := first; id < end; id++ {
		if got, _ := r.read(1, id); !bytes.Equal(got, content(1, id, 1, padding)) {
			r.t.Fatalf("message %d reads %q", id, got)
		}
	}
}

// fillUnder publishes a backlog in one go, and fills the disk before any of it is in a segment.
func fillUnder(t *testing.T, count, padding int) (*fullDisk, *rig) {
	d := &fullDisk{Memory: disk.NewMemory()}
	r := d.start(t)
	r.publishAtOnce(1, count, padding)
	r.expectFlushed()
	d.full = true
	r.simulation.Run(diskCheckInterval)
	return d, r
}

func TestSlowAcksGoOnOnAFullDisk(t *testing.T) {
	const count, acked = 2500, 2400
	d, r := fillUnder(t, count, 0)
	for id := range message.ID(acked) {
		r.settle(1, id, id+1)
		r.simulation.Run(time.Second)
	}
	if r.expectFlushed(); d.spilled {
		t.Error("a spill was begun with no room for it")
	}
	d.start(t).expectLive(acked, count, 0)
}

// The oldest file's messages stay, and are too many to carry forward.
func TestAcksGatherInTheLastFileOfAFullDisk(t *testing.T) {
	d := &fullDisk{Memory: disk.NewMemory()}
	r := d.start(t)
	const count = 2000
	r.publishAtOnce(2, 1, int(fullSizes.JournalFile)-500)
	r.publishAtOnce(1, count, 0)
	r.expectFlushed()
	d.full = true
	r.simulation.Run(diskCheckInterval)
	for id := range message.ID(count - 1) {
		r.settle(1, id, id+1)
		r.simulation.Run(5 * time.Millisecond)
	}
	r.expectFlushed()
	// Each start goes on in that file.
	for range 3 {
		r = d.start(t)
		r.expectLive(count-1, count, 0)
		r.publish(3, 1, 0)
		r.expectFlushed()
	}
	if held := d.start(t).store.Copy(3).Live().Len(); held != 3 {
		t.Errorf("%d of 3 messages outlive the restarts", held)
	}
}

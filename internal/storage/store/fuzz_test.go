package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"math"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/test/fuzzing"
)

// FuzzJournal recovers from two files with right checksums around any records, of which the second has any header.
// Recovery may refuse. If it does not, every live message can be read or is reported as damaged.
func FuzzJournal(f *testing.F) {
	ids := message.Range{First: 0, End: 2}
	var live message.Set
	live.Add(ids)
	two := slices.Concat(content(1, 0, 1, 0), content(1, 1, 1, 0))
	short := func(kind recordKind, numbers ...int) []byte {
		return appendRecord(nil, kind, varint.AppendUint(nil, numbers...), nil)
	}
	entry := func(e queuelog.Entry) []byte {
		return appendRecord(nil, recordEntry, e.AppendHead([]byte{1, 1}), e.Messages)
	}
	at := func(index queuelog.Index) queuelog.Position { return queuelog.Position{Epoch: 1, Index: index} }
	publish := entry(queuelog.Entry{Position: at(1), Kind: queuelog.Publish, IDs: ids, Messages: two})
	stored := appendBlock(appendSegmentHeader(nil, 1), 1, ids, two)
	c := &Copy{log: queuelog.PartialLog(at(1)), live: live, journaled: live, annotations: &queuelog.Annotations{}, subqueues: []*subqueue{{next: 2}}}
	carried := appendRecord(appendRecord(nil, recordCarried, []byte{1, 0}, two), recordCheckpoint, c.appendState([]byte{1}), nil)
	c.subqueues[0].segments = []*segment{{number: 1, ids: ids, length: int64(len(stored)), stored: 2}}
	c.pending = []pendingEntry{{Entry: queuelog.Entry{Position: at(2), Kind: queuelog.Settle, Subjects: live}}}
	reference := func(start, size int) []byte {
		again := queuelog.Entry{Position: at(1), Kind: queuelog.Publish, IDs: ids}
		return appendRecord(slices.Clone(publish), recordReference, varint.AppendUint(nil, start, size), again.AppendHead([]byte{2, 1}))
	}
	for _, records := range [][]byte{
		reference(len(publish)-len(two), len(two)),
		slices.Concat(entry(queuelog.Entry{Position: at(2), Kind: queuelog.Die, Subjects: live}), short(recordFinal, 1, 2)),
		slices.Concat(short(recordDistrust, 1), short(recordMove, 1, 2), short(recordDrop, 1), short(recordFlushed, 0)),
		slices.Concat(carried, short(recordRetire, 0, 2)),
		appendRecord(nil, recordCheckpoint, c.appendState([]byte{1}), nil),
		appendRecord(appendRecord(nil, recordFill, []byte{2, 1, 1, 0}, two), recordInstall, c.AppendImage([]byte{2}), nil),
		short(recordSealed, 0),
		// Malformed records, which must not be applied.
		reference(len(publish), 1000),
		reference(1000, 1),
		entry(queuelog.Entry{Position: at(1), Kind: queuelog.Die, Reason: message.ReasonCount}),
		entry(queuelog.Entry{Position: at(1), Kind: queuelog.Publish, IDs: ids, More: []message.Range{ids}}),
	} {
		f.Add(publish, records, uint64(1), int64(0), int64(0))
	}
	f.Add(publish, []byte{}, uint64(1), int64(1<<62), int64(0)) // a file that is said to end far behind its end
	f.Add(publish, []byte{}, uint64(1), int64(0), math.MaxInt64-tinySizes.Alignment)
	// Segments that are listed under another subqueue, and out of order.
	for _, listed := range []*subqueue{
		{next: message.Subqueue(1).Start(), segments: c.subqueues[0].segments},
		{segments: []*segment{{number: 1, ids: message.One(1)}, {number: 1, ids: message.One(0)}}},
	} {
		c.subqueues = []*subqueue{listed}
		f.Add([]byte{}, appendRecord(nil, recordCheckpoint, c.appendState([]byte{1}), nil), uint64(1), int64(0), int64(0))
	}

	f.Fuzz(func(t *testing.T, older, newer []byte, oldest uint64, endError, alignmentError int64) {
		directory := disk.NewMemory()
		header := fileHeader{Magic: journalMagic, Version: formatVersion, Number: 1, Oldest: 1, Alignment: tinySizes.Alignment, Salt: 7}
		end := putJournalFile(t, directory, header, 0, older)
		header.Number, header.Oldest, header.PreviousEnd = 2, oldest, end+endError
		putJournalFile(t, directory, header, alignmentError, newer)
		putFile(t, directory, fileName(segmentPrefix, 1), stored)

		simulation := loop.NewSimulation(1)
		r := &rig{t: t, simulation: simulation, loop: simulation.NewLoop(), disk: directory}
		var err error
		fuzzing.Bounded(t, len(older)+len(newer), func() {
			r.store, _, _, err = load(r.loop.Loop, Options{Sizes: tinySizes, Directory: directory, Log: slog.New(slog.DiscardHandler)})
		})
		if err != nil {
			if !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		r.store.observer = r
		for _, queue := range r.store.Queues() {
			for _, ids := range r.store.Copy(queue).Live().Ranges() {
				for _, id := range []message.ID{ids.First, ids.End - 1} {
					r.damaged.Clear()
					got, ok := r.read(queue, id)
					if count, whole := message.Count(got); ok && (count != 1 || !whole) || !ok && !r.damaged.Overlaps(message.One(id)) {
						t.Fatalf("queue %d, message %d: got %x, %v", queue, id, got, ok)
					}
				}
			}
		}
	})
}

func putFile(t *testing.T, directory disk.Directory, name string, data []byte) {
	err := withFile(directory.Create, name, func(file disk.File) error {
		_, err := file.WriteAt(data, 0)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// putJournalFile writes a file of one batch, and returns where that ends.
func putJournalFile(t *testing.T, directory disk.Directory, header fileHeader, alignmentError int64, records []byte) int64 {
	data := make([]byte, header.Alignment)
	data = append(data, header.finishBatch(append(make([]byte, batchHeaderSize), records...), header.Alignment)...)
	header.Size, header.Alignment = int64(len(data)), header.Alignment+alignmentError
	size, _ := binary.Encode(data, order, header) // there is room
	order.PutUint32(data[size:], checksum(data[:size]))
	putFile(t, directory, fileName(journalPrefix, header.Number), data)
	return int64(len(data))
}

// FuzzSegment reads a segment of three blocks. The middle one has a right checksum around any bytes, and a patch then lies anywhere.
// The reader and the scrub must agree, and a message is either the one that was written or reported as damaged.
func FuzzSegment(f *testing.F) {
	const count = 6
	pair := func(first message.ID) []byte {
		return slices.Concat(content(1, first, 1, 0), content(1, first+1, 1, 0))
	}
	f.Add(pair(2), uint16(0), []byte{}, uint16(0))
	f.Add(pair(2), uint16(segmentHeaderSize+4), []byte{0xff}, uint16(0))
	f.Add(pair(2), uint16(9), []byte{2}, uint16(30))
	f.Add([]byte(content(1, 2, 1, 0)), uint16(0), []byte{}, uint16(0)) // fewer messages than its header says

	f.Fuzz(func(t *testing.T, middle []byte, at uint16, patch []byte, cut uint16) {
		data, runs := appendSegmentHeader(nil, 1), [][]byte{pair(0), middle, pair(4)}
		for i, run := range runs {
			data = appendBlock(data, 1, message.Range{First: message.ID(2 * i), End: message.ID(2*i + 2)}, run)
		}
		g := &segment{number: 1, ids: message.Range{End: count}, length: int64(len(data))}
		copy(data[int(at)%len(data):], patch)
		directory := disk.NewMemory()
		r := newRig(t, 1, directory)
		putFile(t, directory, fileName(segmentPrefix, 1), data[:len(data)-int(cut)%len(data)])
		r.store.Copy(1).subqueue(0).segments = []*segment{g}

		r.store.Copy(1).live.Add(g.ids)

		var found inspection
		var err error
		fuzzing.Bounded(t, len(data), func() { found, err = inspectSegment(directory, g.number, g.length, g.ids) })
		if err != nil {
			return // a newer format
		}
		lost, err := found.lacks(r.store.Copy(1).Live(), g.ids), found.fault
		for id := range message.ID(count) {
			got, ok := r.read(1, id)
			isLost := lost.Overlaps(message.One(id))
			if ok == isLost || ok == r.damaged.Overlaps(message.One(id)) || isLost && err == nil {
				t.Fatalf("message %d: read is %v, reported are %v, and the scrub finds %v, %v", id, ok, r.damaged, lost, err)
			}
			if run := runs[id/2]; ok && !bytes.Equal(got, message.First(run[message.Span(run, int(id%2)):])) {
				t.Fatalf("message %d reads %q", id, got)
			}
		}
	})
}

package store

import (
	"encoding/binary"
	"errors"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// fileHeader starts a journal file, followed by its checksum.
type fileHeader struct {
	Magic   [8]byte
	Version uint32
	Number  uint64
	// Oldest is the oldest file that was needed when this one was begun.
	Oldest          uint64
	Size, Alignment int64
	// PreviousEnd is where the batches of the file before this one end.
	PreviousEnd int64
	Salt        uint64
}

// The end mark follows the header's checksum. It is where the synced batches ended at the last clean stop, with a checksum of its own.
var endMarkOffset = binary.Size(fileHeader{}) + 4

const endMarkSize = 12

// A batch starts with its length, the checksum of its records, and the
// checksum of those two, seeded with the salt, the file's number and the offset.
const batchHeaderSize = 12

// zeros is written ahead of small batches in a new file. Syncing space that
// has never been written costs a second trip to the device; this way a few
// dozen batches share it, and large batches are not written twice.
var zeros [256 << 10]byte

// trailerRecord is all that a trailer has.
var trailerRecord = appendRecord(nil, recordFlushed, []byte{0}, nil)

// journalFiles does the journal's I/O. It belongs to the journal's worker.
type journalFiles struct {
	directory disk.Directory
	current   disk.File
	header    fileHeader
	written   int64 // how far current has ever been written
	synced    int64 // where its synced batches end
	trailer   []byte
	end       disk.File
	endData   [journalEndSize]byte
	// These are also read by the loop.
	hasSpare, reserveSpent atomic.Bool
}

// write may be repeated after an error that is disk.Passing.
func (f *journalFiles) write(b *batch) error {
	if b.opens != nil && b.opens.Number != f.header.Number {
		if err := f.openOrSpend(*b.opens); err != nil {
			return err
		}
	}
	if !b.finished {
		f.header.fillBatchHeader(b.data, len(b.data)+len(b.tail), b.checksum(), b.offset)
		if b.finished = true; b.tail == nil {
			b.data = buffer.Append(b.data, f.header.padding(len(b.data)))
		}
	}
	end := b.offset
	for _, piece := range [][]byte{b.data, b.tail, f.header.padding(len(b.data) + len(b.tail))} {
		if len(piece) == 0 {
			continue
		}
		if err := f.overwrite(piece, end); err != nil {
			return err
		}
		end += int64(len(piece))
	}
	if end > f.written && end < f.header.Size && end-b.offset < int64(len(zeros)/8) {
		ahead := zeros[:min(int64(len(zeros)), f.header.Size-end)]
		if err := f.overwrite(ahead, end); err != nil {
			return err
		}
		f.written = end + int64(len(ahead))
	}
	if err := disk.Synced(f.current); err != nil {
		return err
	}
	f.synced = end
	// The next batch overwrites this one. Until then it shows that the last was whole, so that damage there cannot pass for a torn write.
	f.trailer = f.header.finishBatch(append(append(f.trailer[:0], zeros[:batchHeaderSize]...), trailerRecord...), end)
	if err := f.overwrite(f.trailer, end); err != nil {
		return err
	}
	return f.noteEnd()
}

// markEnd keeps the end away from the last batches, since one stroke can wipe those together with their trailer.
func (f *journalFiles) markEnd() error {
	mark := order.AppendUint64(nil, uint64(f.synced))
	if _, err := f.current.WriteAt(order.AppendUint32(mark, checksum(mark, f.header.Salt, f.header.Number)), int64(endMarkOffset)); err != nil {
		return err
	}
	return disk.Synced(f.current)
}

// finishBatch fills in a batch's header and pads it to whole pages, so that no
// write touches a page that an earlier sync covered.
func (h *fileHeader) finishBatch(data []byte, offset int64) []byte {
	h.fillBatchHeader(data, len(data), checksum(data[batchHeaderSize:], h.Number), offset)
	return buffer.Append(data, h.padding(len(data)))
}

func (h *fileHeader) fillBatchHeader(data []byte, size int, sum uint32, offset int64) {
	order.PutUint32(data, uint32(size))
	order.PutUint32(data[4:], sum)
	order.PutUint32(data[8:], checksum(data[:8], h.Salt, h.Number, uint64(offset)))
}

func (h *fileHeader) padding(size int) []byte {
	return zeros[:alignUp(int64(size), h.Alignment)-int64(size)]
}

// open makes the next file out of the spare. It gets its name only when it is
// whole and synced, so a short journal file is always damage.
func (f *journalFiles) open(header fileHeader) error {
	open, written := f.directory.Create, int64(0)
	if f.hasSpare.Load() {
		open, written = f.directory.Open, header.Size
	}
	file, err := open(spareName)
	if err != nil {
		return err
	}
	if err := f.install(file, header); disk.Full(err) {
		// Part of a file is of no use, and would keep the last free space.
		f.hasSpare.Store(false)
		return errors.Join(err, file.Close(), f.directory.Remove(spareName))
	} else if err != nil {
		return errors.Join(err, file.Close())
	}
	previous, previousHeader := f.current, f.header
	f.current, f.header, f.written, f.synced = file, header, written, 0
	if f.hasSpare.Store(false); previous == nil {
		return nil
	}
	// The seal lets recovery notice that the newest file is missing.
	seal := appendRecord(make([]byte, batchHeaderSize), recordSealed, []byte{0}, nil)
	if _, err = previous.WriteAt(previousHeader.finishBatch(seal, header.PreviousEnd), header.PreviousEnd); disk.Full(err) {
		err = nil // behind a full file it needs new space, and is not worth stopping for
	}
	return errors.Join(err, previous.Close())
}

func (f *journalFiles) install(file disk.File, header fileHeader) error {
	encoded, err := binary.Append(nil, order, header)
	if err != nil {
		return err
	}
	if err := file.Resize(header.Size); err != nil {
		return err
	}
	if _, err := file.WriteAt(order.AppendUint32(encoded, checksum(encoded)), 0); err != nil {
		return err
	}
	if err := disk.Synced(file); err != nil {
		return err
	}
	if err := f.directory.Rename(spareName, fileName(journalPrefix, header.Number)); err != nil {
		return err
	}
	return disk.Synced(f.directory)
}

// recycle keeps a retired file as the spare. Recovery ignores retired files, so this needs no sync.
func (f *journalFiles) recycle(number uint64) error {
	name := fileName(journalPrefix, number)
	if f.hasSpare.Load() {
		return ignoreMissing(f.directory.Remove(name))
	}
	err := f.directory.Rename(name, spareName)
	f.hasSpare.Store(err == nil)
	return ignoreMissing(err) // recovery has reported a missing file
}

func (f *journalFiles) removeSpare() error {
	if !f.hasSpare.Swap(false) {
		return nil
	}
	return f.directory.Remove(spareName)
}

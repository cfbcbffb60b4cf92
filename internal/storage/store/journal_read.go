package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// journalImage is a journal file read whole.
type journalImage struct {
	fileHeader
	path string
	data []byte
	// unreadable has the offsets of the pages that the device has failed to read, for the reason in failure.
	unreadable []int64
	failure    error
	// synced is how far the file is known to have been synced.
	synced int64
	// last is the offset of the last intact batch that records has found, and trailed says that it is a trailer.
	last    int64
	trailed bool
}

type record struct {
	kind recordKind
	body []byte
	// batch is all the records that were written with it.
	batch []byte
}

// readJournalFile may return what is left of a file together with an error.
func (s *Store) readJournalFile(number uint64) (*journalImage, error) {
	options, name := &s.options, fileName(journalPrefix, number)
	image := &journalImage{path: options.Directory.Path(name)}
	var size int64
	if err := withFile(options.Directory.Open, name, func(file disk.File) (err error) {
		if size, err = file.Size(); err == nil {
			image.data = make([]byte, size)
			_, image.unreadable, image.failure = readAround(file, image.data, 0)
		}
		return err
	}); err != nil {
		return nil, asDamage(image.path, err)
	}
	if s.lastEnd.file == number {
		image.synced = s.lastEnd.offset
	}
	if err := checkFormat(image.path, image.data, journalMagic); err != nil && !errors.Is(err, ErrDamaged) && !onlyVersionDiffers(image.data) {
		return nil, err
	}
	n, err := binary.Decode(image.data, order, &image.fileHeader)
	switch {
	case err != nil || size < int64(n)+4 || order.Uint32(image.data[n:]) != checksum(image.data[:n]) || image.Alignment <= 0 || image.Alignment > maxBatchSize:
		// The batches have checksums of their own, and all that those take is known.
		image.fileHeader = fileHeader{Number: number, Alignment: options.Alignment, PreviousEnd: unknownEnd, Salt: options.Salt}
		return image, image.fault("the header fails its checksum")
	case image.Number != number:
		return nil, damage(image.path, "it holds file %d", image.Number)
	case size < image.Size:
		return image, damage(image.path, "it has %d of its %d bytes", size, image.Size)
	}
	return image, nil
}

// fault names the device if that may be the cause.
func (m *journalImage) fault(format string, values ...any) error {
	if m.failure != nil {
		return deviceDamage(m.path, m.failure)
	}
	return damage(m.path, format, values...)
}

// onlyVersionDiffers tells a flipped bit in the version from a newer format, by the header's checksum.
func onlyVersionDiffers(data []byte) bool {
	size := binary.Size(fileHeader{})
	if len(data) < size+4 {
		return false
	}
	header := slices.Clone(data[:size])
	return slices.ContainsFunc([]uint32{formatVersion, extendedVersion}, func(version uint32) bool {
		order.PutUint32(header[len(journalMagic):], version)
		return order.Uint32(data[size:]) == checksum(header)
	})
}

// startsBatch reports whether an intact batch header is at an offset.
func (m *journalImage) startsBatch(offset int64) bool {
	if offset+batchHeaderSize > int64(len(m.data)) {
		return false
	}
	header := m.data[offset:]
	return order.Uint32(header) >= batchHeaderSize &&
		order.Uint32(header[8:]) == checksum(header[:8], m.Salt, m.Number, uint64(offset))
}

func (m *journalImage) batchAt(offset int64) ([]byte, bool) {
	if !m.startsBatch(offset) {
		return nil, false
	}
	rest := m.data[offset:]
	size := int(order.Uint32(rest))
	if size > len(rest) || order.Uint32(rest[4:]) != checksum(rest[batchHeaderSize:size], m.Number) {
		return nil, false
	}
	return rest[batchHeaderSize:size], true
}

// unknownEnd stands for the end of the newest file, which no other file records.
const unknownEnd = -1

// records returns the intact records before an offset, where their batches end, and the first damage.
func (m *journalImage) records(end int64) (records []record, offset int64, err error) {
	for offset = m.Alignment; end == unknownEnd || offset < end; {
		data, ok := m.batchAt(offset)
		if !ok && end == unknownEnd && m.isTail(offset) {
			break
		}
		if !ok && err == nil {
			err = m.fault("the batch at offset %d was synced and fails its checksum", offset)
		}
		if m.trailed = bytes.Equal(data, trailerRecord); ok {
			m.last = offset
		}
		if offset >= int64(len(m.data)) {
			break
		}
		for in := varint.NewReader(data); in.More(); {
			records = append(records, record{recordKind(in.Uint()), in.Bytes(), data})
		}
		offset = alignUp(offset+batchHeaderSize+int64(len(data)), m.Alignment)
	}
	return records, offset, err
}

// markedEnd is 0 if the node never stopped cleanly in this file.
func (m *journalImage) markedEnd() int64 {
	if len(m.data) < endMarkOffset+endMarkSize {
		return 0
	}
	mark := m.data[endMarkOffset:]
	if order.Uint32(mark[8:]) != checksum(mark[:8], m.Salt, m.Number) {
		return 0
	}
	return int64(order.Uint64(mark))
}

// isTail tells a torn write from damage. A batch is written only when all
// before it is synced, so any later batch proves that this one was whole.
func (m *journalImage) isTail(offset int64) bool {
	synced := max(m.synced, m.markedEnd())
	if offset < synced {
		return false
	}
	// What cannot be read may be a batch that was confirmed, unless a trailer shows that the journal ends before it.
	if n := len(m.unreadable); n > 0 && m.unreadable[n-1]+pageSize > offset && (!m.trailed || m.last != synced) {
		return false
	}
	for offset += m.Alignment; offset < int64(len(m.data)); offset += m.Alignment {
		if m.startsBatch(offset) {
			return false
		}
	}
	return true
}

// tornAt reports whether the file ends in a way that a crash in the middle of a write explains, and a disk that has lost a synced batch too.
func (m *journalImage) tornAt(end int64) bool {
	return m.startsBatch(end) || !m.trailed && m.last > max(m.synced, m.markedEnd(), m.Alignment)
}

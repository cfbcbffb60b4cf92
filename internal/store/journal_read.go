package store

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"

	"github.com/warrenmq/warren/internal/wire"
)

// journalImage is a journal file read whole.
type journalImage struct {
	fileHeader
	path string
	data []byte
}

type record struct {
	kind recordKind
	body []byte
	// batch is all the records that were written with it.
	batch []byte
}

// readJournalFile may return what is left of a file together with an error.
func readJournalFile(options *Options, number uint64) (*journalImage, error) {
	directory, name := options.Directory, fileName(journalPrefix, number)
	image := &journalImage{path: directory.Path(name)}
	file, err := directory.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damage(image.path, "the file is missing")
	} else if err != nil {
		return nil, err
	}
	size, err := file.Size()
	if err == nil {
		image.data = make([]byte, size)
		_, err = file.ReadAt(image.data, 0)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if err := checkFormat(image.path, image.data, journalMagic); err != nil && !errors.Is(err, ErrDamaged) && !onlyVersionDiffers(image.data) {
		return nil, err
	}
	n, err := binary.Decode(image.data, order, &image.fileHeader)
	switch {
	case err != nil || size < int64(n)+4 || order.Uint32(image.data[n:]) != checksum(image.data[:n]) || image.Alignment <= 0 || image.Alignment > maxBatchSize:
		// The batches have checksums of their own, and all that those take is known.
		image.fileHeader = fileHeader{Number: number, Alignment: options.Alignment, PreviousEnd: unknownEnd, Salt: options.Salt}
		return image, damage(image.path, "the header fails its checksum")
	case image.Number != number:
		return nil, damage(image.path, "it holds file %d", image.Number)
	case size < image.Size:
		return image, damage(image.path, "it has %d of its %d bytes", size, image.Size)
	}
	return image, nil
}

// onlyVersionDiffers tells a flipped bit in the version from a newer format, by the header's checksum.
func onlyVersionDiffers(data []byte) bool {
	size := binary.Size(fileHeader{})
	if len(data) < size+4 {
		return false
	}
	header := slices.Clone(data[:size])
	order.PutUint32(header[len(journalMagic):], formatVersion)
	return order.Uint32(data[size:]) == checksum(header)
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
			err = damage(m.path, "the batch at offset %d was synced and fails its checksum", offset)
		}
		if offset >= int64(len(m.data)) {
			break
		}
		for in := wire.NewReader(data); in.More(); {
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
	if offset < m.markedEnd() {
		return false
	}
	for offset += m.Alignment; offset < int64(len(m.data)); offset += m.Alignment {
		if m.startsBatch(offset) {
			return false
		}
	}
	return true
}

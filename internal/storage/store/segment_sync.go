package store

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// syncSegment syncs a segment, and reads back what was not synced before. The file was closed after that was written,
// and Linux may then forget that it has failed to store it. It has dropped the pages in that case.
func syncSegment(directory disk.Directory, g *segment) error {
	name := fileName(segmentPrefix, g.number)
	return withFile(directory.Open, name, func(file disk.File) error {
		if err := disk.Synced(file); err != nil {
			return err
		}
		const step = 256 << 10
		scratch := buffer.Get(step)[:step]
		defer buffer.Put(scratch)
		for offset := max(g.checked, segmentHeaderSize); offset < g.length; {
			size, lost := readBack(file, g, offset, scratch)
			if lost {
				return damage(directory.Path(name), "the write of the block at offset %d has not reached the disk", offset)
			} else if size == 0 {
				break // other damage is left to the next reader
			}
			offset += size
		}
		return nil
	})
}

// readBack returns the size of an intact block, or 0. A write that was lost has left a short file, or a page of zeros.
func readBack(file disk.File, g *segment, offset int64, scratch []byte) (size int64, lost bool) {
	header := scratch[:blockHeaderSize]
	if _, err := file.ReadAt(header, offset); err != nil {
		return 0, errors.Is(err, io.EOF)
	}
	size, _ = parseBlockHeader(header)
	if size < blockHeaderSize || offset+size > g.length {
		return 0, size == 0
	}
	want, got := order.Uint32(header), checksum(header[4:], g.number)
	for at := offset + blockHeaderSize; at < offset+size; at += int64(len(scratch)) {
		part := scratch[:min(int64(len(scratch)), offset+size-at)]
		if _, err := file.ReadAt(part, at); err != nil {
			return 0, errors.Is(err, io.EOF)
		}
		got = crc32.Update(got, castagnoli, part)
	}
	if got == want {
		return size, false
	}
	for at := offset / pageSize * pageSize; at < offset+size && !lost; at += pageSize {
		from := max(at, offset)
		page := scratch[:min(at+pageSize, g.length)-from]
		_, err := file.ReadAt(page, from)
		lost = err == nil && bytes.Equal(page, zeros[:len(page)])
	}
	return 0, lost
}

package store

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A segment is a file of one subqueue's messages, in blocks with ascending ids.
// Only the first length bytes count: a crash may leave anything behind them.
type segment struct {
	number uint64
	ids    message.Range
	length int64
	stored int // messages in it, dead or alive

	synced bool
	listed bool // in a checkpoint, so recovery expects the file
	sealed bool // it takes no more blocks
	busy   bool // the writer is working on it
	gone   bool
	// damage is nil unless some has been found. A mended segment has replaced a damaged one.
	damage *segmentDamage
	mended bool
	// checked is how much of the file is known to have reached the disk.
	checked int64
	// resume is where the last read ended, so that reading in order needs no index.
	resume      blockPlace
	liveAtSweep int
}

// blockPlace is an offset before which all ids are below id.
type blockPlace struct {
	id     message.ID
	offset int64
}

const (
	segmentLeadSize   = 16 // magic, version, checksum; every format begins so
	segmentHeaderSize = 28 // then the queue's id and its checksum
	blockHeaderSize   = 20 // checksum, size with this header, first id, count
)

func (s *Store) newSegment() *segment {
	s.nextSegment++
	return &segment{number: s.nextSegment}
}

func appendSegmentHeader(out []byte, queue ident.Queue) []byte {
	header := order.AppendUint32(segmentMagic[:], formatVersion)
	header = order.AppendUint64(order.AppendUint32(header, checksum(header)), uint64(queue))
	return buffer.Append(out, order.AppendUint32(header, checksum(header[segmentLeadSize:])))
}

// segmentQueue is the queue that a segment was written for, or 0 if its header does not tell.
func segmentQueue(data []byte) ident.Queue {
	const checked = segmentHeaderSize - 4
	if len(data) < segmentHeaderSize || order.Uint32(data[checked:]) != checksum(data[segmentLeadSize:checked]) {
		return 0
	}
	return ident.Queue(order.Uint64(data[segmentLeadSize:]))
}

// checkSegmentHeader tells a flipped bit in the version from a newer format, by the checksum.
func checkSegmentHeader(path string, data []byte) error {
	const checked = segmentLeadSize - 4
	if len(data) >= segmentLeadSize && order.Uint32(data[checked:]) == checksum(data[:checked]) {
		if err := checkFormat(path, data, segmentMagic); err != nil || segmentQueue(data) != 0 {
			return err
		}
	}
	return damage(path, "the header fails its checksum")
}

func appendBlock(out []byte, number uint64, ids message.Range, messages []byte) []byte {
	return append(appendBlockHeader(buffer.Grow(out, blockHeaderSize+len(messages)), number, ids, messages), messages...)
}

func appendBlockHeader(out []byte, number uint64, ids message.Range, messages []byte) []byte {
	start := len(out)
	out = order.AppendUint32(order.AppendUint32(out, 0), uint32(blockHeaderSize+len(messages)))
	out = order.AppendUint32(order.AppendUint64(out, uint64(ids.First)), uint32(ids.Len()))
	order.PutUint32(out[start:], crc32.Update(checksum(out[start+4:], number), castagnoli, messages))
	return out
}

func parseBlockHeader(header []byte) (size int64, ids message.Range) {
	ids.First = message.ID(order.Uint64(header[8:]))
	ids.End = ids.First + message.ID(order.Uint32(header[16:]))
	return int64(order.Uint32(header[4:])), ids
}

// intactBlock reports whether a block passes its checksum and has a message for each id.
func intactBlock(data []byte, number uint64, ids message.Range) bool {
	if order.Uint32(data) != checksum(data[4:], number) {
		return false
	}
	count, whole := message.Count(data[blockHeaderSize:])
	return whole && count == ids.Len()
}

// segmentRead is a job: read about size bytes of blocks, beginning with the
// one that ends above id, which is at or behind offset.
type segmentRead struct {
	number               uint64
	offset, length, size int64
	id                   message.ID
	// limit, unless 0, is the largest block to read. A larger one gives errLargeBlock.
	limit int64
}

var errLargeBlock = errors.New("the block is above the limit of this read")

// run returns verified blocks, the pooled buffer that they alias, and the offset behind them.
func (r segmentRead) run(directory disk.Directory) (blocks []block, data []byte, end int64, err error) {
	name := fileName(segmentPrefix, r.number)
	err = withFile(directory.Open, name, func(file disk.File) error {
		start, first, err := r.find(file, directory.Path(name))
		if err != nil {
			return err
		} else if r.limit > 0 && first > r.limit {
			return errLargeBlock
		}
		size := int(min(max(r.size, first), r.length-start))
		data = buffer.Get(size)[:size]
		n, _, _ := readAround(file, data, start) // what is unreadable fails its checksum
		if data = data[:n]; int64(n) < first {
			return io.EOF
		}
		end = start
		for rest := data; len(rest) >= blockHeaderSize; {
			size, ids := parseBlockHeader(rest)
			if size > int64(len(rest)) && end+size <= r.length {
				break
			}
			if size < blockHeaderSize || size > int64(len(rest)) || !intactBlock(rest[:size], r.number, ids) {
				if len(blocks) > 0 {
					break // the blocks before the damage are still good
				}
				return damage(directory.Path(name), "the block at offset %d fails its checksum", end)
			}
			blocks = append(blocks, block{ids: ids, data: rest[blockHeaderSize:size]})
			rest, end = rest[size:], end+size
		}
		return nil
	})
	if errors.Is(err, io.EOF) {
		err = damage(directory.Path(name), "it is shorter than its %d bytes", r.length)
	}
	return blocks, data, end, asDamage(directory.Path(name), err)
}

// find walks the block headers, and returns the offset and size of the wanted block.
func (r segmentRead) find(file disk.File, path string) (offset, size int64, err error) {
	header := make([]byte, segmentHeaderSize)
	read := func(size int, offset int64) error {
		if n, _, err := readAround(file, header[:size], offset); err != nil {
			return deviceDamage(path, err)
		} else if n < size {
			return io.EOF
		}
		return nil
	}
	if r.offset == 0 {
		if err := cmp.Or(read(segmentHeaderSize, 0), checkSegmentHeader(path, header)); err != nil {
			return 0, 0, err
		}
	}
	for offset = max(r.offset, segmentHeaderSize); offset+blockHeaderSize <= r.length; offset += size {
		if err := read(blockHeaderSize, offset); err != nil {
			return 0, 0, err
		}
		var ids message.Range
		if size, ids = parseBlockHeader(header); size < blockHeaderSize || offset+size > r.length {
			break
		}
		if ids.End > r.id {
			return offset, size, nil
		}
	}
	return 0, 0, damage(path, "no intact block holds message %d", r.id)
}

func withFile(open func(string) (disk.File, error), name string, use func(disk.File) error) error {
	file, err := open(name)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// writeSegment writes at an offset, making the file if that is 0.
func writeSegment(directory disk.Directory, number uint64, offset int64, pieces ...[]byte) error {
	open := directory.Open
	if offset == 0 {
		open = directory.Create
	}
	return withFile(open, fileName(segmentPrefix, number), func(file disk.File) error {
		for _, piece := range pieces {
			if _, err := file.WriteAt(piece, offset); err != nil {
				return err
			}
			offset += int64(len(piece))
		}
		return nil
	})
}

// remove deletes a segment's file. If that fails, the next recovery does it.
func (s *Store) remove(number uint64) {
	var err error
	s.writer.Submit(func() { err = s.options.Directory.Remove(fileName(segmentPrefix, number)) }, func() {
		if ignoreMissing(err) != nil {
			s.options.Log.Warn("cannot delete a segment", "error", err)
		}
	})
}

// remove goes through the main loop's writer, which may be syncing the segment.
func (c *Copy) remove(number uint64) { c.shard.loop.OnMain(func() { c.store.remove(number) }) }

func (c *Copy) removeAfterSync(numbers ...uint64) {
	for _, number := range numbers {
		c.shard.afterSync(func() { c.remove(number) })
	}
}

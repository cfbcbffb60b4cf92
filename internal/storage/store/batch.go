package store

import (
	"hash/crc32"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/varint"
)

const (
	// maxBatchSize splits a long wait for the disk into writes whose buffers are pooled.
	maxBatchSize = 4 << 20
	// chunkSize is how much of a batch's records a shard checksums at once, while they are in its core's cache.
	chunkSize = 16 << 10
)

// A batch is one write and one sync. Shards take room in it under the journal's mutex, and fill that room in parallel.
type batch struct {
	file   uint64
	offset int64
	data   []byte
	// tail is the end of a record that is too large to copy. It follows data, and nothing follows it.
	tail []byte
	// opens is set on the first batch of a file.
	opens *fileHeader
	// finished belongs to the worker.
	finished bool
	// unsynced is its part of the journal's.
	unsynced int
	ticket   uint64
	// shards are told when it is synced.
	shards []*shard
	// filling counts the rooms that have yet to be filled. Data may move, or be read, only while there is none.
	filling sync.WaitGroup
	chunks  [maxBatchSize / chunkSize]chunk
}

// A chunk is a stretch of a batch's records. The shard that fills its last byte seals it with its checksum.
type chunk struct {
	filled   atomic.Int32
	checksum uint32
}

// A room is a record's place in a batch. Only the record's payload is missing.
type room struct {
	batch *batch
	// records are those of the batch up to the end of this one, which begins at start.
	records []byte
	start   int
}

// reserve belongs under the journal's mutex. The room must be filled right after that.
func (b *batch) reserve(kind recordKind, head, payload []byte) room {
	if size := recordSize(head, payload); cap(b.data)-len(b.data) < size {
		b.filling.Wait()
		b.data = buffer.Grow(b.data, size)
	}
	start := len(b.data) - batchHeaderSize
	b.data = append(varint.AppendUint(append(b.data, byte(kind)), len(head)+len(payload)), head...)
	b.data = b.data[:len(b.data)+len(payload)]
	b.filling.Add(1)
	return room{b, b.data[batchHeaderSize:], start}
}

// fill returns the file that will hold the record.
func (r room) fill(payload []byte) (file uint64) {
	b, end := r.batch, len(r.records)
	defer b.filling.Done()
	for i := r.start / chunkSize; i*chunkSize < end; i++ {
		from, to := i*chunkSize, (i+1)*chunkSize
		if at := max(from, end-len(payload)); at < to {
			payload = payload[copy(r.records[at:min(to, end)], payload):]
		}
		if i < len(b.chunks) && b.chunks[i].filled.Add(int32(min(to, end)-max(from, r.start))) == chunkSize {
			b.chunks[i].checksum = checksum(r.records[from:to]) // it may end in later records, which are filled already
		}
	}
	return b.file
}

// checksum is that of the records and the tail. It reads only what is not in a sealed chunk.
func (b *batch) checksum() uint32 {
	b.filling.Wait()
	sum, rest := checksum(nil, b.file), b.data[batchHeaderSize:]
	for i := 0; i < len(b.chunks) && b.chunks[i].filled.Load() == chunkSize; i++ {
		sum, rest = joinChecksums(sum, b.chunks[i].checksum), rest[chunkSize:]
	}
	return crc32.Update(crc32.Update(sum, castagnoli, rest), castagnoli, b.tail)
}

// joinChecksums returns the CRC of some data followed by a chunk, from that of each.
func joinChecksums(data, chunk uint32) uint32 {
	effects := bitEffects()
	for ; data != 0; data &= data - 1 {
		chunk ^= effects[bits.TrailingZeros32(data)]
	}
	return chunk
}

// bitEffects says how each bit of the CRC before a chunk changes the CRC after it. A CRC is linear, so the chunk's bytes do not matter.
var bitEffects = sync.OnceValue(func() (effects *[32]uint32) {
	effects = new([32]uint32)
	for bit := range effects {
		effects[bit] = crc32.Update(1<<bit, castagnoli, zeros[:chunkSize]) ^ checksum(zeros[:chunkSize])
	}
	return effects
})

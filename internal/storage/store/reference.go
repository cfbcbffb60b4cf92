package store

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/varint"
)

// Messages that are routed to several queues reach the journal once for each. An entry whose messages are in its batch
// already only says where. It never points into another batch, so damage and retiring still concern one batch at a time.

const (
	// leastReference is the size below which a search would cost more than it saves.
	leastReference = 64
	// sampleSize is how much of an entry's messages chooses its slot. It reaches past the usual properties.
	sampleSize = 512
)

// sightings say where messages were last written, by a checksum of their start. Any may be stale, since the bytes decide.
// Each has that checksum plus its batch's ticket in the upper half, and the place among the batch's records in the lower.
type sightings [4096]atomic.Uint64

// appendEntry adds a log entry to the journal, and returns the file that will hold it. It keeps messages that are large.
func (h *shard) appendEntry(head, messages []byte) uint64 {
	j := h.store.journal
	if len(messages) < leastReference {
		return j.append(h, recordEntry, head, messages)
	}
	if buffer.Large(len(messages)) {
		return j.appendLarge(h, head, messages)
	}
	// The slot is read and written outside the mutex, since it is seldom in this core's cache.
	sample := checksum(messages[:min(len(messages), sampleSize)], uint64(len(messages)))
	slot := &j.sightings[sample%uint32(len(j.sightings))]
	r, sighting := j.reserveEntry(h, head, messages, sample, slot.Load())
	if sighting == 0 {
		return r.fill(head)
	}
	slot.Store(sighting)
	return r.fill(messages)
}

// reserveEntry returns a new sighting, or 0 if the room is for a reference to the last one.
func (j *journal) reserveEntry(by *shard, head, messages []byte, sample uint32, last uint64) (room, uint64) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	b, start := j.batchFor(by, recordSize(head, messages), 0), int(uint32(last))
	if sample += uint32(b.ticket); uint32(last>>32) == sample && b.has(start, messages) {
		var scratch [2 * varint.MaxUintSize]byte
		j.spared += int64(len(messages))
		j.countUnsynced(b, len(messages))
		return j.reserve(b, recordReference, varint.AppendUint(scratch[:0], start, len(messages)), head), 0
	}
	r := j.reserve(b, recordEntry, head, messages)
	return r, uint64(sample)<<32 | uint64(len(r.records)-len(messages)) // no record's messages start at 0
}

// has reports whether some bytes are at a place among the batch's records. It belongs under the journal's mutex.
func (b *batch) has(start int, messages []byte) bool {
	b.filling.Wait()
	records := b.data[batchHeaderSize:]
	return start < len(records) && bytes.HasPrefix(records[start:], messages)
}

// expand turns a reference into the entry that it stands for. One that points outside its batch stays as it is.
func (r record) expand() record {
	if r.kind != recordReference {
		return r
	}
	in := varint.NewReader(r.body)
	start, size := in.Int(), in.Int()
	if in.Err() != nil || start > len(r.batch) || size > len(r.batch)-start {
		return r
	}
	return record{kind: recordEntry, body: slices.Concat(in.Rest(), r.batch[start:start+size])}
}

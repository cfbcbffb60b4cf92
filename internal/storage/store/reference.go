package store

import (
	"bytes"
	"slices"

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
type sightings [4096]sighting

type sighting struct {
	// sample is that checksum, mixed with the ticket of the batch.
	sample uint32
	start  uint32
}

// appendEntry adds a log entry, and returns the file that will hold it. It keeps messages that are large.
func (j *journal) appendEntry(by *shard, head, messages []byte) uint64 {
	if len(messages) < leastReference {
		return j.append(by, recordEntry, head, messages)
	}
	if buffer.Large(len(messages)) {
		return j.appendLarge(by, head, messages)
	}
	sample := checksum(messages[:min(len(messages), sampleSize)], uint64(len(messages)))
	j.mutex.Lock()
	b, seen := j.batchFor(by, recordSize(head, messages), 0), &j.sightings[sample%uint32(len(j.sightings))]
	var r room
	if sample += uint32(b.ticket); seen.sample == sample && b.has(int(seen.start), messages) {
		var scratch [2 * varint.MaxUintSize]byte
		j.spared += int64(len(messages))
		j.countUnsynced(b, len(messages))
		r, messages = j.reserve(b, recordReference, varint.AppendUint(scratch[:0], int(seen.start), len(messages)), head), head
	} else {
		r = j.reserve(b, recordEntry, head, messages)
		*seen = sighting{sample, uint32(len(r.records) - len(messages))}
	}
	j.mutex.Unlock()
	return r.fill(messages)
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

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

// sightings are the offsets at which messages were last written. Any may be stale, since the bytes decide.
type sightings [4096]int

func (s *sightings) slot(messages []byte) *int {
	return &s[checksum(messages[:min(len(messages), sampleSize)], uint64(len(messages)))%uint32(len(s))]
}

// appendEntry adds a log entry, and returns the file that will hold it. It keeps messages that are large.
func (j *journal) appendEntry(by *shard, head, messages []byte) uint64 {
	if len(messages) < leastReference {
		return j.append(by, recordEntry, head, messages)
	}
	if buffer.Large(len(messages)) {
		return j.appendLarge(by, head, messages)
	}
	seen := j.sightings.slot(messages)
	j.mutex.Lock()
	defer j.mutex.Unlock()
	b := j.batchFor(by, recordSize(head, messages), 0)
	if start := *seen; start >= batchHeaderSize && start < len(b.data) && bytes.HasPrefix(b.data[start:], messages) {
		var scratch [2 * varint.MaxUintSize]byte
		j.spared += int64(len(messages))
		j.countUnsynced(b, len(messages))
		return j.appendTo(b, recordReference, varint.AppendUint(scratch[:0], start-batchHeaderSize, len(messages)), head)
	}
	file := j.appendTo(b, recordEntry, head, messages)
	*seen = len(b.data) - len(messages)
	return file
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

package consensus

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/internal/base/varint"
)

const (
	formatVersion = 1
	// The header and each batch begin on a sector of their own.
	alignment = 512
	// A batch starts with its body's length and checksum, and the checksum of those, the file's salt and its offset.
	// One with no body is a seal: it is written once the batch before is synced, and the next one overwrites it.
	batchHeaderSize = 12
)

var (
	fileMagic  = [8]byte{'W', 'A', 'R', 'R', 'E', 'N', 'C', 'L'}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

// fileHeader is followed by its checksum. Sequence is that of the last batch before this file's.
type fileHeader struct {
	Magic          [8]byte
	Version        uint32
	Salt, Sequence uint64
	Size           int64
}

func (h fileHeader) encode() []byte {
	data, _ := binary.Append(nil, order, h) // its fields have fixed sizes
	return pad(order.AppendUint32(data, crc32.Checksum(data, castagnoli)))
}

func pad(data []byte) []byte { return append(data, make([]byte, -len(data)&(alignment-1))...) }

func batchSize(body ...[]byte) int64 {
	size := int64(batchHeaderSize + alignment - 1)
	for _, piece := range body {
		size += int64(len(piece))
	}
	return size &^ (alignment - 1)
}

func (h *fileHeader) checksumAt(head []byte, offset int64) uint32 {
	return crc32.Update(crc32.Checksum(order.AppendUint64(order.AppendUint64(nil, h.Salt), uint64(offset)), castagnoli), castagnoli, head)
}

// appendBatch takes whole sectors, and returns whole sectors.
func (h *fileHeader) appendBatch(out, body []byte, offset int64) []byte {
	return pad(append(h.appendBatchHeader(out, offset, body), body...))
}

func (h *fileHeader) appendBatchHeader(out []byte, offset int64, body ...[]byte) []byte {
	var size, sum uint32
	for _, piece := range body {
		size, sum = size+uint32(len(piece)), crc32.Update(sum, castagnoli, piece)
	}
	start := len(out)
	out = order.AppendUint32(order.AppendUint32(out, size), sum)
	return order.AppendUint32(out, h.checksumAt(out[start:], offset))
}

func (h *fileHeader) startsBatch(data []byte, offset int64) bool {
	return offset+batchHeaderSize <= int64(len(data)) && order.Uint32(data[offset+8:]) == h.checksumAt(data[offset:offset+8], offset)
}

func (h *fileHeader) bodyAt(data []byte, offset int64) ([]byte, bool) {
	if !h.startsBatch(data, offset) {
		return nil, false
	}
	rest, size := data[offset+batchHeaderSize:], int64(order.Uint32(data[offset:]))
	if size > int64(len(rest)) || crc32.Checksum(rest[:size], castagnoli) != order.Uint32(data[offset+4:]) {
		return nil, false
	}
	return rest[:size], true
}

// A reading is what is intact of a file, from its start on.
type reading struct {
	// header is nil if that is damaged.
	header   *fileHeader
	state    Record
	sequence uint64
	// complete means that no batch that was synced here is missing.
	complete bool
	damage   error
}

// readFile returns an error only for a newer format. Unread is the device's error, if data has zeros for what it could not read.
func readFile(data []byte, unread error) (r reading, err error) {
	var h fileHeader
	size, err := binary.Decode(data, order, &h)
	if err != nil || len(data) < size+crc32.Size {
		return reading{damage: cmp.Or(unread, errors.New("it is missing, or too short for its header"))}, nil
	}
	// The checksum tells a flipped bit in the version from a newer format.
	known := h
	known.Version = formatVersion
	intact := order.Uint32(data[size:]) == order.Uint32(known.encode()[size:])
	switch {
	case h.Magic == fileMagic && h.Version > formatVersion && !intact:
		return r, fmt.Errorf("it has format version %d, and this Warren reads version %d: run a newer Warren", h.Version, formatVersion)
	case !intact || h != known || h.Magic != fileMagic:
		return reading{damage: cmp.Or(unread, errors.New("the header fails its checksum"))}, nil
	case unread != nil:
		r.damage = unread
	case int64(len(data)) < h.Size:
		r.damage = fmt.Errorf("it has %d of its %d bytes", len(data), h.Size)
	}
	r.header = &h
	r.readBatches(data)
	return r, nil
}

// readBatches takes each batch from the first of some copies of a file that has it intact, and reports whether they end in a seal.
func (r *reading) readBatches(copies ...[]byte) (sealed bool) {
	h, offset := r.header, int64(alignment)
	for count := uint64(1); ; count++ {
		var body []byte
		for _, data := range copies {
			if len(body) == 0 {
				body, _ = h.bodyAt(data, offset)
			}
		}
		if len(body) == 0 || !r.state.read(body) {
			break
		}
		offset, r.sequence = offset+batchSize(body), h.Sequence+count
	}
	unsealed := slices.DeleteFunc(slices.Clone(copies), func(data []byte) bool {
		body, intact := h.bodyAt(data, offset)
		return intact && len(body) == 0
	})
	// A batch is written only when all before it are synced, so anything later proves that this one was whole.
	whole := offset == alignment
	for _, data := range unsealed {
		for later := offset + alignment; later < int64(len(data)) && !whole; later += alignment {
			whole = h.startsBatch(data, later)
		}
	}
	sealed = len(unsealed) < len(copies)
	if r.complete = !whole && (sealed || r.damage == nil); whole {
		r.damage = errors.Join(r.damage, fmt.Errorf("the batch at offset %d was synced and fails its checksum", offset))
	}
	return sealed
}

func appendMessage(out []byte, message proto.Message) []byte {
	out, _ = proto.MarshalOptions{}.MarshalAppend(varint.AppendUint(out, proto.Size(message)), message) // Raft's own messages are valid
	return out
}

func (r *Record) append(out []byte) []byte {
	return r.appendEntries(appendMessage(r.appendState(out), r.Snapshot))
}

// pieces are what append would add. The snapshot's data may be very large, and is not copied.
func (r *Record) pieces() [][]byte {
	const dataField = 1
	data := r.Snapshot.GetData()
	if len(data) == 0 {
		return [][]byte{r.append(nil)}
	}
	before := protowire.AppendTag(varint.AppendUint(r.appendState(nil), proto.Size(r.Snapshot)), dataField, protowire.BytesType)
	after, _ := proto.Marshal(&pb.Snapshot{Metadata: r.Snapshot.GetMetadata()}) // Raft's own messages are valid
	return [][]byte{protowire.AppendVarint(before, uint64(len(data))), data, r.appendEntries(after)}
}

func (r *Record) appendState(out []byte) []byte {
	for _, flag := range []bool{r.Restart, r.Partial, r.HardState != nil, r.Snapshot != nil} {
		out = varint.AppendBool(out, flag)
	}
	return appendMessage(out, r.HardState)
}

func (r *Record) appendEntries(out []byte) []byte {
	size := binary.MaxVarintLen64
	for _, entry := range r.Entries {
		size += binary.MaxVarintLen64 + proto.Size(entry)
	}
	out = varint.AppendUint(slices.Grow(out, size), len(r.Entries))
	for _, entry := range r.Entries {
		out = appendMessage(out, entry)
	}
	return out
}

// read applies a batch's changes, and reports whether they were well formed.
func (r *Record) read(body []byte) bool {
	for in := varint.NewReader(body); in.More(); {
		change := Record{Restart: in.Bool(), Partial: in.Bool(), HardState: &pb.HardState{}, Snapshot: &pb.Snapshot{}}
		hasState, hasSnapshot := in.Bool(), in.Bool()
		err := errors.Join(proto.Unmarshal(in.Bytes(), change.HardState), proto.Unmarshal(in.Bytes(), change.Snapshot))
		for range in.Count() {
			entry := &pb.Entry{}
			err, change.Entries = errors.Join(err, proto.Unmarshal(in.Bytes(), entry)), append(change.Entries, entry)
		}
		if err != nil || in.Err() != nil {
			return false
		}
		if !hasState {
			change.HardState = nil
		}
		if !hasSnapshot {
			change.Snapshot = nil
		}
		r.apply(change)
	}
	return true
}

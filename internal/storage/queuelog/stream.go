package queuelog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
)

// keptNames is how many names a Tracking remembers at least. At twice as many, it forgets those that were set longest ago.
const keptNames = 16_384

// maxLastChunk bounds what a reader gets who asks for the last chunk, since an entry may have any number of messages.
const maxLastChunk = 256

// A Named is a number under a name.
type Named struct {
	Name   string
	Number uint64
}

// Tracking is the numbers that a stream remembers by name.
type Tracking struct {
	byName map[string]tracked
	uses   uint64
}

type tracked struct{ number, lastUse uint64 }

// Get returns a name's number, if it has one.
func (t *Tracking) Get(name string) (uint64, bool) {
	found, known := t.byName[name]
	return found.number, known
}

// Set gives some names their numbers, in order.
func (t *Tracking) Set(all ...Named) {
	for _, each := range all {
		if t.byName == nil {
			t.byName = map[string]tracked{}
		}
		if _, known := t.byName[each.Name]; !known && len(t.byName) == 2*keptNames {
			for _, old := range t.all()[:keptNames] {
				delete(t.byName, old.Name)
			}
		}
		t.uses++
		t.byName[each.Name] = tracked{each.Number, t.uses}
	}
}

// all lists the names in the order in which they were set.
func (t *Tracking) all() (all []Named) {
	for _, name := range slices.SortedFunc(maps.Keys(t.byName), func(a, b string) int { return cmp.Compare(t.byName[a].lastUse, t.byName[b].lastUse) }) {
		all = append(all, Named{name, t.byName[name].number})
	}
	return all
}

// A Chunk is what a Publish means to a stream, beside its messages.
type Chunk struct {
	// At is when they were appended, in Unix milliseconds.
	At int64
	// Sequences are the producers' highest publishing ids, and Offsets those that readers have stored.
	Sequences, Offsets []Named
}

func (c *Chunk) append(out []byte) []byte {
	out = varint.AppendUint(out, uint64(c.At))
	for _, all := range [][]Named{c.Sequences, c.Offsets} {
		out = varint.AppendUint(out, len(all))
		for _, each := range all {
			out = varint.AppendUint(varint.AppendBytes(out, []byte(each.Name)), each.Number)
		}
	}
	return out
}

func readChunk(in *varint.Reader) *Chunk {
	c := &Chunk{At: int64(in.Uint())}
	for _, all := range []*[]Named{&c.Sequences, &c.Offsets} {
		for range in.Count() {
			*all = append(*all, Named{string(in.Bytes()), in.Uint()})
		}
	}
	return c
}

// Stream is what a stream's chunks add up to.
type Stream struct {
	// At is the time of the last chunk, and LastChunk the first offset of the last that had messages, or of its last maxLastChunk.
	At                 int64
	LastChunk          message.ID
	Sequences, Offsets Tracking
}

func (s *Stream) apply(chunk *Chunk, ids message.Range) {
	if s.At = chunk.At; ids.Len() > 0 {
		s.LastChunk = ids.End - message.ID(min(ids.Len(), maxLastChunk))
	}
	s.Sequences.Set(chunk.Sequences...)
	s.Offsets.Set(chunk.Offsets...)
}

// whole returns the one chunk that would give the same state.
func (s *Stream) whole() *Chunk { return &Chunk{s.At, s.Sequences.all(), s.Offsets.all()} }

func streamOf(whole *Chunk, lastChunk message.ID) *Stream {
	s := &Stream{}
	s.apply(whole, message.One(lastChunk))
	return s
}

// Map returns all the numbers.
func (t *Tracking) Map() map[string]uint64 {
	all := make(map[string]uint64, len(t.byName))
	for name, each := range t.byName {
		all[name] = each.number
	}
	return all
}

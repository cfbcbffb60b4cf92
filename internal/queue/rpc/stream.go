package rpc

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A PlaceKind says how a Place is given. The values are sent.
type PlaceKind uint8

const (
	AtFirst PlaceKind = 1
	// AtLast is the start of the last chunk, and AtNext the offset of the next message to come.
	AtLast PlaceKind = 2
	AtNext PlaceKind = 3
	// AtOffset is the Number, or the nearest offset that the stream has or will have next.
	AtOffset PlaceKind = 4
	// AtTime is the first message that came at or after a Number of Unix milliseconds.
	AtTime PlaceKind = 5
	// AtStored is the offset that has been stored under a Name.
	AtStored PlaceKind = 6
	// AtSequence is no offset, but the highest publishing id of the producer with a Name.
	AtSequence PlaceKind = 7
)

// A Place is what a Seek looks for in a stream.
type Place struct {
	Kind   PlaceKind
	Number uint64
	Name   string
}

// MaxFilterValues bounds a Filter, since each message is compared with them all.
const MaxFilterValues = 256

// A Filter chooses a stream's messages. One without Values or Expressions takes them all.
type Filter struct {
	Values []string
	// Unfiltered takes the messages that have no filter value too.
	Unfiltered bool
	// Expressions are for filter.Compile, and choose among the messages that the Values leave.
	Expressions string
}

// TakesAll reports whether the filter is none.
func (f *Filter) TakesAll() bool { return len(f.Values) == 0 && f.Expressions == "" }

// Takes reports whether the Values leave a message.
func (f *Filter) Takes(m message.Message) bool {
	if len(f.Values) == 0 {
		return true
	}
	value, set := m.FilterValue()
	return !set && f.Unfiltered || set && slices.ContainsFunc(f.Values, func(wanted string) bool { return wanted == string(value) })
}

// Reading is what a Read asks for.
type Reading struct {
	From message.ID
	// Count is messages or, with a ChunkLength, replies. A Count of 0 withdraws the Read of the same Number. A message may overdraw Bytes.
	Count, Bytes int
	// ChunkLength is 0 unless each reply is to be a chunk: messages that were appended together, and without a Filter at most so many.
	// A reader of chunks filters for itself too, so one may have other messages between those that it wants.
	ChunkLength int
	Filter      Filter
}

// Spend counts a reply.
func (r *Reading) Spend(ids message.Range, size int) {
	if r.From, r.Bytes = ids.End, r.Bytes-size; r.ChunkLength > 0 {
		r.Count--
	} else {
		r.Count -= ids.Len()
	}
}

func (r *Reading) append(out []byte) []byte {
	out = varint.AppendUint(out, uint64(r.From), uint64(r.Count), uint64(r.Bytes), uint64(r.ChunkLength))
	out = varint.AppendUint(varint.AppendBool(out, r.Filter.Unfiltered), len(r.Filter.Values))
	for _, value := range r.Filter.Values {
		out = varint.AppendBytes(out, []byte(value))
	}
	return varint.AppendBytes(out, []byte(r.Filter.Expressions))
}

func readReading(in *varint.Reader) Reading {
	r := Reading{From: message.ID(in.Uint()), Count: in.Int(), Bytes: in.Int(), ChunkLength: in.Int(), Filter: Filter{Unfiltered: in.Bool()}}
	for range in.Count() {
		r.Filter.Values = append(r.Filter.Values, string(in.Bytes()))
	}
	r.Filter.Expressions = string(in.Bytes())
	return r
}

// A Membership makes a subscription to a stream one of a group, in which one is active at a time.
type Membership struct {
	// Group is empty for a subscription that is in none.
	Group string
	// Partition is the stream's place in its super stream. It decides which member is active.
	Partition int
	// Active says that an owner has given it the turn, and it has not yielded.
	Active bool
}

package message

import (
	"encoding/binary"

	"github.com/warrenmq/warren/internal/base/varint"
)

// The headers that have a message's offset in its stream, and the value by which readers choose it.
const OffsetHeader, FilterHeader = "x-stream-offset", "x-stream-filter-value"

// flagsTracked together mark a message that BeginTracked has made.
const flagsTracked = flagStamped | flagAMQP10

// AppendTimed appends a message as a stream stores it: with the time at which it came, and without a deadline.
func AppendTimed(out []byte, m Message, unixMilli int64) []byte {
	rest := m[m.addressOffset():]
	out = binary.LittleEndian.AppendUint32(out, uint32(fixedSize+8+len(rest)))
	out = binary.LittleEndian.AppendUint64(append(out, m[4]&^flagExpires|flagDelayed), uint64(unixMilli))
	return append(out, rest...)
}

// Appended is when a stream took the message, in Unix milliseconds.
func (m Message) Appended() int64 {
	if m[4]&flagDelayed == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(m[m.addressOffset()-8:]))
}

// Untimed is the part of a stream's message that its publisher has determined.
func (m Message) Untimed() []byte { return m[m.addressOffset():] }

// SetProducer keeps a named producer's id with its message, in the place of the address that only AMQP has.
// A place tells apart the messages of a sub-batch, which share the id.
func (e *Envelope) SetProducer(name []byte, id uint64, place int) {
	e.Exchange, e.RoutingKey = name, varint.AppendUint(e.RoutingKey[:0], id, uint64(place))
}

// Unaddressed reports whether the message came over the stream protocol. Such a one has no exchange or routing key, and its body
// has not been checked. Unlike those of an AMQP 1.0 publisher, its properties have no delivery mode.
func (m Message) Unaddressed() bool {
	if !m.AMQP10() {
		return false
	}
	_, _, properties, _ := m.Open()
	return !has(properties, hasDeliveryMode)
}

// Producer returns what SetProducer was given, if it was called.
func (m Message) Producer() (name []byte, id uint64, named bool) {
	if !m.Unaddressed() {
		return nil, 0, false
	}
	name, key, _, _ := m.Open()
	in := varint.NewReader(key)
	return name, in.Uint(), len(name) > 0
}

// FilterValue returns the value by which a stream's readers choose the message, if it has one. As on RabbitMQ, an empty one is none.
func (m Message) FilterValue() ([]byte, bool) {
	_, _, properties, _ := m.Open()
	value, _ := HeadersOf(properties).Get(FilterHeader)
	return value.Data, len(value.Data) > 0
}

// A TrackKind says what a Track's number is. The values are stored and sent.
type TrackKind uint8

const (
	// Numbered messages have the publishing ids from the number on.
	Numbered TrackKind = 0
	// SubBatch messages share one publishing id.
	SubBatch TrackKind = 1
	// StoredOffset comes without messages, and is a reader's place.
	StoredOffset TrackKind = 2
)

// A Track is a number that a stream remembers under a name.
type Track struct {
	Kind TrackKind
	// Name is empty for a producer that wants no de-duplication.
	Name   []byte
	Number uint64
	// After is one above the producer's highest id before these, or 0. A stream that lacks that
	// one refuses these, since it would take the earlier messages for duplicates when they come again.
	After uint64
}

// BeginTracked appends a message that is only for the way to a stream. Any number of messages follow as its body, and then EndTracked.
func BeginTracked(out []byte, track *Track) []byte {
	var scratch [3 * varint.MaxUintSize]byte
	start := len(out)
	out = Begin(out, &Envelope{Exchange: track.Name, Properties: varint.AppendUint(scratch[:0], uint64(track.Kind), track.Number, track.After), Persistent: true}, 0)
	out[start+4] |= flagsTracked
	return out
}

// EndTracked takes all that has been appended since BeginTracked.
func EndTracked(tracked []byte) Message {
	binary.LittleEndian.PutUint32(tracked, uint32(len(tracked)))
	return tracked
}

// Tracked reports whether the message is one that BeginTracked has made.
func (m Message) Tracked() bool { return m[4]&flagsTracked == flagsTracked }

// Untrack returns the messages within a tracked one, and reports whether all is well formed.
func (m Message) Untrack() (track Track, messages []byte, ok bool) {
	name, _, encoded, messages := m.Open()
	in := varint.NewReader(encoded)
	track = Track{Kind: TrackKind(in.Uint()), Name: name, Number: in.Uint(), After: in.Uint()}
	_, whole := Count(messages)
	return track, messages, whole && in.Err() == nil && track.Kind <= StoredOffset
}

// Package wire is the bytes of RabbitMQ's stream protocol: its frames, keys and codes.
package wire

import (
	"encoding/binary"
	"math"

	"github.com/warrenmq/warren/internal/base/field"
)

// A Key names a command. Its response has the Response bit too.
type Key uint16

// The keys.
const (
	DeclarePublisher Key = iota + 1
	Publish
	PublishConfirm
	PublishError
	QuerySequence
	DeletePublisher
	Subscribe
	Deliver
	Credit
	StoreOffset
	QueryOffset
	Unsubscribe
	Create
	Delete
	Metadata
	MetadataUpdate
	PeerProperties
	SaslHandshake
	SaslAuthenticate
	Tune
	Open
	Close
	Heartbeat
	Route
	Partitions
	ConsumerUpdate
	ExchangeVersions
	StreamStats
	CreateSuperStream
	DeleteSuperStream
	ResolveOffset

	Response Key = 0x8000
)

// A Code says how a request has ended.
type Code uint16

// The codes.
const (
	OK Code = iota + 1
	NoStream
	SubscriptionExists
	NoSubscription
	StreamExists
	StreamUnavailable
	UnknownMechanism
	LoginRefused
	SaslError
	SaslChallenge
	LoginNotLocal
	VhostRefused
	UnknownFrame
	FrameTooLarge
	InternalError
	AccessRefused
	PreconditionFailed
	NoPublisher
	NoOffset
)

// The kinds of offset specification. The last two are followed by a number.
const (
	OffsetNone = iota
	OffsetFirst
	OffsetLast
	OffsetNext
	OffsetNumber
	OffsetTime
)

// SizeLength is that of the number with which a frame begins.
const SizeLength = 4

// FrameSize is how many bytes the frame at the start of data takes, as far as is known.
func FrameSize(data []byte) int {
	if len(data) < SizeLength {
		return SizeLength
	}
	return SizeLength + int(binary.BigEndian.Uint32(data))
}

// A Frame is one that has been received. It reads what follows its key and version.
type Frame struct {
	Key     Key
	Version uint16
	field.Reader
}

// Parse takes a whole frame, which the result aliases.
func Parse(data []byte) Frame {
	f := Frame{Reader: field.Reader{Data: data[SizeLength:]}}
	f.Key, f.Version = Key(f.Short()), f.Short()
	return f
}

// Name reads a string without a copy. Null is nil.
func (f *Frame) Name() []byte {
	if size := f.Short(); size != math.MaxUint16 {
		return f.Take(int(size))
	}
	return nil
}

// Text reads a string. Null is empty.
func (f *Frame) Text() string { return string(f.Name()) }

// Bytes reads bytes. Null is nil.
func (f *Frame) Bytes() []byte {
	if size := f.Long(); size != math.MaxUint32 {
		return f.Take(int(size))
	}
	return nil
}

// Count reads the length of an array, which cannot exceed the bytes that are left.
func (f *Frame) Count() int {
	count := int(f.Long())
	if count > len(f.Data) {
		f.Fail(field.ErrTruncated)
		return 0
	}
	return count
}

// Texts reads an array of strings.
func (f *Frame) Texts() (all []string) {
	for range f.Count() {
		all = append(all, f.Text())
	}
	return all
}

// Map reads an array of keys and values.
func (f *Frame) Map() map[string]string {
	all := map[string]string{}
	for range f.Count() {
		key := f.Text()
		all[key] = f.Text()
	}
	return all
}

// A Builder appends one frame.
type Builder struct {
	Data  []byte
	start int
}

// Begin starts a frame at the end of out.
func Begin(out []byte, key Key, version uint16) Builder {
	return Builder{Data: append(out, 0, 0, 0, 0), start: len(out)}.Short(uint16(key)).Short(version)
}

// Octet appends a uint8.
func (b Builder) Octet(n uint8) Builder { return Builder{append(b.Data, n), b.start} }

// Short appends a uint16.
func (b Builder) Short(n uint16) Builder {
	return Builder{binary.BigEndian.AppendUint16(b.Data, n), b.start}
}

// Long appends a uint32.
func (b Builder) Long(n uint32) Builder {
	return Builder{binary.BigEndian.AppendUint32(b.Data, n), b.start}
}

// LongLong appends a uint64.
func (b Builder) LongLong(n uint64) Builder {
	return Builder{binary.BigEndian.AppendUint64(b.Data, n), b.start}
}

// Code appends a response code.
func (b Builder) Code(code Code) Builder { return b.Short(uint16(code)) }

// Text appends a string, which is cut short if it is too long for one.
func (b Builder) Text(text string) Builder {
	text = text[:min(len(text), math.MaxInt16)]
	return Builder{append(b.Short(uint16(len(text))).Data, text...), b.start}
}

// Bytes appends bytes behind their length.
func (b Builder) Bytes(data []byte) Builder {
	return Builder{append(b.Long(uint32(len(data))).Data, data...), b.start}
}

// Texts appends an array of strings.
func (b Builder) Texts(all []string) Builder {
	b = b.Long(uint32(len(all)))
	for _, text := range all {
		b = b.Text(text)
	}
	return b
}

// Map appends keys and values, which are given in turn.
func (b Builder) Map(pairs ...string) Builder {
	b = b.Long(uint32(len(pairs) / 2))
	for _, text := range pairs {
		b = b.Text(text)
	}
	return b
}

// End returns all that out had, and the frame.
func (b Builder) End() []byte {
	binary.BigEndian.PutUint32(b.Data[b.start:], uint32(len(b.Data)-b.start-SizeLength))
	return b.Data
}

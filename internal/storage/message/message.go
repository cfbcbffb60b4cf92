// Package message defines the stored message, its id, and sets of ids.
//
// A message has one encoding from the publisher's node to the disk and on
// to the consumer's node, so everything between copies bytes and parses nothing:
//
//	size of the whole  4 bytes, little-endian
//	flags              1
//	deadline           8, Unix milliseconds, only with flagExpires
//	due                8, Unix milliseconds, only with flagDelayed; in a stream, when it was appended
//	exchange           1 + length
//	routing key        1 + length
//	properties         varint + length, as the publisher encoded them
//	body               the rest
//
// The properties are those of AMQP 0-9-1. With flagAMQP10 the body is a whole AMQP 1.0
// message, and the properties have only what the broker needs to know of it.
package message

import (
	"encoding/binary"
	"math/bits"
	"time"

	"github.com/warrenmq/warren/internal/base/varint"
)

const (
	flagPersistent = 1 << iota
	flagExpires
	flagDelayed
	flagDead
	flagRedelivered
	flagSoleKey
	flagStamped
	flagAMQP10
)

const (
	fixedSize = 5
	// MaxEnvelopeSize bounds what a message takes beside its properties and body.
	MaxEnvelopeSize = fixedSize + 2*8 + 2*256 + varint.MaxUintSize
)

// Message is one encoded message.
type Message []byte

// Envelope is what a message has beside its body.
type Envelope struct {
	Exchange, RoutingKey, Properties []byte
	Persistent                       bool
	// Deadline is when the message expires, or zero.
	Deadline time.Time
	// Due is when a delayed message is released, or zero. Its Deadline ends one stage of the wait.
	Due time.Time
	// Dead says that Warren wrote the message's x-death.
	Dead bool
	// SoleKey says that the routing key has replaced the keys in the CC header.
	SoleKey bool
	// Redelivered says that the queue may have been sent the message before.
	Redelivered bool
	// AMQP10 says that the body is the sections of an AMQP 1.0 message.
	AMQP10 bool
}

// Begin appends a message up to its body, which the caller appends next.
func Begin(out []byte, envelope *Envelope, bodySize int) []byte {
	start := len(out)
	out = append(out, 0, 0, 0, 0, 0)
	if envelope.Persistent {
		out[start+4] |= flagPersistent
	}
	if !envelope.Deadline.IsZero() {
		out[start+4] |= flagExpires
		out = binary.LittleEndian.AppendUint64(out, uint64(envelope.Deadline.UnixMilli()))
	}
	if !envelope.Due.IsZero() {
		out[start+4] |= flagDelayed
		out = binary.LittleEndian.AppendUint64(out, uint64(envelope.Due.UnixMilli()))
	}
	if envelope.Dead {
		out[start+4] |= flagDead
	}
	if envelope.SoleKey {
		out[start+4] |= flagSoleKey
	}
	if envelope.Redelivered {
		out[start+4] |= flagRedelivered
	}
	if envelope.AMQP10 {
		out[start+4] |= flagAMQP10
	}
	out = append(append(out, byte(len(envelope.Exchange))), envelope.Exchange...)
	out = append(append(out, byte(len(envelope.RoutingKey))), envelope.RoutingKey...)
	out = varint.AppendBytes(out, envelope.Properties)
	binary.LittleEndian.PutUint32(out[start:], uint32(len(out)-start+bodySize))
	return out
}

// First returns the first of a run of messages. The run must have come from
// Begin, or have passed Count.
func First(run []byte) Message { return run[:binary.LittleEndian.Uint32(run)] }

// Span is the size of the first count messages of a run.
func Span(run []byte, count int) (size int) {
	for range count {
		size += len(First(run[size:]))
	}
	return size
}

// Count returns how many messages a run holds, and whether all are whole.
func Count(run []byte) (count int, whole bool) {
	for len(run) >= fixedSize {
		size := int(binary.LittleEndian.Uint32(run))
		if size < fixedSize || size > len(run) || !Message(run[:size]).opens() {
			break
		}
		run = run[size:]
		count++
	}
	return count, len(run) == 0
}

// opens reports whether the parts that Open returns lie within the message.
func (m Message) opens() bool {
	at := m.addressOffset()
	for range 2 {
		if at >= len(m) {
			return false
		}
		at += 1 + int(m[at])
	}
	size, n := binary.Uvarint(m[min(at, len(m)):])
	return n > 0 && size <= uint64(len(m)-at-n)
}

// Persistent reports whether the publisher asked for the message to be on disk.
func (m Message) Persistent() bool { return m[4]&flagPersistent != 0 }

// Deadline returns when the message expires, if it does.
func (m Message) Deadline() (time.Time, bool) {
	if m[4]&flagExpires == 0 {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(binary.LittleEndian.Uint64(m[fixedSize:]))), true
}

// Redelivered reports whether the queue may have been sent the message before.
func (m Message) Redelivered() bool { return m[4]&flagRedelivered != 0 }

// AMQP10 reports whether the body is a whole AMQP 1.0 message.
func (m Message) AMQP10() bool { return m[4]&flagAMQP10 != 0 }

// Sections returns the body of an AMQP 1.0 message, and nil for another.
func (m Message) Sections() []byte {
	if !m.AMQP10() {
		return nil
	}
	_, _, _, body := m.Open()
	return body
}

// Dead reports whether the message has been dead-lettered.
func (m Message) Dead() bool { return m[4]&flagDead != 0 }

func (m Message) addressOffset() int {
	return fixedSize + 8*bits.OnesCount8(m[4]&(flagExpires|flagDelayed))
}

// BodySize is the length of the body.
func (m Message) BodySize() int {
	_, _, _, body := m.Open()
	return len(body)
}

// Unpack returns all that Begin was given, and the body. They alias the message.
func (m Message) Unpack() (envelope Envelope, body []byte) {
	envelope = Envelope{Persistent: m.Persistent(), Dead: m.Dead(), SoleKey: m[4]&flagSoleKey != 0, Redelivered: m.Redelivered(), AMQP10: m.AMQP10()}
	envelope.Exchange, envelope.RoutingKey, envelope.Properties, body = m.Open()
	if envelope.Deadline, _ = m.Deadline(); m[4]&flagDelayed != 0 {
		envelope.Due = time.UnixMilli(int64(binary.LittleEndian.Uint64(m[m.addressOffset()-8:])))
	}
	return envelope, body
}

// Open returns the message's parts.
func (m Message) Open() (exchange, routingKey, properties, body []byte) {
	rest := m[m.addressOffset():]
	exchange, rest = rest[1:1+int(rest[0])], rest[1+int(rest[0]):]
	routingKey, rest = rest[1:1+int(rest[0])], rest[1+int(rest[0]):]
	size, n := binary.Uvarint(rest)
	return exchange, routingKey, rest[n:][:size], rest[n:][size:]
}

// The headers in which the broker writes a message's past.
const DeathHeader, DeliveryCountHeader = "x-death", "x-delivery-count"

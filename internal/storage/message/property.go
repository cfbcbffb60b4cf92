package message

import (
	"encoding/binary"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
)

// These functions work on valid encoded properties, and touch only the one that they are about.

// TextProperty names a property that is a short string.
type TextProperty uint16

// The text properties that a broker changes.
const (
	ReplyTo    = TextProperty(hasReplyTo)
	Expiration = TextProperty(hasExpiration)
)

// find returns where a property is, or would be.
func find(encoded []byte, wanted uint16) (start, end int) {
	r := field.Reader{Data: encoded}
	flags := r.Short()
	for flag := hasContentType; flag >= wanted; flag >>= 1 {
		switch start = len(encoded) - len(r.Data); flags & flag {
		case 0:
		case hasHeaders:
			r.LongString()
		case hasDeliveryMode, hasPriority:
			r.Octet()
		case hasTimestamp:
			r.LongLong()
		default:
			r.ShortString()
		}
	}
	return start, len(encoded) - len(r.Data)
}

func has(encoded []byte, flag uint16) bool {
	return len(encoded) >= 2 && binary.BigEndian.Uint16(encoded)&flag != 0
}

// PriorityOf returns the priority, if there is one.
func PriorityOf(encoded []byte) (uint8, bool) {
	if !has(encoded, hasPriority) {
		return 0, false
	}
	start, _ := find(encoded, hasPriority)
	return encoded[start], true
}

// TimestampOf returns the timestamp, or 0.
func TimestampOf(encoded []byte) uint64 {
	if !has(encoded, hasTimestamp) {
		return 0
	}
	start, _ := find(encoded, hasTimestamp)
	return binary.BigEndian.Uint64(encoded[start:])
}

// HeadersOf returns the headers, or nil.
func HeadersOf(encoded []byte) field.Table {
	if !has(encoded, hasHeaders) {
		return nil
	}
	start, end := find(encoded, hasHeaders)
	return encoded[start+4 : end : end]
}

// ReplaceHeaders returns a copy with other headers.
func ReplaceHeaders(encoded []byte, headers field.Table) []byte {
	return replace(encoded, hasHeaders, field.AppendLongString(nil, headers))
}

// ReplaceText returns a copy with another value of a property, or without it if that is nil.
func ReplaceText(encoded []byte, property TextProperty, text []byte) []byte {
	if text != nil {
		text = field.AppendShortString(nil, text)
	}
	return replace(encoded, uint16(property), text)
}

func replace(encoded []byte, flag uint16, value []byte) []byte {
	start, end := find(encoded, flag)
	out := slices.Concat(encoded[:start], value, encoded[end:])
	flags := binary.BigEndian.Uint16(out) &^ flag
	if value != nil {
		flags |= flag
	}
	binary.BigEndian.PutUint16(out, flags)
	return out
}

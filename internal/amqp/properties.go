package amqp

import (
	"encoding/binary"
	"slices"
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
	r := reader{data: encoded}
	flags := r.short()
	for flag := hasContentType; flag >= wanted; flag >>= 1 {
		switch start = len(encoded) - len(r.data); flags & flag {
		case 0:
		case hasHeaders:
			r.longString()
		case hasDeliveryMode, hasPriority:
			r.octet()
		case hasTimestamp:
			r.longLong()
		default:
			r.shortString()
		}
	}
	return start, len(encoded) - len(r.data)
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
func HeadersOf(encoded []byte) Table {
	if !has(encoded, hasHeaders) {
		return nil
	}
	start, end := find(encoded, hasHeaders)
	return encoded[start+4 : end : end]
}

// ReplaceHeaders returns a copy with other headers.
func ReplaceHeaders(encoded []byte, headers Table) []byte {
	return replace(encoded, hasHeaders, appendLongString(nil, headers))
}

// ReplaceText returns a copy with another value of a property, or without it if that is nil.
func ReplaceText(encoded []byte, property TextProperty, text []byte) []byte {
	if text != nil {
		text = appendShortString(nil, text)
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

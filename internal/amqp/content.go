package amqp

import (
	"encoding/binary"
	"fmt"
)

const (
	classBasic  = 60
	headerStart = 12
)

// Properties are a message's basic properties. Parsed ones alias their input.
// A nil field, or a zero number, is absent.
type Properties struct {
	ContentType     []byte
	ContentEncoding []byte
	Headers         Table
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   []byte
	ReplyTo         []byte
	Expiration      []byte
	MessageID       []byte
	Timestamp       uint64
	Type            []byte
	UserID          []byte
	AppID           []byte
	ClusterID       []byte
}

// Persistent is the delivery mode of a message that is written to disk.
const Persistent = 2

const (
	hasContentType uint16 = 1 << (15 - iota)
	hasContentEncoding
	hasHeaders
	hasDeliveryMode
	hasPriority
	hasCorrelationID
	hasReplyTo
	hasExpiration
	hasMessageID
	hasTimestamp
	hasType
	hasUserID
	hasAppID
	hasClusterID
)

// ParseHeader splits a content header into the body's size and the encoded properties.
func ParseHeader(payload []byte) (bodySize uint64, properties []byte, err *Error) {
	if len(payload) < headerStart+2 {
		return 0, nil, Errorf(FrameError, "cannot decode content header: %v", errTruncated)
	}
	if class := binary.BigEndian.Uint16(payload); class != classBasic {
		return 0, nil, Errorf(UnexpectedFrame, "expected content header for class 60, got one for class %d instead", class)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[headerStart:], nil
}

// Parse validates encoded properties and sets p to them. It respells the
// headers' 'L' fields as 'l' in encoded itself.
func (p *Properties) Parse(encoded []byte) *Error {
	r := reader{data: encoded}
	flags := r.short()
	text := func(flag uint16) []byte {
		if flags&flag == 0 {
			return nil
		}
		return r.shortString()
	}
	*p = Properties{}
	p.ContentType, p.ContentEncoding = text(hasContentType), text(hasContentEncoding)
	if flags&hasHeaders != 0 {
		p.Headers = r.longString()
		if err := p.Headers.Validate(); err != nil {
			return Errorf(FrameError, "cannot decode message headers: %v", err)
		}
		respell(p.Headers, KindTable)
	}
	if flags&hasDeliveryMode != 0 {
		p.DeliveryMode = r.octet()
	}
	if flags&hasPriority != 0 {
		p.Priority = r.octet()
	}
	if flags&(hasPriority-1) == 0 && len(r.data) == 0 && r.err == nil {
		return nil // none of the later properties follows
	}
	p.CorrelationID, p.ReplyTo = text(hasCorrelationID), text(hasReplyTo)
	p.Expiration, p.MessageID = text(hasExpiration), text(hasMessageID)
	if flags&hasTimestamp != 0 {
		p.Timestamp = r.longLong()
	}
	p.Type, p.UserID, p.AppID, p.ClusterID = text(hasType), text(hasUserID), text(hasAppID), text(hasClusterID)
	if len(r.data) > 0 {
		r.fail(fmt.Errorf("%d bytes follow the last property", len(r.data)))
	}
	if r.err != nil {
		return Errorf(FrameError, "cannot decode message properties: %v", r.err)
	}
	return nil
}

// Append appends the encoded properties.
func (p *Properties) Append(out []byte) []byte {
	start, flags := len(out), uint16(0)
	out = append(out, 0, 0)
	present := func(flag uint16, set bool) bool {
		if set {
			flags |= flag
		}
		return set
	}
	text := func(flag uint16, value []byte) {
		if present(flag, value != nil) {
			out = appendShortString(out, value)
		}
	}
	text(hasContentType, p.ContentType)
	text(hasContentEncoding, p.ContentEncoding)
	if present(hasHeaders, p.Headers != nil) {
		out = appendLongString(out, p.Headers)
	}
	if present(hasDeliveryMode, p.DeliveryMode != 0) {
		out = append(out, p.DeliveryMode)
	}
	if present(hasPriority, p.Priority != 0) {
		out = append(out, p.Priority)
	}
	text(hasCorrelationID, p.CorrelationID)
	text(hasReplyTo, p.ReplyTo)
	text(hasExpiration, p.Expiration)
	text(hasMessageID, p.MessageID)
	if present(hasTimestamp, p.Timestamp != 0) {
		out = binary.BigEndian.AppendUint64(out, p.Timestamp)
	}
	text(hasType, p.Type)
	text(hasUserID, p.UserID)
	text(hasAppID, p.AppID)
	text(hasClusterID, p.ClusterID)
	binary.BigEndian.PutUint16(out[start:], flags)
	return out
}

// ContentSize is the number of bytes that AppendContent appends.
func ContentSize(properties, body []byte, frameMax int) int {
	room := frameMax - FrameOverhead
	frames := 1 + (len(body)+room-1)/room
	return frames*FrameOverhead + headerStart + len(properties) + len(body)
}

// AppendContent appends a content header and the body, cut to frameMax.
func AppendContent(out []byte, channel uint16, properties, body []byte, frameMax int) []byte {
	out = beginFrame(out, FrameHeader, channel, headerStart+len(properties))
	out = binary.BigEndian.AppendUint64(append(out, 0, classBasic, 0, 0), uint64(len(body)))
	out = append(append(out, properties...), frameEnd)
	for len(body) > 0 {
		n := min(len(body), frameMax-FrameOverhead)
		out = AppendFrame(out, FrameBody, channel, body[:n])
		body = body[n:]
	}
	return out
}

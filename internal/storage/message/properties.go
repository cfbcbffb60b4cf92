package message

import (
	"encoding/binary"
	"fmt"

	"github.com/warrenmq/warren/internal/base/field"
)

// Properties are those of a stored message, which keeps them as AMQP 0-9-1 encodes them.
// Parsed ones alias their input.
// A nil field, or a zero number, is absent.
type Properties struct {
	ContentType     []byte
	ContentEncoding []byte
	Headers         field.Table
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
	// ZeroPriority says that a Priority of 0 is not absent.
	ZeroPriority bool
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

// Parse validates encoded properties and sets p to them. It respells the
// headers' 'L' fields as 'l' in encoded itself.
func (p *Properties) Parse(encoded []byte) error {
	r := field.Reader{Data: encoded}
	flags := r.Short()
	text := func(flag uint16) []byte {
		if flags&flag == 0 {
			return nil
		}
		return r.ShortString()
	}
	*p = Properties{}
	p.ContentType, p.ContentEncoding = text(hasContentType), text(hasContentEncoding)
	if flags&hasHeaders != 0 {
		p.Headers = r.LongString()
		if err := p.Headers.Validate(); err != nil {
			return fmt.Errorf("cannot decode message headers: %w", err)
		}
		p.Headers.Respell()
	}
	if flags&hasDeliveryMode != 0 {
		p.DeliveryMode = r.Octet()
	}
	if flags&hasPriority != 0 {
		p.Priority = r.Octet()
		p.ZeroPriority = p.Priority == 0
	}
	if flags&(hasPriority-1) == 0 && len(r.Data) == 0 && r.Err == nil {
		return nil // none of the later properties follows
	}
	p.CorrelationID, p.ReplyTo = text(hasCorrelationID), text(hasReplyTo)
	p.Expiration, p.MessageID = text(hasExpiration), text(hasMessageID)
	if flags&hasTimestamp != 0 {
		p.Timestamp = r.LongLong()
	}
	p.Type, p.UserID, p.AppID, p.ClusterID = text(hasType), text(hasUserID), text(hasAppID), text(hasClusterID)
	if len(r.Data) > 0 {
		r.Fail(fmt.Errorf("%d bytes follow the last property", len(r.Data)))
	}
	if r.Err != nil {
		return fmt.Errorf("cannot decode message properties: %w", r.Err)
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
			out = field.AppendShortString(out, value)
		}
	}
	text(hasContentType, p.ContentType)
	text(hasContentEncoding, p.ContentEncoding)
	if present(hasHeaders, p.Headers != nil) {
		out = field.AppendLongString(out, p.Headers)
	}
	if present(hasDeliveryMode, p.DeliveryMode != 0) {
		out = append(out, p.DeliveryMode)
	}
	if present(hasPriority, p.Priority != 0 || p.ZeroPriority) {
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

// The headers that give a message more routing keys. The blind one is not stored.
const CopyHeader, BlindCopyHeader = "CC", "BCC"

// AddsKeys reports whether a header is one of those.
func AddsKeys(name []byte) bool { return string(name) == CopyHeader || string(name) == BlindCopyHeader }

package convert

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
)

// To10 returns a message as the sections of AMQP 1.0, in two pieces. The head is appended to out, and the tail aliases the message.
// For one that came over AMQP 1.0, the tail is the bare message as it came.
func To10(out []byte, m message.Message, from Origin) (head, tail []byte) {
	exchange, key, stored, body := m.Open()
	var p message.Properties
	if len(stored) > 0 {
		_ = p.Parse(stored) // they were checked when the message came
	}
	var s message.Sections
	whole := m.AMQP10() && s.Parse(body) == nil
	if m.Unaddressed() {
		if whole = whole && s.Validate() == nil; !whole {
			s = message.Sections{}
		}
		written := p.Headers
		_ = Summarize(&s, &p) // a stream has no use for routing keys
		p.Headers, p.DeliveryMode = written, message.Persistent
		exchange, key = addressOf(&s, from.Stream)
	}
	out = appendHeader(out, &p, from.Redelivered || m.Dead())
	annotations := amqptype.BeginDescribed(out, message.SectionAnnotations, amqptype.Map).
		Symbol(annotationExchange).Bytes(amqptype.String, exchange).Symbol(annotationKey).Bytes(amqptype.String, key)
	if from.Stream != "" {
		annotations = annotations.Symbol(message.OffsetHeader).Number(amqptype.Long, uint64(from.Offset))
	}
	if len(p.Headers) > 0 || p.Type != nil || s.Annotations.Count > 0 {
		annotations = addAnnotations(annotations, &p, &s, m.Dead(), from.Stream != "")
	}
	if out = annotations.End(); whole {
		return out, s.Bare
	}
	out = appendApplicationProperties(appendProperties(out, &p), p.Headers)
	if string(p.Type) == encodedType && s.Parse(body) == nil && len(s.Body) == len(body) && len(body) > 0 && s.Validate() == nil {
		return out, body
	}
	return amqptype.AppendSize(amqptype.AppendDescriptor(out, message.SectionData), amqptype.Binary, len(body)), body
}

// SharedHead returns the tail of a message for which To10 would make the same head as for an earlier one of the same
// Origin, given the size of that one's tail. Most messages differ from the last only in their tails. It returns nil if it cannot tell.
func SharedHead(m, earlier message.Message, tailSize int) (tail []byte) {
	// The tail must begin with the same descriptor, in its usual form, or it might be another section that is not bare.
	const sizeField, descriptorSize = 4, 3
	at := len(earlier) - tailSize
	end := at + descriptorSize
	if !m.AMQP10() || end > min(len(m), len(earlier)) || !bytes.Equal(m[sizeField:end], earlier[sizeField:end]) || m.Unaddressed() || amqptype.Code(m[at+1]) != amqptype.SmallUlong {
		return nil
	}
	return m[at:]
}

func appendHeader(out []byte, p *message.Properties, acquiredBefore bool) []byte {
	header := amqptype.BeginDescribed(out, message.SectionHeader, amqptype.List).Bool(p.DeliveryMode == message.Persistent)
	if p.Priority != 0 || p.ZeroPriority {
		header = header.Ubyte(p.Priority)
	} else {
		header = header.Null()
	}
	if p.Expiration != nil {
		ttl, _ := strconv.ParseUint(string(p.Expiration), 10, 32) // a longer one becomes the longest
		header = header.Uint(uint32(ttl))
	} else {
		header = header.Null()
	}
	return header.Bool(!acquiredBefore).Uint(uint32(message.Failures(p.Headers))).End()
}

// addAnnotations adds those of the stored headers, and then the message's own that neither they nor the delivery replace.
func addAnnotations(annotations amqptype.Builder, p *message.Properties, s *message.Sections, dead, inStream bool) amqptype.Builder {
	replaced := func(name []byte) bool {
		return string(name) == annotationExchange || string(name) == annotationKey || inStream && string(name) == message.OffsetHeader ||
			dead && string(name) == annotationDeaths || p.Type != nil && string(name) == annotationType
	}
	if p.Type != nil {
		annotations = annotations.Symbol(annotationType).Bytes(amqptype.String, p.Type)
	}
	hasOwnCopies := !s.Annotations.Get(annotationCopies).IsNull()
	for name, value := range p.Headers.All() {
		switch {
		case string(name) == message.CopyHeader && !hasOwnCopies:
			annotations = annotations.Symbol(annotationCopies).Field(value)
		case string(name) == message.DeathHeader && dead:
			annotations = annotations.Symbol(annotationDeaths).Value(deathsTo10(value))
		case IsAnnotation(name) && !replaced(name) && string(name) != message.FailureCountHeader:
			annotations = annotations.Bytes(amqptype.Symbol, name).Field(value)
		}
	}
	if s.Annotations.Count == 0 {
		return annotations
	}
	written := p.Headers.Lookup()
	for key, value := range s.Annotations.Pairs {
		if !replaced(key.Data) && (!IsAnnotation(key.Data) || !written(key.Data)) {
			annotations = annotations.Value(key).Value(value)
		}
	}
	return annotations
}

func appendProperties(out []byte, p *message.Properties) []byte {
	if p.MessageID == nil && p.UserID == nil && p.ReplyTo == nil && p.CorrelationID == nil && p.ContentType == nil && p.ContentEncoding == nil && p.Timestamp == 0 && p.AppID == nil {
		return out
	}
	var replyTo []byte
	if p.ReplyTo != nil {
		replyTo = []byte(QueueAddress(string(p.ReplyTo)))
	}
	list := amqptype.BeginDescribed(out, message.SectionProperties, amqptype.List)
	list = addIdentifier(list, p.MessageID).Optional(amqptype.Binary, p.UserID).Null().Null().Optional(amqptype.String, replyTo)
	list = addIdentifier(list, p.CorrelationID).Optional(amqptype.Symbol, p.ContentType).Optional(amqptype.Symbol, p.ContentEncoding).Null()
	if p.Timestamp != 0 {
		list = list.Number(amqptype.Timestamp, 1000*p.Timestamp)
	} else {
		list = list.Null()
	}
	return list.Optional(amqptype.String, p.AppID).End()
}

func addIdentifier(list amqptype.Builder, id []byte) amqptype.Builder {
	if digits, isUUID := bytes.CutPrefix(id, []byte("urn:uuid:")); isUUID {
		if raw, err := hex.AppendDecode(nil, bytes.ReplaceAll(digits, []byte("-"), nil)); err == nil && len(raw) == 16 {
			return list.Value(amqptype.Value{Code: amqptype.UUID, Data: raw})
		}
	}
	if !amqptype.Printable(id) {
		return list.Bytes(amqptype.Binary, id)
	}
	return list.Optional(amqptype.String, id)
}

// appendApplicationProperties leaves out arrays and tables, which that section may not have.
func appendApplicationProperties(out []byte, headers field.Table) []byte {
	if len(headers) == 0 {
		return out
	}
	entries := amqptype.BeginDescribed(out, message.SectionApplicationProperties, amqptype.Map)
	for name, v := range headers.All() {
		if !IsAnnotation(name) && v.Kind != field.KindArray && v.Kind != field.KindTable {
			entries = entries.Bytes(amqptype.String, name).Field(v)
		}
	}
	if entries.Len() == 0 {
		return out
	}
	return entries.End()
}

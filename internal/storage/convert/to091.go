package convert

import (
	"bytes"
	"cmp"
	"net/url"
	"strconv"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
)

// To091 returns the parts of a message as AMQP 0-9-1 has them. Properties that it has to make are appended to out.
// If the sections are not valid AMQP 1.0, or the properties would take more than some bytes, all that was stored becomes the body.
func To091(out []byte, m message.Message, from Origin, maxProperties int) (exchange, key, properties, body []byte) {
	var offset field.Table
	if from.Stream != "" {
		offset = offset.With(message.OffsetHeader, field.Int(int64(from.Offset)))
	}
	exchange, key, stored, body := m.Open()
	if !m.AMQP10() && offset == nil {
		return exchange, key, stored, body
	} else if !m.AMQP10() {
		return exchange, key, message.ReplaceHeaders(stored, message.HeadersOf(stored).Overlay(offset)), body
	}
	var s message.Sections
	valid := s.Parse(body) == nil
	if m.Unaddressed() {
		valid = valid && s.Validate() == nil
		exchange, key = addressOf(&s, from.Stream)
	}
	if valid {
		p := propertiesOf(stored, &s)
		data, plain := s.Data()
		if p.Headers = p.Headers.Overlay(offset); !plain {
			p.Type, data = []byte(encodedType), s.Body
		}
		if properties = p.Append(out); len(properties) <= maxProperties {
			return exchange, key, properties, data
		}
	}
	p := message.Properties{Type: []byte(encodedType), Headers: offset, DeliveryMode: 1}
	if m.Persistent() {
		p.DeliveryMode = message.Persistent
	}
	return exchange, key, p.Append(out), body
}

// addressOf is for a message of the stream protocol, which may name the exchange and the key that it once had.
func addressOf(s *message.Sections, stream string) (exchange, key []byte) {
	if key = s.Annotations.Get(annotationKey).ShortText(); key == nil {
		key = []byte(stream)
	}
	return s.Annotations.Get(annotationExchange).ShortText(), key
}

// Properties returns all of a message's, as AMQP 0-9-1 encodes them, given the stored ones. Sections is nil unless it is an AMQP 1.0 message.
// This is how the broker reads a header that users name, whatever the message's form.
func Properties(stored, sections []byte) []byte {
	var s message.Sections
	if sections == nil || s.Parse(sections) != nil {
		return stored
	}
	p := propertiesOf(stored, &s)
	return p.Append(nil)
}

func propertiesOf(stored []byte, s *message.Sections) (p message.Properties) {
	if len(stored) > 0 {
		_ = p.Parse(stored) // the broker has written them
	}
	written := p.Headers
	if p.DeliveryMode == 0 { // the stream protocol stores no summary
		_ = Summarize(s, &p) // a stream has no use for routing keys
		if s.HeaderFields()[message.FieldDurable].IsNull() {
			p.DeliveryMode = message.Persistent
		}
	}
	var headers field.Table
	for key, value := range s.Annotations.Pairs {
		switch name := string(key.ShortText()); {
		case name == annotationType:
			p.Type = value.ShortText()
		case name == annotationCopies:
			headers = with(headers, message.CopyHeader, value)
		case name == annotationDeaths:
			headers = headers.With(message.DeathHeader, deathsTo091(value))
		case name == annotationCame:
			milliseconds, _ := value.Signed()
			headers = headers.With(headerCameInMilli, field.Int(milliseconds))
		case name == annotationExchange || name == annotationKey || name == message.DeathHeader || bytes.HasPrefix(key.Data, []byte("x-basic-")):
		case name != "" && IsAnnotation(key.Data):
			headers = with(headers, name, value)
		}
	}
	if headers = s.Application.Table(headers); s.Properties.Count > 0 {
		own := s.PropertyFields()
		p.MessageID = identifierTo091(own[message.FieldMessageID], &headers, "x-message-id")
		p.CorrelationID = identifierTo091(own[message.FieldCorrelationID], &headers, "x-correlation-id")
		p.ContentType, p.ContentEncoding = own[message.FieldContentType].ShortText(), own[message.FieldContentEncoding].ShortText()
		p.UserID, p.ReplyTo, p.AppID = own[message.FieldUserID].ShortText(), own[message.FieldReplyTo].ShortText(), own[message.FieldGroupID].ShortText()
	}
	if escaped, isQueue := bytes.CutPrefix(p.ReplyTo, []byte(queuePrefix)); isQueue {
		name, _ := url.PathUnescape(string(escaped)) // an address that is no URL names no queue
		p.ReplyTo = []byte(cmp.Or(name, string(p.ReplyTo)))
	}
	p.Headers = headers.Overlay(written)
	return p
}

// identifierTo091 returns a message's id or its correlation id. One that no property can hold goes into a header.
func identifierTo091(id amqptype.Value, headers *field.Table, name string) []byte {
	switch number, numeric := id.Unsigned(); {
	case numeric:
		return strconv.AppendUint(nil, number, 10)
	case id.Code == amqptype.UUID:
		return id.URN()
	case id.Code == amqptype.Binary:
		*headers = headers.With(name, field.Value{Kind: field.KindBytes, Data: id.Data})
		return nil
	case id.Code == amqptype.String && len(id.Data) > field.MaxShortString:
		*headers = with(*headers, name, id)
		return nil
	default:
		return id.ShortText()
	}
}

package amqp10

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
)

// The descriptors of a message's sections.
const (
	sectionHeader = 0x70 + iota
	sectionDeliveryAnnotations
	sectionAnnotations
	sectionProperties
	sectionApplicationProperties
	sectionData
	sectionSequence
	sectionValue
	sectionFooter
)

var sectionNames = map[string]uint64{
	"amqp:header:list": sectionHeader, "amqp:delivery-annotations:map": sectionDeliveryAnnotations, "amqp:message-annotations:map": sectionAnnotations,
	"amqp:properties:list": sectionProperties, "amqp:application-properties:map": sectionApplicationProperties, "amqp:data:binary": sectionData,
	"amqp:amqp-sequence:list": sectionSequence, "amqp:amqp-value:*": sectionValue, "amqp:footer:map": sectionFooter,
}

const (
	// encodedType is the type of an AMQP 0-9-1 message whose body is still sections of AMQP 1.0.
	encodedType = "amqp-1.0"
	queuePrefix = "/queues/"

	annotationExchange, annotationKey = "x-exchange", "x-routing-key"
	annotationType, annotationCopies  = "x-basic-type", "x-cc"
)

// sections are a parsed message.
type sections struct {
	header, annotations, properties, application value
	// body is the bytes of the data sections or, if encoded is set, all from the first section of the body on.
	body    []byte
	encoded bool
}

func parse(data []byte) (s sections, ok bool) {
	r, parts := field.Reader{Data: data}, 0
	for len(r.Data) > 0 {
		start := r.Data
		if r.Octet() != codeDescribed {
			return s, false
		}
		descriptor := readAs(&r, r.Octet())
		kind, numeric := descriptor.unsigned()
		if !numeric {
			kind = sectionNames[string(descriptor.data)]
		}
		switch content := readValue(&r); {
		case r.Err != nil || kind < sectionHeader || kind > sectionFooter:
			return s, false
		case kind == sectionHeader:
			s.header = content
		case kind == sectionAnnotations:
			s.annotations = content
		case kind == sectionProperties:
			s.properties = content
		case kind == sectionApplicationProperties:
			s.application = content
		case kind == sectionData && parts == 0:
			s.body, parts = content.data[:len(content.data):len(content.data)], 1
		case kind == sectionData:
			s.body = append(s.body, content.data...)
		case (kind == sectionSequence || kind == sectionValue) && !s.encoded:
			s.body, s.encoded = start[:len(start):len(start)], true
		}
	}
	return s, true
}

// AppendAs091 appends a stream's message as AMQP 0-9-1 delivers it, with its offset in a header. If it is not
// valid AMQP 1.0, or its properties would take more than some bytes, all that was stored becomes the body.
func AppendAs091(out []byte, m message.Message, stream string, offset message.ID, maxProperties int) []byte {
	var number [8]byte
	binary.BigEndian.PutUint64(number[:], uint64(offset))
	withOffset := func(headers field.Table) field.Table {
		return headers.Without(message.OffsetHeader).With(message.OffsetHeader, field.Value{Kind: field.KindInt64, Data: number[:]})
	}
	var envelope message.Envelope
	exchange, key, stored, body := m.Open()
	if !m.AMQP10() {
		envelope.Exchange, envelope.RoutingKey, envelope.Properties = exchange, key, message.ReplaceHeaders(stored, withOffset(message.HeadersOf(stored)))
		return append(message.Begin(out, &envelope, len(body)), body...)
	}
	envelope.RoutingKey = []byte(stream)
	s, valid := parse(body)
	if valid {
		properties := s.propertiesOf091(&envelope)
		if filter, set := m.FilterValue(); set {
			properties.Headers = properties.Headers.Without(message.FilterHeader).With(message.FilterHeader, field.String(string(filter)))
		}
		properties.Headers = withOffset(properties.Headers)
		envelope.Properties = properties.Append(nil)
	}
	if !valid || len(envelope.Properties) > maxProperties {
		s.body, envelope.Properties = body, (&message.Properties{Type: []byte(encodedType), Headers: withOffset(nil), DeliveryMode: message.Persistent}).Append(nil)
	}
	return append(message.Begin(out, &envelope, len(s.body)), s.body...)
}

// propertiesOf091 also sets the exchange and the key, if the message names them.
func (s *sections) propertiesOf091(envelope *message.Envelope) message.Properties {
	p := message.Properties{DeliveryMode: message.Persistent}
	header, own := s.header.fields(), s.properties.fields()
	if header[0].code > codeNull && !header[0].isTrue() {
		p.DeliveryMode = 1
	}
	if priority, set := header[1].unsigned(); set {
		p.Priority = uint8(priority)
	}
	if ttl, set := header[2].unsigned(); set {
		p.Expiration = strconv.AppendUint(nil, ttl, 10)
	}
	for name, v := range s.annotations.pairs {
		switch text := v.shortText(); {
		case name == annotationExchange:
			envelope.Exchange = text
		case name == annotationKey && text != nil:
			envelope.RoutingKey = text
		case name == annotationType:
			p.Type = text
		case name == annotationCopies:
			if copies, ok := v.field(1); ok {
				p.Headers = p.Headers.With(message.CopyHeader, copies)
			}
		case strings.HasPrefix(name, "x-") && !strings.HasPrefix(name, "x-basic-"):
			if converted, ok := v.field(1); ok {
				p.Headers = p.Headers.With(name, converted)
			}
		}
	}
	p.Headers = s.application.table(p.Headers, 1)
	p.MessageID, p.CorrelationID = own[0].identifier(&p.Headers, "x-message-id"), own[5].identifier(&p.Headers, "x-correlation-id")
	p.UserID, p.ReplyTo, p.ContentType, p.ContentEncoding = own[1].shortText(), own[4].shortText(), own[6].shortText(), own[7].shortText()
	if escaped, isQueue := bytes.CutPrefix(p.ReplyTo, []byte(queuePrefix)); isQueue {
		name, _ := url.PathUnescape(string(escaped)) // an address that is no URL names no queue
		p.ReplyTo = []byte(cmp.Or(name, string(p.ReplyTo)))
	}
	if p.Timestamp, p.AppID = own[9].seconds(), own[10].shortText(); s.encoded {
		p.Type = []byte(encodedType)
	}
	return p
}

// identifier returns a message's id or its correlation id. One that no property can hold goes into a header.
func (v value) identifier(headers *field.Table, name string) []byte {
	number, numeric := v.unsigned()
	switch d := v.data; {
	case numeric:
		return strconv.AppendUint(nil, number, 10)
	case v.code == codeUUID:
		return fmt.Appendf(nil, "urn:uuid:%x-%x-%x-%x-%x", d[:4], d[4:6], d[6:8], d[8:10], d[10:])
	case v.code == codeBinary || v.code == codeString && len(d) > math.MaxUint8:
		*headers = headers.With(name, field.Value{Kind: field.KindString, Data: d})
		return nil
	default:
		return v.shortText()
	}
}

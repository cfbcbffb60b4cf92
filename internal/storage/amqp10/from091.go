package amqp10

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"net/url"
	"strconv"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
)

// MaxSize bounds what AppendSections appends.
func MaxSize(m message.Message) int {
	const fixed, growth = 256, 3 // escaping may triple the address for replies
	return fixed + len(m) + growth*(len(m)-m.BodySize())
}

// AppendSections appends a message that came over AMQP 0-9-1 as the sections of an AMQP 1.0 message.
func AppendSections(out []byte, m message.Message) []byte {
	exchange, key, encoded, body := m.Open()
	var p message.Properties
	_ = p.Parse(encoded) // they were checked when the message came
	out = appendProperties(appendAnnotations(appendHeader(out, &p), &p, exchange, key), &p)
	out = appendApplicationProperties(out, p.Headers)
	if string(p.Type) == encodedType {
		if _, valid := parse(body); valid {
			return append(out, body...)
		}
	}
	return appendSized(append(out, codeDescribed, codeSmallUlong, sectionData), codeBinary, body)
}

func beginSection(out []byte, section, code byte) ([]byte, compound) {
	return beginCompound(append(out, codeDescribed, codeSmallUlong, section), code)
}

func appendHeader(out []byte, p *message.Properties) []byte {
	out, list := beginSection(out, sectionHeader, codeList)
	durable := byte(codeFalse)
	if p.DeliveryMode == message.Persistent {
		durable = codeTrue
	}
	if out, list.count = append(out, durable), 2; p.Priority != 0 {
		out = append(out, codeUbyte, p.Priority)
	} else {
		out = append(out, codeNull)
	}
	if p.Expiration != nil {
		ttl, _ := strconv.ParseUint(string(p.Expiration), 10, 32) // a longer one becomes the longest
		out, list.count = binary.BigEndian.AppendUint32(append(out, codeUint), uint32(ttl)), 3
	}
	return list.end(out)
}

func isAnnotation(name []byte) bool { return bytes.HasPrefix(name, []byte("x-")) }

func appendAnnotations(out []byte, p *message.Properties, exchange, key []byte) []byte {
	out, entries := beginSection(out, sectionAnnotations, codeMap)
	add := func(name string, v field.Value) {
		out, entries.count = appendField(appendSized(out, codeSymbol, name), v), entries.count+2
	}
	add(annotationExchange, field.Value{Kind: field.KindString, Data: exchange})
	if add(annotationKey, field.Value{Kind: field.KindString, Data: key}); p.Type != nil {
		add(annotationType, field.Value{Kind: field.KindString, Data: p.Type})
	}
	for name, v := range p.Headers.All() {
		if string(name) == message.CopyHeader {
			add(annotationCopies, v)
		} else if isAnnotation(name) && string(name) != annotationExchange && string(name) != annotationKey && string(name) != annotationType {
			add(string(name), v)
		}
	}
	return entries.end(out)
}

func appendProperties(out []byte, p *message.Properties) []byte {
	out, list := beginSection(out, sectionProperties, codeList)
	var replyTo []byte
	if p.ReplyTo != nil {
		replyTo = []byte(queuePrefix + url.PathEscape(string(p.ReplyTo)))
	}
	out = append(appendOptional(appendIdentifier(out, p.MessageID), codeBinary, p.UserID), codeNull, codeNull)
	out = appendIdentifier(appendOptional(out, codeString, replyTo), p.CorrelationID)
	if out = append(appendOptional(appendOptional(out, codeSymbol, p.ContentType), codeSymbol, p.ContentEncoding), codeNull); p.Timestamp != 0 {
		out = appendSeconds(out, p.Timestamp)
	} else {
		out = append(out, codeNull)
	}
	list.count = 11
	return list.end(appendOptional(out, codeString, p.AppID))
}

func appendIdentifier(out, id []byte) []byte {
	if digits, isUUID := bytes.CutPrefix(id, []byte("urn:uuid:")); isUUID {
		if raw, err := hex.AppendDecode(nil, bytes.ReplaceAll(digits, []byte("-"), nil)); err == nil && len(raw) == 16 {
			return append(append(out, codeUUID), raw...)
		}
	}
	if !isText(id) {
		return appendSized(out, codeBinary, id)
	}
	return appendOptional(out, codeString, id)
}

// appendApplicationProperties leaves out arrays and tables, which that section may not have.
func appendApplicationProperties(out []byte, headers field.Table) []byte {
	start := len(out)
	out, entries := beginSection(out, sectionApplicationProperties, codeMap)
	for name, v := range headers.All() {
		if !isAnnotation(name) && v.Kind != field.KindArray && v.Kind != field.KindTable {
			out, entries.count = appendField(appendSized(out, codeString, name), v), entries.count+2
		}
	}
	if entries.count == 0 {
		return out[:start]
	}
	return entries.end(out)
}

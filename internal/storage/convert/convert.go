// Package convert gives a stored message the form of its reader's protocol, AMQP 0-9-1 or AMQP 1.0, by RabbitMQ's rules.
//
// An AMQP 1.0 message is stored whole as a body. Its stored properties are a summary: what the broker looks at for
// every message, and the headers that the broker has written since. They count for more than what the sections say.
package convert

import (
	"bytes"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// encodedType is the type of an AMQP 0-9-1 message whose body is still sections of AMQP 1.0.
	encodedType = "amqp-1.0"
	queuePrefix = "/queues/"

	annotationExchange, annotationKey  = "x-exchange", "x-routing-key"
	annotationType, annotationCopies   = "x-basic-type", "x-cc"
	annotationDeaths, annotationCame   = "x-opt-deaths", "x-opt-rabbitmq-received-time"
	annotationDelay, headerCameInMilli = "x-delay", "timestamp_in_ms"
)

// Origin is what a delivery adds to a message.
type Origin struct {
	// Stream is the name of the one that has the message at Offset, or empty.
	Stream      string
	Offset      message.ID
	Redelivered bool
}

// IsAnnotation reports whether a header's name is that of a message annotation, and not of an application property.
func IsAnnotation(name []byte) bool { return bytes.HasPrefix(name, []byte("x-")) }

// ErrCopies is for a message whose further routing keys are malformed.
var ErrCopies = errors.New("bad value for 'x-cc' message-annotation: it is no list of strings")

// Summarize sets the properties that a valid AMQP 1.0 message is stored with. The user id is only to be checked, and may be too long to store.
func Summarize(s *message.Sections, p *message.Properties) error {
	*p = message.Properties{}
	var header [message.FieldTTL + 1]amqptype.Value
	s.Header.Fields(header[:])
	if p.DeliveryMode = 1; isTrue(header[message.FieldDurable]) {
		p.DeliveryMode = message.Persistent
	}
	if priority, set := header[message.FieldPriority].Unsigned(); set {
		p.Priority, p.ZeroPriority = uint8(priority), priority == 0
	}
	if ttl, set := header[message.FieldTTL].Unsigned(); set {
		p.Expiration = strconv.AppendUint(nil, ttl, 10)
	}
	if s.Properties.Count > 0 {
		own := s.PropertyFields()
		if p.Timestamp = own[message.FieldCreationTime].Seconds(); len(own[message.FieldUserID].Data) > 0 {
			p.UserID = own[message.FieldUserID].Data
		}
	}
	for key, value := range s.Annotations.Pairs {
		switch name := string(key.Data); name {
		case annotationCopies:
			if !isKeyList(value) {
				return ErrCopies
			}
			p.Headers = with(p.Headers, message.CopyHeader, value)
		case annotationDelay, message.FilterHeader:
			p.Headers = with(p.Headers, name, value)
		}
	}
	return nil
}

func isTrue(v amqptype.Value) bool {
	set, _ := v.Bool()
	return set
}

func isKeyList(v amqptype.Value) bool {
	for key := range v.Elements {
		if key.Code != amqptype.String {
			return false
		}
	}
	return v.Code == amqptype.List || v.Code == amqptype.Array
}

// with leaves out a value that a table has no type for.
func with(headers field.Table, name string, value amqptype.Value) field.Table {
	if converted, ok := value.Field(); ok {
		return headers.With(name, converted)
	}
	return headers
}

// Escape percent-encodes a name for an address, as RabbitMQ does.
func Escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// QueueAddress is a queue's address in AMQP 1.0.
func QueueAddress(name string) string { return queuePrefix + Escape(name) }

package message

import (
	"errors"
	"fmt"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
)

// The descriptors of the sections of an AMQP 1.0 message, in their order.
const (
	SectionHeader = 0x70 + iota
	SectionDeliveryAnnotations
	SectionAnnotations
	SectionProperties
	SectionApplicationProperties
	SectionData
	SectionSequence
	SectionValue
	SectionFooter
)

var sectionNames = amqptype.Descriptors{
	"amqp:header:list": SectionHeader, "amqp:delivery-annotations:map": SectionDeliveryAnnotations, "amqp:message-annotations:map": SectionAnnotations,
	"amqp:properties:list": SectionProperties, "amqp:application-properties:map": SectionApplicationProperties, "amqp:data:binary": SectionData,
	"amqp:amqp-sequence:list": SectionSequence, "amqp:amqp-value:*": SectionValue, "amqp:footer:map": SectionFooter,
}

// sectionTypes lacks that of a value, which may be any.
var sectionTypes = [...]amqptype.Code{amqptype.List, amqptype.Map, amqptype.Map, amqptype.List, amqptype.Map, amqptype.Binary, amqptype.List, 0, amqptype.Map}

// The places of the fields in the header section.
const (
	FieldDurable = iota
	FieldPriority
	FieldTTL
)

// The places of the fields in the properties section.
const (
	FieldMessageID = iota
	FieldUserID
	FieldTo
	FieldSubject
	FieldReplyTo
	FieldCorrelationID
	FieldContentType
	FieldContentEncoding
	FieldAbsoluteExpiryTime
	FieldCreationTime
	FieldGroupID
	FieldGroupSequence
	FieldReplyToGroupID
	FieldCount
)

// Sections are a parsed AMQP 1.0 message, and alias it. Those that it lacks are null.
type Sections struct {
	Header, Annotations, Properties, Application amqptype.Value
	// Bare is all from the first section on that no broker may change, and Body all from the first of the body on. Both have the footer.
	Bare, Body []byte
	// bodyKind is that of the body's first section, and rest follows that.
	bodyKind uint64
	rest     []byte
}

func readSection(r *field.Reader) (kind uint64, content amqptype.Value) {
	switch kind, content = sectionNames.Read(r); {
	case r.Err != nil:
	case kind < SectionHeader || kind > SectionFooter:
		r.Fail(errors.New("a part of it is no section"))
	case kind != SectionValue && content.Code != sectionTypes[kind-SectionHeader] && !content.IsNull():
		r.Fail(fmt.Errorf("its section 0x%x has the wrong type", kind))
	}
	return kind, content
}

var errSectionOrder = errors.New("its sections are out of order")

// Parse finds the sections up to the body, and does not look inside them.
func (s *Sections) Parse(encoded []byte) error {
	*s = Sections{}
	r := field.Reader{Data: encoded}
	for previous := uint64(0); len(r.Data) > 0 && s.Body == nil; {
		rest := r.Data
		kind, content := readSection(&r)
		if kind >= SectionProperties && s.Bare == nil {
			s.Bare = rest
		}
		switch {
		case kind <= previous || kind == SectionFooter:
			r.Fail(errSectionOrder)
		case kind == SectionHeader:
			s.Header = content
		case kind == SectionAnnotations:
			s.Annotations = content
		case kind == SectionProperties:
			s.Properties = content
		case kind == SectionApplicationProperties:
			s.Application = content
		case kind >= SectionData:
			s.Body, s.bodyKind, s.rest = rest, kind, r.Data
		}
		previous = kind
	}
	return r.Err
}

// Validate checks all that is before the body, and the outlines of the rest.
func (s *Sections) Validate() error {
	r := field.Reader{Data: s.rest}
	for previous := s.bodyKind; len(r.Data) > 0; {
		kind, _ := readSection(&r)
		if previous == SectionFooter || kind != SectionFooter && (kind != previous || kind == SectionValue) {
			r.Fail(errSectionOrder)
		}
		previous = kind
	}
	for _, section := range [...]*amqptype.Value{&s.Header, &s.Annotations, &s.Properties, &s.Application} {
		if err := section.Validate(); err != nil {
			return err
		}
	}
	return r.Err
}

// Content returns the body's first section.
func (s *Sections) Content() (kind uint64, content amqptype.Value) {
	return readSection(&field.Reader{Data: s.Body})
}

// Data returns the bytes of the data sections, joined. It reports false for another kind of body.
func (s *Sections) Data() (data []byte, ok bool) {
	for r := (field.Reader{Data: s.Body}); len(r.Data) > 0; {
		kind, content := readSection(&r)
		if kind != SectionData {
			return data, kind == SectionFooter
		} else if data == nil {
			data = content.Data // which has no room behind it, so an append copies it
		} else {
			data = append(data, content.Data...)
		}
	}
	return data, true
}

// HeaderFields returns those that a publisher sets.
func (s *Sections) HeaderFields() (fields [FieldTTL + 1]amqptype.Value) {
	s.Header.Fields(fields[:])
	return fields
}

// PropertyFields returns those of the properties section.
func (s *Sections) PropertyFields() (fields [FieldCount]amqptype.Value) {
	s.Properties.Fields(fields[:])
	return fields
}

// Package filter chooses a stream's messages by their properties, as the OASIS draft AMQP Filter Expressions has it,
// in the subset that RabbitMQ takes.
package filter

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	bySQL, byProperties, byApplicationProperties = 0x120, 0x173, 0x174

	// MaxSize bounds the encoded filters of one reader, and maxFields the entries of a filter by properties.
	MaxSize, maxFields = 32 << 10, 16
	// maxSteps bounds the work on one message. A message that takes more does not pass.
	maxSteps = 4 << 20
)

var descriptors = amqptype.Descriptors{
	"amqp:sql-filter": bySQL, "amqp:properties-filter": byProperties, "amqp:application-properties-filter": byApplicationProperties,
}

// propertyNames are in the order of the section's fields.
var propertyNames = []string{
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
}

// Known reports whether a described value is a filter of this package.
func Known(described amqptype.Value) bool {
	code, _ := descriptors.Split(described)
	return code == bySQL || code == byProperties || code == byApplicationProperties
}

// A Set is filters that a message must all pass.
type Set struct {
	conditions []expression
	// These are scratch.
	subject subject
	head    []byte
}

// A subject is the message at hand.
type subject struct {
	message.Sections
	now   time.Time
	steps int
}

// spend reports whether there are steps left for a look at some elements.
func (m *subject) spend(elements int) bool {
	const stepsPerElement = 8
	if m.steps < maxSteps {
		m.steps += stepsPerElement * elements
	}
	return m.steps < maxSteps
}

type expression func(*subject) operand

// Compile takes encoded filters, one after another.
func Compile(encoded []byte) (*Set, error) {
	if len(encoded) > MaxSize {
		return nil, fmt.Errorf("the filters take more than %d bytes", MaxSize)
	}
	set, r := &Set{}, field.Reader{Data: encoded}
	for len(r.Data) > 0 {
		var err error
		switch code, value := descriptors.Read(&r); {
		case code == bySQL && value.Code == amqptype.String:
			var condition expression
			condition, err = parseSQL(string(value.Data))
			set.conditions = append(set.conditions, condition)
		case code == bySQL:
			err = errors.New("an SQL filter must be a string")
		case value.Code != amqptype.Map || value.Count == 0 || value.Count > 2*maxFields:
			err = fmt.Errorf("a filter by properties must be a map of 1 to %d entries", maxFields)
		default:
			err = set.addFields(value, code == byProperties)
		}
		if err != nil {
			return nil, err
		}
	}
	return set, r.Err
}

func (s *Set) addFields(wanted amqptype.Value, ofProperties bool) error {
	for key, reference := range wanted.Pairs {
		name := string(key.Data)
		lookUp := applicationProperty(name)
		if place := slices.Index(propertyNames, name); ofProperties && place < 0 {
			return fmt.Errorf("'%s' is no property of a message", name)
		} else if ofProperties {
			lookUp = property(place)
		}
		matches, err := matcher(reference)
		if err != nil {
			return err
		}
		s.conditions = append(s.conditions, func(m *subject) operand {
			value := lookUp(m)
			return truth(!value.IsNull() && matches(operandOf(value)))
		})
	}
	return nil
}

// matcher takes null for any value. A string that begins with &p: or &s: is a prefix or a suffix.
func matcher(reference amqptype.Value) (func(operand) bool, error) {
	wanted := operandOf(reference)
	switch modifier := string(reference.Data[:min(len(reference.Data), 3)]); {
	case reference.IsNull():
		return func(operand) bool { return true }, nil
	case reference.Code != amqptype.String || !strings.HasPrefix(modifier, "&"):
	case modifier == "&p:":
		return func(o operand) bool { return o.kind == text && bytes.HasPrefix(o.text, wanted.text[3:]) }, nil
	case modifier == "&s:":
		return func(o operand) bool { return o.kind == text && bytes.HasSuffix(o.text, wanted.text[3:]) }, nil
	case strings.HasPrefix(modifier, "&&"):
		wanted.text = wanted.text[1:]
	default:
		return nil, fmt.Errorf("'%s' begins with '&', but not with '&p:', '&s:' or '&&'", reference.Data)
	}
	return wanted.equals, nil
}

func property(place int) func(*subject) amqptype.Value {
	return func(m *subject) amqptype.Value {
		if !m.spend(len(propertyNames)) {
			return amqptype.Value{}
		}
		return m.PropertyFields()[place]
	}
}

func applicationProperty(name string) func(*subject) amqptype.Value {
	return func(m *subject) amqptype.Value {
		if !m.spend(int(m.Application.Count)) {
			return amqptype.Value{}
		}
		return m.Application.Get(name)
	}
}

// Takes reports whether a message of either protocol passes, and about how many bytes could be copied in the time that took.
func (s *Set) Takes(m message.Message, now time.Time) (takes bool, cost int) {
	const fixedCost, costPerStep = 256, 4
	_, _, _, sections := m.Open()
	if !m.AMQP10() {
		s.head, _ = convert.To10(s.head[:0], m, convert.Origin{})
		sections = s.head
	}
	subject := &s.subject
	_ = subject.Parse(sections) // it finds the sections that come before a fault, or before the body that is cut off here
	subject.now, subject.steps = now, 0
	takes = !slices.ContainsFunc(s.conditions, func(condition expression) bool { return !condition(subject).is(true) }) && subject.steps < maxSteps
	subject.Sections = message.Sections{}
	return takes, fixedCost + len(s.head) + costPerStep*subject.steps
}

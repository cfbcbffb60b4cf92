package message

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/varint"
)

// FailureCountHeader counts the deliveries that a consumer has called failed. It is the delivery-count of AMQP 1.0.
const FailureCountHeader = "x-failed-delivery-count"

// MaxModifiedAtOnce bounds the ids of a Modification.
const MaxModifiedAtOnce = 1024

// MaxAnnotations bounds the headers that consumers give to one message.
const MaxAnnotations = 64 << 10

// maxModifiedProperties leaves a modified message fit for a frame of AMQP 0-9-1, at its default size.
const maxModifiedProperties = 127 << 10

// A Modification is what a consumer changes about messages that it gives back or rejects.
type Modification struct {
	IDs Range
	// Headers never change, and replace those of the same names.
	Headers field.Table
	Failed  bool
}

// Onto returns what a message's earlier modifications come to with this one. If they are too much together, the earlier ones go.
func (m *Modification) Onto(earlier field.Table) field.Table {
	headers := earlier.Overlay(m.Headers)
	if len(headers) > MaxAnnotations {
		headers = withFailures(m.Headers, Failures(earlier))
	}
	if !m.Failed {
		return headers
	}
	return withFailures(headers, Failures(earlier)+1)
}

// Append appends the encoded modification.
func (m *Modification) Append(out []byte) []byte {
	return varint.AppendBool(varint.AppendBytes(varint.AppendUint(out, uint64(m.IDs.First), uint64(m.IDs.Len())), m.Headers), m.Failed)
}

// ReadModification decodes one, and keeps none of the input.
func ReadModification(in *varint.Reader) *Modification {
	m := &Modification{IDs: Run(in, ID(in.Uint()), in.Int())}
	if headers := in.Bytes(); len(headers) > 0 {
		m.Headers = slices.Clone(headers)
	}
	if m.Failed = in.Bool(); m.IDs.Len() > MaxModifiedAtOnce || m.Headers.Validate() != nil {
		in.Fail()
	}
	return m
}

// Modified returns a copy of the message with the headers that its modifications come to. Without any, it returns the message itself.
// One that has no room for them gets only the counts.
func (m Message) Modified(headers field.Table) Message {
	if len(headers) == 0 {
		return m
	}
	envelope, body := m.Unpack()
	own := HeadersOf(envelope.Properties)
	// A dead letter brings the failures that it had in other queues.
	failures := Failures(own) + Failures(headers)
	if len(envelope.Properties)+len(headers) > maxModifiedProperties {
		returns, counted := headers.Get(DeliveryCountHeader)
		if headers = nil; counted {
			headers = headers.With(DeliveryCountHeader, returns)
		}
	}
	headers = withFailures(own.Overlay(headers), failures)
	envelope.Properties = ReplaceHeaders(envelope.Properties, headers)
	return append(Begin(nil, &envelope, len(body)), body...)
}

// Failures reads the FailureCountHeader.
func Failures(headers field.Table) int64 {
	value, _ := headers.Get(FailureCountHeader)
	count, _ := value.Int()
	return count
}

func withFailures(headers field.Table, count int64) field.Table {
	if count == 0 {
		return headers
	}
	return headers.Overlay(field.Table{}.With(FailureCountHeader, field.Int(count)))
}

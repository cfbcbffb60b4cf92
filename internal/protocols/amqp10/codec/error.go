package codec

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/internal/base/amqptype"
)

// A Condition says what kind of error there is.
type Condition string

// The conditions that Warren gives.
const (
	InternalError         Condition = "amqp:internal-error"
	NotFound              Condition = "amqp:not-found"
	Unauthorized          Condition = "amqp:unauthorized-access"
	DecodeError           Condition = "amqp:decode-error"
	ResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	NotAllowed            Condition = "amqp:not-allowed"
	InvalidField          Condition = "amqp:invalid-field"
	NotImplemented        Condition = "amqp:not-implemented"
	ResourceLocked        Condition = "amqp:resource-locked"
	PreconditionFailed    Condition = "amqp:precondition-failed"
	ResourceDeleted       Condition = "amqp:resource-deleted"
	IllegalState          Condition = "amqp:illegal-state"
	FrameSizeTooSmall     Condition = "amqp:frame-size-too-small"
	ConnectionForced      Condition = "amqp:connection:forced"
	FramingError          Condition = "amqp:connection:framing-error"
	WindowViolation       Condition = "amqp:session:window-violation"
	HandleInUse           Condition = "amqp:session:handle-in-use"
	UnattachedHandle      Condition = "amqp:session:unattached-handle"
	TransferLimitExceeded Condition = "amqp:link:transfer-limit-exceeded"
	MessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"
)

// maxDescription lets any error fit into the smallest frame.
const maxDescription = 360

// Error is why a delivery, a link, a session or a connection has failed.
type Error struct {
	Condition   Condition
	Description string
	Info        amqptype.Value
}

// Errorf makes an Error with a formatted description.
func Errorf(condition Condition, format string, values ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, values...)}
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

// addTo adds null for a nil Error.
func (e *Error) addTo(list amqptype.Builder) amqptype.Builder {
	if e == nil {
		return list.Null()
	}
	// It may quote a client's bytes, and a string must be UTF-8.
	description := strings.ToValidUTF8(e.Description[:min(len(e.Description), maxDescription)], "?")
	return addDescribed(list, kindError, func(inner amqptype.Builder) amqptype.Builder {
		return inner.Symbol(string(e.Condition)).String(description).Value(e.Info)
	})
}

func (f *fields) error() (e *Error) {
	f.described(func(_ Kind, inner *fields) {
		e = &Error{Condition(inner.text()), string(inner.text()), inner.value(amqptype.Map)}
	})
	return e
}

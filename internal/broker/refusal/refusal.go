// Package refusal is how the broker says no: with a cause that each protocol turns into its own code, and RabbitMQ's text.
package refusal

import (
	"errors"
	"fmt"
)

// Cause is why a request was refused, or a client closed.
type Cause uint8

const (
	// Forbidden means that the login is wrong, or the user lacks the right.
	Forbidden Cause = iota + 1
	// ReservedName means that only the broker gives such names.
	ReservedName
	// NotFound means that a queue or an exchange does not exist, or is down.
	NotFound
	// Locked means that a queue belongs to another client.
	Locked
	// Invalid means that the request is wrong, or a condition of it does not hold.
	Invalid
	// Inequivalent means that what was declared exists in another form.
	Inequivalent
	// UnknownType means that Warren has no queues or exchanges of that type.
	UnknownType
	// NoRoom means that memory is short, or no node can hold a queue.
	NoRoom
	// NotAllowed means that the client may not go on: a limit is reached, or it has no access to the vhost.
	NotAllowed
	// Unsupported means that the cluster cannot do this yet.
	Unsupported
	// NoMajority means that most nodes did not answer.
	NoMajority
	// Disconnected means that an operator, or a change in the cluster, has closed the client.
	Disconnected
	// Down is for a queue that exists, and cannot be reached.
	Down
	// These are kinds of Invalid. A message is above a limit on size, cannot be decoded, or names another user than its publisher.
	TooLarge
	Malformed
	WrongUser
)

// names are RabbitMQ's.
var names = [...]string{
	Forbidden: "ACCESS_REFUSED", ReservedName: "ACCESS_REFUSED", NotFound: "NOT_FOUND", Locked: "RESOURCE_LOCKED",
	Invalid: "PRECONDITION_FAILED", Inequivalent: "PRECONDITION_FAILED", UnknownType: "PRECONDITION_FAILED", NoRoom: "RESOURCE_ERROR",
	NotAllowed: "NOT_ALLOWED", Unsupported: "NOT_IMPLEMENTED", NoMajority: "INTERNAL_ERROR", Disconnected: "CONNECTION_FORCED", Down: "NOT_FOUND",
	TooLarge: "PRECONDITION_FAILED", Malformed: "PRECONDITION_FAILED", WrongUser: "PRECONDITION_FAILED",
}

// Error is a refusal.
type Error struct {
	Cause  Cause
	Reason string
}

// Errorf makes an Error with a formatted reason.
func Errorf(cause Cause, format string, values ...any) error {
	return Error{cause, fmt.Sprintf(format, values...)}
}

// Error is the text that RabbitMQ would give.
func (e Error) Error() string { return names[e.Cause] + " - " + e.Reason }

// Of returns the refusal in an error. Its Cause is 0 if there is none.
func Of(err error) Error {
	found, _ := errors.AsType[Error](err)
	return found
}

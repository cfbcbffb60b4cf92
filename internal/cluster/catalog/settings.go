package catalog

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
)

// None stands for a limit that is not set, where 0 is a limit too.
const None = -1

// MaxMilliseconds is the longest time that an argument may name: ten years.
const MaxMilliseconds = 315_360_000_000

const (
	quorumDeliveryLimit   = 20
	quorumMaxPriority     = 31
	quorumDefaultPriority = 4
	defaultKeyLimit       = 100_000
	maxKeyLimit           = 1_000_000
)

// Overflow is what a full queue does with a publish.
type Overflow string

// The values of x-overflow.
const (
	DropHead         Overflow = "drop-head"
	RejectPublish    Overflow = "reject-publish"
	RejectPublishDLX Overflow = "reject-publish-dlx"
)

// ComparedArguments are the queue arguments that a redeclare must repeat.
var ComparedArguments = []string{
	"x-expires", "x-message-ttl", "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy",
	"x-max-length", "x-max-length-bytes", "x-max-priority", "x-overflow", "x-single-active-consumer", "x-delivery-limit",
	"x-queue-mode", "x-queue-version", "x-queue-leader-locator", "x-replication-factor", "x-min-copies", "x-quorum-initial-group-size",
	"x-message-deduplication", "x-deduplication-header", "x-cache-size", "x-cache-ttl", ArgumentWhenDown,
	ArgumentPartitions, ArgumentPartitionHeader,
}

// Settings are what a queue's arguments mean to its owner and its consumers.
type Settings struct {
	// Each of these may be None. Times are in milliseconds.
	MessageTTL, Expires, ConsumerTimeout int64
	MaxLength, MaxBytes, DeliveryLimit   int64

	Overflow Overflow
	// DeadLetters is nil if they are dropped.
	DeadLetters *DeadLetters
	// SetsAside says that nobody chose the DeliveryLimit for this queue, so a message past it is kept even if it has no route as a dead letter.
	SetsAside bool
	// Deduplication is nil if it is off.
	Deduplication *Deduplication
	// DefaultPriority is that of a message which names none.
	MaxPriority, DefaultPriority uint8
	SingleActive                 bool
	// Quorum queues count returns, keep every message on disk, and reject only once past their limit.
	Quorum bool
	// Stream is nil unless the queue is one. It then has none of the other limits.
	Stream *Retention
}

// DeadLetters say where a queue's dead messages go.
type DeadLetters struct {
	Exchange string
	// Key is nil if they keep their own.
	Key []byte
	// AtLeastOnce keeps a letter that is rejected or has no route, and tries again.
	AtLeastOnce bool
}

// Deduplication drops a message whose header has a value that the queue remembers.
type Deduplication struct {
	Header string
	Limit  int
	// TTL is in milliseconds, or None.
	TTL int64
	// WhileQueued forgets a value as soon as its message has left the queue.
	WhileQueued bool
}

// Milliseconds converts a setting.
func Milliseconds(count int64) time.Duration { return time.Duration(count) * time.Millisecond }

// ArgumentError is an argument of a bad value or, if Kind is set, of that wrong type.
type ArgumentError struct {
	Name, Reason string
	Kind         field.Kind
}

// Arguments reads a table. After the first error it yields defaults, so callers check Err once.
type Arguments struct {
	Table field.Table
	Err   *ArgumentError
}

// Refuse records an error, unless there is one.
func (a *Arguments) Refuse(name, format string, values ...any) {
	if a.Err == nil {
		a.Err = &ArgumentError{Name: name, Reason: fmt.Sprintf(format, values...)}
	}
}

// Has reports whether an argument is given.
func (a *Arguments) Has(name string) bool {
	_, set := a.Table.Get(name)
	return set
}

// Integer reads an integer of any width between two bounds.
func (a *Arguments) Integer(name string, absent, lowest, highest int64) int64 {
	value, set := a.Table.Get(name)
	switch number, whole := value.Int(); {
	case !set:
	case !whole:
		a.Refuse(name, "'%v' is of type '%v', not an integer", value.Native(), value.Kind)
	case number < lowest:
		a.Refuse(name, "%d is below %d", number, lowest)
	case number > highest:
		a.Refuse(name, "%d is above %d", number, highest)
	default:
		return number
	}
	return absent
}

// Flag reads a boolean.
func (a *Arguments) Flag(name string) bool {
	value, set := a.Table.Get(name)
	if set && value.Kind != field.KindBool {
		a.Refuse(name, "'%v' is of type '%v', not a boolean", value.Native(), value.Kind)
	}
	return value.IsTrue()
}

// Name reads a string that fits where AMQP has a name. It is nil if absent.
func (a *Arguments) Name(name string) []byte {
	value, set := a.Table.Get(name)
	switch {
	case !set:
	case value.Kind != field.KindString && a.Err == nil:
		a.Err = &ArgumentError{Name: name, Kind: value.Kind}
	case len(value.Data) > math.MaxUint8:
		a.Refuse(name, "it is longer than %d bytes", math.MaxUint8)
	default:
		return append([]byte{}, value.Data...)
	}
	return nil
}

// Choice reads one of some strings. The first is the default.
func Choice[T ~string](a *Arguments, name string, choices ...T) T {
	value, set := a.Table.Get(name)
	if set && value.Kind == field.KindString && slices.Contains(choices, T(value.Data)) {
		return T(value.Data)
	} else if set {
		a.Refuse(name, "'%v' is not one of %v", value.Native(), choices)
	}
	return choices[0]
}

// settingNames are all the arguments that Settings reads.
var settingNames = field.Names(slices.Concat([]string{ArgumentType, "x-consumer-timeout"}, ComparedArguments, StreamArguments)...)

// Settings reads the queue's arguments. Those of a queue in the catalog have no error.
func (d *Definition) Settings() (Settings, *ArgumentError) {
	a := &Arguments{Table: d.Arguments.Narrow(settingNames)}
	s := Settings{
		Quorum:          Choice(a, ArgumentType, Classic, Quorum, Stream) == Quorum,
		MessageTTL:      a.Integer("x-message-ttl", None, 0, MaxMilliseconds),
		Expires:         a.Integer("x-expires", None, 1, MaxMilliseconds),
		ConsumerTimeout: a.Integer("x-consumer-timeout", None, 1, MaxMilliseconds),
		MaxLength:       a.Integer("x-max-length", None, 0, math.MaxInt64),
		MaxBytes:        a.Integer("x-max-length-bytes", None, 0, math.MaxInt64),
		Overflow:        Choice(a, "x-overflow", DropHead, RejectPublish, RejectPublishDLX),
		MaxPriority:     uint8(a.Integer("x-max-priority", 0, 0, math.MaxUint8)),
		SingleActive:    a.Flag("x-single-active-consumer"),
		DeadLetters:     readDeadLetters(a),
		Deduplication:   readDeduplication(a),
	}
	if d.IsStream() {
		s.Stream, s.MaxBytes = readRetention(a), None
	}
	limit := int64(None)
	if s.Quorum {
		limit, s.SetsAside = quorumDeliveryLimit, !a.Has("x-delivery-limit")
		if !a.Has("x-max-priority") {
			s.MaxPriority, s.DefaultPriority = quorumMaxPriority, quorumDefaultPriority
		}
	} else if a.Has("x-dead-letter-strategy") {
		a.Refuse("x-dead-letter-strategy", "it is for quorum queues")
	}
	s.DeliveryLimit = max(a.Integer("x-delivery-limit", limit, math.MinInt64, math.MaxInt64), None)
	if Choice(a, ArgumentWhenDown, HoldNone, HoldAll) == HoldAll && !d.Survives() {
		a.Refuse(ArgumentWhenDown, "only a queue that is durable and not exclusive comes back")
	}
	Choice(a, "x-queue-mode", "default", "lazy")
	a.Integer("x-queue-version", 2, 1, 2)
	return s, a.Err
}

func readDeadLetters(a *Arguments) *DeadLetters {
	exchange, key := a.Name("x-dead-letter-exchange"), a.Name("x-dead-letter-routing-key")
	atLeastOnce := Choice(a, "x-dead-letter-strategy", "at-most-once", "at-least-once") == "at-least-once"
	if exchange != nil {
		return &DeadLetters{Exchange: string(exchange), Key: key, AtLeastOnce: atLeastOnce}
	}
	if key != nil {
		a.Refuse("x-dead-letter-routing-key", "routing_key_but_no_dlx_defined")
	}
	return nil
}

func readDeduplication(a *Arguments) *Deduplication {
	d := &Deduplication{
		Header: "x-deduplication-header", WhileQueued: !a.Has("x-cache-size") && !a.Has("x-cache-ttl"),
		Limit: int(a.Integer("x-cache-size", defaultKeyLimit, 1, maxKeyLimit)), TTL: a.Integer("x-cache-ttl", None, 1, MaxMilliseconds),
	}
	if header := a.Name("x-deduplication-header"); header != nil {
		d.Header = string(header)
	}
	if a.Flag("x-message-deduplication") {
		return d
	}
	for _, name := range []string{"x-deduplication-header", "x-cache-size", "x-cache-ttl"} {
		if a.Has(name) && !a.Has("x-message-deduplication") {
			a.Refuse(name, "it needs x-message-deduplication")
		}
	}
	return nil
}

package catalog

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
)

// StreamProtocol is the Protocol that brought streams.
const StreamProtocol = 2

// The arguments that only a stream has. Each has a policy key without the "x-".
const (
	ArgumentMaxAge      = "x-max-age"
	ArgumentSegmentSize = "x-stream-max-segment-size-bytes"
	ArgumentFilterSize  = "x-stream-filter-size-bytes"
	ArgumentClusterSize = "x-initial-cluster-size"
)

// StreamArguments lists those.
var StreamArguments = []string{ArgumentMaxAge, ArgumentSegmentSize, ArgumentFilterSize, ArgumentClusterSize}

// MaxSegmentSize is RabbitMQ's bound on ArgumentSegmentSize.
const MaxSegmentSize = 3_000_000_000

// Retention says what a stream keeps.
type Retention struct {
	// MaxBytes and MaxAge, in milliseconds, may be None.
	MaxBytes, MaxAge int64
	// Slack is how far the stream may grow past MaxBytes before it is cut back.
	Slack int64
}

// IsStream reports whether reading the queue removes nothing.
func (d *Definition) IsStream() bool { return d.Type() == Stream }

func readRetention(a *Arguments) *Retention {
	a.Integer(ArgumentFilterSize, 0, 16, math.MaxUint8)
	return &Retention{
		MaxBytes: a.Integer("x-max-length-bytes", None, 0, math.MaxInt64), MaxAge: a.Age(ArgumentMaxAge),
		Slack: a.Integer(ArgumentSegmentSize, MaxSegmentSize, 0, MaxSegmentSize),
	}
}

const day = 24 * time.Hour

var ageUnits = map[byte]time.Duration{'Y': 365 * day, 'M': 30 * day, 'D': day, 'h': time.Hour, 'm': time.Minute, 's': time.Second}

// ParseAge reads a span such as 7D, and returns its milliseconds.
func ParseAge(text string) (int64, bool) {
	if text == "" {
		return 0, false
	}
	count, err := strconv.ParseUint(text[:len(text)-1], 10, 63)
	unit := ageUnits[text[len(text)-1]].Milliseconds()
	if err != nil || count == 0 || unit == 0 {
		return 0, false
	}
	const longest = 200 * 365 * day // a Duration holds it
	return min(int64(count), longest.Milliseconds()/unit) * unit, true
}

// Age reads such a span. It is None if absent.
func (a *Arguments) Age(name string) int64 {
	text := a.Name(name)
	if age, ok := ParseAge(string(text)); ok {
		return age
	} else if text != nil {
		a.Refuse(name, "'%s' is not a number above 0 and one of the units Y, M, D, h, m and s", text)
	}
	return None
}

// On RabbitMQ a policy passes a queue by if it has any key that the queue's type lacks. Warren
// does the same between streams and other queues, since the policy's other keys may delete messages.
var (
	streamKeys = []string{"max-age", "stream-max-segment-size-bytes", "stream-filter-size-bytes", "initial-cluster-size"}
	sharedKeys = []string{
		"max-length-bytes", "consumer-timeout", "queue-leader-locator", "queue-version", "replication-factor", "min-copies", "when-down", AlternateExchange,
	}
)

func hasStreamKey(definition field.Table) bool {
	return slices.ContainsFunc(streamKeys, (&Arguments{Table: definition}).Has)
}

// suits reports whether a policy's keys are for a kind of thing.
func (p *Policy) suits(s subject) bool {
	if s.narrow != ToStreams {
		return s.kind == ToExchanges || !hasStreamKey(p.Definition)
	}
	for key := range p.Definition.All() {
		if !slices.Contains(streamKeys, string(key)) && !slices.Contains(sharedKeys, string(key)) {
			return false
		}
	}
	return true
}

// sizeStream follows a policy's initial-cluster-size, which counts only when a stream is made.
func (q *Queue) sizeStream() {
	own := &Arguments{Table: q.Arguments}
	if size := (&Arguments{Table: q.Applied.Table()}).Integer("initial-cluster-size", 0, 1, math.MaxInt32); size > 0 && !own.Has("x-replication-factor") {
		q.OwnFactor = int(size)
		q.apply(q.Applied)
	}
}

// StreamAddresses are where clients reach a member's stream protocol. Each is a host and a port, or empty.
type StreamAddresses struct {
	Plain string `json:"plain,omitempty"`
	TLS   string `json:"tls,omitempty"`
}

func (c *Catalog) advertise(id ident.Node, addresses StreamAddresses) Outcome {
	known := c.Member(id)
	if known == nil {
		return Outdated
	}
	member := *known
	member.Streams = addresses
	c.putMember(member)
	return Done
}

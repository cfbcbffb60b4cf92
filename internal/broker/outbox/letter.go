package outbox

import (
	"slices"
	"strconv"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A letter is a message as it goes on from a queue.
type letter struct {
	envelope message.Envelope
	headers  field.Table
	body     []byte
	// deaths are the entries of x-death, newest first.
	deaths []field.Table
}

func open(m message.Message) (letter, message.Properties) {
	var l letter
	var properties message.Properties
	l.envelope, l.body = m.Unpack()
	l.envelope.Deadline, l.envelope.Due = time.Time{}, time.Time{}
	_ = properties.Parse(l.envelope.Properties) // its publisher's node has checked them
	l.headers = properties.Headers
	return l, properties
}

// release ends a message's delay. Its sign is turned, so that no other exchange delays it again.
func release(m message.Message, now time.Time) letter {
	l, properties := open(m)
	l.headers = l.headers.Without(queue.DelayHeader).With(queue.DelayHeader, field.NarrowInt(-queue.Delay(l.headers)))
	l.envelope.Properties = message.ReplaceHeaders(l.envelope.Properties, l.headers)
	if milliseconds, err := strconv.ParseInt(string(properties.Expiration), 10, 64); err == nil {
		l.envelope.Deadline = now.Add(catalog.Milliseconds(milliseconds))
	}
	return l
}

// deathHeaders are those that a first death sets. A later one sets the first four.
var deathHeaders = []string{
	message.DeathHeader,
	"x-last-death-exchange", "x-last-death-queue", "x-last-death-reason",
	"x-first-death-exchange", "x-first-death-queue", "x-first-death-reason",
}

// bury records a death, and readdresses the message.
func bury(m message.Message, queue string, reason message.Reason, to *catalog.DeadLetters, now time.Time) letter {
	l, properties := open(m)
	name, why, exchange := field.String(queue), field.String(reason.String()), field.String(string(l.envelope.Exchange))
	keys := []field.Value{field.String(string(l.envelope.RoutingKey))}
	copies, _ := l.headers.Get(message.CopyHeader)
	for key := range copies.Elements() {
		if key.Kind == field.KindString && !l.envelope.SoleKey {
			keys = append(keys, key)
		}
	}
	death := make(field.Table, 0, 256).With("count", field.Int(1)).With("exchange", exchange).With("queue", name).With("reason", why).
		With("routing-keys", field.Array(keys...)).With("time", field.Timestamp(now))
	if properties.Expiration != nil {
		death = death.With("original-expiration", field.String(string(properties.Expiration)))
	}
	l.deaths = []field.Table{death}
	names := deathHeaders[:4]
	// A history that a client sent is not Warren's to go on with.
	if history, _ := l.headers.Get(message.DeathHeader); l.envelope.Dead {
		for element := range history.Elements() {
			if earlier := field.Table(element.Data); textOf(earlier, "queue") == queue && textOf(earlier, "reason") == reason.String() {
				count, _ := earlier.Get("count")
				times, _ := count.Int()
				l.deaths[0] = earlier.Without("count").With("count", field.Int(times+1))
			} else {
				l.deaths = append(l.deaths, earlier)
			}
		}
	} else {
		names = deathHeaders
	}
	entries := make([]field.Value, len(l.deaths))
	for i, entry := range l.deaths {
		entries[i] = field.Nested(entry)
	}
	l.headers = slices.Grow(l.headers.Without(names...), 2*len(death)+256).With(message.DeathHeader, field.Array(entries...))
	for i, header := range names[1:] {
		l.headers = l.headers.With(header, [...]field.Value{exchange, name, why}[i%3])
	}
	if l.envelope.Exchange, l.envelope.Dead = []byte(to.Exchange), true; to.Key != nil {
		l.envelope.RoutingKey, l.envelope.SoleKey = to.Key, true
	}
	l.envelope.Properties = message.ReplaceHeaders(message.ReplaceText(l.envelope.Properties, message.Expiration, nil), l.headers)
	return l
}

func textOf(table field.Table, name string) string {
	value, _ := table.Get(name)
	return string(value.Data)
}

// circles reports whether the letter has died in a queue before, with no client rejecting it since.
func (l *letter) circles(queue string) bool {
	for _, death := range l.deaths {
		if textOf(death, "reason") == message.Rejected.String() {
			return false
		}
		if textOf(death, "queue") == queue {
			return true
		}
	}
	return false
}

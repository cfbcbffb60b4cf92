package filter_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/storage/filter"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/fuzzing"
)

func compile(expression string) (*filter.Set, error) {
	return filter.Compile(amqptype.Description(amqptype.Text(amqptype.Symbol, "amqp:sql-filter"), amqptype.Text(amqptype.String, expression)).Append(nil))
}

// FuzzSQL requires that no message passes both an expression and its negation.
func FuzzSQL(f *testing.F) {
	sections := amqptype.BeginDescribed(nil, message.SectionApplicationProperties, amqptype.Map).String("a").String("text").String("b").Uint(7).End()
	for _, seed := range []string{"a LIKE 't_%!%' ESCAPE '!'", "b * -2 % 0 <= 1.5E3 OR [c d] IS NOT NULL", "NOT p.subject IN ('x', 0xFF) AND h.priority > UTC()"} {
		f.Add(seed, sections)
	}
	f.Fuzz(func(t *testing.T, expression string, sections []byte) {
		m := append(message.Begin(nil, &message.Envelope{AMQP10: true}, len(sections)), sections...)
		passes := func(expression string) (takes bool) {
			fuzzing.Bounded(t, len(expression)+len(sections), func() {
				if set, err := compile(expression); err == nil {
					takes, _ = set.Takes(m, time.Unix(1, 0))
				}
			})
			return takes
		}
		if passes(expression) && passes("NOT ("+expression+")") {
			t.Fatalf("%x passes %q and its negation", sections, expression)
		}
	})
}

func TestTheWorkOnOneMessageIsBounded(t *testing.T) {
	properties := amqptype.BeginDescribed(nil, message.SectionApplicationProperties, amqptype.Map)
	for i := range 15_000 {
		properties = properties.String(strconv.Itoa(i)).Null()
	}
	sections := properties.End()
	m := append(message.Begin(nil, &message.Envelope{AMQP10: true}, len(sections)), sections...)
	for lookUps, want := range map[int]bool{1: true, 90: false} {
		set, err := compile(strings.Repeat("a + ", lookUps) + "1 IS NULL")
		if err != nil {
			t.Fatal(err)
		} else if takes, cost := set.Takes(m, time.Time{}); takes != want || cost > 20<<20 {
			t.Errorf("with %d look-ups it passes: %v, at a cost of %d", lookUps, takes, cost)
		}
	}
}

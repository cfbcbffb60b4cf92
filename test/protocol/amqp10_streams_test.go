package protocol_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/storage/message"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/warrenmq/warren/test/amqp10client"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// A linkFilter's descriptor is its name.
type linkFilter struct {
	name  string
	value any
}

func offset(spec any) linkFilter       { return linkFilter{"rabbitmq:stream-offset-spec", spec} }
func sql(expression string) linkFilter { return linkFilter{"amqp:sql-filter", expression} }

func byProperties(wanted map[amqp10.Symbol]any) linkFilter {
	return linkFilter{"amqp:properties-filter", wanted}
}

func byApplication(wanted map[string]any) linkFilter {
	return linkFilter{"amqp:application-properties-filter", wanted}
}

// reader attaches link 0, on a connection of its own. go-amqp cannot give credit with a drain.
func (s suite) reader(t *testing.T, queue string, filters ...linkFilter) (*frames, error) {
	c, set := s.frames(t, amqp10client.Options{}), amqptype.Begin(nil, amqptype.Map)
	for _, f := range filters {
		var sections message.Sections
		harness.Check(t, sections.Parse(marshalled(t, &amqp10.Message{Value: f.value})))
		_, value := sections.Content()
		set = set.Symbol(strings.Replace(f.name, "amqp:sql", "sql", 1)).Value(amqptype.Description(amqptype.Text(amqptype.Symbol, f.name), value))
	}
	_, err := c.Attach(&codec.Attach{Receives: true, Source: &codec.Terminus{Address: []byte(client.Address(queue)), Filter: set.Built()}, Target: &codec.Terminus{}})
	return c, err
}

func (s suite) mustRead(t *testing.T, queue string, filters ...linkFilter) *frames {
	t.Helper()
	c, err := s.reader(t, queue, filters...)
	harness.Check(t, err)
	return c
}

func drain(t *testing.T, c *frames, had, credit uint32) []string {
	t.Helper()
	bodies, err := c.Drain(0, had, credit)
	harness.Check(t, errors.Join(err, c.Flush()))
	return bodies
}

// readAll joins the bodies that pass the filters.
func (s suite) readAll(t *testing.T, stream string, filters ...linkFilter) string {
	t.Helper()
	return strings.Join(drain(t, s.mustRead(t, stream, filters...), 0, 10), "")
}

func (s suite) AMQP10StreamsAreReadFromAnOffset(t *testing.T) {
	session, stream := client.Begin(t, s.url), s.queueWith(t, table{"x-queue-type": "stream"})
	sender := session.Sender(client.Address(stream), nil)
	sender.StoreBodies("a", "b")
	s.open(t).Send("", stream, "c")
	for want, spec := range map[string]any{"abc": "first", "bc": uint64(1), "c": "last", "": "next", "abc ": "1h", "abc  ": time.Now().Add(-time.Hour)} {
		harness.Equal(t, fmt.Sprint("from ", spec), s.readAll(t, stream, offset(spec)), strings.TrimSpace(want))
	}
	tail := session.Receiver(client.Address(stream), nil)
	sender.StoreBodies("d")
	m := tail.Take("d")[0]
	expectSame(t, "annotations", []any{m.Annotations["x-stream-offset"], m.Annotations["x-routing-key"]}, []any{int64(3), stream})
}

func (s suite) AMQP10StreamsAreFiltered(t *testing.T) {
	session, stream := client.Begin(t, s.url), s.queueWith(t, table{"x-queue-type": "stream"})
	order := func(body, subject string, priority uint8, application map[string]any) *amqp10.Message {
		m := client.Durable(body)
		m.Header.Priority, m.Properties, m.ApplicationProperties = priority, &properties{Subject: &subject, MessageID: body, CreationTime: &someTime}, application
		return m
	}
	session.Sender(client.Address(stream), nil).Store(
		order("a", "order.eu", 4, map[string]any{"price": int32(10), "region": "eu", "urgent": true, "raw": []byte{0xca, 0xfe}}),
		order("b", "order.us", 9, map[string]any{"price": 20.5, "region": "us", "urgent": false, "odd name": "it's 100%"}),
		order("c", "&refund", 4, map[string]any{"price": "free"}),
	)
	s.open(t).SendMessage("", stream, publishing{Body: []byte("d"), MessageId: "d", Headers: table{"price": int64(30), "region": "eu"}})
	read := func(filters ...linkFilter) string { return s.readAll(t, stream, append(filters, offset("first"))...) }
	for expression, want := range map[string]string{
		"region = 'eu'": "ad", "region <> 'eu'": "b", "region != \"eu\"": "b", "price > 10": "bd", "price >= 10 AND price < 30": "ab", "price <= 20.5": "ab", "price = 1.0E1": "a",
		"price * 2 + 1 = 21": "a", "price / 4 = 2.5": "a", "price % 20 = 10": "ad", "-price < -15": "bd", "(price - 10) / 0 = 1": "", "price = 'free'": "c", "region < 'f'": "ad",
		"urgent": "a", "NOT urgent": "b", "urgent = FALSE OR price = 30": "bd", "NOT (urgent AND price > 10)": "abc", "region IS NULL": "c", "urgent IS NOT NULL": "ab",
		"region IN ('us', 'asia')": "b", "region NOT IN ('us')": "ad", "raw = 0xCAFE": "a", "[odd name] = 'it''s 100%'": "b", "[odd name] LIKE '%!%' ESCAPE '!'": "b",
		"p.subject LIKE 'order.%'": "ab", "properties.subject LIKE '%r_us'": "b", "p.subject NOT LIKE '%e%e%'": "bc", "p.message_id IN ('c', 'd')": "cd",
		"h.priority > 4": "b", "header.priority = 4": "acd", "a.region = 'us'": "b", "p.creation_time < UTC() - 60000": "abc",
	} {
		if got := read(sql(expression)); got != want {
			t.Errorf("%s gives %q, want %q", expression, got, want)
		}
	}
	harness.Equal(t, "by a prefix", read(byProperties(map[amqp10.Symbol]any{"subject": "&p:order."})), "ab")
	harness.Equal(t, "by a suffix and an id", read(byProperties(map[amqp10.Symbol]any{"subject": "&s:.us", "message-id": "b"})), "b")
	harness.Equal(t, "by an escaped text", read(byProperties(map[amqp10.Symbol]any{"subject": "&&refund"})), "c")
	harness.Equal(t, "by a number of another type", read(byApplication(map[string]any{"price": 30.0})), "d")
	harness.Equal(t, "by both sections", read(byApplication(map[string]any{"region": "eu"}), byProperties(map[amqp10.Symbol]any{"creation-time": someTime})), "a")
}

func (d departures) AMQP10FiltersByValueAreExact(t *testing.T) {
	session, stream := client.Begin(t, d.broker.url), d.broker.queueWith(t, table{"x-queue-type": "stream"})
	for _, value := range []string{"a", "b", "", "c", "a"} {
		m := client.Durable(value + ".")
		m.Annotations = annotations{"x-stream-filter-value": value}
		session.Sender(client.Address(stream), nil).Store(m)
	}
	values, unfiltered := linkFilter{"rabbitmq:stream-filter", []any{"a", "c"}}, linkFilter{"rabbitmq:stream-match-unfiltered", true}
	harness.Equal(t, "chosen", d.broker.readAll(t, stream, offset("first"), values), "a.c.a.")
	harness.Equal(t, "with the rest", d.broker.readAll(t, stream, offset("first"), values, unfiltered), "a..c.a.")
}

// RabbitMQ leaves such a filter out, and sends every message.
func (d departures) AMQP10FiltersThatMakeNoSenseAreRefused(t *testing.T) {
	stream := d.broker.queueWith(t, table{"x-queue-type": "stream"})
	expectRefusal := func(queue string, filter linkFilter, condition codec.Condition, why string) {
		t.Helper()
		_, err := d.broker.reader(t, queue, filter)
		harness.Match(t, "refusal", fmt.Sprint(err), string(condition)+": "+why)
	}
	for expression, why := range map[string]string{
		"price >": "it ends too early", "a = 1 and b = 2": "'and' is not expected", "p.price = 1": "'p.price' is no field…", "a = 'open": "cannot read on from ''open'",
		"a LIKE b": "a string is expected…", "(a = 1": "it ends too early", strings.Repeat("1 + ", 100) + "1": "it has more than 200 tokens",
	} {
		expectRefusal(stream, sql(expression), codec.InvalidField, "the SQL filter is invalid: "+why)
	}
	expectRefusal(stream, byProperties(map[amqp10.Symbol]any{"price": 1}), codec.InvalidField, "'price' is no property of a message")
	expectRefusal(stream, byApplication(map[string]any{"a": "&x"}), codec.InvalidField, "'&x' begins with…")
	expectRefusal(stream, offset("soon"), codec.InvalidField, "…'soon' is not first, last…")
	expectRefusal(d.broker.queue(t), sql("a = 1"), codec.NotImplemented, "…is no stream…")
}

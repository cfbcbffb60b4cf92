package protocol_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func offset(spec any) amqp10.LinkFilter {
	return amqp10.NewLinkFilter("rabbitmq:stream-offset-spec", 0, spec)
}

func sql(expression string) amqp10.LinkFilter {
	return amqp10.NewLinkFilter("sql-filter", 0x120, expression)
}

func byProperties(wanted map[amqp10.Symbol]any) amqp10.LinkFilter {
	return amqp10.NewLinkFilter("amqp:properties-filter", 0, wanted)
}

func byApplication(wanted map[string]any) amqp10.LinkFilter {
	return amqp10.NewLinkFilter("amqp:application-properties-filter", 0, wanted)
}

func filtered(filters ...amqp10.LinkFilter) *amqp10.ReceiverOptions {
	return &amqp10.ReceiverOptions{Credit: -1, Filters: filters}
}

func (s suite) AMQP10StreamsAreReadFromAnOffset(t *testing.T) {
	session, stream := client.Begin(t, s.url), s.queueWith(t, table{"x-queue-type": "stream"})
	sender := session.Sender(client.Address(stream), nil)
	sender.StoreBodies("a", "b")
	s.open(t).Send("", stream, "c")
	for want, spec := range map[string]any{"abc": "first", "bc": uint64(1), "c": "last", "": "next", "abc ": "1h", "abc  ": time.Now().Add(-time.Hour)} {
		harness.Equal(t, fmt.Sprint("from ", spec), strings.Join(session.Receiver(client.Address(stream), filtered(offset(spec))).Drain(10), ""), strings.TrimSpace(want))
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
	read := func(filters ...amqp10.LinkFilter) string {
		receiver := session.Receiver(client.Address(stream), filtered(append(filters, offset("first"))...))
		defer func() { harness.Check(t, receiver.Close(session.Context)) }()
		return strings.Join(receiver.Drain(10), "")
	}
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
	values, unfiltered := amqp10.NewLinkFilter("rabbitmq:stream-filter", 0, []any{"a", "c"}), amqp10.NewLinkFilter("rabbitmq:stream-match-unfiltered", 0, true)
	harness.Equal(t, "chosen", strings.Join(session.Receiver(client.Address(stream), filtered(offset("first"), values)).Drain(10), ""), "a.c.a.")
	harness.Equal(t, "with the rest", strings.Join(session.Receiver(client.Address(stream), filtered(offset("first"), values, unfiltered)).Drain(10), ""), "a..c.a.")
}

// RabbitMQ leaves such a filter out, and sends every message.
func (d departures) AMQP10FiltersThatMakeNoSenseAreRefused(t *testing.T) {
	session, stream := client.Begin(t, d.broker.url), d.broker.queueWith(t, table{"x-queue-type": "stream"})
	refusal := func(queue string, filter amqp10.LinkFilter) error {
		return client.Failure(session.NewReceiver(session.Context, client.Address(queue), filtered(filter)))
	}
	for expression, why := range map[string]string{
		"price >": "it ends too early", "a = 1 and b = 2": "'and' is not expected", "p.price = 1": "'p.price' is no field…", "a = 'open": "cannot read on from ''open'",
		"a LIKE b": "a string is expected…", "(a = 1": "it ends too early", strings.Repeat("1 + ", 100) + "1": "it has more than 200 tokens",
	} {
		client.ExpectCondition(t, refusal(stream, sql(expression)), amqp10.ErrCondInvalidField, "the SQL filter is invalid: "+why)
	}
	client.ExpectCondition(t, refusal(stream, byProperties(map[amqp10.Symbol]any{"price": 1})), amqp10.ErrCondInvalidField, "'price' is no property of a message")
	client.ExpectCondition(t, refusal(stream, byApplication(map[string]any{"a": "&x"})), amqp10.ErrCondInvalidField, "'&x' begins with…")
	client.ExpectCondition(t, refusal(stream, offset("soon")), amqp10.ErrCondInvalidField, "…'soon' is not first, last…")
	client.ExpectCondition(t, refusal(d.broker.queue(t), sql("a = 1")), amqp10.ErrCondNotImplemented, "…is no stream…")
}

package protocol_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func withHeaders(body string, headers amqp091.Table) amqp091.Publishing {
	return amqp091.Publishing{Body: []byte(body), Headers: headers}
}

func (s suite) DirectExchangeMatchesTheWholeKey(t *testing.T) {
	exchange := s.exchange(t, "direct")
	red, alsoRed, empty := s.boundQueue(t, exchange, "red"), s.boundQueue(t, exchange, "red"), s.boundQueue(t, exchange, "")
	channel := s.open(t)
	for _, key := range []string{"red", "Red", "red.dark", "#", ""} {
		channel.Send(exchange, key, "key "+key)
	}
	delivery := channel.ExpectContents(red, "key red")[0]
	harness.Equal(t, "exchange", delivery.Exchange, exchange)
	harness.Equal(t, "routing key", delivery.RoutingKey, "red")
	channel.ExpectContents(alsoRed, "key red")
	channel.ExpectContents(empty, "key ")
}

func (s suite) FanoutExchangeIgnoresKeys(t *testing.T) {
	exchange := s.exchange(t, "fanout")
	queues := []string{s.boundQueue(t, exchange, ""), s.boundQueue(t, exchange, "a"), s.boundQueue(t, exchange, "b")}
	channel := s.open(t)
	channel.Send(exchange, "other", "0", "1")
	for _, queue := range queues {
		channel.ExpectContents(queue, "0", "1")
	}
}

func (s suite) TopicExchange(t *testing.T) {
	long := strings.Repeat("a.", 40) + "z"
	keys := []string{"", ".", "a", "a*", "ab", "a.", "a.b", "a.c", "a..c", "a.b.c", "a.b.b.c", "b.c", long}
	matches := map[string][]string{
		"":        {""},
		"#":       keys,
		"#.#":     keys,
		"*":       {"a", "a*", "ab"},
		"a*":      {"a*"},
		"a.b":     {"a.b"},
		"*.*":     {".", "a.", "a.b", "a.c", "b.c"},
		"a.*":     {"a.", "a.b", "a.c"},
		"a.*.c":   {"a..c", "a.b.c"},
		"a.#":     {"a", "a.", "a.b", "a.c", "a..c", "a.b.c", "a.b.b.c", long},
		"a.#.c":   {"a.c", "a..c", "a.b.c", "a.b.b.c"},
		"#.b.#":   {"a.b", "a.b.c", "a.b.b.c", "b.c"},
		"#.*.c":   {"a.c", "a..c", "a.b.c", "a.b.b.c", "b.c"},
		"#.a.#.z": {long},
	}
	exchange := s.exchange(t, "topic")
	queues := map[string]string{}
	for pattern := range matches {
		queues[pattern] = s.boundQueue(t, exchange, pattern)
	}
	channel := s.open(t)
	for _, key := range keys {
		channel.Send(exchange, key, key)
	}
	for pattern, queue := range queues {
		t.Run(fmt.Sprintf("%q", pattern), func(t *testing.T) { s.open(t).ExpectContents(queue, matches[pattern]...) })
	}
}

func (s suite) UnbindingATopicPatternKeepsItsNeighbours(t *testing.T) {
	exchange := s.exchange(t, "topic")
	short, same, long := s.boundQueue(t, exchange, "a.*"), s.boundQueue(t, exchange, "a.*"), s.boundQueue(t, exchange, "a.*.c")
	channel := s.open(t)
	channel.Send(exchange, "a.b", "before")
	harness.Check(t, channel.QueueUnbind(short, "a.*", exchange, nil))
	channel.Send(exchange, "a.b", "after")
	harness.Check(t, channel.QueueUnbind(same, "a.*", exchange, nil))
	channel.Send(exchange, "a.b.c", "longer")
	channel.ExpectContents(short, "before")
	channel.ExpectContents(same, "before", "after")
	channel.ExpectContents(long, "longer")
}

func (s suite) HeadersExchange(t *testing.T) {
	type table = amqp091.Table
	messages := []amqp091.Publishing{
		withHeaders("none", nil),
		withHeaders("a", table{"a": "1"}),
		withHeaders("ab", table{"a": "1", "b": "2"}),
		withHeaders("other a", table{"a": "2"}),
		withHeaders("x", table{"x-a": "1"}),
		withHeaders("int8", table{"n": int8(7)}),
		withHeaders("int64", table{"n": int64(7)}),
		withHeaders("float", table{"n": 7.0}),
	}
	everything := []string{"none", "a", "ab", "other a", "x", "int8", "int64", "float"}
	for name, binding := range map[string]struct {
		arguments table
		matches   []string
	}{
		"all":                   {table{"x-match": "all", "a": "1", "b": "2"}, []string{"ab"}},
		"all by default":        {table{"a": "1", "b": "2"}, []string{"ab"}},
		"any":                   {table{"x-match": "any", "a": "1", "b": "2"}, []string{"a", "ab"}},
		"no arguments":          {nil, everything},
		"all skips x- keys":     {table{"x-match": "all", "x-a": "1"}, everything},
		"any skips x- keys":     {table{"x-match": "any", "x-a": "1"}, nil},
		"all-with-x":            {table{"x-match": "all-with-x", "x-a": "1"}, []string{"x"}},
		"any-with-x":            {table{"x-match": "any-with-x", "x-a": "1", "b": "2"}, []string{"ab", "x"}},
		"void asks for a key":   {table{"a": nil}, []string{"a", "ab", "other a"}},
		"integers of any width": {table{"n": int32(7)}, []string{"int8", "int64"}},
	} {
		t.Run(name, func(t *testing.T) {
			exchange, queue := s.exchange(t, "headers"), s.queue(t)
			channel := s.open(t)
			harness.Check(t, channel.QueueBind(queue, "ignored", exchange, false, binding.arguments))
			for _, message := range messages {
				channel.SendMessage(exchange, "", message)
			}
			channel.ExpectContents(queue, binding.matches...)
		})
	}
}

func (s suite) BadHeadersMatch(t *testing.T) {
	channel := s.open(t)
	channel.ExpectClose(channel.QueueBind(s.queue(t), "", s.exchange(t, "headers"), false, amqp091.Table{"x-match": "most"}),
		codec.PreconditionFailed, "Invalid x-match field value …; expected all, any, all-with-x, or any-with-x")
}

func (s suite) BindingTwiceMakesOneBinding(t *testing.T) {
	exchange := s.exchange(t, "direct")
	queue := s.boundQueue(t, exchange, "key")
	channel := s.open(t)
	channel.Bind(queue, exchange, "key")
	channel.Send(exchange, "key", "bound")
	harness.Check(t, channel.QueueUnbind(queue, "key", exchange, nil))
	channel.Send(exchange, "key", "unbound")
	channel.ExpectContents(queue, "bound")
}

func (s suite) ArgumentsArePartOfABindingsIdentity(t *testing.T) {
	exchange := s.exchange(t, "direct")
	queue := s.boundQueue(t, exchange, "key")
	arguments := amqp091.Table{"a": "1", "b": "2", "c": "3", "d": "4"}
	channel := s.open(t)
	harness.Check(t, channel.QueueBind(queue, "key", exchange, false, arguments))
	channel.Send(exchange, "key", "two bindings")
	harness.Check(t, channel.QueueUnbind(queue, "key", exchange, nil))
	channel.Send(exchange, "key", "one binding")
	harness.Check(t, channel.QueueUnbind(queue, "key", exchange, arguments))
	channel.Send(exchange, "key", "no binding")
	channel.ExpectContents(queue, "two bindings", "one binding")
}

func (s suite) ExchangeBindingsRouteByTheOriginalKey(t *testing.T) {
	front, back := s.exchange(t, "topic"), s.exchange(t, "direct")
	queue := s.boundQueue(t, back, "a.b")
	channel := s.open(t)
	harness.Check(t, channel.ExchangeBind(back, "a.*", front, false, nil))
	channel.Send(front, "a.b", "both match")
	channel.Send(front, "a.c", "only the front matches")
	harness.Check(t, channel.ExchangeUnbind(back, "a.*", front, false, nil))
	channel.Send(front, "a.b", "unbound")
	harness.Equal(t, "exchange", channel.ExpectContents(queue, "both match")[0].Exchange, front)
}

func (s suite) OneCopyPerQueueThroughACycle(t *testing.T) {
	ring := []string{s.exchange(t, "fanout"), s.exchange(t, "fanout"), s.exchange(t, "fanout")}
	queue := s.queue(t)
	channel := s.open(t)
	for i, exchange := range ring {
		harness.Check(t, channel.ExchangeBind(ring[(i+1)%len(ring)], "", exchange, false, nil))
		harness.Check(t, channel.ExchangeBind(exchange, "", exchange, false, nil))
		channel.Bind(queue, exchange, "")
	}
	channel.Send(ring[0], "", "once")
	channel.ExpectContents(queue, "once")
}

func (s suite) AlternateExchangeTakesWhatMatchesNothing(t *testing.T) {
	channel := s.open(t)
	alternate := s.exchange(t, "fanout")
	exchange := channel.DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "direct", Arguments: amqp091.Table{"alternate-exchange": alternate}})
	matched, rest := s.boundQueue(t, exchange, "key"), s.boundQueue(t, alternate, "")
	channel.Send(exchange, "key", "matched")
	harness.Equal(t, "acked", channel.Offer(exchange, "other", true, client.Persistent("unmatched")), true)
	harness.Equal(t, "returns", len(channel.Returns), 0)
	channel.ExpectContents(matched, "matched")
	delivery := channel.ExpectContents(rest, "unmatched")[0]
	harness.Equal(t, "exchange", delivery.Exchange, exchange)
	harness.Equal(t, "routing key", delivery.RoutingKey, "other")
}

func (s suite) MissingOrCircularAlternateExchangeLeavesAMessageUnroutable(t *testing.T) {
	first, second := s.exchangeName(t), s.exchangeName(t)
	channel := s.open(t)
	for _, pair := range [][2]string{{first, second}, {second, first}} {
		channel.DeclareExchange(client.Exchange{Name: pair[0], Type: "direct", Arguments: amqp091.Table{"alternate-exchange": pair[1]}})
		harness.Equal(t, "acked", channel.Offer(first, "key", true, client.Persistent("lost")), true)
		harness.Equal(t, "reply", harness.Await(t, "basic.return", channel.Returns).ReplyText, "NO_ROUTE")
	}
}

func (s suite) CCAndBCCAddKeysAndBCCIsRemoved(t *testing.T) {
	for _, kind := range []string{"direct", "topic"} {
		exchange := s.exchange(t, kind)
		queues := []string{s.boundQueue(t, exchange, "to"), s.boundQueue(t, exchange, "cc"), s.boundQueue(t, exchange, "bcc")}
		channel := s.open(t)
		channel.SendMessage(exchange, "to", withHeaders("copy", amqp091.Table{"CC": []any{"cc", "to"}, "BCC": []any{"bcc"}, "other": "kept"}))
		for _, queue := range queues {
			delivery := channel.ExpectContents(queue, "copy")[0]
			harness.Equal(t, "routing key", delivery.RoutingKey, "to")
			if want := (amqp091.Table{"CC": []any{"cc", "to"}, "other": "kept"}); !reflect.DeepEqual(delivery.Headers, want) {
				t.Fatalf("headers are %v, want %v", delivery.Headers, want)
			}
		}
	}
}

func (s suite) CCNamesQueuesOnTheDefaultExchange(t *testing.T) {
	first, second := s.queue(t), s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", first, withHeaders("copy", amqp091.Table{"CC": []any{second, first}}))
	channel.ExpectContents(first, "copy")
	channel.ExpectContents(second, "copy")
}

func (s suite) CCAndBCCMustBeArrays(t *testing.T) {
	for _, header := range []string{"CC", "BCC"} {
		channel := s.open(t)
		channel.ExpectClose(channel.Publish("", s.queue(t), false, false, withHeaders("", amqp091.Table{header: "text"})),
			codec.PreconditionFailed, "invalid message: …")
	}
}

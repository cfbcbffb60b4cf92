package streams_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestOverAMQP(t *testing.T) {
	node := start(t, 1).Nodes[0]
	for name, test := range map[string]func(*testing.T, *harness.Node){
		"offsets": offsets, "times": times, "prefetch": prefetch, "filters": filters, "refusals": refusals,
		"retention by size": retentionBySize, "retention by age": retentionByAge, "policies": policies, "consume --from": consumeFrom,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, node)
		})
	}
}

func offsets(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, nil)
	channel.Send("", stream, client.Numbers(0, 9)...)
	channel.Send("", stream, "9")
	readers := map[int]*client.Consumer{}
	for first, offset := range map[int]any{0: "first", 4: 4, 9: "last", 10: "next", 11: 11} {
		readers[first] = readFrom(t, node, stream, offset)
	}
	channel.Send("", stream, "10", "11")
	for first, reader := range readers {
		for i, delivery := range reader.Expect(client.Numbers(first, 12)...) {
			harness.Equal(t, "offset", delivery.Headers["x-stream-offset"], any(int64(first+i)))
			harness.Check(t, delivery.Ack(false))
		}
	}
	channel.ExpectReady(stream, 12)
}

// peek returns the messages of a stream from a place on.
func peek(t *testing.T, node *harness.Node, stream, from string) (messages []schema.Message) {
	t.Helper()
	harness.Check(t, node.TryRequest(t.Context(), http.MethodPost, "/api/warren/queues/%2F/"+stream+"/peek", fmt.Sprintf(`{"count":100,"from":%q}`, from), &messages))
	return messages
}

func times(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, nil)
	for _, body := range client.Numbers(0, 40) {
		channel.Send("", stream, body)
	}
	all := peek(t, node, stream, "first")
	for i, m := range all {
		if i == 0 || m.Appended.After(all[i-1].Appended) {
			harness.Equal(t, "offset at the time of a message", *peek(t, node, stream, m.Appended.Format(time.RFC3339Nano))[0].Offset, uint64(i))
		}
	}
	readFrom(t, node, stream, "1h").Expect("0")
	readFrom(t, node, stream, time.Now().Add(-time.Hour)).Expect("0")
	late := readFrom(t, node, stream, time.Now().Add(time.Hour))
	channel.Send("", stream, "new")
	late.Expect("new")
}

func prefetch(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, nil)
	channel.Send("", stream, client.Numbers(0, 10)...)
	channel.Prefetch(3)
	reader := channel.SubscribeWith(client.Subscription{Queue: stream, Arguments: amqp091.Table{"x-stream-offset": "first"}})
	held := reader.Expect("0", "1", "2")
	position := node.Queue(stream).ConsumerDetails[0].Position
	harness.Equal(t, "offset", position.Offset, 2)
	harness.Equal(t, "lag", *position.Lag, 7)
	node.AwaitSamples("/metrics/per-object", harness.Samples{`rabbitmq_stream_consumer_max_offset_lag{queue="` + stream + `",vhost="/"}`: 7})
	// Nothing goes back into a stream, so any settlement only makes room.
	harness.Check(t, held[0].Reject(true))
	harness.Check(t, held[2].Ack(true))
	reader.Expect("3", "4", "5")
}

func filters(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, nil)
	colored := func(body string) amqp091.Publishing { return client.Headed(body, "x-stream-filter-value", body) }
	channel.SendAll("", stream, colored("red"), colored("green"), client.Persistent("none"), colored("blue"), colored("red"))
	channel.Prefetch(10)
	read := func(filter any, unfiltered bool) *client.Consumer {
		return channel.SubscribeWith(client.Subscription{Queue: stream, Arguments: amqp091.Table{"x-stream-offset": 0, "x-stream-filter": filter, "x-stream-match-unfiltered": unfiltered}})
	}
	read("red", false).Expect("red", "red")
	read([]any{"green", "blue"}, true).Expect("green", "none", "blue")
	channel.SendAll("", stream, colored("pink"))
	node.AwaitQueue(stream, "no lag behind what the filters pass over", func(q schema.Queue) bool { return *q.ConsumerDetails[0].Lag+*q.ConsumerDetails[1].Lag == 0 })
}

func refusals(t *testing.T, node *harness.Node) {
	connection := client.Dial(t, node.URL())
	stream := declare(connection.Open(), nil)
	for text, change := range map[string]func(*client.Queue){
		"…non-durable…":   func(q *client.Queue) { q.Durable = false },
		"…auto-delete…":   func(q *client.Queue) { q.AutoDelete = true },
		"…exclusive…":     func(q *client.Queue) { q.Exclusive = true },
		"…x-message-ttl…": func(q *client.Queue) { q.Arguments["x-message-ttl"] = 5 },
		"…x-partitions…":  func(q *client.Queue) { q.Arguments["x-partitions"] = 2 },
		"…x-max-age…":     func(q *client.Queue) { q.Arguments["x-max-age"] = "7 days" },
		"inequivalent…":   func(q *client.Queue) { q.Name, q.Arguments["x-max-age"] = stream, "1D" },
	} {
		channel, queue := connection.Open(), asStream(client.Name("refused"), nil)
		change(&queue)
		channel.ExpectClose(channel.TryDeclare(queue), codec.PreconditionFailed, text)
	}
	channel := connection.Open()
	channel.ExpectClose(client.Failure(channel.TrySubscribe(client.Subscription{Queue: stream})), codec.PreconditionFailed, "consumer prefetch count is not set for stream …")
	channel = connection.Open()
	channel.Prefetch(1)
	odd := client.Subscription{Queue: stream, Arguments: amqp091.Table{"x-stream-offset": "yesterday"}}
	channel.ExpectClose(client.Failure(channel.TrySubscribe(odd)), codec.PreconditionFailed, "invalid arg 'x-stream-offset'…'yesterday' is not first…")

	for text, try := range map[string]func(*client.Channel){
		"automatic acknowledgement not supported…": func(c *client.Channel) { _, _ = c.TrySubscribe(client.Subscription{Queue: stream, AutoAck: true}) },
		"basic.get not supported…":                 func(c *client.Channel) { _ = c.TryGet(stream) },
		"queue.purge not supported…":               func(c *client.Channel) { _, _ = c.QueuePurge(stream, false) },
	} {
		channel := client.Open(t, node.URL())
		channel.Prefetch(1)
		try(channel)
		channel.Connection.ExpectClose(codec.NotImplemented, text)
	}
}

func retentionBySize(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, amqp091.Table{"x-max-length-bytes": 200_000})
	bodies := client.Large(100, 10_000)
	for _, body := range bodies {
		channel.Send("", stream, body)
	}
	node.AwaitQueue(stream, "20 to 26 messages", func(q schema.Queue) bool { return q.Next == 100 && q.First >= 74 && q.First <= 80 })
	// An offset that has gone stands for the first. One more cut may have been under way.
	reader := readFrom(t, node, stream, 3)
	first := reader.Next().Headers["x-stream-offset"].(int64)
	if reader.Expect(bodies[first+1:]...); first < 74 || first > 80 {
		t.Errorf("the first offset is %d", first)
	}
}

func TestRetentionGoesByTheSizesOfMessagesInSegments(t *testing.T) {
	node := start(t, 1).Nodes[0]
	s := dial(t, node)
	stream := s.create("")
	for i, body := range client.Large(8, 900_000) {
		s.check(s.Publish(0, uint64(i), []byte(body)))
	}
	s.confirms(0, 8)
	s.publish(8, 5008)
	filler := dial(t, node)
	filler.create("")
	for i := 0; !node.FileHolds("segment-", "\x045007"); i++ {
		filler.check(filler.Publish(0, uint64(i), make([]byte, 1_000_000)))
		if filler.confirms(i, i+1); i == 500 {
			t.Fatal("the messages stay in the journal")
		}
	}
	for _, step := range []struct{ limit, first uint64 }{{4_000_000, 3}, {1_500_000, 6}} {
		harness.Check(t, node.TryRequest(t.Context(), http.MethodPut, "/api/policies/%2F/p", fmt.Sprintf(`{"pattern":%q,"definition":{"max-length-bytes":%d}}`, stream, step.limit), nil))
		node.AwaitQueue(stream, fmt.Sprint("first offset ", step.first), func(q schema.Queue) bool { return q.First == step.first })
	}
}

func retentionByAge(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, amqp091.Table{"x-max-age": "1s"})
	channel.Send("", stream, "old", "older")
	node.AwaitDepth(stream, 0, 0)
	reader := readFrom(t, node, stream, "first")
	channel.Send("", stream, "new")
	harness.Equal(t, "offset", reader.Expect("new")[0].Headers["x-stream-offset"], any(int64(2)))
}

func policies(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, nil)
	channel.Send("", stream, "a", "b")
	put := func(definition string) {
		harness.Check(t, node.TryRequest(t.Context(), http.MethodPut, "/api/policies/%2F/"+stream, `{"pattern":"^`+stream+`$","definition":`+definition+`}`, nil))
	}
	put(`{"message-ttl":0,"max-length-bytes":0}`)
	harness.Equal(t, "policy with a key of other queues", node.Queue(stream).Policy, "")
	channel.ExpectReady(stream, 2)
	put(`{"max-age":"1s"}`)
	node.AwaitDepth(stream, 0, 0)
}

func consumeFrom(t *testing.T, node *harness.Node) {
	channel := client.Open(t, node.URL())
	stream := declare(channel, nil)
	channel.Send("", stream, "a", "b", "c")
	for from, want := range map[string]string{"first": "a\nb\n", "1": "b\nc\n", "2001-01-01T00:00:00Z": "a\nb\n"} {
		output, _ := node.Command("consume", stream, "--from", from, "--count", "2")
		harness.Equal(t, "output from "+from, output, want)
	}
	if output, status := node.Command("consume", stream, "--from", "noon"); status == 0 || !strings.Contains(output, "'noon' is not first, last") {
		t.Errorf("got status %d and %s", status, output)
	}
	channel.ExpectReady(stream, 3)
}

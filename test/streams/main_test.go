// Package streams_test checks streams on real Warren processes, over AMQP 0-9-1 and over the stream protocol.
package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/streamclient"
)

func TestMain(m *testing.M) { harness.Main(m) }

// start makes the test parallel, and starts nodes that take the stream protocol.
func start(t *testing.T, size int, flags ...string) *harness.Cluster {
	t.Helper()
	t.Parallel()
	cluster := harness.NewCluster(t, size, flags...)
	for _, node := range cluster.Nodes {
		node.StreamAddress = harness.ReserveAddress(t)
	}
	cluster.Start()
	return cluster
}

// declare makes a stream over AMQP.
func declare(channel *client.Channel, arguments amqp091.Table) string {
	return channel.Declare(asStream(client.Name("stream"), arguments))
}

func asStream(name string, arguments amqp091.Table) client.Queue {
	queue := client.Queue{Name: name, Durable: true, Arguments: amqp091.Table{"x-queue-type": "stream"}}
	for key, value := range arguments {
		queue.Arguments[key] = value
	}
	return queue
}

// readFrom subscribes over AMQP, with room for all that a test has.
func readFrom(t *testing.T, node *harness.Node, stream string, offset any) *client.Consumer {
	t.Helper()
	channel := client.Open(t, node.URL())
	channel.Prefetch(10_000)
	return channel.SubscribeWith(client.Subscription{Queue: stream, Arguments: amqp091.Table{"x-stream-offset": offset}})
}

// A session is a connection over the stream protocol that ends its test on a surprise.
type session struct {
	*streamclient.Connection
	t *testing.T
}

func dial(t *testing.T, node *harness.Node) session {
	t.Helper()
	connection, err := streamclient.Dial(node.StreamAddress)
	harness.Check(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	return session{connection, t}
}

func (s session) check(err error) {
	s.t.Helper()
	harness.Check(s.t, err)
}

func (s session) refused(err error, code wire.Code) {
	s.t.Helper()
	if !errors.Is(err, streamclient.Refusal(code)) {
		s.t.Fatalf("got %v, want code %d", err, code)
	}
}

func (s session) expect(key wire.Key) streamclient.Event {
	s.t.Helper()
	event, err := s.Next()
	if s.check(err); event.Key != key {
		s.t.Fatalf("got command %d with code %d and %q, want command %d", event.Key, event.Code, event.Text, key)
	}
	return event
}

// create makes a stream, and publisher 0 for it.
func (s session) create(publisher string, arguments ...string) string {
	s.t.Helper()
	stream := client.Name("stream")
	s.check(s.Create(stream, arguments...))
	s.check(s.Declare(0, publisher, stream))
	return stream
}

// publish sends some numbers, each as its own id and body, and waits for their confirms.
func (s session) publish(first, end int) {
	s.t.Helper()
	var bodies [][]byte
	for _, body := range client.Numbers(first, end) {
		bodies = append(bodies, []byte(body))
	}
	s.check(s.Publish(0, uint64(first), bodies...))
	s.confirms(first, end)
}

func (s session) confirms(first, end int) {
	s.t.Helper()
	for next := first; next < end; {
		for _, id := range s.expect(wire.PublishConfirm).IDs {
			harness.Equal(s.t, "confirmed id", id, uint64(next))
			next++
		}
	}
}

// receives requires just these bodies next, from an offset on.
func (s session) receives(offset int, bodies ...string) {
	s.t.Helper()
	var got, want []string
	for i, body := range bodies {
		want = append(want, fmt.Sprint(offset+i, "=", body))
	}
	for len(got) < len(want) {
		chunk := s.expect(wire.Deliver)
		for at, body := range chunk.Messages {
			got = append(got, strconv.FormatUint(at, 10)+"="+string(body))
		}
		s.check(s.Credit(chunk.Number, 1))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got %.300v, want %.300v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

package allocations_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
)

// A member is a real node that runs in this process, where its allocations can be counted.
type member struct{ config.Node }

// readiness is a log that announces the "ready" line.
type readiness struct {
	slog.Handler
	ready func()
}

func (r readiness) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "ready" {
		r.ready()
	}
	return r.Handler.Handle(ctx, record)
}

func startNodes(t *testing.T, count int) (members []member) {
	t.Helper()
	secret := harness.NewSecret()
	for index := range count {
		m := member{config.Default()}
		m.Name, m.DataDirectory, m.DiskFreeLimit, m.Secret = fmt.Sprint("n", index+1), t.TempDir(), 0, secret
		m.AMQP, m.HTTP, m.Cluster = []string{harness.ReserveAddress(t)}, []string{"127.0.0.1:0"}, harness.ReserveAddress(t)
		// A busy machine must not cause a failover.
		m.SuspectAfter, m.LostAfter = 10*time.Second, time.Minute
		if index > 0 {
			m.Join = []string{members[0].Cluster}
		}
		m.run(t)
		members = append(members, m)
	}
	return members
}

func (m member) run(t *testing.T) {
	t.Helper()
	serving, ready := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- node.Run(t.Context(), m.Node, slog.New(readiness{slog.NewTextHandler(t.Output(), nil), ready}))
		ready()
	}()
	t.Cleanup(func() { harness.Check(t, <-ended) })
	select {
	case <-serving.Done():
	case <-time.After(harness.Patience):
		t.Fatalf("%s never got ready", m.Name)
	}
}

func (m member) dial(t *testing.T) *client.Connection {
	t.Helper()
	connection, err := client.Dial(context.Background(), &url.URL{Scheme: "amqp", Host: m.AMQP[0]}, client.Options{})
	harness.Check(t, err)
	t.Cleanup(connection.Abort)
	return connection
}

// declare makes a queue that this node owns. Its confirms wait for every copy.
func (m member) declare(t *testing.T, copies int) queue {
	t.Helper()
	q := queue{t, m.dial(t)}
	arguments := field.Table(nil).With("x-queue-leader-locator", field.String("client-local")).
		With("x-replication-factor", field.Int(int64(copies))).With("x-min-copies", field.Int(int64(copies)))
	_, err := q.control.Declare(codec.QueueDeclare{Queue: queueName, Durable: true, Arguments: arguments})
	harness.Check(t, err)
	q.call(&codec.QueueBind{Queue: queueName, Exchange: "amq.topic", RoutingKey: "orders.*.created"})
	return q
}

type queue struct {
	t       *testing.T
	control *client.Connection
}

func (q queue) call(request codec.Method) {
	q.t.Helper()
	_, err := q.control.Call(request)
	harness.Check(q.t, err)
}

// publisher returns a function that sends messages together and waits for their confirms.
func (q queue) publisher(through member, mode uint8, topic bool, size int) func(count int) error {
	q.t.Helper()
	address := codec.BasicPublish{RoutingKey: queueName, Mandatory: true}
	if topic {
		address.Exchange, address.RoutingKey = "amq.topic", "orders.eu.created"
	}
	route, err := client.NewRoute(address)
	harness.Check(q.t, err)
	publisher, err := client.NewPublisher(through.dial(q.t), client.MaxWindow)
	harness.Check(q.t, err)
	properties := (&message.Properties{DeliveryMode: mode, ContentType: []byte("text/plain"), Headers: field.Table(nil).With("region", field.String("eu"))}).Append(nil)
	body := make([]byte, size)
	return func(count int) error {
		for range count {
			if err := publisher.Publish(route, properties, body); err != nil {
				return err
			}
		}
		return publisher.Settle()
	}
}

// consumer returns a function that takes as many messages as the prefetch allows, and then acks each.
func (q queue) consumer(through member, prefetch int) func(count int) error {
	q.t.Helper()
	connection := through.dial(q.t)
	for _, request := range []codec.Method{&codec.BasicQos{PrefetchCount: uint16(prefetch)}, &codec.BasicConsume{Queue: queueName}} {
		_, err := connection.Call(request)
		harness.Check(q.t, err)
	}
	return func(count int) error {
		deadline := time.Now().Add(harness.Patience)
		for range count {
			event, err := connection.Receive(deadline)
			if err != nil {
				return err
			} else if event.Kind != client.Delivery || len(event.Body) != bodySize {
				return fmt.Errorf("got %+v in place of a message", *event)
			}
			connection.AckOnly(event.Tag)
		}
		return connection.Flush()
	}
}

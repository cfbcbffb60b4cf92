//go:build faults && linux

// Package limits_test pushes real nodes to the ends of their memory, their file
// descriptors, their disks and their clocks. It needs root and cgroups.
package limits_test

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20
	gigabyte = 1_000_000_000
	// patience lets a publisher be blocked for as long as a hundred others take.
	patience = 5 * time.Minute
)

func dial(t *testing.T, node *harness.Node) (*client.Connection, error) {
	address, err := url.Parse(node.URL())
	if err != nil {
		return nil, err
	}
	return client.Dial(t.Context(), address, client.Options{Timeout: patience, CloseTimeout: patience})
}

// A load is numbered messages, from one publisher under confirms.
type load struct {
	exchange, key string
	count, size   int
	transient     bool
}

func (l load) publish(t *testing.T, node *harness.Node) error {
	route, err := client.NewRoute(codec.BasicPublish{Exchange: l.exchange, RoutingKey: l.key, Mandatory: true})
	if err != nil {
		return err
	}
	connection, err := dial(t, node)
	if err != nil {
		return err
	}
	// The window is wide, so that the node has to slow the publisher by itself.
	publisher, err := client.NewPublisher(connection, client.MaxWindow)
	if err != nil {
		return err
	}
	defer connection.Abort()
	properties := message.Properties{DeliveryMode: message.Persistent}
	if l.transient {
		properties = message.Properties{}
	}
	encoded, body := properties.Append(nil), make([]byte, l.size)
	for number := range l.count {
		binary.BigEndian.PutUint64(body, uint64(number))
		binary.BigEndian.PutUint64(body[l.size-8:], uint64(number))
		if err := publisher.Publish(route, encoded, body); err != nil {
			return err
		}
	}
	return publisher.Settle()
}

// consume takes and acks a load from a queue, whole and in order.
func (l load) consume(t *testing.T, node *harness.Node, queue string) error {
	next := uint64(0)
	return consume(t, node, queue, l.count, func(body []byte) error {
		if len(body) != l.size || binary.BigEndian.Uint64(body) != next || binary.BigEndian.Uint64(body[l.size-8:]) != next {
			return fmt.Errorf("delivery %d from %s has %d bytes, and begins %.8x", next, queue, len(body), body)
		}
		next++
		return nil
	})
}

// consume has no prefetch limit.
func consume(t *testing.T, node *harness.Node, queue string, count int, check func(body []byte) error) error {
	connection, err := dial(t, node)
	if err != nil {
		return err
	}
	defer connection.Abort()
	if _, err := connection.Call(&codec.BasicConsume{Queue: queue}); err != nil {
		return err
	}
	for received := 1; received <= count; received++ {
		event, err := connection.Receive(time.Now().Add(patience))
		if err != nil {
			return fmt.Errorf("delivery %d of %d from %s: %w", received, count, queue, err)
		}
		if err := check(event.Body); err != nil {
			return err
		}
		if received%100 == 0 || received == count {
			connection.Ack(event.Tag)
			if err := connection.Flush(); err != nil {
				return err
			}
		}
	}
	return connection.Close()
}

// together runs work several times at once, and requires that each succeeds.
func together(t *testing.T, times int, work func(worker int) error) {
	t.Helper()
	results := make(chan error, times)
	for worker := range times {
		go func() { results <- work(worker) }()
	}
	for range times {
		harness.Check(t, <-results)
	}
}

// declare makes durable queues, and binds each to an exchange unless that is empty.
func declare(t *testing.T, node *harness.Node, exchange string, queues ...string) {
	t.Helper()
	connection, err := dial(t, node)
	harness.Check(t, err)
	for _, queue := range queues {
		_, err = connection.Declare(codec.QueueDeclare{Queue: queue, Durable: true})
		harness.Check(t, err)
		if exchange != "" {
			_, err = connection.Call(&codec.QueueBind{Queue: queue, Exchange: exchange})
			harness.Check(t, err)
		}
	}
	harness.Check(t, connection.Close())
}

func names(prefix string, count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprint(prefix, "-", i))
	}
	return all
}

// expectService passes messages through a queue that nobody else uses.
func expectService(t *testing.T, node *harness.Node) {
	t.Helper()
	few := load{key: "bystander", count: 1000, size: kibibyte}
	declare(t, node, "", few.key)
	harness.Check(t, few.publish(t, node))
	harness.Check(t, few.consume(t, node, few.key))
	few.count, few.size = 3, mebibyte
	harness.Check(t, few.publish(t, node))
	harness.Check(t, few.consume(t, node, few.key))
}

//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

// noise keeps bodies from compressing.
var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 4<<20)
	_, _ = rand.Read(data) // it never fails
	return data
})

// sender publishes numbered messages to its queues in turn.
type sender struct {
	*client.Publisher
	routes           []client.Route
	properties, body []byte
	published        uint64
}

func newSender(connection *client.Connection, w perf.Workload, queues []string) (s *sender, err error) {
	var properties message.Properties
	if w.Persistent {
		properties.DeliveryMode = message.Persistent
	}
	s = &sender{properties: properties.Append(nil), body: make([]byte, w.BodySize)}
	for _, name := range queues {
		route, err := client.NewRoute(codec.BasicPublish{RoutingKey: name})
		if err != nil {
			return nil, err
		}
		s.routes = append(s.routes, route)
	}
	s.Publisher, err = client.NewPublisher(connection, w.Unconfirmed)
	return s, err
}

// send buffers messages, and flushes only when it has to wait for confirms.
func (s *sender) send(count uint64) error {
	random, size := noise(), uint64(len(s.body))
	for range count {
		copy(s.body, random[s.published*size%(uint64(len(random))-size):])
		binary.BigEndian.PutUint64(s.body, s.published)
		if err := s.Publish(s.routes[s.published%uint64(len(s.routes))], s.properties, s.body); err != nil {
			return err
		}
		s.published++
	}
	return nil
}

// receiver consumes what one sender publishes, and checks each queue's order.
type receiver struct {
	connection *client.Connection
	workload   perf.Workload
	// taken is the number of messages from each queue.
	taken    []uint64
	consumed atomic.Uint64
}

func newReceiver(connection *client.Connection, w perf.Workload, queues []string) (*receiver, error) {
	if _, err := connection.Call(&codec.BasicQos{PrefetchCount: uint16(w.Prefetch)}); err != nil {
		return nil, err
	}
	// Without waiting, since one queue's deliveries could overtake the next one's answer.
	for _, name := range queues {
		connection.Send(&codec.BasicConsume{Queue: name, ConsumerTag: name, NoAck: w.Prefetch == 0, NoWait: true})
	}
	return &receiver{connection: connection, workload: w, taken: make([]uint64, len(queues))}, connection.Flush()
}

// receive calls arrived after each read, before it acknowledges. It ends only with an error.
func (r *receiver) receive(arrived func()) error {
	for consumed := uint64(0); ; {
		event, err := r.connection.Receive(time.Time{})
		for ; event != nil; event, err = r.connection.Buffered() {
			if err := r.check(event); err != nil {
				return err
			}
			if consumed++; r.workload.Prefetch > 0 && consumed%uint64(r.workload.AckEvery) == 0 {
				r.connection.Ack(event.Tag)
			}
		}
		if err != nil {
			return err
		}
		r.consumed.Store(consumed)
		arrived()
		if err := r.connection.Flush(); err != nil {
			return err
		}
	}
}

func (r *receiver) check(event *client.Event) error {
	if event.Kind != client.Delivery || len(event.Body) != r.workload.BodySize {
		return errors.New("the consumer got something that was not published")
	}
	number, queues := binary.BigEndian.Uint64(event.Body), uint64(len(r.taken))
	queue := number % queues
	if expected := r.taken[queue]*queues + queue; number != expected {
		return fmt.Errorf("message %d arrived in place of %d", number, expected)
	}
	if event.Redelivered {
		return fmt.Errorf("message %d is flagged as redelivered", number)
	}
	r.taken[queue]++
	return nil
}

// pair is a sender and its receiver, with a connection each to one node.
type pair struct {
	*sender
	*receiver
	in, out *client.Connection
}

func dialPair(ctx context.Context, n *rig.Node) (p *pair, err error) {
	p = &pair{}
	if p.out, err = dial(ctx, n); err != nil {
		return nil, err
	}
	if p.in, err = dial(ctx, n); err != nil {
		p.out.Abort()
		return nil, err
	}
	return p, nil
}

func (p *pair) abort() {
	p.out.Abort()
	p.in.Abort()
}

// declare makes durable queues that the node owns.
func declare(ctx context.Context, owner *rig.Node, factor int, queues ...string) error {
	connection, err := dial(ctx, owner)
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }() // every declare has been answered
	for _, name := range queues {
		if err := perf.Declare(connection, name, "", factor); err != nil {
			return err
		}
	}
	return nil
}

// awaitCopies waits until the cluster has so many queues, each with all its copies.
func awaitCopies(ctx context.Context, c *rig.Cluster, queues, copies int) (placements map[string]rig.Placement, err error) {
	err = c.Await(ctx, time.Minute, func() (err error) {
		if placements, err = c.Nodes[0].Placements(ctx); err != nil {
			return err
		}
		if len(placements) != queues {
			return fmt.Errorf("there are %d of %d queues", len(placements), queues)
		}
		for name, queue := range placements {
			if len(queue.Online) != copies {
				return fmt.Errorf("queue %s has %d of %d copies", name, len(queue.Online), copies)
			}
		}
		return nil
	})
	return placements, err
}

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

// sender publishes with each of its keys in turn. A body begins with the message's number and the sender's.
type sender struct {
	*client.Publisher
	routes           []client.Route
	properties, body []byte
	number           uint32
	published        uint64
	// consumed counts its messages at all receivers, and progress tells of more.
	consumed atomic.Uint64
	progress chan struct{}
}

func newSender(connection *client.Connection, w perf.Workload, number int, exchange string, keys []string) (s *sender, err error) {
	var properties message.Properties
	if w.Persistent {
		properties.DeliveryMode = message.Persistent
	}
	s = &sender{properties: properties.Append(nil), body: make([]byte, w.BodySize), number: uint32(number), progress: make(chan struct{}, 1)}
	for _, key := range keys {
		route, err := client.NewRoute(codec.BasicPublish{Exchange: exchange, RoutingKey: key})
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
		binary.BigEndian.PutUint32(s.body[8:], s.number)
		if err := s.Publish(s.routes[s.published%uint64(len(s.routes))], s.properties, s.body); err != nil {
			return err
		}
		s.published++
	}
	return nil
}

// noteConsumed tells each sender how many more of its messages have arrived.
func noteConsumed(senders []*pair, counts []uint64) {
	for number, count := range counts {
		if count == 0 {
			continue
		}
		senders[number].consumed.Add(count)
		select {
		case senders[number].progress <- struct{}{}:
		default:
		}
	}
}

// receiver checks the order of each sender's messages with each key.
type receiver struct {
	connection *client.Connection
	workload   perf.Workload
	// shared says that other receivers take some of those.
	shared bool
	// next has, by sender and then by key, how many have gone before the one that is due.
	keys uint64
	next []uint64
}

func newReceiver(connection *client.Connection, w perf.Workload, queues []string, senders, keys int) (*receiver, error) {
	if _, err := connection.Call(&codec.BasicQos{PrefetchCount: uint16(w.Prefetch)}); err != nil {
		return nil, err
	}
	// Without waiting, since one queue's deliveries could overtake the next one's answer.
	for _, name := range queues {
		connection.Send(&codec.BasicConsume{Queue: name, ConsumerTag: name, NoAck: w.Prefetch == 0, NoWait: true})
	}
	return &receiver{connection: connection, workload: w, keys: uint64(keys), next: make([]uint64, senders*keys)}, connection.Flush()
}

// receive calls took after each read, before it acknowledges, with a count for each sender. It ends only with an error.
func (r *receiver) receive(took func(counts []uint64)) error {
	for consumed, fresh := uint64(0), make([]uint64, uint64(len(r.next))/r.keys); ; clear(fresh) {
		event, err := r.connection.Receive(time.Time{})
		for ; event != nil; event, err = r.connection.Buffered() {
			from, err := r.check(event)
			if err != nil {
				return err
			}
			fresh[from]++
			if consumed++; r.workload.Prefetch > 0 && consumed%uint64(r.workload.AckEvery) == 0 {
				r.connection.Ack(event.Tag)
			}
		}
		if err != nil {
			return err
		}
		took(fresh)
		if err := r.connection.Flush(); err != nil {
			return err
		}
	}
}

// check returns the number of the message's sender.
func (r *receiver) check(event *client.Event) (from uint64, err error) {
	if event.Kind != client.Delivery || len(event.Body) != r.workload.BodySize {
		return 0, errors.New("the consumer got something that was not published")
	}
	number, from := binary.BigEndian.Uint64(event.Body), uint64(binary.BigEndian.Uint32(event.Body[8:]))
	key := number % r.keys
	next := &r.next[from*r.keys+key]
	if expected := *next*r.keys + key; number < expected || number > expected && !r.shared {
		return 0, fmt.Errorf("message %d arrived in place of %d", number, expected)
	}
	if event.Redelivered {
		return 0, fmt.Errorf("message %d is flagged as redelivered", number)
	}
	*next = number/r.keys + 1
	return from, nil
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

package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// sink consumes from all the queues and checks what the source promised:
// message n goes to queue n modulo the number of queues, or in a fan-out to each.
type sink struct {
	*run
	// expected is the number of the next message from each queue.
	expected []uint64
	latency  histogram
	arrivals
}

// arrivals counts the deliveries of one publisher's messages.
type arrivals struct {
	consumed atomic.Uint64
	// progress is signalled after consumed has grown.
	progress chan struct{}
}

func (a *arrivals) signal() {
	select {
	case a.progress <- struct{}{}:
	default:
	}
}

func (r *run) newSink() *sink {
	s := &sink{run: r, expected: make([]uint64, r.Queues)}
	s.progress = make(chan struct{}, 1)
	for index := 0; index < r.Queues && !r.FanOut; index++ {
		s.expected[index] = uint64(index)
	}
	return s
}

// subscribe consumes from the queues first up to end.
func (r *run) subscribe(connection *client.Connection, first, end int) error {
	if r.Prefetch > 0 {
		if _, err := connection.Call(&codec.BasicQos{PrefetchCount: uint16(r.Prefetch)}); err != nil {
			return err
		}
	}
	for index := first; index < end; index++ {
		consume := codec.BasicConsume{Queue: r.queueName(index), ConsumerTag: strconv.Itoa(index), NoAck: r.Prefetch == 0}
		if _, err := connection.Call(&consume); err != nil {
			return err
		}
	}
	return nil
}

// consume runs until the connection fails or its context ends.
func (s *sink) consume(connection *client.Connection) error {
	var consumed uint64
	for unacknowledged := 0; ; {
		event, err := connection.Receive(time.Time{})
		now, measuring := time.Since(s.began), s.measuring.Load()
		for ; event != nil; event, err = connection.Buffered() {
			sent, err := s.verify(event)
			if err != nil {
				return err
			}
			if measuring {
				s.latency.record(now - sent)
			}
			consumed++
			if unacknowledged++; s.Prefetch > 0 && unacknowledged == s.AckEvery {
				connection.Ack(event.Tag)
				unacknowledged = 0
			}
		}
		if err != nil {
			return err
		}
		s.consumed.Store(consumed)
		s.signal()
		if err := connection.Flush(); err != nil {
			return err
		}
	}
}

func (r *run) checkShape(event *client.Event) error {
	if event.Kind != client.Delivery {
		return errors.New("the broker sent the consumer something other than a message")
	}
	if len(event.Body) != r.BodySize {
		return fmt.Errorf("a body of %d bytes arrived, but all were sent with %d", len(event.Body), r.BodySize)
	}
	return nil
}

// verify checks a delivery and returns when it was sent.
func (s *sink) verify(event *client.Event) (time.Duration, error) {
	if err := s.checkShape(event); err != nil {
		return 0, err
	}
	number, queues, queue := binary.BigEndian.Uint64(event.Body), uint64(len(s.expected)), uint64(0)
	if s.FanOut {
		index, err := strconv.Atoi(string(event.Consumer))
		if err != nil || index < 0 || index >= len(s.expected) {
			return 0, fmt.Errorf("a message arrived for consumer %q, which does not exist", event.Consumer)
		}
		queue, queues = uint64(index), 1
	} else if queues > 1 { // spares the busiest workloads a division
		queue = number % queues
	}
	switch expected := s.expected[queue]; {
	case number > expected:
		return 0, fmt.Errorf("message %d is missing or out of order: %d arrived in its place", expected, number)
	case number < expected:
		return 0, fmt.Errorf("message %d arrived twice", number)
	}
	s.expected[queue] += queues
	return time.Duration(binary.BigEndian.Uint64(event.Body[8:])), nil
}

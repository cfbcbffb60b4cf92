package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/client"
)

// sink consumes from all the queues and checks what the source promised:
// message n goes to queue n modulo the number of queues.
type sink struct {
	*run
	epoch time.Time
	// expected is the number of the next message from each queue.
	expected []uint64
	latency  histogram
	consumed atomic.Uint64
	// progress is signalled after consumed has grown.
	progress chan struct{}
}

func (r *run) newSink() *sink {
	s := &sink{run: r, expected: make([]uint64, r.Queues), progress: make(chan struct{}, 1)}
	for index := range s.expected {
		s.expected[index] = uint64(index)
	}
	return s
}

func (s *sink) subscribe(connection *client.Connection) error {
	if s.Prefetch > 0 {
		if _, err := connection.Call(&amqp.BasicQos{PrefetchCount: uint16(s.Prefetch)}); err != nil {
			return err
		}
	}
	for index := range s.Queues {
		consume := amqp.BasicConsume{Queue: s.queueName(index), ConsumerTag: fmt.Sprint("c", index), NoAck: s.Prefetch == 0}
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
		now, measuring := time.Since(s.epoch), s.measuring.Load()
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
		select {
		case s.progress <- struct{}{}:
		default:
		}
		if err := connection.Flush(); err != nil {
			return err
		}
	}
}

// verify checks a delivery and returns when it was sent.
func (s *sink) verify(event *client.Event) (time.Duration, error) {
	if event.Kind != client.Delivery {
		return 0, errors.New("the broker sent the consumer something other than a message")
	}
	if len(event.Body) != s.BodySize {
		return 0, fmt.Errorf("a body of %d bytes arrived, but all were sent with %d", len(event.Body), s.BodySize)
	}
	number, queues, queue := binary.BigEndian.Uint64(event.Body), uint64(len(s.expected)), uint64(0)
	if queues > 1 { // spares the busiest workloads a division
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

//go:build upgrade

package upgrade_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
)

const (
	burstSize     = 5
	burstInterval = 50 * time.Millisecond
	redialPause   = 50 * time.Millisecond
	// progressStep is how many messages show that a stream works.
	progressStep = 10
)

// A stream is numbered, persistent messages on one path through the broker, and what became of them.
type stream struct {
	// Messages are published to exchange with key, and end up in queue.
	exchange, key, queue string
	headers              amqp091.Table
	// rejectedAt, unless empty, is a queue on the way whose consumer rejects everything.
	rejectedAt string
	// A backlog is read only when the upgrade is over.
	backlog bool

	mutex    sync.Mutex
	messages []fate
	// firsts lists the messages in the order of their first deliveries, and strays what was never published.
	firsts []int
	strays []string
}

type fate struct {
	confirmed             bool
	deliveries, unflagged int
}

// stayConnected runs work on a channel, and on one to the next node whenever it returns.
func stayConnected(ctx context.Context, urls []string, work func(*amqp091.Channel)) {
	for i := 0; ctx.Err() == nil; i++ {
		if connection, err := amqp091.Dial(urls[i%len(urls)]); err == nil {
			drop := func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) } // its node may be dead
			release := context.AfterFunc(ctx, drop)
			if channel, err := connection.Channel(); err == nil {
				work(channel)
			}
			release()
			drop()
		}
		time.Sleep(redialPause)
	}
}

func (s *stream) publish(channel *amqp091.Channel) {
	for pace, err := time.Tick(burstInterval), channel.Confirm(false); err == nil; <-pace {
		pending := map[int]*amqp091.DeferredConfirmation{}
		for i := 0; i < burstSize && err == nil; i++ {
			number := s.issue()
			message := client.Persistent(strconv.Itoa(number))
			message.Headers = s.headers
			pending[number], err = channel.PublishWithDeferredConfirm(s.exchange, s.key, false, false, message)
		}
		for number, confirmation := range pending {
			if confirmation != nil && confirmation.Wait() {
				s.mutex.Lock()
				s.messages[number].confirmed = true
				s.mutex.Unlock()
			}
		}
	}
}

func (s *stream) issue() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.messages = append(s.messages, fate{})
	return len(s.messages) - 1
}

// each ends with its channel, or when the queue goes down. What it fails to settle comes again.
func each(channel *amqp091.Channel, queue string, settle func(amqp091.Delivery) error) {
	if deliveries, err := channel.Consume(queue, "", false, false, false, false, nil); err == nil {
		for delivery := range deliveries {
			_ = settle(delivery)
		}
	}
}

func (s *stream) reject(channel *amqp091.Channel) {
	each(channel, s.rejectedAt, func(delivery amqp091.Delivery) error { return delivery.Reject(false) })
}

func (s *stream) consume(channel *amqp091.Channel) {
	each(channel, s.queue, func(delivery amqp091.Delivery) error {
		s.record(delivery)
		return delivery.Ack(false)
	})
}

func (s *stream) record(delivery amqp091.Delivery) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	number, err := strconv.Atoi(string(delivery.Body))
	if err != nil || number < 0 || number >= len(s.messages) {
		s.strays = append(s.strays, string(delivery.Body))
		return
	}
	message := &s.messages[number]
	if message.deliveries++; message.deliveries == 1 {
		s.firsts = append(s.firsts, number)
	}
	if !delivery.Redelivered {
		message.unflagged++
	}
}

// count is how many messages, from a number on, satisfy a condition.
func (s *stream) count(first int, condition func(fate) bool) (count int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, message := range s.messages[first:] {
		if condition(message) {
			count++
		}
	}
	return count
}

func (s *stream) issued() int { return s.count(0, func(fate) bool { return true }) }

func (s *stream) checkProgress(first int) error {
	if count := s.count(first, func(m fate) bool { return m.confirmed && (s.backlog || m.deliveries > 0) }); count < progressStep {
		return fmt.Errorf("%s: %d of %d new messages got through, want %d", s.queue, count, s.issued()-first, progressStep)
	}
	return nil
}

func (s *stream) checkDelivered() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if number := slices.IndexFunc(s.messages, func(m fate) bool { return m.confirmed && m.deliveries == 0 }); number >= 0 {
		return fmt.Errorf("%s: message %d of %d was confirmed, and has not been delivered", s.queue, number, len(s.messages))
	}
	return nil
}

// audit belongs after the clients' end.
func (s *stream) audit() error {
	// An unconfirmed message may be overtaken by those of its publisher's next connection.
	confirmed := slices.DeleteFunc(slices.Clone(s.firsts), func(number int) bool { return !s.messages[number].confirmed })
	switch number := slices.IndexFunc(s.messages, func(m fate) bool { return m.unflagged > 1 || s.backlog && m.deliveries > 1 }); {
	case len(s.strays) > 0:
		return fmt.Errorf("%s: delivered and never published: %q", s.queue, s.strays)
	case number >= 0:
		return fmt.Errorf("%s: message %d was stored twice, or repeated without the flag: %+v", s.queue, number, s.messages[number])
	case s.backlog && !slices.IsSorted(confirmed):
		return fmt.Errorf("%s: out of order: %v", s.queue, confirmed)
	default:
		return s.checkDelivered()
	}
}

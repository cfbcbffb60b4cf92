//go:build chaos

package chaos_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/chaos"
)

const (
	burstSize      = 5
	maxUnconfirmed = 2000
	// answerPatience is well past the promised 30 s, so that a publisher never leaves in time to excuse the broker.
	answerPatience = 90 * time.Second
)

type publisher struct {
	*run
	random        *rand.Rand
	exchange, key string
	queues        []string
	// share is its part of the rate, from which the interval between bursts follows.
	share    int
	interval time.Duration
	// mixed sends transient messages too, which are safe above factor 1.
	mixed              bool
	untold, committing bool
}

func (p publisher) work(ctx context.Context) {
	if p.untold || p.committing {
		p.reconnect(ctx, p.random, func(s session, drop func()) { p.workUnconfirmed(ctx, s, drop) })
		return
	}
	p.reconnectAny(ctx, p.random, func(s session, drop func()) {
		ctx, cancel := context.WithTimeout(ctx, between(p.random, shortestSession, longestSession))
		defer cancel()
		context.AfterFunc(ctx, func() { time.AfterFunc(answerPatience, drop) })
		if s.links != nil {
			p.workOnLink(ctx, s)
			return
		} else if s.Confirm(false) != nil {
			return
		}
		stream, id := p.newStream(s)

		var watchers sync.WaitGroup
		closed, blocked := s.NotifyClose(make(chan *amqp091.Error, 1)), s.connection.NotifyBlocked(make(chan amqp091.Blocking, 16))
		watchers.Go(func() { p.watchBlocking(stream, blocked) })
		watchers.Go(func() { p.watchEnd(stream, closed) })
		pending := make(chan *amqp091.DeferredConfirmation, maxUnconfirmed)
		watchers.Go(func() { p.publish(ctx, s, id, stream, pending) })
		p.collect(s, stream, pending)
		drop()
		watchers.Wait()
	})
}

func (p publisher) newStream(s session) (stream *chaos.Stream, id int32) {
	stream = &chaos.Stream{Node: s.node.Name, Queues: p.queues, Ended: chaos.Never, AMQP10: s.links != nil}
	p.record.with(func(h *chaos.History) { id, h.Streams = int32(len(h.Streams)), append(h.Streams, stream) })
	return stream, id
}

func (p publisher) publish(ctx context.Context, s session, id int32, stream *chaos.Stream, pending chan<- *amqp091.DeferredConfirmation) {
	defer close(pending)
	for number, pace := int32(0), time.Tick(p.interval); ctx.Err() == nil; <-pace {
		for range burstSize {
			message := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: body(chaos.Message{Stream: id, Number: number})}
			message.Headers = amqp091.Table{keyHeader: id}
			if number++; p.mixed && number%3 == 0 {
				message.DeliveryMode = amqp091.Transient
			}
			p.record.with(func(*chaos.History) { stream.Publishes = append(stream.Publishes, chaos.Publish{Sent: p.record.now()}) })
			confirmation, err := s.PublishWithDeferredConfirm(p.exchange, p.key, false, false, message)
			if err != nil {
				return
			}
			pending <- confirmation
		}
	}
}

func (p publisher) collect(s session, stream *chaos.Stream, pending <-chan *amqp091.DeferredConfirmation) {
	number := 0
	for confirmation := range pending {
		// The library reports a closed channel as a nack.
		if acked := confirmation.Wait(); acked || !s.IsClosed() {
			outcome, now := chaos.Nacked, p.record.now()
			if acked {
				outcome = chaos.Confirmed
			}
			p.record.with(func(*chaos.History) {
				stream.Publishes[number].Outcome, stream.Publishes[number].Answered = outcome, now
			})
		}
		number++
	}
}

func (p publisher) watchEnd(stream *chaos.Stream, closed <-chan *amqp091.Error) {
	reason := <-closed
	p.record.with(func(*chaos.History) {
		if stream.Ended = p.record.now(); reason != nil && reason.Server && reason.Code != amqp091.ConnectionForced {
			stream.Refusal = reason.Error()
		}
	})
}

func (p publisher) watchBlocking(stream *chaos.Stream, notices <-chan amqp091.Blocking) {
	for notice := range notices {
		p.record.with(func(*chaos.History) {
			if last := len(stream.Blocked) - 1; last >= 0 {
				stream.Blocked[last].To = min(stream.Blocked[last].To, p.record.now())
			}
			if notice.Active {
				stream.Blocked = append(stream.Blocked, chaos.Span{From: p.record.now(), To: chaos.Never})
			}
		})
	}
}

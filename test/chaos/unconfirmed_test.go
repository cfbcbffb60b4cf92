//go:build chaos

package chaos_test

import (
	"context"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/chaos"
)

// untoldSession is short, since only the end of a channel vouches for publishes without confirms.
const untoldSession = 4 * time.Second

// workUnconfirmed publishes for one session: in a transaction for each burst, or with no way to be told anything.
func (p publisher) workUnconfirmed(ctx context.Context, s session, drop func()) {
	stream, id, length := &chaos.Stream{Node: s.node.Name, Queues: p.queues, Untold: p.untold, Ended: chaos.Never}, 0, untoldSession
	if p.committing {
		stream.Commits, length = burstSize, shortestSession
	}
	defer time.AfterFunc(length+answerPatience, drop).Stop()
	if p.committing && s.Tx() != nil {
		return
	}
	p.record.with(func(h *chaos.History) { id, h.Streams = len(h.Streams), append(h.Streams, stream) })
	defer p.record.with(func(*chaos.History) { stream.Ended = p.record.now() })
	blocked, vouched := s.connection.NotifyBlocked(make(chan amqp091.Blocking, 256)), 0
	vouch := func() {
		p.record.with(func(*chaos.History) {
			for ; vouched < len(stream.Publishes); vouched++ {
				stream.Publishes[vouched].Outcome, stream.Publishes[vouched].Answered = chaos.Confirmed, p.record.now()
			}
		})
	}
	end := time.Now().Add(length)
	for number, pace := int32(0), time.Tick(p.interval); ctx.Err() == nil && time.Now().Before(end); <-pace {
		for range burstSize {
			p.record.with(func(*chaos.History) { stream.Publishes = append(stream.Publishes, chaos.Publish{Sent: p.record.now()}) })
			message := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: body(chaos.Message{Stream: int32(id), Number: number})}
			if number++; s.Publish(p.exchange, p.key, false, false, message) != nil {
				return
			}
		}
		if p.committing && s.TxCommit() != nil {
			return
		} else if p.committing {
			vouch()
		}
	}
	// A close waits for the publishes to be stored or held, unless they are blocked. The library reports none as an error if the channel has ended.
	if !s.IsClosed() && s.Close() == nil && !s.connection.IsClosed() && len(blocked) == 0 {
		vouch()
	}
}

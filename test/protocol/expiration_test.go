package protocol_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// outlive returns once a message published now with that expiration has expired.
func (s suite) outlive(t *testing.T, milliseconds string) {
	t.Helper()
	queue := s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", queue, client.Expiring("clock", milliseconds))
	channel.AwaitReady(queue, 0)
}

func (s suite) MessageExpiresAtTheHead(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", queue, client.Expiring("live", "600000"))
	channel.SendMessage("", queue, client.Expiring("expired", "1"))
	channel.Send("", queue, "last")
	s.outlive(t, "50")
	channel.ExpectReady(queue, 3)
	channel.Subscribe(queue).Expect("live", "last")
}

func (s suite) ExpirationZeroReachesOnlyAWaitingConsumer(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", queue, client.Expiring("nobody waits", "0"))
	s.outlive(t, "10")
	consumer := channel.Subscribe(queue)
	channel.SendMessage("", queue, client.Expiring("somebody waits", "0"))
	consumer.Expect("somebody waits")
}

func (s suite) RequeuedMessageKeepsItsDeadline(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	consumer := channel.Subscribe(queue)
	channel.SendMessage("", queue, client.Expiring("held too long", "500"))
	held := consumer.Next()
	consumer.Cancel()
	s.outlive(t, "550")
	harness.Check(t, held.Reject(true))
	channel.ExpectContents(queue)
}

func (s suite) BadExpiration(t *testing.T) {
	queue := s.queue(t)
	for _, expiration := range []string{"soon", "-1", "1.5", "315360000001"} {
		t.Run(expiration, func(t *testing.T) {
			channel := s.open(t)
			channel.SendMessage("", queue, client.Expiring("longest", "315360000000"))
			channel.ExpectClose(channel.Publish("", queue, false, false, client.Expiring("", expiration)),
				codec.PreconditionFailed, "invalid expiration '"+expiration+"': …")
		})
	}
}

func (s suite) ShorterOfQueueAndMessageTTLApplies(t *testing.T) {
	eachQueueType(t, func(t *testing.T, kind table) {
		for _, ttl := range []struct {
			queue   int64
			message string
		}{{200, ""}, {200, "600000"}, {1 << 37, "200"}} {
			dead := s.queue(t)
			queue := s.queueWith(t, kind, deadTo(dead), table{"x-message-ttl": ttl.queue})
			channel, sent := s.open(t), time.Now()
			channel.SendMessage("", queue, client.Expiring("body", ttl.message))
			client.ExpectDeaths(t, channel.Subscribe(dead).Next(), client.Death(queue, "expired", 1))
			// Brokers count in whole milliseconds.
			if lived := time.Since(sent); lived < 199*time.Millisecond {
				t.Fatalf("with %+v the message expired after %v", ttl, lived)
			}
			channel.ExpectContents(queue)
		}
	})
}

func (s suite) QueueTTLZeroReachesOnlyAWaitingConsumer(t *testing.T) {
	dead := s.queue(t)
	queue := s.queueWith(t, deadTo(dead), table{"x-message-ttl": 0})
	channel := s.open(t)
	channel.Send("", queue, "nobody waits")
	channel.Subscribe(dead).Expect("nobody waits")
	consumer := channel.Subscribe(queue)
	channel.Send("", queue, "somebody waits")
	consumer.Expect("somebody waits")
}

// awaitExpiry waits for x-expires to strike. A declare would count as a use, and a publish does not.
func awaitExpiry(t *testing.T, channel *client.Channel, queue string) {
	t.Helper()
	harness.Eventually(t, func() error {
		channel.Offer("", queue, true, client.Persistent("probe"))
		select {
		case <-channel.Returns:
			return nil
		default:
			return fmt.Errorf("%s has not expired", queue)
		}
	})
	channel.Connection.ExpectNoQueue(queue)
}

func (s suite) UnusedQueueExpiresWithoutDeadLetters(t *testing.T) {
	dead, channel := s.queue(t), s.open(t)
	awaitExpiry(t, channel, s.queueWith(t, deadTo(dead), table{"x-expires": 500}))
	channel.ExpectContents(dead)
}

func (s suite) UseKeepsAQueueFromExpiring(t *testing.T) {
	channel, expires := s.open(t), table{"x-expires": 3000}
	consumed := s.queueWith(t, expires)
	consumer := channel.Subscribe(consumed)
	fetched, declared, clock := s.queueWith(t, expires), s.queueWith(t, expires), s.queue(t)
	channel.Send("", declared, "lost if the queue is made anew")
	channel.SendMessage("", clock, client.Expiring("outlasts the first term", "3500"))
	harness.Eventually(t, func() error {
		harness.Check(t, channel.TryGet(fetched))
		channel.Declare(client.Queue{Name: declared, Durable: true, Arguments: expires})
		if channel.Inspect(clock).Messages > 0 {
			return fmt.Errorf("the message in %s has not expired", clock)
		}
		return nil
	})
	channel.ExpectReady(declared, 1)
	harness.Equal(t, "consumers", channel.Inspect(consumed).Consumers, 1)
	consumer.Cancel()
	awaitExpiry(t, channel, consumed)
}

package protocol_test

import (
	"errors"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func expiring(body, milliseconds string) amqp091.Publishing {
	message := client.Persistent(body)
	message.Expiration = milliseconds
	return message
}

// outlive returns once a message published now with that expiration has expired.
func (s suite) outlive(t *testing.T, milliseconds string) {
	t.Helper()
	queue := s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", queue, expiring("clock", milliseconds))
	harness.Eventually(t, func() error {
		if channel.Inspect(queue).Messages > 0 {
			return errors.New("the message has not expired")
		}
		return nil
	})
}

func (s suite) MessageExpiresAtTheHead(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", queue, expiring("live", "600000"))
	channel.SendMessage("", queue, expiring("expired", "1"))
	channel.Send("", queue, "last")
	s.outlive(t, "50")
	channel.ExpectReady(queue, 3)
	channel.Subscribe(queue).Expect("live", "last")
}

func (s suite) ExpirationZeroReachesOnlyAWaitingConsumer(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", queue, expiring("nobody waits", "0"))
	s.outlive(t, "10")
	consumer := channel.Subscribe(queue)
	channel.SendMessage("", queue, expiring("somebody waits", "0"))
	consumer.Expect("somebody waits")
}

func (s suite) RequeuedMessageKeepsItsDeadline(t *testing.T) {
	queue := s.queue(t)
	channel := s.open(t)
	consumer := channel.Subscribe(queue)
	channel.SendMessage("", queue, expiring("held too long", "500"))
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
			channel.SendMessage("", queue, expiring("longest", "315360000000"))
			channel.ExpectClose(channel.Publish("", queue, false, false, expiring("", expiration)),
				amqp.PreconditionFailed, "invalid expiration '"+expiration+"': …")
		})
	}
}

package gateway

import (
	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

// Direct reply-to is an exclusive queue for each reply consumer, so every node
// can route to it. That costs one catalog change for the consumer, and none for a request.

func (ch *channel) consumeReplies(m *amqp.BasicConsume) *amqp.Error {
	switch {
	case !m.NoAck:
		return amqp.Errorf(amqp.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.consumers.forReplies != nil:
		return amqp.Errorf(amqp.PreconditionFailed, "reply consumer already set")
	}
	m.Queue, ch.named, ch.conn.hasExclusive = generateName(catalog.ReplyPrefix+"."), true, true
	definition := catalog.Definition{Vhost: ch.conn.vhost, Name: m.Queue, AutoDelete: true, Exclusive: ch.conn.id}
	return ch.propose(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}}, func(catalog.Outcome) *amqp.Error {
		return ch.carryOut()
	})
}

// inspectReplyQueue answers any declare from any connection, which is how servers ask whether a client still waits.
func (ch *channel) inspectReplyQueue(m *amqp.QueueDeclare) *amqp.Error {
	if m.Queue != catalog.ReplyPrefix && ch.vhost().Queue(m.Queue) == nil {
		return ch.notFound(ch.queueText(m.Queue))
	}
	return ch.reply(m.NoWait, &amqp.QueueDeclareOk{Queue: m.Queue, ConsumerCount: 1})
}

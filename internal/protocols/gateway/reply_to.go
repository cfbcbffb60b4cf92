package gateway

import (
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// Direct reply-to is an exclusive queue for each reply consumer, so every node
// can route to it. That costs one catalog change for the consumer, and none for a request.

func (ch *channel) consumeReplies(m *codec.BasicConsume) *codec.Error {
	switch {
	case !m.NoAck:
		return codec.Errorf(codec.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.consumers.forReplies != nil:
		return codec.Errorf(codec.PreconditionFailed, "reply consumer already set")
	}
	m.Queue, ch.named, ch.conn.hasExclusive = generateName(catalog.ReplyPrefix+"."), true, true
	definition := catalog.Definition{Vhost: ch.conn.vhost, Name: m.Queue, AutoDelete: true, Exclusive: ch.conn.id}
	return ch.propose(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}}, func(catalog.Outcome) *codec.Error {
		return ch.carryOut()
	})
}

// inspectReplyQueue answers any declare from any connection, which is how servers ask whether a client still waits.
func (ch *channel) inspectReplyQueue(m *codec.QueueDeclare) *codec.Error {
	if m.Queue != catalog.ReplyPrefix && ch.vhost().Queue(m.Queue) == nil {
		return ch.notFound(ch.queueText(m.Queue))
	}
	return ch.reply(m.NoWait, &codec.QueueDeclareOk{Queue: m.Queue, ConsumerCount: 1})
}

package protocol_test

import (
	"fmt"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

const replyTo = "amq.rabbitmq.reply-to"

var (
	replies = client.Subscription{Queue: replyTo, AutoAck: true}
	request = amqp091.Publishing{ReplyTo: replyTo, CorrelationId: "id", Body: []byte("request")}
)

func (s suite) DirectReplyReachesTheChannelThatAsked(t *testing.T) {
	queue, server, connection := s.queue(t), s.open(t), client.Dial(t, s.url)
	callers := []*client.Consumer{connection.Open().SubscribeWith(replies), connection.Open().SubscribeWith(replies)}
	for _, body := range client.Numbers(0, 2) {
		for i, caller := range callers {
			caller.Channel.SendMessage("", queue, request)
			got := server.Take(queue, "request")
			harness.Match(t, "reply-to", got.ReplyTo, replyTo+".…")
			harness.Equal(t, "correlation id", got.CorrelationId, "id")
			server.Send("", got.ReplyTo, fmt.Sprint(body, i))
			harness.Equal(t, "key", caller.Expect(fmt.Sprint(body, i))[0].RoutingKey, got.ReplyTo)
		}
	}
}

func (s suite) ReplyAddressAnswersDeclaresWhileItsConsumerLives(t *testing.T) {
	queue, server, caller := s.queue(t), s.open(t), s.open(t).SubscribeWith(replies)
	server.Inspect(replyTo)
	caller.Channel.SendMessage("", queue, request)
	address := server.Take(queue, "request").ReplyTo
	harness.Equal(t, "address", server.Inspect(address), amqp091.Queue{Name: address, Consumers: 1})
	server.Declare(client.Queue{Name: address})
	caller.Cancel()
	server.Connection.AwaitNoQueue(address)
	caller.Channel.ExpectClose(caller.Channel.Publish("", queue, false, false, request), codec.PreconditionFailed, "fast reply consumer does not exist")
}

func (s suite) DirectReplyToRefusals(t *testing.T) {
	channel := s.open(t)
	channel.ExpectClose(client.Failure(channel.TrySubscribe(client.Subscription{Queue: replyTo})), codec.PreconditionFailed, "reply consumer cannot acknowledge")
	channel = s.open(t)
	channel.ExpectClose(channel.Publish("", s.queue(t), false, false, request), codec.PreconditionFailed, "fast reply consumer does not exist")
	channel = s.open(t).SubscribeWith(replies).Channel
	channel.ExpectClose(client.Failure(channel.TrySubscribe(replies)), codec.PreconditionFailed, "reply consumer already set")
}

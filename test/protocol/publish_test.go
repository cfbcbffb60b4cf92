package protocol_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func (s suite) MandatoryMessageIsReturnedBeforeItsAck(t *testing.T) {
	exchange := s.exchange(t, "direct")
	properties := message.Properties{MessageID: []byte("id"), DeliveryMode: message.Persistent}
	connection := s.wire(t)
	wire.Call[*codec.ConfirmSelectOk](connection, 1, &codec.ConfirmSelect{})
	connection.Publish(1, &codec.BasicPublish{Exchange: exchange, RoutingKey: "key", Mandatory: true}, properties, "body")

	harness.Equal(t, "basic.return", *wire.Expect[*codec.BasicReturn](connection, 1),
		codec.BasicReturn{Code: codec.NoRoute, Text: "NO_ROUTE", Exchange: exchange, RoutingKey: "key"})
	content := connection.ExpectContent(1)
	harness.Equal(t, "properties", string(content.Properties), string(properties.Append(nil)))
	harness.Equal(t, "body", content.Body, "body")
	harness.Equal(t, "acked publish", wire.Expect[*codec.BasicAck](connection, 1).DeliveryTag, 1)
}

func (s suite) MandatoryMessageIsReturnedWithoutConfirms(t *testing.T) {
	connection := s.wire(t)
	connection.Publish(1, &codec.BasicPublish{RoutingKey: client.Name("missing"), Mandatory: true}, message.Properties{}, "body")
	wire.Expect[*codec.BasicReturn](connection, 1)
	connection.ExpectContent(1)
	wire.Call[*codec.BasicQosOk](connection, 1, &codec.BasicQos{})
}

func (s suite) OnlyUnroutableMandatoryMessagesAreReturned(t *testing.T) {
	channel := s.open(t)
	harness.Equal(t, "routable and mandatory is acked", channel.Offer("", s.queue(t), true, client.Persistent("")), true)
	harness.Equal(t, "unroutable is acked", channel.Offer("", client.Name("missing"), false, client.Persistent("")), true)
	harness.Equal(t, "returns", len(channel.Returns), 0)
}

func (s suite) EveryPublishIsConfirmedExactlyOnce(t *testing.T) {
	const count = 300
	exchange := s.exchange(t, "topic")
	s.boundQueue(t, exchange, "one")
	s.boundQueue(t, exchange, "two")
	s.boundQueue(t, exchange, "two")
	connection := s.wire(t)
	// Numbering starts with confirm.select, and a second one changes nothing.
	connection.Publish(1, &codec.BasicPublish{Exchange: exchange, RoutingKey: "one"}, message.Properties{}, "uncounted")
	wire.Call[*codec.ConfirmSelectOk](connection, 1, &codec.ConfirmSelect{})
	pending := map[uint64]bool{}
	for i := range count {
		key, mode := []string{"one", "two", "none"}[i%3], uint8(1+i%2)
		connection.Publish(1, &codec.BasicPublish{Exchange: exchange, RoutingKey: key}, message.Properties{DeliveryMode: mode}, "body")
		pending[uint64(i+1)] = true
		if i == count/2 {
			connection.Send(1, &codec.ConfirmSelect{NoWait: true})
		}
	}
	for len(pending) > 0 {
		ack := wire.Expect[*codec.BasicAck](connection, 1)
		if !pending[ack.DeliveryTag] {
			t.Fatalf("%+v names no pending publish", ack)
		}
		for tag := range pending {
			if tag == ack.DeliveryTag || ack.Multiple && tag < ack.DeliveryTag {
				delete(pending, tag)
			}
		}
	}
	wire.Call[*codec.BasicQosOk](connection, 1, &codec.BasicQos{})
}

func (s suite) PersistentAndTransientMessagesKeepOneOrder(t *testing.T) {
	queue, bodies := s.queue(t), client.Numbers(0, 2000)
	consumer := s.open(t).SubscribeWith(client.Subscription{Queue: queue, AutoAck: true})
	channel := s.open(t)
	for i, body := range bodies {
		harness.Check(t, channel.Publish("", queue, false, false, amqp091.Publishing{Body: []byte(body), DeliveryMode: uint8(1 + i/3%2)}))
	}
	consumer.Expect(bodies...)
}

func (s suite) EachChannelKeepsItsOrderInASharedQueue(t *testing.T) {
	const channels, each = 4, 200
	queue := s.queue(t)
	connection := s.wire(t)
	for channel := uint16(2); channel <= channels; channel++ {
		connection.OpenChannel(channel)
	}
	for i := range channels * each {
		channel := uint16(1 + i%channels)
		connection.Publish(channel, &codec.BasicPublish{RoutingKey: queue}, message.Properties{AppID: fmt.Append(nil, channel)}, strconv.Itoa(i/channels))
	}
	consumer := s.open(t).Subscribe(queue)
	next := map[string]int{}
	for range channels * each {
		delivery := consumer.Next()
		harness.Equal(t, "message from channel "+delivery.AppId, string(delivery.Body), strconv.Itoa(next[delivery.AppId]))
		next[delivery.AppId]++
	}
}

func (s suite) PublishFollowedByCloseIsKept(t *testing.T) {
	queue := s.queue(t)
	connection := s.wire(t)
	bodies := client.Numbers(0, 100)
	for _, body := range bodies {
		connection.Publish(1, &codec.BasicPublish{RoutingKey: queue}, message.Properties{}, body)
	}
	wire.Call[*codec.ConnectionCloseOk](connection, 0, &codec.ConnectionClose{Code: codec.Success})
	s.open(t).Subscribe(queue).Expect(bodies...)
}

func (s suite) PublishFollowedByCloseStillReportsItsError(t *testing.T) {
	missing := client.Name("missing")
	connection := s.wire(t)
	connection.Write(wire.Method(1, &codec.BasicPublish{Exchange: missing}), wire.Header(1, 0, message.Properties{}),
		wire.Method(1, &codec.ChannelClose{Code: codec.Success}))
	refusal := wire.Expect[*codec.ChannelClose](connection, 1)
	harness.Equal(t, "channel.close", *refusal,
		codec.ChannelClose{Code: codec.NotFound, Text: "NOT_FOUND - no " + client.ExchangeText(missing), Cause: codec.BasicPublishID})
	// The two closes crossed, and each is still answered.
	wire.Call[*codec.ChannelCloseOk](connection, 1, &codec.ChannelCloseOk{})
	connection.OpenChannel(2)
}

func (s suite) UserIDMustBeThePublishers(t *testing.T) {
	user, _ := s.user(t)
	queue := s.queue(t)
	channel := s.open(t)
	channel.SendMessage("", queue, amqp091.Publishing{UserId: user, Body: []byte("own")})
	channel.ExpectClose(channel.Publish("", queue, false, false, amqp091.Publishing{UserId: "other"}),
		codec.PreconditionFailed, "user_id property set to 'other' but authenticated user was '"+user+"'")
	harness.Equal(t, "user id", s.open(t).ExpectContents(queue, "own")[0].UserId, user)
}

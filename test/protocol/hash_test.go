package protocol_test

import (
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// spread publishes each of 100 values and tells which queue got it, by its body.
func spread(t *testing.T, channel *client.Channel, queues []string, publish func(value string)) map[string]string {
	t.Helper()
	values, homes := client.Numbers(0, 100), map[string]string{}
	for _, value := range values {
		publish(value)
	}
	copies := 0
	for _, queue := range queues {
		deliveries := channel.Drain(queue)
		if len(deliveries) == 0 {
			t.Fatalf("%s got none of the messages", queue)
		}
		for _, delivery := range deliveries {
			homes[string(delivery.Body)] = queue
		}
		copies += len(deliveries)
	}
	harness.Equal(t, "values and copies", [2]int{len(homes), copies}, [2]int{len(values), len(values)})
	return homes
}

func (s suite) ConsistentHashSendsEachValueToOneQueue(t *testing.T) {
	for name, by := range map[string]struct {
		arguments table
		set       func(message *amqp091.Publishing, key *string, value string)
	}{
		"key":      {nil, func(_ *amqp091.Publishing, key *string, value string) { *key = value }},
		"header":   {table{"hash-header": "h"}, func(m *amqp091.Publishing, _ *string, value string) { m.Headers = table{"h": value} }},
		"property": {table{"hash-property": "message_id"}, func(m *amqp091.Publishing, _ *string, value string) { m.MessageId = value }},
	} {
		t.Run(name, func(t *testing.T) {
			channel := s.open(t)
			exchange := channel.DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "x-consistent-hash", Arguments: by.arguments})
			queues := []string{s.boundQueue(t, exchange, "1"), s.boundQueue(t, exchange, "1")}
			publish := func(value string) {
				message, key := amqp091.Publishing{Body: []byte(value)}, client.Name("ignored")
				by.set(&message, &key, value)
				channel.SendMessage(exchange, key, message)
			}
			before := spread(t, channel, queues, publish)
			added := s.boundQueue(t, exchange, "6")
			moved := 0
			for value, home := range spread(t, channel, append(queues, added), publish) {
				if home == added {
					moved++
				} else {
					harness.Equal(t, "queue of "+value, home, before[value])
				}
			}
			if moved <= 50 {
				t.Fatalf("a queue with three quarters of the weight got %d%%", moved)
			}
		})
	}
}

func (s suite) BadConsistentHashWeight(t *testing.T) {
	exchange, queue := s.exchange(t, "x-consistent-hash"), s.queue(t)
	for weight, text := range map[string]string{"heavy": "an integer: …", "0": "greater than 0"} {
		channel := s.open(t)
		channel.ExpectClose(channel.QueueBind(queue, weight, exchange, false, nil), codec.PreconditionFailed, "The binding key must be "+text)
	}
}

func (s suite) BadConsistentHashArguments(t *testing.T) {
	for _, arguments := range []table{{"hash-property": "colour"}, {"hash-property": "message_id", "hash-header": "h"}} {
		channel := s.open(t)
		exchange := client.Exchange{Name: s.exchangeName(t), Type: "x-consistent-hash", Arguments: arguments}
		channel.ExpectClose(channel.TryDeclareExchange(exchange), codec.PreconditionFailed, "…property…")
	}
}

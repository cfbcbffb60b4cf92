package protocol_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
)

// expectRefused declares a durable queue, for whose name the text has a %s.
func (s suite) expectRefused(t *testing.T, arguments table, text string) {
	t.Helper()
	queue, channel := client.Queue{Name: s.queueName(t), Durable: true, Arguments: arguments}, s.open(t)
	channel.ExpectClose(channel.TryDeclare(queue), codec.PreconditionFailed, fmt.Sprintf(text, client.QueueText(queue.Name)))
	channel.Connection.ExpectNoQueue(queue.Name)
}

func (s suite) expectInvalid(t *testing.T, with table, values map[string][]any) {
	for argument, bad := range values {
		for _, value := range bad {
			t.Run(fmt.Sprint(argument, "=", value), func(t *testing.T) {
				s.expectRefused(t, merged(with, table{argument: value}), "invalid arg '"+argument+"' for %s: …")
			})
		}
	}
}

func (s suite) InvalidQueueArguments(t *testing.T) {
	s.expectInvalid(t, nil, map[string][]any{
		"x-message-ttl": {-1, "1000", 1.5, int64(315360000001)}, "x-expires": {0, "1000"},
		"x-max-length": {-1, "1"}, "x-max-length-bytes": {-1, "1"}, "x-overflow": {"sideways", 1},
		"x-max-priority": {-1, 256, "5"}, "x-single-active-consumer": {"yes"},
		"x-dead-letter-routing-key": {"needs an exchange"},
		"x-queue-mode":              {"sleepy"}, "x-queue-version": {3},
	})
	s.expectInvalid(t, quorum, map[string][]any{"x-dead-letter-strategy": {"twice"}})
	s.expectRefused(t, table{"x-dead-letter-strategy": "at-least-once"}, "invalid arg 'x-dead-letter-strategy' for %s…")
	s.expectRefused(t, table{"x-dead-letter-exchange": 1}, "invalid type 'signedint' for arg 'x-dead-letter-exchange' in %s")
}

func (d departures) InvalidArgumentsOfWarrensOwn(t *testing.T) {
	d.broker.expectInvalid(t, nil, map[string][]any{"x-consumer-timeout": {0, "1"}, "x-message-deduplication": {"yes"}, "x-cache-size": {10}})
	// RabbitMQ accepts this one.
	d.broker.expectInvalid(t, quorum, map[string][]any{"x-delivery-limit": {"3"}})
	d.broker.expectInvalid(t, deduplicated, map[string][]any{"x-cache-size": {0}, "x-cache-ttl": {0}})
}

func (s suite) QuorumQueueMustBeDurableAndShared(t *testing.T) {
	for property, queue := range map[string]client.Queue{
		"non-durable": {}, "exclusive-owner": {Durable: true, Exclusive: true}, "auto-delete": {Durable: true, AutoDelete: true},
	} {
		queue.Name, queue.Arguments = s.queueName(t), quorum
		channel := s.open(t)
		channel.ExpectClose(channel.TryDeclare(queue), codec.PreconditionFailed, "invalid property '"+property+"' for "+client.QueueText(queue.Name))
	}
}

func (s suite) RedeclareMustRepeatEachArgument(t *testing.T) {
	for argument, values := range map[string][2]any{
		"x-message-ttl": {1000, 2000}, "x-expires": {600_000, 700_000}, "x-max-length": {1, 2}, "x-max-length-bytes": {1, 2},
		"x-overflow": {"reject-publish", "drop-head"}, "x-max-priority": {1, 2}, "x-single-active-consumer": {true, false},
		"x-dead-letter-exchange": {"a", "b"}, "x-queue-type": {"quorum", "classic"},
	} {
		t.Run(argument, func(t *testing.T) {
			queue := s.queueWith(t, table{argument: values[0]})
			redeclare := func(arguments table, detail string) {
				t.Helper()
				channel := s.open(t)
				channel.ExpectClose(channel.TryDeclare(client.Queue{Name: queue, Durable: true, Arguments: arguments}),
					codec.PreconditionFailed, "inequivalent arg '"+argument+"' for "+client.QueueText(queue)+": "+detail)
			}
			redeclare(table{argument: values[1]}, fmt.Sprintf("received '%v' but current is '%v'", values[1], values[0]))
			if argument == "x-message-ttl" {
				redeclare(nil, "received none but current is the value '1000' of type 'signedint'")
			} else {
				redeclare(nil, "received …")
			}
		})
	}
}

func (s suite) EquivalenceIgnoresIntegerWidthAndConsumerTimeout(t *testing.T) {
	queue, channel := s.queueWith(t, table{"x-message-ttl": int32(100), "x-consumer-timeout": 600_000}), s.open(t)
	for _, ttl := range []any{int8(100), uint8(100), int16(100), uint16(100), uint32(100), int64(100)} {
		channel.Declare(client.Queue{Name: queue, Durable: true, Arguments: table{"x-message-ttl": ttl}})
	}
}

package client

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

// Expiring makes a persistent message with an expiration.
func Expiring(body, milliseconds string) amqp091.Publishing {
	message := Persistent(body)
	message.Expiration = milliseconds
	return message
}

// Ranked makes a persistent message with a priority. The library leaves out one of 0.
func Ranked(body string, priority uint8) amqp091.Publishing {
	message := Persistent(body)
	message.Priority = priority
	return message
}

// Headed makes a persistent message with one header.
func Headed(body, header string, value any) amqp091.Publishing {
	message := Persistent(body)
	message.Headers = amqp091.Table{header: value}
	return message
}

// SendAll publishes messages, one after the other, that must all be acked.
func (c *Channel) SendAll(exchange, key string, messages ...amqp091.Publishing) {
	c.t.Helper()
	for _, message := range messages {
		c.SendMessage(exchange, key, message)
	}
}

// ExpectNack publishes a message to a queue, which must refuse it.
func (c *Channel) ExpectNack(queue, body string) {
	c.t.Helper()
	if c.Offer("", queue, false, Persistent(body)) {
		c.t.Fatalf("%s took %.40q, want a nack", queue, body)
	}
}

// AwaitReady waits for a number of ready messages that no reply announces.
func (c *Channel) AwaitReady(queue string, count int) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if got := c.Inspect(queue).Messages; got != count {
			return fmt.Errorf("%s has %d ready messages, want %d", queue, got, count)
		}
		return nil
	})
}

// ExpectFields requires these fields, of these types. A nil one must be absent.
func ExpectFields(t testing.TB, got, want amqp091.Table) {
	t.Helper()
	for name, value := range want {
		if !reflect.DeepEqual(got[name], value) {
			t.Fatalf("%s is %T %v, want %T %v, in %v", name, got[name], got[name], value, value, got)
		}
	}
}

// ExpectDeaths requires an x-death with one entry for each table, which has those fields.
func ExpectDeaths(t testing.TB, letter amqp091.Delivery, want ...amqp091.Table) (deaths []amqp091.Table) {
	t.Helper()
	entries, _ := letter.Headers["x-death"].([]any)
	if len(entries) != len(want) {
		t.Fatalf("x-death is %v, want %v", letter.Headers["x-death"], want)
	}
	for i, entry := range entries {
		death, _ := entry.(amqp091.Table)
		ExpectFields(t, death, want[i])
		deaths = append(deaths, death)
	}
	return deaths
}

// Death is the core of an x-death entry.
func Death(queue, reason string, count int64) amqp091.Table {
	return amqp091.Table{"queue": queue, "reason": reason, "count": count}
}

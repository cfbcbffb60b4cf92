package client

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/harness"
)

// eventBuffer keeps events that a test ignores from stalling the library's reader.
const eventBuffer = 1024

// Channel is an AMQP channel in confirm or transaction mode.
type Channel struct {
	*amqp091.Channel
	Connection *Connection
	// Returns carries basic.return.
	Returns <-chan amqp091.Return

	t       testing.TB
	cancels chan string
	closed  chan *amqp091.Error
}

// Open opens a channel in confirm mode.
func (c *Connection) Open() *Channel {
	c.t.Helper()
	channel := c.open()
	harness.Check(c.t, channel.Confirm(false))
	return channel
}

// Transact opens a channel in transaction mode. Post publishes on it, and Send does not.
func (c *Connection) Transact() *Channel {
	c.t.Helper()
	channel := c.open()
	harness.Check(c.t, channel.Tx())
	return channel
}

func (c *Connection) open() *Channel {
	c.t.Helper()
	channel, err := c.Channel()
	harness.Check(c.t, err)
	return &Channel{
		Channel: channel, Connection: c, t: c.t,
		Returns: channel.NotifyReturn(make(chan amqp091.Return, eventBuffer)),
		cancels: channel.NotifyCancel(make(chan string, eventBuffer)),
		closed:  channel.NotifyClose(make(chan *amqp091.Error, 1)),
	}
}

// ExpectClose waits until the broker closes the channel, and its connection if
// and only if the code calls for that. It takes the result of the offending
// call, which is nil for a method that has no reply. The text follows the
// code's name and is a pattern for harness.Match.
func (c *Channel) ExpectClose(result error, code codec.Code, text string) {
	c.t.Helper()
	if refusal := new(amqp091.Error); result != nil && !errors.As(result, &refusal) {
		c.t.Fatalf("the call failed in the client: %v", result)
	}
	if code.ClosesConnection() {
		c.Connection.ExpectClose(code, text)
		return
	}
	expectReply(c.t, harness.Await(c.t, fmt.Sprintf("channel.close with %q", text), c.closed), code, text)
	harness.Check(c.t, c.Connection.Open().Close())
}

// CloseReason is for the report of a failed test. It is nil while the channel is open.
func (c *Channel) CloseReason() error {
	if c.IsClosed() {
		if reason := <-c.closed; reason != nil {
			return reason
		}
	}
	return nil
}

// Failure keeps the error of a call with two results.
func Failure[T any](_ T, err error) error { return err }

// Queue is what a queue is declared with.
type Queue struct {
	Name                           string
	Durable, AutoDelete, Exclusive bool
	Arguments                      amqp091.Table
}

// Locator returns the arguments that choose a placement rule.
func Locator(rule string) amqp091.Table { return amqp091.Table{"x-queue-leader-locator": rule} }

// TryDeclare declares a queue and leaves the outcome to the caller.
func (c *Channel) TryDeclare(queue Queue) error {
	return Failure(c.QueueDeclare(queue.Name, queue.Durable, queue.AutoDelete, queue.Exclusive, false, queue.Arguments))
}

// Declare declares a queue and returns its name.
func (c *Channel) Declare(queue Queue) string {
	c.t.Helper()
	declared, err := c.QueueDeclare(queue.Name, queue.Durable, queue.AutoDelete, queue.Exclusive, false, queue.Arguments)
	harness.Check(c.t, err)
	return declared.Name
}

// TryInspect declares a queue passively and leaves the outcome to the caller.
func (c *Channel) TryInspect(queue string) error {
	return Failure(c.QueueDeclarePassive(queue, false, false, false, false, nil))
}

// Inspect declares a queue passively.
func (c *Channel) Inspect(queue string) amqp091.Queue {
	c.t.Helper()
	state, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	harness.Check(c.t, err)
	return state
}

// ExpectReady requires a number of ready messages, now.
func (c *Channel) ExpectReady(queue string, count int) {
	c.t.Helper()
	harness.Equal(c.t, "ready messages in "+queue, c.Inspect(queue).Messages, count)
}

// Exchange is what an exchange is declared with.
type Exchange struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     amqp091.Table
}

// TryDeclareExchange declares an exchange and leaves the outcome to the caller.
func (c *Channel) TryDeclareExchange(exchange Exchange) error {
	return c.ExchangeDeclare(exchange.Name, exchange.Type, exchange.Durable, exchange.AutoDelete, exchange.Internal, false, exchange.Arguments)
}

// DeclareExchange declares an exchange and returns its name.
func (c *Channel) DeclareExchange(exchange Exchange) string {
	c.t.Helper()
	harness.Check(c.t, c.TryDeclareExchange(exchange))
	return exchange.Name
}

// TryInspectExchange declares an exchange passively.
func (c *Channel) TryInspectExchange(exchange string) error {
	return c.ExchangeDeclarePassive(exchange, "direct", false, false, false, false, nil)
}

// Bind binds a queue without arguments.
func (c *Channel) Bind(queue, exchange, key string) {
	c.t.Helper()
	harness.Check(c.t, c.QueueBind(queue, key, exchange, false, nil))
}

// ExpectNoQueue requires that a queue does not exist, now.
func (c *Connection) ExpectNoQueue(queue string) {
	c.t.Helper()
	channel := c.Open()
	channel.ExpectClose(channel.TryInspect(queue), codec.NotFound, "no "+QueueText(queue))
}

// ExpectDown requires the answer for a durable queue whose node is gone.
func (c *Connection) ExpectDown(queue, node string) {
	c.t.Helper()
	channel := c.Open()
	channel.ExpectClose(channel.TryInspect(queue), codec.NotFound, DownText(queue, node))
}

// AwaitUp waits for the return of a queue that is down, which nothing announces.
func (c *Connection) AwaitUp(queue, node string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		channel := c.Open()
		result := channel.TryInspect(queue)
		if result != nil {
			channel.ExpectClose(result, codec.NotFound, DownText(queue, node))
		}
		return result
	})
}

// AwaitNoQueue waits for a deletion that no reply announces.
func (c *Connection) AwaitNoQueue(queue string) {
	c.t.Helper()
	c.awaitNotFound(QueueText(queue), func(channel *Channel) error { return channel.TryInspect(queue) })
}

// AwaitNoExchange waits for a deletion that no reply announces.
func (c *Connection) AwaitNoExchange(exchange string) {
	c.t.Helper()
	c.awaitNotFound(ExchangeText(exchange), func(channel *Channel) error { return channel.TryInspectExchange(exchange) })
}

func (c *Connection) awaitNotFound(resource string, inspect func(*Channel) error) {
	c.t.Helper()
	channel := c.Open()
	harness.Eventually(c.t, func() error {
		var refusal *amqp091.Error
		if !errors.As(inspect(channel), &refusal) {
			return fmt.Errorf("%s still exists", resource)
		}
		if refusal.Code == int(codec.ResourceLocked) {
			channel = c.Open()
			return refusal
		}
		expectReply(c.t, refusal, codec.NotFound, "no "+resource)
		return nil
	})
}

// Package client drives amqp091-go from tests. Its methods wait for the
// broker's answer, within a bound, and end the test if that is not the one
// expected. The library's own methods stay available for everything else.
package client

import (
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/harness"
)

// lifetime ends the calls that a broker never answers, as the library has no
// time-out for them.
const lifetime = 3 * harness.Patience

// Name returns a name that nothing else on any broker has. It is short so that
// no reply text that quotes it is cut.
func Name(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// Connection is an AMQP connection that ends with the test.
type Connection struct {
	*amqp091.Connection
	// Blocked carries connection.blocked and connection.unblocked.
	Blocked <-chan amqp091.Blocking

	t        testing.TB
	socket   net.Conn
	watchdog *time.Timer
	closed   chan *amqp091.Error
}

// Dial connects to a broker.
func Dial(t testing.TB, url string) *Connection {
	t.Helper()
	c := &Connection{t: t}
	var err error
	c.Connection, err = amqp091.DialConfig(url, amqp091.Config{Dial: func(network, address string) (net.Conn, error) {
		socket, err := amqp091.DefaultDial(harness.Patience)(network, address)
		c.socket = socket
		return socket, err
	}})
	harness.Check(t, err)
	c.closed = c.NotifyClose(make(chan *amqp091.Error, 1))
	c.Blocked = c.NotifyBlocked(make(chan amqp091.Blocking, eventBuffer))
	c.watchdog = time.AfterFunc(lifetime, c.Drop)
	t.Cleanup(func() {
		if c.watchdog != nil && !c.watchdog.Stop() {
			t.Errorf("a connection to %s was dropped because the test had not ended after %v", url, lifetime)
		}
		c.Drop()
	})
	return c
}

// Answered notes that the broker has just answered, so that no call is stuck and the lifetime begins again.
func (c *Connection) Answered() {
	if c.watchdog.Stop() {
		c.watchdog.Reset(lifetime)
	}
}

// Finish ends a connection that has done its work ahead of a test that may last long.
func (c *Connection) Finish() {
	c.t.Helper()
	harness.Check(c.t, c.Close())
	c.watchdog.Stop()
	c.watchdog = nil
}

// Open connects to a broker and opens a channel in confirm mode.
func Open(t testing.TB, url string) *Channel {
	t.Helper()
	return Dial(t, url).Open()
}

// Drop closes the socket without a word, as a crashed client does.
func (c *Connection) Drop() { _ = c.socket.Close() }

// ExpectClose waits until the broker closes the connection. The text follows
// the code's name and is a pattern for harness.Match.
func (c *Connection) ExpectClose(code codec.Code, text string) {
	c.t.Helper()
	expectReply(c.t, harness.Await(c.t, "connection.close", c.closed), code, text)
}

func expectReply(t testing.TB, got *amqp091.Error, code codec.Code, text string) {
	t.Helper()
	harness.Match(t, "refusal", fmt.Sprintf("%d %s", got.Code, got.Reason), fmt.Sprintf("%d %v - %s", code, code, text))
}

// QueueText is how reply texts name a queue.
func QueueText(name string) string { return "queue '" + name + "' in vhost '/'" }

// ExchangeText is how reply texts name an exchange.
func ExchangeText(name string) string { return "exchange '" + name + "' in vhost '/'" }

// DownText is the reply text for the use of a durable queue whose node is gone.
func DownText(queue, node string) string {
	return "home node '" + node + "' of durable " + QueueText(queue) + " is down or inaccessible"
}

// LockedText is the reply text for the use of another connection's exclusive queue.
func LockedText(queue string) string {
	return "cannot obtain exclusive access to locked " + QueueText(queue) +
		". It could be originally declared on another connection or the exclusive property value does not match that of the original declaration."
}

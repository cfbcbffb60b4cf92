package transport

import (
	"crypto/tls"
	"fmt"
	"net"
	"runtime"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/broker"
)

const (
	// closeTimeout is how long a client has to answer a close or to hang up, and its last frames to be carried out.
	closeTimeout = 2 * time.Second
	// loginPatience replaces the handshake time-out while a password waits to be checked, which is not the client's fault.
	loginPatience = 2 * time.Minute
)

// A Protocol is the state of one connection.
type Protocol interface {
	// Receive handles frames until they run out or a bound is reached. It returns the rest, and the size of the incomplete frame there.
	Receive(data []byte) (rest []byte, need int)
	// Describe adds the protocol's name, and what its handshake has agreed on.
	Describe(*broker.Peer)
	// Blocked and Disconnect are those of a broker.Transport.
	Blocked(reason string)
	Disconnect(why error, hangUp bool)
	// TimedOut says that the handshake has taken too long.
	TimedOut(reason string)
	// HungUp says that nothing more will be read. Close must follow, now or after Linger.
	HungUp()
	// Closed says that nothing more will be written.
	Closed()
}

// A Conn is one connection, and the broker.Transport of its Client. It belongs to its Loop.
type Conn struct {
	Shard  int
	Loop   *loop.Real
	Broker *broker.Shard
	Client *broker.Client
	Writer *socket.Writer

	// Waiting is set from Wait until the broker has answered.
	Waiting bool
	// Ahead stops the reading until GoOn. Receive sets it if the next frame cannot be carried out yet.
	Ahead bool
	// Aside, if Receive sets it, runs off the loop before the next Receive. What it returns runs after that.
	Aside func() (done func())

	server   *Server
	protocol Protocol
	socket   net.Conn
	// tls is nil without TLS.
	tls        *tls.ConnectionState
	mechanism  string
	heartbeats heartbeats
	// deadline bounds the handshake and the close.
	deadline          *loop.Timer
	lingering, closed bool
	// A stopped reader waits for wake.
	stopped bool
	wake    chan struct{}
}

// Reply commits output of some size that is no delivery.
func (c *Conn) Reply(output []byte, size int) {
	c.Commit(output)
	c.Client.Output.Replied(size)
}

// Send is Reply for bytes that are not in the Writer yet.
func (c *Conn) Send(frame []byte) {
	c.Reply(append(c.Writer.Reserve(len(frame)), frame...), len(frame))
}

// Commit is that of the Writer. The output stands in for a heartbeat.
func (c *Conn) Commit(output []byte) {
	c.Writer.Commit(output)
	c.heartbeats.sent = true
}

func (c *Conn) written() {
	if c.Client.Output.Written(); c.Writer.Failed() && c.stopped {
		c.Close() // its reader cannot notice
	}
}

// Wait sets Waiting until the function that it returns is called.
func (c *Conn) Wait(next func(error)) func(error) {
	c.Waiting = true
	return func(err error) {
		c.Waiting = false
		next(err)
		c.GoOn()
	}
}

// GoOn ends Ahead.
func (c *Conn) GoOn() {
	c.Ahead = false
	c.Resume()
}

// LogIn is that of the Client, with a Wait.
func (c *Conn) LogIn(mechanism, response string, done func(error)) {
	c.mechanism = mechanism
	c.deadline.Reset(loginPatience)
	c.Client.LogIn(mechanism, response, c.Wait(func(err error) {
		c.deadline.Reset(c.server.handshakeTimeout)
		done(err)
	}))
}

// Open ends the handshake. It is that of the Client, with a Wait.
func (c *Conn) Open(vhost string, done func(error)) {
	c.Client.Open(vhost, c.Wait(func(err error) {
		if err == nil {
			c.deadline.Stop()
		}
		done(err)
	}))
}

// Mechanisms lists the ways of SASL in which the client may log in.
func (c *Conn) Mechanisms() []string { return c.Broker.Logins.Offered(c.Peer()) }

// ServerProperties has the names and values, in turn, that every protocol's handshake gives.
func (c *Conn) ServerProperties() []string {
	return []string{
		"cluster_name", c.Broker.Catalog.ClusterName(), "copyright", "The Warren authors",
		"information", "Warren " + version.Warren + ", a broker for RabbitMQ's clients",
		"platform", runtime.Version(), "product", version.Product, "version", version.RabbitMQ,
	}
}

func (c *Conn) timeOut() {
	if c.lingering {
		c.Close()
	} else {
		c.protocol.TimedOut(fmt.Sprintf("the handshake was not completed within %v", c.server.handshakeTimeout))
	}
}

// Linger has the connection closed in a little while, unless that happens sooner.
func (c *Conn) Linger() {
	if c.lingering = true; !c.closed {
		c.deadline.Reset(closeTimeout)
	}
}

// Abandon lets go of all that the client holds, and gives it a little time to end the connection.
func (c *Conn) Abandon() {
	c.Linger()
	c.heartbeats.timer.Stop()
	c.Client.Close()
	c.GoOn()
}

// Close ends the connection once its output is written.
func (c *Conn) Close() {
	if c.closed {
		return
	}
	c.closed = true
	c.protocol.Closed()
	c.Abandon()
	c.deadline.Stop()
	c.Writer.Close()
	c.Client.Release()
	delete(c.server.open[c.Shard], c)
}

// Peer implements broker.Transport.
func (c *Conn) Peer() broker.Peer {
	peer := broker.Peer{Local: c.socket.LocalAddr().String(), Remote: c.socket.RemoteAddr().String(), TLS: c.tls, Mechanism: c.mechanism}
	c.protocol.Describe(&peer)
	return peer
}

// Backlog implements broker.Transport.
func (c *Conn) Backlog() int { return c.Writer.Backlog() }

// Progress implements broker.Transport.
func (c *Conn) Progress() uint64 { return c.Writer.Progress() }

// Resume implements broker.Transport.
func (c *Conn) Resume() {
	if c.stopped && !c.Ahead && !c.Client.Input.Stopped() {
		c.stopped = false
		c.wake <- struct{}{}
	}
}

// Blocked implements broker.Transport.
func (c *Conn) Blocked(reason string) { c.protocol.Blocked(reason) }

// Disconnect implements broker.Transport.
func (c *Conn) Disconnect(why error, hangUp bool) { c.protocol.Disconnect(why, hangUp) }

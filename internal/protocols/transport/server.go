// Package transport is what every protocol needs of a client's connection: its shard, reading under the
// broker's back pressure, writing, heartbeats, and the deadlines of the handshake and the close.
package transport

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker"
)

// Server is all of a node's client connections.
type Server struct {
	main             *loop.Real
	broker           *broker.Broker
	handshakeTimeout time.Duration
	// open has those of each shard.
	open []map[*Conn]struct{}
}

// A Speaker gives a new connection its protocol. It is called on the connection's loop.
type Speaker func(*Conn) Protocol

// NewServer takes the main loop.
func NewServer(l *loop.Real, b *broker.Broker, handshakeTimeout time.Duration) *Server {
	s := &Server{main: l, broker: b, handshakeTimeout: handshakeTimeout}
	for range l.Shards {
		s.open = append(s.open, map[*Conn]struct{}{})
	}
	return s
}

// Serve reads a connection until it ends. One with TLS has completed that handshake.
func (s *Server) Serve(conn net.Conn, speak Speaker) {
	shard := s.broker.NextShard()
	c := &Conn{Shard: shard, Loop: s.main.Shards[shard], Broker: s.broker.Shards[shard], server: s, socket: conn, wake: make(chan struct{}, 1)}
	if secure, ok := conn.(*tls.Conn); ok {
		c.tls = new(secure.ConnectionState())
	}
	c.Loop.Do(func() {
		if c.Client = c.Broker.Connect(c); c.Client != nil {
			c.Writer, c.deadline = socket.NewWriter(c.Loop, conn, c.written), c.Loop.After(s.handshakeTimeout, c.timeOut)
			c.protocol, s.open[shard][c] = speak(c), struct{}{}
		}
	})
	if c.Client == nil {
		_ = conn.Close()
		return
	}
	c.read()
	c.Loop.Do(func() { c.protocol.HungUp() })
}

// Close drops the connections that are left, once the loops have stopped.
func (s *Server) Close() {
	for _, each := range s.open {
		for c := range each {
			c.Close()
			_ = c.socket.Close() // its reader is woken either way
		}
	}
}

// read hands the input to the loop, in as many iterations as the broker wants for it.
func (c *Conn) read() {
	var data, spare []byte
	var growth broker.Growth
	var need int
	var stopped bool
	var aside func() (done func())
	iteration := func() {
		in := &c.Client.Input
		in.Begin(len(data), spare)
		c.heartbeats.silence = 0
		data, need = c.protocol.Receive(data)
		stopped = in.End(len(data), need > 0) || c.Ahead
		c.stopped, spare, growth = stopped, nil, in.NextGrowth()
		aside, c.Aside = c.Aside, nil
	}
	_ = socket.Read(c.socket, func(input []byte) (int, int, error) { // whatever the error, the client is gone
		for data = input; ; {
			done := func() {}
			if spare = growth.Prepare(len(data)); aside != nil {
				done = aside()
			}
			ran := c.Loop.Do(iteration)
			if done(); !ran {
				return 0, 0, net.ErrClosed
			} else if stopped {
				<-c.wake
			} else if aside == nil && (need > 0 || len(data) == 0) {
				return len(input) - len(data), need, nil
			}
		}
	})
}

// Package amqp091 speaks AMQP 0-9-1. It turns frames into calls on the broker, and the broker's answers into frames.
// It has only what is the protocol's own: the handshake, heartbeats, channel numbers, and the order of frames.
package amqp091

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// Options configure a Server.
type Options struct {
	HandshakeTimeout time.Duration
	// What connection.tune proposes. Heartbeat is in seconds.
	Heartbeat, ChannelMax, FrameMax int
}

// Server is all of a node's AMQP 0-9-1 connections.
type Server struct {
	broker *broker.Broker
	shards []*shard
}

// A shard is the connections of one loop.
type shard struct {
	Options
	loop        *loop.Real
	broker      *broker.Shard
	connections map[*connection]struct{}
	// These are scratch.
	header    broker.Header
	converted []byte
}

// New makes a Server, given the main loop.
func New(l *loop.Real, b *broker.Broker, options Options) *Server {
	s := &Server{broker: b}
	for i, each := range l.Shards {
		s.shards = append(s.shards, &shard{Options: options, loop: each, broker: b.Shards[i], connections: map[*connection]struct{}{}})
	}
	return s
}

// Serve reads a connection until it ends. One with TLS has completed that handshake.
func (s *Server) Serve(conn net.Conn) {
	own := s.shards[s.broker.NextShard()]
	c := &connection{shard: own, conn: conn, terms: terms{frameMax: own.FrameMax}, channels: map[uint16]*channel{}, wake: make(chan struct{}, 1)}
	if secure, ok := conn.(*tls.Conn); ok {
		c.tls = new(secure.ConnectionState())
	}
	if own.loop.Do(c.open); c.client == nil {
		_ = conn.Close()
		return
	}
	c.read()
	own.loop.Do(c.disconnected)
}

// Close drops the connections that are left, once the loops have stopped.
func (s *Server) Close() {
	for _, each := range s.shards {
		for c := range each.connections {
			c.close()
			_ = c.conn.Close() // its reader is woken either way
		}
	}
}

// read hands the input to the loop, in as many iterations as the broker wants for it.
func (c *connection) read() {
	var data, spare []byte
	var growth broker.Growth
	var need int
	var stopped bool
	iteration := func() {
		in := &c.client.Input
		in.Begin(len(data), spare)
		data, need = c.receive(data)
		stopped = in.End(len(data), need > 0) || c.ahead && c.state <= running
		c.stopped, spare, growth = stopped, nil, in.NextGrowth()
	}
	_ = socket.Read(c.conn, func(input []byte) (int, int, error) { // whatever the error, the client is gone
		for data = input; ; {
			if spare = growth.Prepare(len(data)); !c.shard.loop.Do(iteration) {
				return 0, 0, net.ErrClosed
			} else if stopped {
				<-c.wake
			} else if need > 0 || len(data) == 0 {
				return len(input) - len(data), need, nil
			}
		}
	})
}

// codes say what a client is told for each cause.
var codes = map[refusal.Cause]codec.Code{
	refusal.Forbidden: codec.AccessRefused, refusal.ReservedName: codec.AccessRefused, refusal.NotFound: codec.NotFound,
	refusal.Locked: codec.ResourceLocked, refusal.Invalid: codec.PreconditionFailed, refusal.Inequivalent: codec.PreconditionFailed,
	refusal.UnknownType: codec.PreconditionFailed, refusal.NoRoom: codec.ResourceError, refusal.NotAllowed: codec.NotAllowed,
	refusal.Unsupported: codec.NotImplemented, refusal.NoMajority: codec.InternalError, refusal.Disconnected: codec.ConnectionForced,
	refusal.Down: codec.NotFound,
}

// translate takes one of the broker's errors, or nil.
func translate(err error) *codec.Error {
	if err == nil {
		return nil
	}
	refused := refusal.Of(err)
	return &codec.Error{Code: codes[refused.Cause], Reason: refused.Reason}
}

// Package stream speaks RabbitMQ's stream protocol. It turns frames into calls on the broker, and the broker's answers into frames.
// It has only what is the protocol's own: the handshake, heartbeats, the numbers of publishers and subscriptions, and chunks.
package stream

import (
	"crypto/tls"
	"errors"
	"net"
	"runtime"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
)

// Options configure a Server.
type Options struct {
	HandshakeTimeout time.Duration
	// What Tune proposes. Heartbeat is in seconds.
	Heartbeat, FrameMax int
}

// Server is all of a node's stream connections.
type Server struct {
	broker *broker.Broker
	shards []*shard
	// unpacking has a place for each connection that holds unpacked sub-batches.
	unpacking chan struct{}
}

// A shard is the connections of one loop.
type shard struct {
	Options
	loop        *loop.Real
	broker      *broker.Shard
	connections map[*connection]struct{}
	entries     []wire.Entry // scratch
}

// New makes a Server, given the main loop.
func New(l *loop.Real, b *broker.Broker, options Options) *Server {
	s := &Server{broker: b, unpacking: make(chan struct{}, runtime.GOMAXPROCS(0))}
	for i, each := range l.Shards {
		s.shards = append(s.shards, &shard{Options: options, loop: each, broker: b.Shards[i], connections: map[*connection]struct{}{}})
	}
	return s
}

// Serve reads a connection until it ends. One with TLS has completed that handshake.
func (s *Server) Serve(conn net.Conn) {
	own := s.shards[s.broker.NextShard()]
	c := &connection{shard: own, conn: conn, frameMax: handshakeFrameMax, wake: make(chan struct{}, 1)}
	if secure, ok := conn.(*tls.Conn); ok {
		c.tls = new(secure.ConnectionState())
	}
	if own.loop.Do(c.open); c.client == nil {
		_ = conn.Close()
		return
	}
	s.read(c)
	own.loop.Do(c.finish)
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

// read hands the input to the loop, in as many iterations as the broker wants for it. It unpacks compressed sub-batches between those.
func (s *Server) read(c *connection) {
	var data []byte
	var need int
	var stopped bool
	var packed *packedPublish
	iteration := func() {
		in := &c.client.Input
		in.Begin(len(data), nil)
		data, need, packed = c.receive(data, packed)
		stopped = in.End(len(data), need > 0) || c.ahead
		c.stopped = stopped
	}
	_ = socket.Read(c.conn, func(input []byte) (int, int, error) { // whatever the error, the client is gone
		for data = input; ; {
			unpacks := packed != nil
			if unpacks {
				s.unpacking <- struct{}{}
				packed.unpack(s.broker.MaxMessageSize)
			}
			ran := c.shard.loop.Do(iteration)
			if unpacks {
				<-s.unpacking
			}
			if !ran {
				return 0, 0, net.ErrClosed
			} else if stopped {
				<-c.wake
			} else if packed == nil && (need > 0 || len(data) == 0) {
				return len(input) - len(data), need, nil
			}
		}
	})
}

// codes say what a client is told for each cause. The others are internal errors.
var codes = map[refusal.Cause]wire.Code{
	refusal.Forbidden: wire.AccessRefused, refusal.NotFound: wire.NoStream, refusal.Down: wire.StreamUnavailable,
	refusal.ReservedName: wire.PreconditionFailed, refusal.Invalid: wire.PreconditionFailed, refusal.Inequivalent: wire.PreconditionFailed,
	refusal.Locked: wire.PreconditionFailed, refusal.Unsupported: wire.PreconditionFailed,
}

// translate takes one of the broker's errors, or nil.
func translate(err error) wire.Code {
	switch code, known := codes[refusal.Of(err).Cause]; {
	case err == nil:
		return wire.OK
	case errors.Is(err, broker.ErrExists):
		return wire.StreamExists
	case errors.Is(err, broker.ErrUnknownName):
		return wire.NoOffset
	case known:
		return code
	default:
		return wire.InternalError
	}
}

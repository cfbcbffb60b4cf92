// Package gateway serves AMQP 0-9-1 connections: their channels, delivery tags,
// prefetch and confirms. Topology goes to the catalog, and messages to the courier.
package gateway

import (
	"log/slog"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/courier"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/management"
	"github.com/warrenmq/warren/internal/route"
	"github.com/warrenmq/warren/internal/socket"
)

// Options configure a Gateway.
type Options struct {
	ClusterName      string
	Catalog          *catalog.Catalog
	Consensus        *consensus.Consensus
	Router           *route.Router
	Courier          *courier.Courier
	Log              *slog.Logger
	HandshakeTimeout time.Duration
	// DefaultFactor is for queues that name none.
	DefaultFactor int
	// ConsumerTimeout is for consumers that name none, on queues that name none. It is 0 for never.
	ConsumerTimeout time.Duration
}

// Gateway is all of a node's AMQP connections. Apart from Serve, its methods belong in a turn.
type Gateway struct {
	Options
	loop *loop.Real
	// boot is 0 while connections are turned away.
	boot        ident.Boot
	connections map[*connection]struct{}
	lastNumber  uint64
	// unanswered is the bytes of all publishes that the courier has, those of closed connections too.
	unanswered int
	stats      management.MessageStats
	properties amqp.Properties // scratch
}

// New makes a Gateway, which turns connections away until Begin.
func New(l *loop.Real, options Options) *Gateway {
	return &Gateway{Options: options, loop: l, connections: map[*connection]struct{}{}}
}

// Begin starts to serve under a boot.
func (g *Gateway) Begin(boot ident.Boot) { g.boot = boot }

// End closes every connection with 320, and turns new ones away.
func (g *Gateway) End(reason string) {
	g.boot = 0
	for c := range g.connections {
		c.refuse(amqp.Errorf(amqp.ConnectionForced, "%s", reason), 0)
	}
}

// Idle reports whether no connection is left.
func (g *Gateway) Idle() bool { return len(g.connections) == 0 }

// Close drops the connections that are left.
func (g *Gateway) Close() {
	for c := range g.connections {
		c.close()
		_ = c.conn.Close() // its reader is woken either way
	}
}

// Counts are a gateway's share of the cluster's totals.
type Counts struct {
	Connections int                     `json:"connections"`
	Channels    int                     `json:"channels"`
	Messages    management.MessageStats `json:"messages"`
}

// Counts counts the open connections and channels, and the messages so far.
func (g *Gateway) Counts() Counts {
	counts := Counts{Messages: g.stats}
	for c := range g.connections {
		if c.state == running {
			counts.Connections++
			counts.Channels += len(c.channels)
		}
	}
	return counts
}

// Serve reads a connection until it ends.
func (g *Gateway) Serve(conn net.Conn) {
	var c *connection
	if !g.loop.Do(func() { c = g.open(conn) }) || c == nil {
		_ = conn.Close()
		return
	}
	var data []byte
	var need int
	var stalled bool
	turn := func() {
		data, need = c.receive(data)
		stalled = c.stall()
	}
	_ = socket.Read(conn, func(input []byte) (int, int, error) { // whatever the error, the client is gone
		for data = input; g.loop.Do(turn); <-c.wake {
			if !stalled {
				return len(input) - len(data), need, nil
			}
		}
		return 0, 0, net.ErrClosed
	})
	g.loop.Do(c.disconnected)
}

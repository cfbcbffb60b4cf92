// Package gateway serves AMQP 0-9-1 connections: their channels, delivery tags,
// prefetch and confirms. Topology goes to the catalog, and messages to the courier.
package gateway

import (
	"log/slog"
	"net"
	"time"

	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/route"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Options configure a Gateway.
type Options struct {
	Node      ident.Node
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Router    *route.Router
	Courier   *courier.Courier
	Log       *slog.Logger
	// Elsewhere calls done with what the other nodes count towards a user's and a vhost's limits. It serves until all speak Protocol 2.
	Elsewhere func(of catalog.Access, done func(Usage))

	Checker          *auth.Checker
	Mechanisms       []string
	CertificateLogin auth.CertificateLogin
	// Anonymous has the user and the password that the mechanism of that name stands for.
	Anonymous auth.Login
	// MaxConnections is -1 for any number.
	MaxConnections   int
	HandshakeTimeout time.Duration
	// What connection.tune proposes. Heartbeat is in seconds.
	Heartbeat, ChannelMax, FrameMax int
	MaxMessageSize                  int
	// MemoryLimit is the node's. The gateway budgets parts of it.
	MemoryLimit int64

	Defaults topology.Defaults
	// ConsumerTimeout is for consumers that name none, on queues that name none. It is 0 for never.
	ConsumerTimeout time.Duration
}

// Gateway is all of a node's AMQP connections. Apart from Serve, Direct and Close, its methods belong in a turn.
type Gateway struct {
	Options
	loop      *loop.Real
	startedAt time.Time
	// boot is 0 while connections are turned away.
	boot        ident.Boot
	connections map[*connection]struct{}
	lastNumber  uint64
	// accessVersion rises with each change of what anyone may do.
	accessVersion uint64
	// topicPatterns are those that have been needed since then.
	topicPatterns map[topicRight]pattern.Pattern
	turn          turnWork
	memoryLow     bool
	budget        budget
	quotas        quotas
	// cancels are those of the consumers whose channels close.
	cancels ration
	// lastVhost spares each publish a lookup, while the catalog stays at lastVhostAt.
	lastVhost   *catalog.Vhost
	lastVhostAt catalog.Index
	properties  message.Properties // scratch

	tally   tally
	traffic meter.Traffic
	vhosts  map[string]*vhostTraffic
	churn   churn
	// counts has those that are not worked out when asked for.
	counts Counts
}

// New makes a Gateway, which turns connections away until Begin.
func New(l *loop.Real, options Options) *Gateway {
	g := &Gateway{Options: options, loop: l, startedAt: l.Now(), connections: map[*connection]struct{}{}, vhosts: map[string]*vhostTraffic{}, accessVersion: 1}
	g.quotas = quotas{gateway: g, used: map[catalog.Quota]int{}, requests: map[catalog.Quota]*request{}}
	g.cancels.loop = l.Loop
	g.tally.flush, g.counts.Failures = l.NewTask(g.flushTally), map[courier.Failure]int{}
	g.budget.limit, g.budget.timer = int(max(options.MemoryLimit/8, 8<<20)), l.NewTimer(g.shareBudget)
	g.budget.assembling = max(min(maxAssembling, 2*g.budget.limit), options.MaxMessageSize+options.FrameMax+codec.MinFrameMax)
	return g
}

// Serving reports whether connections are taken.
func (g *Gateway) Serving() bool { return g.boot != 0 }

// Begin starts to serve under a boot.
func (g *Gateway) Begin(boot ident.Boot) {
	g.boot = boot
	g.quotas.begin(boot)
}

// End closes every connection with 320, and turns new ones away.
func (g *Gateway) End(reason string) {
	g.boot = 0
	for c := range g.connections {
		c.refuse(codec.Errorf(codec.ConnectionForced, "%s", reason), 0)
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

// Serve reads a connection until it ends. One with TLS has completed that handshake.
func (g *Gateway) Serve(conn net.Conn) {
	var c *connection
	security := stateOf(conn)
	if !g.loop.Do(func() { c = g.open(conn, security) }) || c == nil {
		_ = conn.Close()
		return
	}
	g.read(c)
}

func (g *Gateway) read(c *connection) {
	var data, spare []byte
	var next growth
	var need int
	var stalled, yielded bool
	turn := func() {
		before, known := len(data), c.partial
		c.partial, c.spare = 0, spare
		if data, need = c.receive(data); need > 0 {
			c.partial = len(data)
		}
		c.spare, spare, next = nil, nil, c.nextGrowth()
		c.hear(before - known)
		c.bytesIn.Add(g.loop.Now(), before-len(data))
		g.counts.BytesIn += int64(before - len(data))
		stalled = c.stall()
		yielded = !stalled && need == 0 && len(data) > 0
		if c.readingOn = yielded; len(c.fanouts) > 0 {
			c.goOnSoon()
		}
	}
	_ = socket.Read(c.conn, func(input []byte) (int, int, error) { // whatever the error, the client is gone
		for data = input; ; {
			if spare = next.prepare(len(data)); !g.loop.Do(turn) {
				return 0, 0, net.ErrClosed
			} else if stalled {
				<-c.wake
			} else if !yielded {
				return len(input) - len(data), need, nil
			}
		}
	})
	g.loop.Do(c.disconnected)
}

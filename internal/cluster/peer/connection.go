package peer

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
)

const (
	keepAliveInterval = time.Second
	// A link is closed after maxSilence intervals without a byte, if a frame was sent meanwhile. An idle
	// one says that it is alive only once in maxQuiet intervals, and is given that much longer.
	maxSilence, maxQuiet = 5, 10
)

// A connection is a link over TLS. Its fields belong to the main loop, but for the atomic ones and those of its output.
type connection struct {
	mesh    *Mesh
	conn    net.Conn
	node    ident.Node
	service Service
	handler Handler
	timer   *loop.Timer
	// own is the main loop's Link.
	own Link
	// heard is set by any bytes, and owes by those of a frame that is not empty.
	heard, owes atomic.Bool
	ended       bool

	// The output has a loop of its own, which senders borrow. The main loop stops them all, so it may use the counts.
	output         *loop.Real
	writer         *socket.Writer
	awaiting       bool
	silence, quiet int
}

func (m *Mesh) newConnection(conn net.Conn, node ident.Node, service Service, handler Handler) *connection {
	c := &connection{mesh: m, conn: conn, node: node, service: service, handler: handler, output: loop.NewReal()}
	c.writer, c.own = socket.NewWriter(c.output, conn, func() {}), c.On(m.loop.Loop)
	c.writer.ExpectBursts()
	c.timer = m.loop.After(keepAliveInterval, c.keepAlive)
	return c
}

// A sender is a connection as one loop's Link.
type sender struct {
	*connection
	loop  *loop.Loop
	flush *loop.Task
}

func (c *connection) On(l *loop.Loop) Link {
	return &sender{c, l, l.NewTask(func() { l.Post(c.output.Loop, loop.Nothing) })}
}

func (s *sender) Send(head, tail []byte) {
	s.output.Borrow(func() {
		if s.quiet = 0; !s.awaiting && len(head) > 0 {
			s.awaiting, s.silence = true, 0
			s.heard.Store(false)
		}
		s.writer.Commit(appendFrame(s.writer.Reserve(lengthSize+len(head)+len(tail)), head, tail))
	})
	s.flush.Schedule()
}

func (s *sender) Backlog() (bytes int) {
	s.output.Borrow(func() { bytes = s.writer.Backlog() })
	return bytes
}

func (s *sender) Close() { s.loop.OnMain(func() { s.mesh.loop.Later(s.end) }) }

// open allows a nil connection.
func (c *connection) open() bool { return c != nil && !c.ended }

// keepAlive counts silence in this node's own ticks, so a node that was frozen blames nobody.
func (c *connection) keepAlive() {
	if c.silence++; c.heard.Swap(false) {
		c.silence, c.awaiting = 0, false
	}
	if c.awaiting && c.silence > maxSilence || c.silence >= maxSilence+maxQuiet {
		c.end()
		return
	}
	if c.quiet++; c.owes.Swap(false) || c.quiet >= maxQuiet {
		c.own.Send(nil, nil)
	}
	// All links wake together.
	c.timer.Reset(keepAliveInterval - time.Duration(c.mesh.loop.Now().UnixNano())%keepAliveInterval)
}

func (c *connection) end() {
	if !c.ended {
		c.ended = true
		c.timer.Stop()
		_ = c.conn.(*tls.Conn).NetConn().Close() // closing TLS itself could block
		c.handler.Closed(c.node)
	}
}

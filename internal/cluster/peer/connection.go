package peer

import (
	"crypto/tls"
	"errors"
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

var errEnded = errors.New("the link has ended")

// A connection is a Link over TLS. Its fields belong to the loop, but for the atomic ones.
type connection struct {
	mesh    *Mesh
	conn    net.Conn
	node    ident.Node
	service Service
	handler Handler
	writer  *socket.Writer
	timer   *loop.Timer

	// heard is set by any bytes, and owes by those of a frame that is not empty.
	heard, owes    atomic.Bool
	awaiting       bool
	silence, quiet int
	ended          bool
}

func (m *Mesh) newConnection(conn net.Conn, node ident.Node, service Service, handler Handler) *connection {
	c := &connection{mesh: m, conn: conn, node: node, service: service, handler: handler}
	c.writer = socket.NewWriter(m.loop, conn, func() {})
	c.timer = m.loop.After(keepAliveInterval, c.keepAlive)
	return c
}

func (c *connection) Send(head, tail []byte) {
	if c.quiet = 0; !c.awaiting && len(head) > 0 {
		c.awaiting, c.silence = true, 0
		c.heard.Store(false)
	}
	c.writer.Commit(appendFrame(c.writer.Reserve(lengthSize+len(head)+len(tail)), head, tail))
}

// open allows a nil connection.
func (c *connection) open() bool { return c != nil && !c.ended }

func (c *connection) Backlog() int { return c.writer.Backlog() }

func (c *connection) Close() { c.mesh.loop.Later(c.end) }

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
		c.Send(nil, nil)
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

// read serves the connection until it ends.
func (c *connection) read() {
	iteration := c.mesh.loop.Do
	if c.service == Control {
		iteration = c.mesh.loop.DoUrgently
	}
	var data []byte
	var failure error
	receive := func() {
		for size := frameSize(data); size <= len(data) && failure == nil; size = frameSize(data) {
			if c.ended {
				failure = errEnded
			} else if size > lengthSize {
				if failure = c.handler.Received(c.node, data[lengthSize:size]); failure != nil {
					c.mesh.options.Log.Error("closing a link after a bad frame", "node_id", c.node.String(), "error", failure)
				}
			}
			data = data[size:]
		}
	}
	_ = socket.Read(c.conn, func(input []byte) (int, int, error) { // any error is the link's end, and a new one is dialled
		if c.heard.Store(true); len(input) > lengthSize {
			c.owes.Store(true)
		}
		if data = input; frameSize(data) <= len(data) && !iteration(receive) {
			return 0, 0, errEnded
		}
		return len(input) - len(data), frameSize(data), failure
	})
	c.mesh.loop.DoUrgently(c.end)
}

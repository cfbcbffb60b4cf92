package courier

import (
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

const (
	// maxBacklog bounds what all queues together have waiting on one link.
	maxBacklog = 4 << 20
	// maxBatchesAtOnce bounds what one iteration sends on a link, since each batch costs its owner some microseconds however small it is.
	// An Attach may open a queue, and counts as attachCost of them.
	maxBatchesAtOnce, attachCost = 2048, 4
	// paceInterval is how soon lines that found the link full try again.
	paceInterval = 500 * time.Microsecond
	// holdTime is how long they wait, at most, for a host whose disk is behind.
	holdTime = 100 * time.Millisecond
)

// remote is the way to one node's host.
type remote struct {
	link peer.Link
	// unreachable is set once the link has been down for the owner time-out.
	unreachable bool
	patience    *loop.Timer
	// waiting lines have batches and credit, and found the link full.
	waiting []*Line
	pace    *loop.Timer
	// bulk is the link's credit for bulky messages that has yet to be given back.
	bulk int
	// batches have been sent in the iteration that began at iterationAt.
	batches     int
	iterationAt time.Time
}

func (r *remote) hasRoom(now time.Time) bool {
	if now != r.iterationAt {
		r.batches, r.iterationAt = 0, now
	}
	return r.link.Backlog() <= maxBacklog && r.batches < maxBatchesAtOnce
}

// admits reports whether a line may send now what costs some batches. If not, it gets its turn later.
func (r *remote) admits(line *Line, cost int) bool {
	if r.hasRoom(line.courier.loop.Now()) {
		r.batches += cost
		return true
	}
	if line.waitsFor != r {
		line.waitsFor, r.waiting = r, append(r.waiting, line)
		r.pace.Start(paceInterval)
	}
	return false
}

func (r *remote) sendWaiting() {
	for len(r.waiting) > 0 && (r.link == nil || r.hasRoom(r.waiting[0].courier.loop.Now())) {
		line := r.waiting[0]
		r.waiting[0], r.waiting, line.waitsFor = nil, r.waiting[1:], nil
		line.send()
	}
	if len(r.waiting) > 0 {
		r.pace.Start(paceInterval)
	}
}

// holdBack spares the waiting lines from sending what the host would drop.
func (r *remote) holdBack() {
	if len(r.waiting) > 0 {
		r.pace.Reset(holdTime)
	}
}

func (r *remote) release() {
	if len(r.waiting) > 0 {
		r.pace.Reset(paceInterval)
	}
}

// Hosts is the handler of the links that this node dials to reach queues.
func (c *Courier) Hosts() peer.LocalHandler { return hosts{c} }

type hosts struct{ *Courier }

func (c *Courier) host(node ident.Node) *remote {
	r := c.hosts[node]
	if r == nil {
		r = &remote{}
		r.pace = c.loop.NewTimer(r.sendWaiting)
		r.patience = c.loop.After(c.options.OwnerTimeout, func() {
			r.unreachable = true
			for _, line := range c.linesTo(r) {
				line.end(rpc.TimedOut, false)
			}
		})
		c.hosts[node] = r
	}
	return r
}

func (c *Courier) linesTo(r *remote) []*Line {
	return c.linesWhere(func(line *Line) bool { return line.host == r })
}

func (c hosts) Opened(node ident.Node, link peer.Link) {
	r := c.host(node)
	r.link, r.unreachable = link, false
	r.patience.Stop()
	c.greet(r)
	for _, line := range c.linesTo(r) {
		line.flush.Schedule()
	}
	c.announce.Schedule()
}

// sendSeen lets new owners stop waiting for this node's claims.
func (c *Courier) sendSeen() {
	if c.boot == 0 {
		return
	}
	for _, line := range c.linesWhere(func(line *Line) bool { return line.token == 0 }) {
		line.send()
	}
	for _, node := range slices.Sorted(maps.Keys(c.hosts)) {
		if r := c.hosts[node]; r.link != nil {
			c.send(r, &rpc.Request{Kind: rpc.Seen, Number: uint64(c.catalog.Index())})
		}
	}
}

func (c *Courier) greet(r *remote) {
	if r.link != nil && c.boot != 0 {
		c.send(r, &rpc.Request{Kind: rpc.Hello, Number: uint64(c.boot)})
	}
}

func (c hosts) Closed(node ident.Node) {
	r := c.host(node)
	r.link, r.bulk = nil, 0
	r.patience.Reset(c.options.OwnerTimeout)
	for _, line := range c.linesTo(r) {
		line.detach()
	}
}

func (c hosts) Received(node ident.Node, frame []byte) error {
	return c.ReceivedParts(node, frame, nil)
}

func (c hosts) ReceivedParts(node ident.Node, head, tail []byte) error {
	reply, err := rpc.ReadReply(head)
	if tail != nil {
		reply.Messages = tail
	}
	if bulk := rpc.Bulk(reply.Messages); bulk > 0 {
		c.host(node).bulk += bulk
		c.room.Schedule()
	}
	if line := c.lines[reply.Queue]; err == nil && line != nil && line.record.Owner == node {
		return line.receive(&reply)
	}
	return err
}

// SetGlutted says whether clients have so many bulky messages yet to read that the owners should send no more.
func (c *Courier) SetGlutted(glutted bool) {
	if c.glutted && !glutted {
		c.room.Schedule()
	}
	c.glutted = glutted
}

func (c *Courier) sendRoom() {
	for _, member := range c.catalog.Members() {
		if r := c.hosts[member.ID]; r != nil && r.bulk > 0 && !c.glutted {
			c.send(r, &rpc.Request{Kind: rpc.Room, Number: uint64(r.bulk)})
			r.bulk = 0
		}
	}
}

func (c *Courier) send(r *remote, request *rpc.Request) {
	c.head = request.AppendHead(c.head[:0])
	r.link.Send(c.head, request.Messages)
}

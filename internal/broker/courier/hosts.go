package courier

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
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
	// glutPause is how soon credit for bulky messages is given back, if clients have read enough by then.
	glutPause = 5 * time.Millisecond
	// holdTime is how long they wait, at most, for a host whose disk is behind.
	holdTime = 100 * time.Millisecond
)

// remote is a shard's way to one node's host.
type remote struct {
	node ident.Node
	link peer.Link
	// heardAt is when this shard last got a frame from it.
	heardAt time.Time
	// waiting lines have batches and credit, and found the link full.
	waiting []*line
	pace    *loop.Timer
	// bulk is the link's credit for bulky messages that this shard has yet to give back, and allBulk that of all shards.
	bulk    int
	allBulk *atomic.Int64
	// batches have been sent in the iteration that began at iterationAt.
	batches     int
	iterationAt time.Time
}

func (r *remote) owe(bulk int) {
	r.bulk += bulk
	r.allBulk.Add(int64(bulk))
}

func (r *remote) hasRoom(now time.Time) bool {
	if now != r.iterationAt {
		r.batches, r.iterationAt = 0, now
	}
	return r.link.Backlog() <= maxBacklog && r.batches < maxBatchesAtOnce
}

// admits reports whether a line may send now what costs some batches. If not, it gets its turn later.
func (r *remote) admits(l *line, cost int) bool {
	if r.hasRoom(l.courier.loop.Now()) {
		r.batches += cost
		return true
	}
	if l.waitsFor != r {
		l.waitsFor, r.waiting = r, append(r.waiting, l)
		r.pace.Start(paceInterval)
	}
	return false
}

func (r *remote) sendWaiting() {
	for len(r.waiting) > 0 && (r.link == nil || r.hasRoom(r.waiting[0].courier.loop.Now())) {
		l := r.waiting[0]
		r.waiting[0], r.waiting, l.waitsFor = nil, r.waiting[1:], nil
		l.send()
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

// hosts is a shard's end of the links.
type hosts struct{ *shard }

func (c *shard) host(node ident.Node) *remote {
	r := c.hosts[node]
	if r == nil {
		total, _ := c.bulk.LoadOrStore(node, &atomic.Int64{})
		r = &remote{node: node, allBulk: total.(*atomic.Int64)}
		r.pace, c.hosts[node] = c.loop.NewTimer(r.sendWaiting), r
	}
	return r
}

func (c *shard) sortedHosts() []*remote {
	return slices.SortedFunc(maps.Values(c.hosts), func(a, b *remote) int { return cmp.Compare(a.node, b.node) })
}

func (c *shard) linesTo(r *remote) []*line {
	return c.linesWhere(func(l *line) bool { return l.host == r })
}

func (c hosts) Opened(node ident.Node, link peer.Link) {
	r := c.host(node)
	r.link = link
	c.greet(r)
	for _, l := range c.linesTo(r) {
		l.flush.Schedule()
	}
	c.spools.LinkChanged(node)
	c.loop.OnMain(func() { c.linked(node) })
}

func (c *shard) greet(r *remote) {
	if r.link != nil && c.boot != 0 {
		c.send(r, &rpc.Request{Kind: rpc.Hello, Number: uint64(c.boot)})
	}
}

func (c hosts) Closed(node ident.Node) {
	r := c.host(node)
	r.link = nil
	r.owe(-r.bulk)
	c.spools.LinkChanged(node)
	c.loop.OnMain(func() { c.unlinked(node) })
	for _, l := range c.linesTo(r) {
		l.detach()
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
		c.host(node).owe(bulk)
		c.room.Schedule()
	}
	if reply.Kind == rpc.Taken && err == nil {
		c.spools.Answered(node, &reply)
	} else if l := c.lines[reply.Queue]; err == nil && l != nil && (reply.Kind == rpc.Run || reply.Kind == rpc.ReadDone) {
		return l.receiveRead(node, &reply)
	} else if err == nil && l != nil && l.record.Owner == node {
		l.host.heardAt = c.loop.Now()
		return l.receive(&reply)
	}
	return err
}

func (c *shard) sendRoom() {
	if c.lent > 0 {
		return
	} else if c.Glutted() {
		c.roomTimer.Start(glutPause)
		return
	}
	for _, r := range c.sortedHosts() {
		if r.bulk > 0 {
			c.send(r, &rpc.Request{Kind: rpc.Room, Number: uint64(r.bulk)})
			r.owe(-r.bulk)
		}
	}
}

func (c *shard) send(r *remote, request *rpc.Request) {
	c.head = request.AppendHead(c.head[:0])
	r.link.Send(c.head, request.Messages)
}

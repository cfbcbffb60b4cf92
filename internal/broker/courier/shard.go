package courier

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A shard has the lines to the queues of one loop.
type shard struct {
	*Courier
	loop    *loop.Loop
	notices *loop.Mailer[notice]
	spools  *holding.Shard
	lines   map[ident.Queue]*line
	hosts   map[ident.Node]*remote
	// busy lines have something that can time out.
	busy    []*line
	checker *loop.Timer
	// number rises across all lines, so that a queue's pipeline goes on from one line to the next.
	number uint64
	// traffic outlasts the lines, and so a change of owner.
	traffic map[ident.Queue]*meter.Traffic
	// discarded queues have been deleted within the last two checks. Publishes that were in the mail then count as taken.
	discarded [2]map[ident.Queue]bool

	// lent is the bulky messages that ports have yet to see. No credit for more is given back meanwhile.
	lent      int
	room      *loop.Task
	roomTimer *loop.Timer
	head      []byte
}

func newShard(c *Courier, l *loop.Loop, spools *holding.Shard) *shard {
	s := &shard{Courier: c, loop: l, spools: spools, lines: map[ident.Queue]*line{}, hosts: map[ident.Node]*remote{}, traffic: map[ident.Queue]*meter.Traffic{}}
	s.notices = loop.NewMailer(l, func(port int, n *notice) { c.Ports[port].receive(n) })
	spools.Courier = forSpools{s}
	s.checker, s.room, s.roomTimer = l.NewTimer(s.check), l.NewTask(s.sendRoom), l.NewTimer(s.sendRoom)
	return s
}

// count adds to a queue's traffic.
func (c *shard) count(id ident.Queue, event meter.Event, count int) {
	traffic := c.traffic[id]
	if traffic == nil {
		if c.Catalog.Queue(id) == nil {
			return
		}
		traffic = &meter.Traffic{}
		c.traffic[id] = traffic
	}
	traffic[event].Add(c.loop.Now(), count)
}

// lineTo returns nil for a queue that is down or deleted.
func (c *shard) lineTo(id ident.Queue) *line {
	if l := c.lines[id]; l != nil {
		return l
	}
	record := c.Catalog.Queue(id)
	if record == nil || c.down(record) {
		return nil
	}
	l := &line{courier: c, record: record, host: c.host(record.Owner)}
	l.flush, l.pipeline.attempt = c.loop.NewTask(l.send), message.Attempt{Node: c.Node, Boot: c.boot, Timeline: record.Timeline}
	c.lines[id] = l
	return l
}

func (c *shard) follow(change catalog.QueueChange) {
	id := cmp.Or(change.Old, change.New).ID
	l := c.lines[id]
	if change.New != nil {
		if record := c.Catalog.Queue(id); l != nil && record != nil {
			l.follow(record)
		}
		return
	}
	if delete(c.traffic, id); l != nil {
		l.end(rpc.Gone, change.Discarded)
	}
	if change.Discarded {
		if c.discarded[0] == nil {
			c.discarded[0] = map[ident.Queue]bool{}
		}
		c.discarded[0][id] = true
		c.checker.Start(CheckInterval)
	}
}

// linesWhere returns the matching lines in a repeatable order.
func (c *shard) linesWhere(matches func(*line) bool) []*line {
	var found []*line
	for _, l := range c.lines {
		if matches(l) {
			found = append(found, l)
		}
	}
	slices.SortFunc(found, func(a, b *line) int { return cmp.Compare(a.record.ID, b.record.ID) })
	return found
}

func (c *shard) next() uint64 {
	c.number++
	return c.number
}

func (c *shard) check() {
	if c.discarded = [2]map[ident.Queue]bool{nil, c.discarded[0]}; c.discarded[1] != nil {
		c.checker.Start(CheckInterval)
	}
	busy := c.busy
	c.busy = nil
	for _, l := range busy {
		l.busy = false
		if l.checkTime(); !l.idle() {
			l.watch()
		}
	}
}

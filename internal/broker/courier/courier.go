// Package courier gets this node's publishes, calls and subscriptions to each
// queue's owner, local or remote, through broken links and changes of owner.
package courier

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// CheckInterval is how often time-outs are checked and held publishers are told so.
const CheckInterval = 250 * time.Millisecond

// Options configure a Courier.
type Options struct {
	Catalog *catalog.Catalog
	// OwnerTimeout is how long a publish or a call waits for a queue's owner.
	OwnerTimeout time.Duration
}

// Courier belongs to a loop.
type Courier struct {
	options Options
	loop    *loop.Loop
	catalog *catalog.Catalog
	boot    ident.Boot
	lines   map[ident.Queue]*Line
	hosts   map[ident.Node]*remote
	// busy lines have something that can time out.
	busy    []*Line
	checker *loop.Timer
	// number rises across all lines, so that a queue's stream goes on from one line to the next.
	number uint64
	// traffic outlasts the lines, and so a change of owner.
	traffic map[ident.Queue]*meter.Traffic

	announce, room *loop.Task
	glutted        bool

	spare []*batch
	head  []byte
}

// New makes a Courier, which sends nothing until Begin.
func New(l *loop.Loop, options Options) *Courier {
	c := &Courier{
		options: options, loop: l, catalog: options.Catalog,
		lines: map[ident.Queue]*Line{}, hosts: map[ident.Node]*remote{}, traffic: map[ident.Queue]*meter.Traffic{},
	}
	c.checker, c.announce, c.room = l.NewTimer(c.check), l.NewTask(c.sendSeen), l.NewTask(c.sendRoom)
	return c
}

// Begin starts a boot.
func (c *Courier) Begin(boot ident.Boot) {
	c.boot = boot
	for _, node := range slices.Sorted(maps.Keys(c.hosts)) {
		c.greet(c.hosts[node])
	}
	c.announce.Schedule()
}

// End ends the boot, and with it all that was under way.
func (c *Courier) End() {
	c.boot = 0
	for _, line := range c.linesWhere(func(*Line) bool { return true }) {
		line.end(rpc.Gone, false)
	}
}

// Idle reports whether every publish, settle and call has been answered.
func (c *Courier) Idle() bool {
	return !slices.ContainsFunc(c.busy, func(line *Line) bool { return !line.idle() })
}

// Down reports whether a queue cannot be used from this node.
func (c *Courier) Down(record *catalog.Queue) bool {
	return c.boot == 0 || c.catalog.Down(record) || c.host(record.Owner).unreachable
}

// Traffic is what has passed between this node and a queue, or nil. It is read-only.
func (c *Courier) Traffic(id ident.Queue) *meter.Traffic { return c.traffic[id] }

// Count adds to a queue's traffic.
func (c *Courier) Count(id ident.Queue, event meter.Event, count int) {
	traffic := c.traffic[id]
	if traffic == nil {
		if c.catalog.Queue(id) == nil {
			return
		}
		traffic = &meter.Traffic{}
		c.traffic[id] = traffic
	}
	traffic[event].Add(c.loop.Now(), count)
}

// Line returns the way to a queue, or nil if it is down or deleted.
func (c *Courier) Line(id ident.Queue) *Line {
	if line := c.lines[id]; line != nil {
		return line
	}
	record := c.catalog.Queue(id)
	if record == nil || c.Down(record) {
		return nil
	}
	line := &Line{courier: c, record: record, host: c.host(record.Owner)}
	line.flush = c.loop.NewTask(line.send)
	c.lines[id] = line
	return line
}

// Update follows the catalog.
func (c *Courier) Update(changes *catalog.Changes) {
	regranted := false
	for _, change := range changes.Queues {
		regranted = regranted || change.New != nil && change.New.Granted != 0 && (change.Old == nil || change.Old.Granted != change.New.Granted)
		id := cmp.Or(change.Old, change.New).ID
		if change.New == nil {
			if line := c.lines[id]; line != nil {
				line.end(rpc.Gone, change.Discarded)
			}
			delete(c.traffic, id)
		} else if line, record := c.lines[id], c.catalog.Queue(id); line != nil && record != nil {
			line.follow(record)
		}
	}
	if len(changes.Members) > 0 {
		for _, line := range c.linesWhere(func(line *Line) bool { return c.Down(line.record) }) {
			line.end(rpc.Gone, false)
		}
	}
	if regranted {
		c.announce.Schedule()
	}
}

// linesWhere returns the matching lines in a repeatable order.
func (c *Courier) linesWhere(matches func(*Line) bool) []*Line {
	var found []*Line
	for _, line := range c.lines {
		if matches(line) {
			found = append(found, line)
		}
	}
	slices.SortFunc(found, func(a, b *Line) int { return cmp.Compare(a.record.ID, b.record.ID) })
	return found
}

func (c *Courier) next() uint64 {
	c.number++
	return c.number
}

func (c *Courier) check() {
	busy := c.busy
	c.busy = nil
	for _, line := range busy {
		line.busy = false
		if line.checkTime(); !line.idle() {
			line.watch()
		}
	}
}

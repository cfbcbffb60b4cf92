// Package courier gets this node's publishes, calls and subscriptions to each
// queue's owner, local or remote, through broken links and changes of owner.
//
// A node has one line to each queue, on that queue's shard. Clients are on any shard. They use its [Port],
// which sends their requests to the line's shard by mail, and gets its notices back the same way.
package courier

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/holding"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// CheckInterval is how often time-outs are checked and held publishers are told so.
const CheckInterval = 250 * time.Millisecond

// Options configure a Courier.
type Options struct {
	Node    ident.Node
	Catalog *catalog.Catalog
	Holder  *holding.Holder
	// OwnerTimeout is how long a publish or a call waits for a queue's owner.
	OwnerTimeout time.Duration
	// Glutted reports whether clients have so many bulky messages yet to read that the owners should send no more. Any shard may ask.
	Glutted func() bool
}

// Courier belongs to the main loop.
type Courier struct {
	Options
	// Ports has one for each shard.
	Ports  []*Port
	main   *loop.Loop
	shards []*shard
	boot   ident.Boot
	// outages has the other nodes that this one has no link to.
	outages map[ident.Node]*outage
	holdups holdups
	// bulk has the allBulk of each node.
	bulk     sync.Map
	announce *loop.Task
}

// An outage makes a node unreachable once it has lasted for the owner time-out.
type outage struct {
	unreachable bool
	patience    *loop.Timer
}

// New makes a Courier, which sends nothing until Begin.
func New(l *loop.Loop, options Options) *Courier {
	c := &Courier{Options: options, main: l, outages: map[ident.Node]*outage{}}
	c.announce = l.NewTask(c.sendSeen)
	for number, each := range l.Shards() {
		c.shards, c.Ports = append(c.shards, newShard(c, each, c.Holder.Shards[number])), append(c.Ports, newPort(c, each, number))
	}
	return c
}

func (c *Courier) shardOf(id ident.Queue) int { return loop.ShardOf(id, len(c.shards)) }

// Hosts is the handler of the links that this node dials to reach queues.
func (c *Courier) Hosts() *peer.Sharded {
	sharded := &peer.Sharded{Loops: c.main.Shards(), Concerns: rpc.ConcernsOne}
	for _, s := range c.shards {
		sharded.Handlers = append(sharded.Handlers, hosts{s})
	}
	return sharded
}

// Begin starts a boot.
func (c *Courier) Begin(boot ident.Boot) {
	c.boot = boot
	for _, s := range c.shards {
		for _, r := range s.sortedHosts() {
			s.greet(r)
		}
	}
	c.watchMembers()
	c.announce.Schedule()
}

// End ends the boot, and with it all that was under way.
func (c *Courier) End() {
	c.boot = 0
	c.endLines(rpc.Gone, func(*line) bool { return true })
}

func (c *Courier) endLines(outcome rpc.Outcome, matches func(*line) bool) {
	for _, s := range c.shards {
		for _, l := range s.linesWhere(matches) {
			l.end(outcome, false)
		}
	}
}

// Idle reports whether every publish, settle and call has been answered.
func (c *Courier) Idle() bool {
	return !slices.ContainsFunc(c.Ports, func(p *Port) bool { return !p.requests.Idle() }) &&
		!slices.ContainsFunc(c.shards, func(s *shard) bool { return slices.ContainsFunc(s.busy, func(l *line) bool { return !l.idle() }) })
}

// Unanswered counts the messages that no owner has committed yet, once for each queue.
func (c *Courier) Unanswered() (count int) {
	for _, s := range c.shards {
		for _, l := range s.busy {
			count += l.pipeline.messages()
		}
	}
	return count
}

// down reports whether a queue cannot be used from this node. Any shard may ask.
func (c *Courier) down(record *catalog.Queue) bool {
	o := c.outages[record.Owner]
	return c.boot == 0 || c.Catalog.Down(record) || o != nil && o.unreachable
}

// Traffic is what has passed between this node and a queue, or nil. It is read-only.
func (c *Courier) Traffic(id ident.Queue) *meter.Traffic { return c.shards[c.shardOf(id)].traffic[id] }

// Update follows the catalog.
func (c *Courier) Update(changes *catalog.Changes) {
	for _, change := range changes.Queues {
		if change.New != nil && change.New.Granted != 0 && (change.Old == nil || change.Old.Granted != change.New.Granted) {
			c.announce.Schedule()
		}
		c.shards[c.shardOf(cmp.Or(change.Old, change.New).ID)].follow(change)
	}
	if len(changes.Members) > 0 {
		c.watchMembers()
		c.endLines(rpc.Gone, func(l *line) bool { return c.down(l.record) })
	}
}

// watchMembers begins an outage for each live member that has never had a link.
func (c *Courier) watchMembers() {
	for _, member := range c.Catalog.Members() {
		if r := c.shards[0].hosts[member.ID]; c.boot != 0 && member.ID != c.Node && member.Health.Alive() && (r == nil || r.link == nil) {
			c.unlinked(member.ID)
		}
	}
}

func (c *Courier) unlinked(node ident.Node) {
	if c.outages[node] != nil {
		return
	}
	o := &outage{}
	o.patience, c.outages[node] = c.main.After(c.OwnerTimeout, func() {
		o.unreachable = true
		c.endLines(rpc.TimedOut, func(l *line) bool { return l.record.Owner == node })
	}), o
}

func (c *Courier) linked(node ident.Node) {
	if o := c.outages[node]; o != nil {
		o.patience.Stop()
		delete(c.outages, node)
	}
	c.announce.Schedule()
}

// sendSeen lets new owners stop waiting for this node's claims. Those of all shards go first.
func (c *Courier) sendSeen() {
	if c.boot == 0 {
		return
	}
	for _, s := range c.shards {
		for _, l := range s.linesWhere(func(l *line) bool { return l.token == 0 }) {
			l.send()
		}
	}
	for number, s := range c.shards {
		for _, r := range s.sortedHosts() {
			// The shards share the link to another node, and each has its own within this one.
			if r.link != nil && (number == 0 || r.node == c.Node) {
				s.send(r, &rpc.Request{Kind: rpc.Seen, Number: uint64(c.Catalog.Index())})
			}
		}
	}
}

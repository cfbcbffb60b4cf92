package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// Past maxReplies a client's sessions wait, and past maxUnread so does its input.
const maxReplies, maxUnread = 4 << 20, 64 << 20

// Output is the back pressure on what a client has yet to read.
type Output struct {
	client *Client
	// large has the backlog too, while that has a large message in it.
	all, large memory.Account
	// withheld waits for the windows of AMQP 1.0 sessions, and counts as backlog.
	withheld int
	// replies bounds from above the backlog that the client asked for. Deliveries have their own credit.
	replies int
	// starved sessions wait for the backlog to drain before their consumers get more credit.
	starved []*Deliveries
	// The transport has been at progress since readAt.
	progress uint64
	readAt   time.Time
	// uncounted is the output since the last write ended.
	uncounted int
	bytes     meter.Counter
}

// Replied counts output that is no delivery to a consumer.
func (o *Output) Replied(size int) {
	o.replies += size
	o.client.Input.unchecked += size
	o.added(size, size >= rpc.BulkySize)
}

func (o *Output) added(size int, large bool) {
	if o.uncounted += size; large && o.large.Held() == 0 {
		o.readAt = o.client.shard.loop.Now()
		o.large.Set(size + o.withheld)
	}
	o.charge()
}

func (o *Output) charge() {
	b, backlog := o.client.shard, 0
	if o.client.state != clientGone { // or else it goes within the socket's linger time
		backlog = o.client.transport.Backlog() + o.withheld
	}
	if o.all.Set(backlog); o.large.Held() == 0 {
		return
	}
	if backlog < rpc.BulkySize {
		backlog = 0
	}
	o.large.Set(backlog)
	if b.Memory.LargeOutput.Full() {
		b.shareLater(memory.ShareInterval)
	}
}

// Unread reports whether the client has yet to take too much of what it asked for. Its sessions then wait.
func (o *Output) Unread() bool {
	return o.replies > memory.MinAllowance && (o.replies > maxReplies || !o.client.shard.Memory.Output.Admits(o.replies, 0))
}

// Written follows each write to the client.
func (o *Output) Written() {
	c, b := o.client, o.client.shard
	o.bytes.Add(b.loop.Now(), o.uncounted)
	b.meters.counts.BytesOut += int64(o.uncounted)
	o.uncounted = 0
	o.charge()
	o.replies = min(o.replies, max(o.all.Held()-o.withheld, 0))
	if c.pace.awaitsOutput && !o.Unread() {
		c.pace.awaitsOutput = false
		c.pace.goOnSoon()
	}
	c.Input.Review()
	o.feedStarved()
}

func (o *Output) feedStarved() {
	for _, d := range o.starved {
		d.credit.starved = false
		d.credit.replenish.Schedule()
	}
	clear(o.starved)
	o.starved = o.starved[:0]
}

func (o *Output) hoards(now time.Time) bool {
	if progress := o.client.transport.Progress(); progress != o.progress {
		o.progress, o.readAt = progress, now
	}
	return o.large.Hoards(now.Sub(o.readAt))
}

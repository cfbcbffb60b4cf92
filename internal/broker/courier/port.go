package courier

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// shareFrom is the size from which a message for several queues is held once.
	shareFrom = 2 << 10
	// maxRoomAhead bounds the room that one iteration's batches begin with, in the hope of more messages.
	maxRoomAhead = 1 << 20
)

// Failure is why a publish is not confirmed.
type Failure string

// The failures. The courier leaves OutOfTouch to those who route.
const (
	Down       Failure = "queue_down"
	Full       Failure = "queue_full"
	Unanswered Failure = "unanswered"
	OutOfTouch Failure = "out_of_touch"
)

// Publisher learns what became of each message, once for each queue. It is called on its port's shard.
type Publisher interface {
	// Stored says that count messages, of size bytes in all, are committed. Their tags go on from first, unless that is 0.
	Stored(first uint64, count, size int)
	// Failed says that a queue has not taken a message, or may not have.
	Failed(tag uint64, m message.Message, why Failure)
	// Held is repeated every CheckInterval while a sick queue has its messages wait, and with each batch if
	// that is for a full disk. The reason is Busy unless a disk is known to be the cause.
	Held(queue ident.Queue, reason rpc.Outcome)
	// Terms are those of the message at hand.
	Terms() Terms
}

// Terms say how a publisher's message is to be treated.
type Terms struct {
	// Light says that the publisher has little under way, so that it need not wait behind those who have much.
	Light bool
	// MayHold says that the message may be held if its queue's settings allow. With a tag, its publisher awaits the outcome.
	MayHold bool
	// Transaction, unless 0, has the message wait in its queue for an End. A Durable one goes to disk whole.
	Transaction uint64
	Durable     bool
}

// A Port is one shard's way to all queues. What it is given for one queue arrives in that order.
type Port struct {
	courier  *Courier
	loop     *loop.Loop
	number   int
	requests *loop.Mailer[request]
	handles  map[ident.Queue]*Handle

	// open has each queue's last batch, until the mail leaves. Opened lists those queues, and last is the latest of them.
	open         map[ident.Queue]*batch
	opened       []ident.Queue
	last         *batch
	lastQueue    ident.Queue
	usual        buffer.Peak
	roomAhead    int
	transactions uint64
}

func newPort(c *Courier, l *loop.Loop, number int) *Port {
	p := &Port{courier: c, loop: l, number: number, handles: map[ident.Queue]*Handle{}, open: map[ident.Queue]*batch{}}
	p.usual.Lasting = true
	p.requests = loop.NewMailer(l, func(shard int, r *request) { c.shards[shard].receive(r) })
	p.requests.Sealed = p.seal
	return p
}

func (p *Port) seal() {
	largest := 0
	for _, id := range p.opened {
		largest = max(largest, len(p.open[id].data))
		delete(p.open, id)
	}
	if len(p.opened) > 0 {
		p.usual.Note(p.loop.Now(), min(largest, maxBatchSize))
	}
	p.opened, p.last, p.roomAhead = p.opened[:0], nil, 0
}

// Reaches reports whether a queue exists and is up.
func (p *Port) Reaches(id ident.Queue) bool {
	record := p.courier.Catalog.Queue(id)
	return record != nil && !p.courier.down(record)
}

// Count adds to a queue's traffic.
func (p *Port) Count(id ident.Queue, event meter.Event, count int) {
	p.requests.Send(p.courier.shardOf(id), request{kind: toCount, queue: id, event: event, count: int64(count)})
}

// AfterNotices calls done once the port has heard all that a queue's line has had to tell so far. The queue may be gone.
func (p *Port) AfterNotices(id ident.Queue, done func()) {
	p.requests.Send(p.courier.shardOf(id), request{run: func(c *shard) { c.tell(p, done) }})
}

// Sick reports whether a publish to a queue would have to wait for long.
func (p *Port) Sick(id ident.Queue) bool {
	c := p.courier
	return c.holdups.of(id.Spool()).sick || p.Reaches(id) && (c.holdups.of(id).sick || slices.ContainsFunc(c.Catalog.Queue(id).InSync, func(node ident.Node) bool {
		member := c.Catalog.Member(node)
		return member.DiskFull || member.Health == catalog.Suspect
	}))
}

// Behind reports whether a queue's publishes wait for a disk that is busy, and will go on by themselves.
func (p *Port) Behind(id ident.Queue) bool { return p.courier.holdups.of(id).behind }

// Publish copies a message to the pipelines of some queues. Tag is the publisher's
// own, or 0. For a queue that is down, the publisher may be told before Publish returns.
func (p *Port) Publish(queues []ident.Queue, m message.Message, publisher Publisher, tag uint64) {
	if len(queues) > 1 && len(m) >= shareFrom {
		p.publish(queues, slices.Clone(m), shared, publisher, tag)
	} else {
		p.publish(queues, m, borrowed, publisher, tag)
	}
}

// PublishShared is Publish for a message whose memory never changes.
func (p *Port) PublishShared(queues []ident.Queue, m message.Message, publisher Publisher, tag uint64) {
	if len(m) >= shareFrom {
		p.publish(queues, m, shared, publisher, tag)
	} else {
		p.publish(queues, m, borrowed, publisher, tag)
	}
}

// PublishPooled is Publish for a message in a pooled buffer of its own. It reports whether it has kept that, to spare a large one a copy.
func (p *Port) PublishPooled(queues []ident.Queue, m message.Message, publisher Publisher, tag uint64) (kept bool) {
	if kept = len(queues) == 1 && len(m) > maxBatchSize; kept {
		p.publish(queues, m, given, publisher, tag)
	} else {
		p.Publish(queues, m, publisher, tag)
	}
	return kept
}

// A tenure says how long the courier may use a message's memory.
type tenure uint8

const (
	borrowed tenure = iota // for the call
	shared                 // for good, in any number of batches
	given                  // until it goes back to the pool
)

func (p *Port) publish(queues []ident.Queue, m message.Message, held tenure, publisher Publisher, tag uint64) {
	terms := publisher.Terms()
	persistent := m.Persistent() || terms.Durable
	for _, id := range queues {
		b := p.last
		if b == nil || p.lastQueue != id {
			b = p.open[id]
		}
		switch {
		case b != nil && held == borrowed && b.takes(len(m), persistent, terms.Transaction):
			b.data = buffer.Append(b.data, m)
		case p.Reaches(id) || p.mayDivert(id, terms):
			if b == nil {
				p.opened = append(p.opened, id)
			} else {
				p.usual.Note(p.loop.Now(), min(len(b.data), maxBatchSize))
			}
			b = p.begin(m, held)
			b.persistent, b.transaction, p.open[id] = persistent, terms.Transaction, b
			p.requests.Send(p.courier.shardOf(id), request{kind: toPublish, queue: id, batch: b})
		default:
			p.Count(id, meter.Fail, 1)
			publisher.Failed(tag, m, Down)
			continue
		}
		b.heavy, b.stamped, p.last, p.lastQueue = b.heavy || !terms.Light, b.stamped || m.Stamped(), b, id
		b.note(receipt{p, publisher, tag, 1, len(m), terms.MayHold})
	}
}

func (p *Port) begin(m message.Message, held tenure) *batch {
	b := spareBatches.Get().(*batch)
	b.data, b.shared = m, held == shared
	if held == borrowed {
		room := min(p.usual.Size(p.loop.Now()), maxRoomAhead-p.roomAhead)
		b.data, p.roomAhead = append(buffer.Get(max(room, len(m))), m...), p.roomAhead+room
	}
	return b
}

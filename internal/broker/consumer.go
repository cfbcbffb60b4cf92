package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// A consumerState only moves down this list.
type consumerState uint8

const (
	// consumerSubscribing: the queue's owner has yet to answer.
	consumerSubscribing consumerState = iota
	consumerActive
	// consumerCancelling: messages that are on their way are still delivered.
	consumerCancelling
)

// A consumer is a session's subscription to a queue.
type consumer struct {
	seat
	deliveries *Deliveries
	state      consumerState
	tag        string
	queue      ident.Queue
	// feeds has a place for each of the queue's parts, which is nil while the consumer does not reach that one.
	feeds []*feed
	// merge is nil unless the queue is partitioned.
	merge *merge
	// reader is nil unless it is a stream.
	reader *reader
	// linkCredit is nil unless the consumer is a link's.
	linkCredit *linkCredit

	arguments        field.Table
	priority         int64
	noAck, exclusive bool
	// revoked consumers have lost their permission or timed out, and get nothing that is still on its way.
	revoked bool
	// replyTo is the address of a direct reply consumer.
	replyTo []byte

	// granted is the credit of all its feeds.
	prefetch, unacked, granted int64

	timeout           time.Duration
	timer             *loop.Timer
	timedOut, overdue bool
}

// ReplyPrefix names the queue for direct reply-to, and begins the addresses of replies.
const ReplyPrefix = catalog.ReplyPrefix

// Subscribe adds a consumer. With an empty tag, the broker gives it one.
//
// Each consumer of ReplyPrefix gets an exclusive queue,
// so every node can route to it. That costs one change of the catalog for the consumer, and none for a request.
type Subscribe struct {
	Queue, Tag string
	// NoAck has each message settled as it is delivered.
	NoAck, Exclusive bool
	Arguments        field.Table
	// Chunked is nil unless the consumer reads a stream in chunks.
	Chunked *Chunked
	// Expressions are encoded filters for a stream, which filter.Compile takes.
	Expressions string

	forReplies bool
}

// Subscribed has the names that a Subscribe ended with.
type Subscribed struct{ Queue, Tag string }

func (r *Subscribe) attempt(c *call, answer func(Subscribed) error) error {
	d := &c.session.Deliveries
	if r.Queue == ReplyPrefix {
		return r.declareReplyQueue(c)
	}
	if err := c.rights.onQueue(read, clean(r.Queue)); err != nil && !r.forReplies {
		return err
	}
	if r.Tag == "" {
		r.Tag = c.shard.generateName("amq.ctag-")
	}
	if d.byTag[r.Tag] != nil {
		return refusal.Errorf(refusal.NotAllowed, "attempt to reuse consumer tag '%s'", r.Tag)
	}
	return c.withParts(clean(r.Queue), func(record *catalog.Queue, parts []part) error {
		c.charge(r.Arguments)
		c.charge(record.Arguments)
		priority, timeout, err := topology.ReadConsumer(r.Arguments, record)
		if err != nil {
			return err
		}
		k := &consumer{
			deliveries: d, tag: r.Tag, queue: record.ID, feeds: make([]*feed, 1),
			arguments: r.Arguments, priority: priority, noAck: r.NoAck, exclusive: r.Exclusive, timeout: c.shard.ConsumerTimeout,
		}
		if timeout != catalog.None {
			k.timeout = catalog.Milliseconds(timeout)
		}
		if r.forReplies {
			k.replyTo = []byte(record.Name)
		}
		if c.session.link != nil {
			k.linkCredit, k.prefetch = newLinkCredit(k), 1
		} else if !r.NoAck {
			k.prefetch = d.credit.prefetch
		}
		subscribe := func() error {
			k.subscribe(parts[0], c.order(), c.answered(parts[0].record, func(subscribed courier.Answer) error {
				if subscribed.Outcome == rpc.InUse {
					return refusal.Errorf(refusal.Forbidden, "%s in exclusive use", c.rights.queueText(record.Name))
				}
				return answer(Subscribed{record.Name, r.Tag})
			}))
			return nil
		}
		if !record.IsStream() && r.Chunked != nil {
			return c.notFound("stream " + c.rights.queueText(record.Name))
		} else if !record.IsStream() && r.Expressions != "" {
			return refusal.Errorf(refusal.Unsupported, "%s is no stream, and only those can be filtered", c.rights.queueText(record.Name))
		} else if !record.IsStream() {
			return subscribe()
		}
		start, err := r.newReader(c, k, record)
		if err != nil {
			return err
		}
		return k.reader.seek(c, parts[0], start, subscribe)
	})
}

func (r *Subscribe) declareReplyQueue(c *call) error {
	client := c.session.client
	if !r.NoAck {
		return refusal.Errorf(refusal.Invalid, "reply consumer cannot acknowledge")
	} else if c.session.Deliveries.forReplies != nil {
		return refusal.Errorf(refusal.Invalid, "reply consumer already set")
	}
	r.Queue, r.forReplies, client.hasExclusive = c.shard.generateName(ReplyPrefix+"."), true, true
	definition := catalog.Definition{Vhost: c.rights.vhost.Name, Name: r.Queue, AutoDelete: true, Exclusive: client.id}
	return c.propose(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}}, func(catalog.Outcome) error { return c.again() })
}

// subscribe begins with one part, which decides on exclusive use. The others follow its answer.
func (c *consumer) subscribe(first part, order courier.Order, done func(courier.Answer)) {
	d := c.deliveries
	if d.byTag == nil {
		d.byTag = map[string]*consumer{}
	}
	if d.byTag[c.tag] = c; c.replyTo != nil {
		d.forReplies = c
	}
	d.consumers.add(c)
	givenUp := false
	if c.followParts() {
		c.merge.watch()
		c.merge.beginElsewhere = func() {
			givenUp = true
			c.remove()
			done(courier.Answer{Outcome: rpc.Gone})
		}
	}
	c.addFeed(first, order, func(answer courier.Answer) {
		if givenUp {
			return
		} else if answer.Outcome != rpc.OK {
			c.remove()
		} else if c.state = consumerActive; d.session.state != sessionOpen {
			c.cancel(func() {})
		} else if c.followParts() {
			c.merge.connect()
		} else if c.reader != nil {
			d.credit.reviewConsumer(c)
		}
		done(answer)
		c.checkRight() // it may have changed since the subscription was sent
	})
	d.credit.grant()
}

// Cancel ends a consumer, if the session has one of that tag. What it holds stays the session's to settle.
type Cancel struct{ Tag string }

func (r Cancel) attempt(c *call, answer func(None) error) error {
	k := c.session.Deliveries.byTag[r.Tag]
	if k == nil {
		return answer(None{})
	}
	cancelled := then(c, answer)
	k.cancel(func() { cancelled(None{}) })
	return nil
}

// cancel calls done once the owners have answered and, if that ends an auto-delete queue, the queue is gone.
func (c *consumer) cancel(done func()) {
	c.retire()
	cancelled := afterAll(len(c.feeds)+1, func() {
		b := c.deliveries.session.shard
		c.remove()
		if record := b.Catalog.Queue(c.queue); record != nil && record.AutoDelete && c.merge != nil && !c.merge.othersRemain {
			b.DeleteAbandoned(record, rpc.Conditions{IfUnused: true, IfAbandoned: true}, done)
		} else {
			done()
		}
	})
	for _, f := range c.feeds {
		if f != nil {
			f.cancel(cancelled)
		} else {
			cancelled()
		}
	}
	cancelled()
}

// retire lets a new consumer take the tag of one that is on its way out.
func (c *consumer) retire() {
	d := c.deliveries
	if c.state = consumerCancelling; d.byTag[c.tag] == c {
		delete(d.byTag, c.tag)
	}
	if d.forReplies == c {
		d.forReplies = nil
	}
}

func (c *consumer) remove() {
	c.retire()
	c.deliveries.consumers.remove(c)
	for _, f := range c.feeds {
		if f != nil {
			f.remove()
		}
	}
}

// revoke cancels an active consumer against its will. A client that cannot be told so loses its session instead.
func (c *consumer) revoke(why error) {
	if s := c.deliveries.session; s.endpoint.Cancel(c.tag) {
		c.cancel(func() {})
	} else {
		s.fail(why)
	}
}

// checkRight cancels a consumer whose user may no longer read its queue.
func (c *consumer) checkRight() {
	client := c.deliveries.session.client
	record, rights := client.shard.Catalog.Queue(c.queue), &client.rights
	// Direct reply-to needs only access to the vhost.
	if c.state != consumerActive || record == nil || c.replyTo != nil && rights.permission != nil {
		return
	}
	if err := rights.onQueue(read, record.Name); err != nil {
		client.shard.Log.Warn("a consumer is cancelled, since its user has lost the permission", "consumer", c.tag, "client", client.transport.Peer().Remote, "reason", refusal.Of(err).Reason)
		c.revoked = true
		c.revoke(err)
	}
}

// end is for a consumer whose queue has gone, or is down.
func (c *consumer) end() {
	s := c.deliveries.session
	switch c.remove(); {
	case s.state != sessionOpen || s.endpoint.Cancel(c.tag) || s.link == nil:
	case s.shard.Catalog.Queue(c.queue) == nil:
		s.fail(refusal.Errorf(refusal.NotFound, "the queue has been deleted"))
	default:
		s.fail(refusal.Errorf(refusal.Down, "the queue is down, or has lost the messages that were delivered"))
	}
}

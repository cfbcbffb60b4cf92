package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
)

// IsOpen reports whether the client may still make requests.
func (c *Client) IsOpen() bool { return c.state == clientOpen }

// User is the name of who has logged in.
func (c *Client) User() string { return c.rights.user.Name }

// Vhost is the name of the one that the client has entered.
func (c *Client) Vhost() string { return c.rights.vhost.Name }

// Peer describes the client's connection.
func (c *Client) Peer() Peer { return c.transport.Peer() }

// Sessions counts the open ones.
func (c *Client) Sessions() (count int) {
	for s := range c.openSessions {
		if s.isChannel() {
			count++
		}
	}
	return count
}

func (c *Client) openSessions(yield func(*Session) bool) {
	for s := range c.sessions.all {
		if s.state == sessionOpen && !yield(s) {
			return
		}
	}
}

func (c *Client) consumerCount() (count int) {
	for s := range c.sessions.all {
		if count += s.Deliveries.consumers.count; s.Deliveries.forReplies != nil {
			count--
		}
	}
	return count
}

// ClientStatus is a client at one moment.
type ClientStatus struct {
	// OpenedAt is in Unix milliseconds.
	OpenedAt       int64
	Blocked        bool
	Backlog        int
	Received, Sent meter.Reading
}

// Status describes the client.
func (c *Client) Status() ClientStatus {
	now := c.shard.loop.Now()
	return ClientStatus{c.openedAt, c.blocking.blocked, c.transport.Backlog(), c.Input.bytes.Read(now), c.Output.bytes.Read(now)}
}

// SessionStatus is a session at one moment.
type SessionStatus struct {
	Number, Consumers        int
	Confirms, Transactional  bool
	Prefetch, SharedPrefetch int64
	// The counts are of messages. Uncommitted ones are published in an open transaction, and UncommittedAcks settled in one.
	Unacknowledged, Unconfirmed, Uncommitted, UncommittedAcks int
	Traffic                                                   meter.Readings
}

// SessionStatuses yields those of the open sessions.
func (c *Client) SessionStatuses(yield func(SessionStatus) bool) {
	links := map[*Session][]*Session{}
	for s := range c.openSessions {
		if s.link != nil {
			links[s.link.parent] = append(links[s.link.parent], s)
		}
	}
	for s := range c.openSessions {
		if !s.isChannel() {
			continue
		}
		d := &s.Deliveries
		status := SessionStatus{
			Number: s.Number, Confirms: s.Publisher.confirms.enabled || c.flows != nil, Transactional: s.tx != nil,
			Prefetch: d.credit.prefetch, SharedPrefetch: d.credit.pool, Traffic: s.traffic.Read(c.shard.loop.Now()),
		}
		for _, each := range append(links[s], s) {
			status.Consumers, status.Unconfirmed = status.Consumers+each.Deliveries.consumers.count, status.Unconfirmed+each.Publisher.Unconfirmed()
			for held := range each.Deliveries.unacked.All {
				status.Unacknowledged += held.ids.Len()
			}
		}
		if s.tx != nil {
			status.Uncommitted = len(s.tx.publishes)
			for _, settle := range s.tx.settles {
				status.UncommittedAcks += settle.ids.Len()
			}
		}
		if !yield(status) {
			return
		}
	}
}

// ConsumerStatus is a consumer at one moment.
type ConsumerStatus struct {
	Session int
	Tag     string
	// Subscription is how the Queue's owner knows the consumer.
	Queue            ident.Queue
	Subscription     uint64
	NoAck, Exclusive bool
	Prefetch         int64
	Timeout          time.Duration
	Arguments        field.Table
	// Reader is nil unless the queue is a stream.
	Reader *ReaderStatus
}

// ReaderStatus is a consumer's place in its stream.
type ReaderStatus struct {
	// Next is the offset from which it has yet to be sent messages.
	Next uint64
	// End is the offset after the stream's last message, as of the consumer's last delivery.
	End uint64
	// Consumed counts those that it has been sent.
	Consumed uint64
	// A Grouped consumer is Waiting while another of its group is the active one.
	Grouped, Waiting bool
	// Chunked consumers have a Number and Credit.
	Chunked        bool
	Number, Credit int
}

func (r *reader) status() *ReaderStatus {
	if r == nil {
		return nil
	}
	status := &ReaderStatus{Next: uint64(r.next), End: uint64(r.end), Consumed: r.consumed, Grouped: r.membership.Group != "", Waiting: r.paused && !r.hasTurn, Chunked: r.chunked != nil}
	if status.Chunked {
		status.Number, status.Credit = r.chunked.Number, r.chunked.Credit
	}
	return status
}

// number is how the owners of its queue know an active consumer, beside its node.
func (c *consumer) number() uint64 {
	if c.merge != nil {
		return c.merge.rank
	}
	return c.feeds[0].subscription.ID()
}

// ConsumerStatuses yields those of the active consumers, without the ones for direct replies.
func (c *Client) ConsumerStatuses(yield func(ConsumerStatus) bool) {
	for s := range c.openSessions {
		for k := range s.Deliveries.consumers.all {
			if k.state == consumerActive && k.replyTo == nil &&
				!yield(ConsumerStatus{s.Number, k.tag, k.queue, k.number(), k.noAck, k.exclusive, k.prefetch, k.timeout, k.arguments, k.reader.status()}) {
				return
			}
		}
	}
}

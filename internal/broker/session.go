package broker

import (
	"errors"

	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Endpoint is a protocol's end of a session.
type Endpoint interface {
	// Confirm gives the outcome of count publishes, of which the last has a number. They are numbered from 1 once confirms
	// are enabled. A count above one means that all earlier publishes have had theirs.
	Confirm(number uint64, count int, outcome Outcome)
	// Return lends a mandatory message that no queue took, or that one could not be given. It comes before the confirm.
	Return(message.Message)
	// Deliver lends consecutive messages for a consumer. It returns the bytes that it has added to the output.
	Deliver(consumer string, run Run) (size int)
	// Cancel says that the broker has ended a consumer. It reports false if the client cannot be told so.
	Cancel(consumer string) (told bool)
	// Resume says that the session may go on, after MustWait or MustYield.
	Resume()
	// Fail says why the broker closes the session.
	Fail(error)
	// Closed says that the session has let go of everything.
	Closed()
}

// A sessionState only moves down this list.
type sessionState uint8

const (
	sessionOpening sessionState = iota
	sessionOpen
	sessionClosing
	sessionClosed
)

// A Session is one sequence of a client's requests, publishes and settlements, which take effect in their order.
// While one request is under way, the protocol holds the session's next steps back.
type Session struct {
	seat
	// Number is the protocol's name for the session.
	Number   int
	client   *Client
	shard    *Shard
	endpoint Endpoint
	state    sessionState
	yielded  bool
	// A sole session is all that its client has. It is no channel, for any limit or count.
	sole bool
	// link is nil unless the session is one.
	link *link
	// awaited counts the answers that a closing session waits for.
	awaited int
	// traffic is nil until it has any.
	traffic *meter.Traffic

	Publisher  Publisher
	Deliveries Deliveries
	// tx is nil unless the session is transactional.
	tx *transaction
}

// NewSession makes a session. Open comes next.
func (c *Client) NewSession(number int, endpoint Endpoint) *Session {
	b := c.shard
	s := &Session{Number: number, client: c, shard: b, endpoint: endpoint}
	p, d := &s.Publisher, &s.Deliveries
	p.session, p.flush = s, b.loop.NewTask(p.Flush)
	d.session, d.records = s, b.Memory.Unacked.Open()
	d.credit.deliveries, d.credit.replenish = d, b.loop.NewTask(d.credit.grant)
	c.sessions.add(s)
	return s
}

// OpenSole returns the one session of a client whose protocol has no channels. It has confirms.
func (c *Client) OpenSole(endpoint Endpoint) *Session {
	s := c.NewSession(0, endpoint)
	s.state, s.sole = sessionOpen, true
	s.Publisher.confirms.enable()
	return s
}

// Open takes a place under the user's limit. Done may be called at once, and is not called if the session is closed first.
func (s *Session) Open(done func(error)) {
	c, quotas := s.client, &s.shard.quotas
	opened := func(why error) {
		switch user := c.rights.user; {
		case errors.Is(why, errReached):
			done(refusal.Errorf(refusal.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", user.Name, user.Limits[catalog.MaxChannels]))
		case why != nil:
			done(refusal.Errorf(refusal.NotAllowed, "the channel limit (%d) of user '%s' %v", user.Limits[catalog.MaxChannels], user.Name, why))
		default:
			s.state = sessionOpen
			c.churn(&s.shard.meters.churn.channelsOpened)
			done(nil)
		}
	}
	if quota := userChannels(c.rights.user.Name); c.internal || quotas.take(quota) {
		opened(nil)
	} else {
		quotas.await(s.shard.loop, quota, func() bool { return s.state == sessionOpening }, opened)
	}
}

func (s *Session) fail(why error) {
	s.endpoint.Fail(why)
	s.Close()
}

// Close cancels the consumers, and requeues what is unacknowledged. No request is answered any more. Endpoint.Closed
// follows once the settlements are committed, and the publishes are answered or known to be blocked.
func (s *Session) Close() {
	if s.state >= sessionClosing {
		return
	}
	if c := s.client; s.state == sessionOpen && !c.internal && s.isChannel() {
		s.shard.quotas.release(s.shard.loop, userChannels(c.rights.user.Name))
		c.churn(&s.shard.meters.churn.channelsClosed)
	}
	if s.link != nil {
		s.Deliveries.Withhold(0)
	}
	s.state, s.awaited = sessionClosing, 1
	if s.Publisher.dropDraft(); s.tx != nil {
		s.tx.rollBack()
	}
	var active []*consumer
	for c := range s.Deliveries.consumers.all {
		if c.state == consumerActive {
			c.state, active = consumerCancelling, append(active, c)
		}
	}
	s.letGo(active)
}

// letGo requeues only after the last cancel, or the messages could come straight back.
func (s *Session) letGo(consumers []*consumer) {
	for i, c := range consumers {
		if cancels := &s.shard.subscriptions; !cancels.allow(len(c.feeds)) {
			cancels.postpone(func() { s.letGo(consumers[i:]) })
			return
		}
		if s.Deliveries.consumers.has(c) {
			s.awaited++
			c.cancel(s.answered)
		}
	}
	s.Deliveries.Recover()
	s.deleteTemporary()
	s.answered()
}

// answered counts an answer to a closing session. After the last, it waits for the settlements to be committed.
func (s *Session) answered() {
	if s.awaited--; s.awaited > 0 {
		return
	}
	lines := s.Deliveries.lines.take()
	s.awaited = len(lines)
	for _, line := range lines {
		line.Barrier(func(rpc.Outcome) { s.answered() })
	}
	s.shard.loop.Later(s.endIfDone)
}

func (s *Session) endIfDone() {
	c := s.client
	if s.state != sessionClosing || s.awaited > 0 || s.Publisher.unanswered > 0 && !c.blocking.blocked && (s.link == nil || !s.link.stalled) {
		return
	}
	s.Publisher.Flush()
	s.state = sessionClosed
	c.sessions.remove(s)
	s.endpoint.Closed()
	c.endIfFinished()
}

package broker

import (
	"bytes"
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// linkWindow is the bytes that a link's credit lets it have unanswered, at the recent size of its messages.
	linkWindow = maxUnanswered / 2
	// Credit begins low, since that size is not known yet. It is never taken back: some clients would count below 0, and wrap round.
	firstLinkCredit, maxLinkCredit = 32, 32768
)

// A link is what a session has that is a link of AMQP 1.0: one publisher or one consumer, under credit.
// It waits for nothing that its parent's other links wait for.
type link struct {
	parent *Session
	// temporary, unless empty, is an exclusive queue that goes with the link.
	temporary string

	// unanswered is the bytes of its publishes, and usual those of a recent one.
	unanswered, usual int
	// A stalled link waits for a sick queue, until all of its publishes are answered.
	stalled bool
}

// NewLink returns an open session for a link. For every limit and count, it is a part of this one.
// It has confirms, and Endpoint.Resume says that Publisher.Credit may have grown.
func (s *Session) NewLink(endpoint Endpoint) *Session {
	child := s.client.NewSession(s.Number, endpoint)
	child.state, child.link = sessionOpen, &link{parent: s, usual: linkWindow / firstLinkCredit}
	child.Publisher.confirms.enable()
	return child
}

// isChannel reports whether the session is one for limits and counts.
func (s *Session) isChannel() bool { return !s.sole && s.link == nil }

// channel returns the session that a link is a part of, or else this one.
func (s *Session) channel() *Session {
	if s.link != nil {
		return s.link.parent
	}
	return s
}

// Credit is how many more messages a link should be allowed to send.
func (p *Publisher) Credit() int {
	l := p.session.link
	if l.unanswered >= linkWindow || l.stalled && !p.session.shard.Memory.Input.SickAdmits(l.usual) {
		return 0
	} else if l.unanswered == 0 {
		return min(max(linkWindow/l.usual, 1), maxLinkCredit)
	}
	return min((linkWindow-l.unanswered)/l.usual, maxLinkCredit)
}

// turnsAway reports whether a link's message is refused, because it would have to wait for a sick queue, and there is
// no room for that. Otherwise the credit that the link has left could stop its whole connection.
func (p *Publisher) turnsAway(d *draft, queues []ident.Queue) bool {
	l, b := p.session.link, p.session.shard
	return l.stalled && !d.settled && !b.Memory.Input.SickAdmits(len(d.message)) && slices.ContainsFunc(queues, b.Courier.Sick)
}

// Unconfirmed counts the publishes that await their outcome.
func (p *Publisher) Unconfirmed() (count int) {
	for _, publish := range p.confirms.window[p.confirms.start:] {
		if p.confirms.enabled && publish.queues > 0 {
			count++
		}
	}
	return count
}

// sent counts the bytes of one publish. The usual size rises at once, and falls slowly.
func (l *link) sent(size int) {
	l.usual = max(size, l.usual-l.usual/16)
	l.add(size)
}

func (l *link) add(size int) {
	if l.unanswered += size; l.stalled {
		l.parent.client.Input.stalled += size
		l.stalled = l.unanswered > 0
	}
}

// stall keeps the link's publishes from counting against the rest of its connection.
func (l *link) stall() {
	if in := &l.parent.client.Input; !l.stalled && l.unanswered > 0 {
		l.stalled, in.stalled = true, in.stalled+l.unanswered
		in.Review()
	}
}

// deleteTemporary is for a session that closes.
func (s *Session) deleteTemporary() {
	if s.link == nil || s.link.temporary == "" {
		return
	}
	if record := s.client.rights.vhost.Queue(s.link.temporary); record != nil && s.shard.Consensus.InTouch() {
		s.awaited++
		s.shard.deleteQueues([]ident.Queue{record.ID}, s.answered)
	}
}

// DeclareTemporary makes an exclusive queue that is deleted with its link. The result is its name, which begins with Prefix.
type DeclareTemporary struct {
	Prefix  string
	declare DeclareQueue
}

func (r *DeclareTemporary) attempt(c *call, answer func(string) error) error {
	if l := c.session.link; l.temporary == "" {
		l.temporary = c.shard.generateName(clean(r.Prefix))
		r.declare = DeclareQueue{Name: l.temporary, Exclusive: true, naming: topology.ByBroker}
	}
	return r.declare.attempt(c, func(status QueueStatus) error { return answer(status.Name) })
}

// EnsureQueue declares a queue unless there is one of that name, whatever that is like.
type EnsureQueue struct {
	Name    string
	Durable bool
}

func (r EnsureQueue) attempt(c *call, answer func(None) error) error {
	if err := c.rights.onQueue(configure, clean(r.Name)); err != nil {
		return err
	} else if c.rights.vhost.Queue(clean(r.Name)) != nil {
		return answer(None{})
	}
	return (&DeclareQueue{Name: r.Name, Durable: r.Durable}).attempt(c, func(QueueStatus) error { return answer(None{}) })
}

// A Target is where a message goes.
type Target struct {
	Exchange, Key []byte
	// With ToQueue, the exchange is the default one, and the key names a queue that has to exist.
	ToQueue bool
}

// As a request, a Target checks that the client could publish there.
func (t Target) attempt(c *call, answer func(None) error) error {
	name := string(t.Exchange)
	switch err, exchange := c.rights.onExchange(write, name), c.rights.vhost.Exchange(name); {
	case t.ToQueue && c.rights.vhost.Queue(string(t.Key)) == nil:
		return c.notFound(c.rights.queueText(string(t.Key)))
	case err != nil:
		return err
	case name != "" && exchange == nil:
		return c.notFound(c.rights.exchangeText(name))
	case exchange != nil && exchange.Internal:
		return c.rights.internal(name)
	default:
		return answer(None{})
	}
}

// CheckAMQP10 fails while some member could not store or deliver what that protocol brings.
func (b *Broker) CheckAMQP10() error {
	if b.Catalog.Spoken() < rpc.ExtendedProtocol {
		return refusal.Errorf(refusal.Unsupported, "AMQP 1.0 is refused, since %v", catalog.ErrUnspoken)
	}
	return nil
}

// Gather borrows a part of a message whose size is not known yet, and lends all that has come so far. Discard must follow in the end.
func (p *Publisher) Gather(part []byte) ([]byte, error) {
	in, d := &p.session.client.Input, &p.draft
	if err := p.checkSize(uint64(len(d.message) + len(part))); err != nil {
		return nil, err
	} else if size := len(d.message) + len(part); size > cap(d.message) {
		d.message = buffer.Resize(d.message, 2*size)
	}
	d.message, in.longest = append(d.message, part...), max(in.longest, len(d.message)+len(part))
	in.assembling += len(part)
	return d.message, p.checkUnfinished(len(part))
}

// Discard lets go of what has been gathered.
func (p *Publisher) Discard() { p.dropDraft() }

// PublishSections publishes an AMQP 1.0 message, which may be what has been gathered. Its sections are parsed, and have yet to be validated.
// A settled one gets no confirm, and no number.
func (p *Publisher) PublishSections(to *Target, encoded []byte, sections *message.Sections, settled bool) (err error) {
	b := p.session.shard
	if gathered := p.draft.message; len(gathered) > 0 {
		p.session.client.Input.assembling -= len(gathered)
		p.draft.message = nil
		defer buffer.Put(gathered)
	}
	size := len(encoded) - len(sections.Body)
	if b.Router.Charge(size / 4); size > b.MaxPropertiesSize {
		return refusal.Errorf(refusal.TooLarge, "the sections before the message's body take %d bytes, and may take %d", size, b.MaxPropertiesSize)
	} else if err := sections.Validate(); err != nil {
		return refusal.Errorf(refusal.Malformed, "the message is not valid AMQP 1.0: %v", err)
	} else if sections.Body == nil {
		return refusal.Errorf(refusal.Malformed, "message has no body")
	}
	h := &b.header
	if err = convert.Summarize(sections, &h.Properties); err != nil {
		return refusal.Errorf(refusal.Invalid, "%v", err)
	}
	user := h.Properties.UserID
	h.Properties.UserID = nil
	h.Encoded, h.Properties.UserID = h.Properties.Append(h.Encoded[:0]), user
	h.Exchange, h.Key, h.Size = to.Exchange, to.Key, uint64(len(encoded))
	// A requester may be gone at any time. Its reply is then unroutable, and the link goes on.
	h.amqp10, h.settled, h.toQueue = true, settled, to.ToQueue && !bytes.HasPrefix(to.Key, []byte(ReplyPrefix))
	if err = p.Begin(h); err != nil {
		return err
	}
	return p.Append(encoded)
}

// A FlowStatus is an AMQP 1.0 session at one moment, with the numbers that only its protocol knows.
type FlowStatus struct {
	Channel                                        int
	HandleMax, NextIncomingID, IncomingWindow      uint32
	NextOutgoingID, RemoteIncoming, RemoteOutgoing uint32
	Unsettled                                      int
	Incoming, Outgoing                             []LinkStatus
}

// A LinkStatus is one of its links.
type LinkStatus struct {
	Handle, DeliveryCount, Credit uint32
	Name                          string
	// Address is nil for the anonymous terminus. Queue is an outgoing link's.
	Address        *string
	Queue          string
	SettleMode     string
	MaxMessageSize uint64
	Unconfirmed    int
	Filters        []FilterStatus
}

// A FilterStatus is one of an outgoing link's filters.
type FilterStatus struct {
	Name              string
	Descriptor, Value any
}

// ListFlows gives the client a function that describes its sessions.
func (c *Client) ListFlows(flows func() []FlowStatus) { c.flows = flows }

// Flows is empty for a client of another protocol than AMQP 1.0.
func (c *Client) Flows() []FlowStatus {
	if c.flows == nil {
		return nil
	}
	return c.flows()
}

package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxTransaction bounds the publishes that wait for one commit.
const maxTransaction = 128 << 20

// A transaction holds a session's publishes and settlements back until the commit.
// As on RabbitMQ, it is not atomic: a commit that fails may have stored some.
type transaction struct {
	session   *Session
	publishes []pendingPublish
	settles   []pendingSettle
	// size is that of the publishes, and account has those that are being committed too.
	size    int
	account memory.Account

	// committed is set during a commit, which awaits the session's publishes and some barriers.
	committed func(error)
	// committing has yet to be published. That goes as fast as the queues answer, and ends if one does not.
	committing       []pendingPublish
	barriers         int
	failed, timedOut bool
	task             *loop.Task
}

type pendingPublish struct {
	draft
	at time.Time
}

func (d *draft) size() int { return len(d.message) + len(d.blindHeaders) + 4*messageCost }

// restamp has a message's expiration run from the commit.
func (p *pendingPublish) restamp(now time.Time) {
	if envelope, body := p.message.Unpack(); !envelope.Deadline.IsZero() {
		envelope.Deadline = envelope.Deadline.Add(now.Sub(p.at))
		p.message = append(message.Begin(nil, &envelope, len(body)), body...)
	}
}

type pendingSettle struct {
	delivery
	how Settlement
}

// EnableTransactions has the session's publishes and settlements wait for a Commit from now on.
func (s *Session) EnableTransactions() error {
	if s.Publisher.confirms.enabled {
		return refusal.Errorf(refusal.Invalid, "cannot switch from confirm to tx mode")
	}
	if s.tx == nil {
		s.tx = &transaction{session: s, account: s.shard.Memory.Transactions.Open()}
		s.tx.task = s.shard.loop.NewTask(s.tx.work)
	}
	return nil
}

var errNoTransaction = refusal.Errorf(refusal.Invalid, "channel is not transactional")

// RollBack forgets the transaction's publishes, and makes what it settled unacknowledged again.
func (s *Session) RollBack() error {
	if s.tx == nil {
		return errNoTransaction
	}
	s.tx.rollBack()
	return nil
}

func (tx *transaction) rollBack() {
	d := &tx.session.Deliveries
	for _, s := range tx.settles {
		d.unacked.restore(s.delivery)
	}
	d.charge()
	tx.account.Add(-tx.size)
	tx.session.client.Input.uncommitted.Add(-tx.size)
	tx.publishes, tx.settles, tx.size = nil, nil, 0
}

func (tx *transaction) add(d *draft) error {
	s, in, m, size := tx.session, &tx.session.client.Input, tx.session.shard.Memory, d.size()
	if limit := min(maxTransaction, m.Uncommitted.Size()); tx.size+size > limit {
		return refusal.Errorf(refusal.Invalid, "the transaction's messages take more than %d bytes; commit more often", limit)
	} else if !m.Uncommitted.Admits(tx.size+size, 0) || m.Uncommitted.Used() > m.Transactions.Size() {
		return refusal.Errorf(refusal.Invalid, "the node's open transactions take more than %d bytes; commit more often", m.Uncommitted.Size())
	}
	tx.size, in.unchecked = tx.size+size, in.unchecked+size
	tx.account.Add(size)
	in.uncommitted.Add(size)
	tx.publishes = append(tx.publishes, pendingPublish{draft{slices.Clone(d.message), d.mandatory, d.blindHeaders}, s.shard.loop.Now()})
	if m.Transactions.Used()-m.Uncommitted.Used() > m.Input.Size()/2 && in.sickQueue == 0 {
		in.setSick(s.Publisher.firstSick(d))
	}
	return nil
}

// Commit publishes the transaction's messages, and then makes its settlements.
type Commit struct{}

func (Commit) attempt(c *call, answer func(None) error) error {
	tx := c.session.tx
	if tx == nil {
		return errNoTransaction
	} else if slices.ContainsFunc(tx.settles, func(s pendingSettle) bool { return s.line == nil }) {
		return refusal.Errorf(refusal.Invalid, "the transaction settles a delivery that has timed out and been requeued")
	}
	c.session.client.Input.uncommitted.Add(-tx.size)
	tx.committing, tx.publishes, tx.size, tx.failed, tx.timedOut = tx.publishes, nil, 0, false, false
	tx.committed = then(c, func(err error) error {
		if err != nil {
			return err
		}
		return answer(None{})
	})
	tx.task.Schedule()
	return nil
}

func (tx *transaction) end(err error) {
	if committed := tx.committed; committed != nil {
		tx.committed = nil
		committed(err)
	}
}

// publish goes on though the client has gone, since that has asked for all of it.
func (tx *transaction) publish() {
	s, c := tx.session, tx.session.client
	// A client that has ended no longer follows the catalog by itself.
	abandoned := tx.timedOut || c.state >= clientEnded && c.rights.refresh() != nil
	for len(tx.committing) > 0 {
		if !abandoned && (c.pace.spreading() || s.shard.overworked()) {
			c.pace.yield(s)
			c.pace.goOnSoon()
			return
		} else if !abandoned && c.Input.unanswered > maxUnanswered {
			c.pace.yield(s)
			return
		}
		p := tx.committing[0]
		tx.committing[0], tx.committing = pendingPublish{}, tx.committing[1:]
		if tx.account.Add(-p.size()); abandoned {
			continue
		}
		p.restamp(s.shard.loop.Now())
		if _, err := s.Publisher.publish(&p.draft); err != nil {
			abandoned = true
			tx.end(err)
		}
	}
	tx.committing = nil
}

// work takes a commit's next step. Settlements wait for the publishes, so a failed commit loses no message that it was to pass on.
func (tx *transaction) work() {
	s := tx.session
	if len(tx.committing) > 0 {
		tx.publish()
	}
	switch {
	case tx.committed == nil || len(tx.committing) > 0 || s.Publisher.unanswered > 0 || tx.barriers > 0 || s.state != sessionOpen:
	case tx.failed:
		tx.end(refusal.Errorf(refusal.Invalid, "partial tx completion"))
	case len(tx.settles) == 0:
		tx.end(nil)
	default:
		var used lineSet
		for _, settle := range tx.settles {
			if s.Deliveries.settle(settle.delivery, settle.how); settle.line != nil {
				used.add(settle.line)
			}
		}
		lines := used.take()
		tx.settles, tx.barriers = nil, len(lines)
		for _, line := range lines {
			line.Barrier(func(outcome rpc.Outcome) {
				tx.failed = tx.failed || outcome != rpc.OK && !line.Deleted()
				tx.barriers--
				tx.task.Schedule()
			})
		}
		tx.task.Schedule()
	}
}

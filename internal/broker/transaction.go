package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxTransaction bounds the publishes that wait for one commit.
const maxTransaction = 128 << 20

// A transaction holds a session's publishes and settlements back until the commit.
type transaction struct {
	session   *Session
	publishes []pendingPublish
	settles   []pendingSettle
	// size is that of the publishes, and account has those that are being committed too.
	size    int
	account memory.Account

	commit commit
	task   *loop.Task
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
		s.tx.commit.tx, s.tx.task = s.tx, s.shard.loop.NewTask(s.tx.commit.work)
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
	tx.publishes = append(tx.publishes, pendingPublish{draft{message: slices.Clone(d.message), mandatory: d.mandatory, blindHeaders: d.blindHeaders}, s.shard.loop.Now()})
	if m.Transactions.Used()-m.Uncommitted.Used() > m.Input.Size()/2 && in.sickQueue == 0 {
		in.setSick(s.Publisher.firstSick(d))
	}
	return nil
}

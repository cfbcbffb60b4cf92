package gateway

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

// maxTransaction bounds the publishes that wait for one commit.
const maxTransaction = 128 << 20

// A transaction holds a channel's publishes and settles back until the commit.
// As on RabbitMQ, it is not atomic: a commit that fails may have stored some.
type transaction struct {
	publishes []pendingPublish
	settles   []pendingSettle
	size      int

	// committed is set during a commit, which awaits the channel's publishes and some barriers.
	committed func(struct{})
	// committing has yet to be published. That goes as fast as the queues answer, and ends if one does not.
	committing       []pendingPublish
	barriers         int
	failed, timedOut bool
	check            *loop.Task
}

type pendingPublish struct {
	message   message.Message
	routing   field.Table
	mandatory bool
	at        time.Time
}

func (p *pendingPublish) size() int { return len(p.message) + len(p.routing) + 4*messageCost }

// restamped has a message's expiration run from the commit.
func (p *pendingPublish) restamped(now time.Time) message.Message {
	envelope, body := p.message.Unpack()
	if envelope.Deadline.IsZero() {
		return p.message
	}
	envelope.Deadline = envelope.Deadline.Add(now.Sub(p.at))
	return append(message.Begin(nil, &envelope, len(body)), body...)
}

type pendingSettle struct {
	delivery
	how settlement
}

func (ch *channel) selectTx() *codec.Error {
	if ch.confirms.enabled {
		return codec.Errorf(codec.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if ch.tx == nil {
		ch.tx = &transaction{check: ch.gateway.loop.NewTask(ch.checkCommit)}
	}
	return ch.reply(false, &codec.TxSelectOk{})
}

func (ch *channel) postpone(m message.Message) *codec.Error {
	g, c, b, tx := ch.gateway, ch.conn, &ch.gateway.budget, ch.tx
	size := (&pendingPublish{message: m, routing: ch.routing}).size()
	if limit := min(maxTransaction, 2*b.limit); tx.size+size > limit {
		return codec.Errorf(codec.PreconditionFailed, "the transaction's messages take more than %d bytes; commit more often", limit)
	} else if b.transactions > 2*b.limit && tx.size+size > maxShare || b.transactions > 3*b.limit || b.transactions+b.committing > 4*b.limit {
		return codec.Errorf(codec.PreconditionFailed, "the node's open transactions take more than %d bytes; commit more often", 2*b.limit)
	}
	tx.size, c.uncommitted, b.transactions = tx.size+size, c.uncommitted+size, b.transactions+size
	tx.publishes = append(tx.publishes, pendingPublish{slices.Clone(m), slices.Clone(ch.routing), ch.mandatory, g.loop.Now()})
	if b.committing > b.limit/2 && c.sickQueue == 0 {
		c.setSick(ch.firstSick(m))
	}
	return nil
}

// awaitsCommits reports whether the connection's transactions may not grow until others' commits have been published.
// Those for sick queues stop sooner, and so leave room for the rest.
func (c *connection) awaitsCommits() bool {
	b := &c.gateway.budget
	if b.committing == 0 || c.uncommitted <= maxShare {
		return false
	}
	all := b.transactions + b.committing
	return all > 3*b.limit || c.sickQueue != 0 && all > 2*b.limit
}

func (ch *channel) endTx(commit bool) *codec.Error {
	tx := ch.tx
	switch {
	case tx == nil:
		return codec.Errorf(codec.PreconditionFailed, "channel is not transactional")
	case !commit:
		ch.rollBack()
		return ch.reply(false, &codec.TxRollbackOk{})
	case slices.ContainsFunc(tx.settles, func(s pendingSettle) bool { return s.line == nil }):
		return codec.Errorf(codec.PreconditionFailed, "the transaction settles a delivery that has timed out and been requeued")
	}
	settles := tx.settles
	ch.gateway.budget.committing += tx.size
	tx.committing, tx.settles, tx.failed, tx.timedOut = tx.publishes, nil, false, false
	ch.rollBack()
	// Acks wait for the publishes, so a failed commit loses no message that it was to pass on.
	tx.settles, tx.committed = settles, then(ch, func(struct{}) *codec.Error {
		if tx.failed {
			return codec.Errorf(codec.PreconditionFailed, "partial tx completion")
		}
		return ch.reply(false, &codec.TxCommitOk{})
	})
	tx.check.Schedule()
	return nil
}

// publishCommitted goes on though the client has gone, since that has asked for all of it.
func (ch *channel) publishCommitted() {
	g, tx := ch.gateway, ch.tx
	abandoned := tx.timedOut || ch.vhost() == nil
	for len(tx.committing) > 0 {
		if !abandoned && (ch.mustYield(true) || ch.conn.unanswered > maxUnanswered) {
			ch.yield()
			return
		}
		p := tx.committing[0]
		tx.committing[0], tx.committing = pendingPublish{}, tx.committing[1:]
		if g.budget.committing -= p.size(); abandoned {
			continue
		}
		ch.routing, ch.mandatory = p.routing, p.mandatory
		err := ch.publish(p.restamped(g.loop.Now()))
		if ch.routing, abandoned = nil, err != nil; abandoned && !ch.released {
			ch.waiting = false
			ch.fail(err, codec.TxCommitID)
		}
	}
	tx.committing = nil
}

func (ch *channel) checkCommit() {
	tx := ch.tx
	if len(tx.committing) > 0 {
		ch.publishCommitted()
	}
	if tx.committed == nil || len(tx.committing) > 0 || ch.unanswered > 0 || tx.barriers > 0 || ch.released {
		return
	}
	if len(tx.settles) == 0 || tx.failed {
		committed := tx.committed
		tx.committed = nil
		committed(struct{}{})
		return
	}
	lines := map[*courier.Line]struct{}{}
	for _, s := range tx.settles {
		if ch.settleDelivery(s.delivery, s.how); s.line != nil {
			lines[s.line] = struct{}{}
		}
	}
	tx.settles, tx.barriers = nil, len(lines)
	for line := range lines {
		line.Barrier(func(outcome rpc.Outcome) {
			tx.failed = tx.failed || outcome != rpc.OK && !line.Deleted()
			tx.barriers--
			tx.check.Schedule()
		})
	}
	tx.check.Schedule()
}

// rollBack forgets the publishes, and makes what was settled unacknowledged again.
func (ch *channel) rollBack() {
	tx := ch.tx
	if tx == nil {
		return
	}
	for _, s := range tx.settles {
		ch.unacked.restore(s.delivery)
	}
	ch.gateway.budget.transactions -= tx.size
	ch.conn.uncommitted -= tx.size
	ch.countRuns()
	tx.publishes, tx.settles, tx.size = nil, nil, 0
}

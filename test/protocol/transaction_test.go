package protocol_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) PublishesWaitForTheCommit(t *testing.T) {
	eachQueueType(t, func(t *testing.T, kind table) {
		first, second, observer := s.queueWith(t, kind), s.queue(t), s.open(t)
		channel := client.Dial(t, s.url).Transact()
		channel.Post("", first, "rolled back")
		harness.Check(t, channel.TxRollback())
		channel.Post("", first, "0", "1")
		channel.Post("", second, "2")
		channel.ExpectReady(first, 0)
		harness.Check(t, channel.TxCommit())
		observer.ExpectContents(second, "2")
		harness.Check(t, channel.TxCommit())
		channel.Post("", first, "never committed")
		harness.Check(t, channel.Close())
		observer.ExpectContents(first, "0", "1")
	})
}

func (s suite) RolledBackAckLeavesTheMessageUnacked(t *testing.T) {
	queue, channel := s.queue(t, "acked again", "left"), client.Dial(t, s.url).Transact()
	first, second := channel.Take(queue, "acked again"), channel.Take(queue, "left")
	harness.Check(t, second.Ack(true))
	harness.Check(t, channel.TxRollback())
	channel.ExpectReady(queue, 0)
	harness.Check(t, first.Ack(false))
	harness.Check(t, channel.TxCommit())
	harness.Check(t, second.Ack(false))
	harness.Check(t, channel.Close())
	s.open(t).Subscribe(queue).Expect("left")
}

func (s suite) RequeueAndRejectWaitForTheCommit(t *testing.T) {
	dead, channel := s.queue(t), client.Dial(t, s.url).Transact()
	queue := s.queueWith(t, deadTo(dead))
	s.open(t).Send("", queue, "requeued", "rejected")
	harness.Check(t, channel.Take(queue, "requeued").Reject(true))
	harness.Check(t, channel.Take(queue, "rejected").Reject(false))
	channel.ExpectReady(queue, 0)
	channel.ExpectReady(dead, 0)
	harness.Check(t, channel.TxCommit())
	channel.Subscribe(queue).Expect("requeued")
	channel.Subscribe(dead).Expect("rejected")
}

func (s suite) AckMakesRoomOnlyAtTheCommit(t *testing.T) {
	queue, channel := s.queue(t, "0", "1"), client.Dial(t, s.url).Transact()
	channel.Prefetch(1)
	consumer := channel.Subscribe(queue)
	harness.Check(t, consumer.Next().Ack(false))
	channel.ExpectReady(queue, 1)
	harness.Check(t, channel.TxCommit())
	consumer.Expect("1")
}

func (s suite) TagCannotBeSettledTwiceInATransaction(t *testing.T) {
	channel := client.Dial(t, s.url).Transact()
	held := channel.Take(s.queue(t, "body"), "body")
	harness.Check(t, held.Ack(false))
	channel.ExpectClose(held.Ack(false), codec.PreconditionFailed, "unknown delivery tag 1")
}

func (s suite) CommitReturnsAMandatoryMessage(t *testing.T) {
	channel := client.Dial(t, s.url).Transact()
	harness.Check(t, channel.Publish("", client.Name("missing"), true, false, client.Persistent("body")))
	harness.Check(t, channel.TxCommit())
	harness.Equal(t, "reason", harness.Await(t, "basic.return", channel.Returns).ReplyText, "NO_ROUTE")
}

func (s suite) CommitToAFullQueueFails(t *testing.T) {
	queue, channel := s.queueWith(t, table{"x-max-length": 1, "x-overflow": "reject-publish"}), client.Dial(t, s.url).Transact()
	channel.Post("", queue, "0", "1")
	channel.ExpectClose(channel.TxCommit(), codec.PreconditionFailed, "partial tx completion")
}

func (s suite) TransactionsAndConfirmsDoNotMix(t *testing.T) {
	confirming, transacting := s.open(t), client.Dial(t, s.url).Transact()
	confirming.ExpectClose(confirming.Tx(), codec.PreconditionFailed, "cannot switch from confirm to tx mode")
	transacting.ExpectClose(transacting.Confirm(false), codec.PreconditionFailed, "cannot switch from tx to confirm mode")
}

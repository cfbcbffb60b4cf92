package protocol_test

import (
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) FullQueueDropsItsHead(t *testing.T) {
	eachQueueType(t, func(t *testing.T, kind table) {
		for _, limit := range []table{{"x-max-length": 2}, {"x-max-length-bytes": 2, "x-overflow": "drop-head"}} {
			dead, channel := s.queue(t), s.open(t)
			queue := s.queueWith(t, kind, deadTo(dead), limit)
			channel.Send("", queue, client.Numbers(0, 5)...)
			client.ExpectDeaths(t, channel.Subscribe(dead).Expect("0", "1", "2")[0], client.Death(queue, "maxlen", 1))
			channel.ExpectContents(queue, "3", "4")
		}
	})
}

func (s suite) LimitsCountOnlyReadyBodies(t *testing.T) {
	queue, channel := s.queueWith(t, table{"x-max-length": 2, "x-max-length-bytes": 8}), s.open(t)
	channel.Send("", queue, "unacked")
	held := channel.Take(queue, "unacked")
	channel.SendAll("", queue, client.Headed("four", "header", "is not counted"), client.Persistent("more"))
	channel.ExpectReady(queue, 2)
	// Back at the head, it is the one too many.
	harness.Check(t, held.Reject(true))
	channel.ExpectContents(queue, "four", "more")
	channel.Send("", queue, "a", "too large for the queue")
	channel.ExpectContents(queue)
}

func (s suite) LengthZeroReachesOnlyAWaitingConsumer(t *testing.T) {
	queue, channel := s.queueWith(t, table{"x-max-length": 0}), s.open(t)
	channel.Send("", queue, "nobody waits")
	consumer := channel.Subscribe(queue)
	channel.Send("", queue, "somebody waits")
	consumer.Expect("somebody waits")
}

func (s suite) FullQueueRejectsUntilItHasRoom(t *testing.T) {
	for mode, letters := range map[string][]string{"reject-publish": {"0"}, "reject-publish-dlx": {"2", "0"}} {
		for _, limit := range []string{"x-max-length", "x-max-length-bytes"} {
			t.Run(mode+" "+limit, func(t *testing.T) {
				dead, channel := s.queue(t), s.open(t)
				queue := s.queueWith(t, deadTo(dead), table{limit: 2, "x-overflow": mode})
				channel.Send("", queue, "0", "1")
				channel.ExpectNack(queue, "2")
				harness.Check(t, channel.Take(queue, "0").Reject(false))
				channel.Send("", queue, "3")
				channel.ExpectContents(queue, "1", "3")
				if got := channel.Subscribe(dead).Expect(letters...); len(got) > 1 {
					client.ExpectDeaths(t, got[0], client.Death(queue, "maxlen", 1))
				}
			})
		}
	}
}

func (s suite) OneFullQueueNacksWhatOthersKeep(t *testing.T) {
	exchange, channel := s.exchange(t, "fanout"), s.open(t)
	roomy, full := s.boundQueue(t, exchange, ""), s.queueWith(t, table{"x-max-length": 1, "x-overflow": "reject-publish"})
	channel.Bind(full, exchange, "")
	channel.Send(exchange, "", "0")
	harness.Equal(t, "acked", channel.Offer(exchange, "", false, client.Persistent("1")), false)
	channel.Subscribe(roomy).Expect("0", "1")
	channel.ExpectContents(full, "0")
}

func (s suite) QuorumQueueAdmitsOneOverItsLimit(t *testing.T) {
	queue, channel := s.queueWith(t, quorum, table{"x-max-length": 2, "x-overflow": "reject-publish"}), s.open(t)
	channel.SendAll("", queue, client.Persistent("0"), client.Persistent("1"), client.Persistent("2"))
	// RabbitMQ tells the channel that the queue is full apart from the confirm.
	channel.AwaitReady(queue, 3)
	channel.ExpectNack(queue, "3")
	channel.ExpectContents(queue, "0", "1", "2")
}

func (s suite) HigherPriorityGoesFirstUpToTheMaximum(t *testing.T) {
	queue, channel := s.queueWith(t, table{"x-max-priority": 5}), s.open(t)
	channel.SendAll("", queue, client.Persistent("none"), client.Ranked("1a", 1), client.Ranked("5a", 5),
		client.Ranked("200", 200), client.Ranked("1b", 1), client.Ranked("5b", 5))
	harness.Equal(t, "priority", channel.ExpectContents(queue, "5a", "200", "5b", "1a", "1b", "none")[1].Priority, 200)
}

func (s suite) PrioritiesGoUpTo255AndOnlyWhereAskedFor(t *testing.T) {
	ranked, plain, channel := s.queueWith(t, table{"x-max-priority": 255}), s.queue(t), s.open(t)
	for _, queue := range []string{ranked, plain} {
		channel.SendAll("", queue, client.Ranked("127", 127), client.Ranked("254", 254), client.Ranked("255", 255))
	}
	channel.Subscribe(ranked).Expect("255", "254", "127")
	channel.Subscribe(plain).Expect("127", "254", "255")
}

func (s suite) RequeuedMessageKeepsItsPriority(t *testing.T) {
	queue, channel := s.queueWith(t, table{"x-max-priority": 5}), s.open(t)
	channel.SendAll("", queue, client.Ranked("low", 1), client.Ranked("held", 3), client.Ranked("peer", 3))
	held := channel.Take(queue, "held")
	channel.SendMessage("", queue, client.Ranked("high", 5))
	harness.Check(t, held.Reject(true))
	harness.Equal(t, "redelivered", client.Flags(channel.ExpectContents(queue, "high", "held", "peer", "low")), "-R--")
}

func (s suite) AckMultipleSpansPriorities(t *testing.T) {
	queue, channel := s.queueWith(t, table{"x-max-priority": 5}), s.open(t)
	channel.SendAll("", queue, client.Ranked("1", 1), client.Ranked("3", 3), client.Ranked("2", 2))
	harness.Check(t, channel.Subscribe(queue).Expect("3", "2", "1")[1].Ack(true))
	harness.Check(t, channel.Close())
	s.open(t).Subscribe(queue).Expect("1")
}

func (d departures) QuorumPrioritiesAreStrictUpTo31WithADefaultOf4(t *testing.T) {
	queue, channel := d.broker.queueWith(t, quorum), d.broker.open(t)
	channel.SendAll("", queue, client.Ranked("3", 3), client.Ranked("4a", 4), client.Persistent("none"), client.Ranked("4b", 4),
		client.Ranked("5", 5), client.Ranked("30", 30), client.Ranked("31", 31), client.Ranked("200", 200))
	channel.ExpectContents(queue, "31", "200", "30", "5", "4a", "none", "4b", "3")
}

func (d departures) QuorumQueueTakesAMaximumPriority(t *testing.T) {
	queue, channel := d.broker.queueWith(t, quorum, table{"x-max-priority": 100}), d.broker.open(t)
	channel.SendAll("", queue, client.Ranked("50", 50), client.Ranked("100", 100), client.Ranked("200", 200))
	channel.ExpectContents(queue, "100", "200", "50")
}

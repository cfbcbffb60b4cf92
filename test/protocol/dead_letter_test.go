package protocol_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// deadTo sends dead letters straight to a queue.
func deadTo(queue string) table {
	return table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func (s suite) DeadLetterTellsItsStory(t *testing.T) {
	eachQueueType(t, func(t *testing.T, kind table) {
		source, morgue, channel := s.exchange(t, "direct"), s.exchange(t, "direct"), s.open(t)
		queue, dead := s.queueWith(t, kind, table{"x-dead-letter-exchange": morgue}), s.boundQueue(t, morgue, "key")
		channel.Bind(queue, source, "key")
		message := client.Expiring("body", "600000")
		message.MessageId, message.Headers = "id", table{"mine": "kept", "CC": []any{"open"}, "BCC": []any{"secret"}}
		channel.SendMessage(source, "key", message)
		before := time.Now().Truncate(time.Second)
		harness.Check(t, channel.Take(queue, "body").Reject(false))

		letter := channel.Subscribe(dead).Expect("body")[0]
		harness.Equal(t, "exchange, key, id and expiration",
			[4]string{letter.Exchange, letter.RoutingKey, letter.MessageId, letter.Expiration}, [4]string{morgue, "key", "id", ""})
		harness.Equal(t, "redelivered", letter.Redelivered, false)
		death := client.ExpectDeaths(t, letter, merged(client.Death(queue, "rejected", 1),
			table{"exchange": source, "routing-keys": []any{"key", "open"}, "original-expiration": "600000"}))[0]
		if died, _ := death["time"].(time.Time); died.Before(before) || died.After(time.Now()) {
			t.Fatalf("time is %v, want one since %v", death["time"], before)
		}
		client.ExpectFields(t, letter.Headers, table{"mine": "kept", "BCC": nil,
			"x-first-death-queue": queue, "x-first-death-reason": "rejected", "x-first-death-exchange": source,
			"x-last-death-queue": queue, "x-last-death-reason": "rejected", "x-last-death-exchange": source})
	})
}

func (s suite) DeadLetterKeyReplacesAllKeys(t *testing.T) {
	morgue, channel := s.exchange(t, "direct"), s.open(t)
	dead, copied := s.boundQueue(t, morgue, "new"), s.boundQueue(t, morgue, "cc")
	for _, key := range []table{{"x-dead-letter-routing-key": "new"}, nil} {
		queue, body := s.queueWith(t, table{"x-dead-letter-exchange": morgue}, key), fmt.Sprint(len(key), " keys")
		channel.SendMessage("", queue, client.Headed(body, "CC", []any{"cc"}))
		harness.Check(t, channel.Take(queue, body).Nack(false, false))
	}
	letter := channel.Subscribe(dead).Expect("1 keys")[0]
	harness.Equal(t, "key", letter.RoutingKey, "new")
	channel.Subscribe(copied).Expect("0 keys")
}

func (s suite) DeadLetterKeyLeavesTheCCHeader(t *testing.T) {
	dead, channel := s.queue(t), s.open(t)
	queue, cc := s.queueWith(t, deadTo(dead)), []any{client.Name("missing")}
	channel.SendMessage("", queue, client.Headed("body", "CC", cc))
	harness.Check(t, channel.Take(queue, "body").Reject(false))
	client.ExpectFields(t, channel.Subscribe(dead).Next().Headers, table{"CC": cc})
}

func (s suite) RetryLoopCountsEachQueueAndReason(t *testing.T) {
	work, channel := s.queueName(t), s.open(t)
	wait := s.queueWith(t, deadTo(work), table{"x-message-ttl": 10})
	channel.Declare(client.Queue{Name: work, Durable: true, Arguments: deadTo(wait)})
	channel.Send("", work, "body")
	consumer := channel.Subscribe(work)
	for range 3 {
		harness.Check(t, consumer.Next().Reject(false))
	}
	letter := consumer.Next()
	client.ExpectDeaths(t, letter, client.Death(wait, "expired", 3), merged(client.Death(work, "rejected", 3), table{"original-expiration": nil}))
	client.ExpectFields(t, letter.Headers, table{"x-first-death-queue": work, "x-first-death-reason": "rejected",
		"x-last-death-queue": wait, "x-last-death-reason": "expired"})
}

func (s suite) RepublishedDeathsAreCountedAfresh(t *testing.T) {
	dead, channel := s.queue(t), s.open(t)
	queue, letters := s.queueWith(t, deadTo(dead)), channel.Subscribe(dead)
	var headers table
	for range 2 {
		channel.SendMessage("", queue, withHeaders("body", headers))
		harness.Check(t, channel.Take(queue, "body").Reject(false))
		letter := letters.Next()
		client.ExpectDeaths(t, letter, client.Death(queue, "rejected", 1))
		headers = letter.Headers
	}
}

func (s suite) CycleWithoutARejectionIsCutForTheRepeatedQueue(t *testing.T) {
	morgue, channel := s.exchange(t, "fanout"), s.open(t)
	queue := s.queueWith(t, table{"x-dead-letter-exchange": morgue, "x-message-ttl": 10})
	channel.Bind(queue, morgue, "")
	letters := channel.Subscribe(s.boundQueue(t, morgue, ""))
	// A letter that went round again would come before the next one.
	for _, body := range client.Numbers(0, 3) {
		channel.Send("", queue, body)
		letters.Expect(body)
	}
}

func (s suite) PurgeAndAMissingExchangeDropSilently(t *testing.T) {
	morgue, channel := s.exchangeName(t), s.open(t)
	queue := s.queueWith(t, table{"x-dead-letter-exchange": morgue})
	channel.Send("", queue, "no exchange", "purged")
	harness.Check(t, channel.Take(queue, "no exchange").Reject(false))
	channel.ExpectReady(queue, 1)
	s.outlive(t, "100")
	channel.DeclareExchange(client.Exchange{Name: morgue, Type: "fanout"})
	letters := channel.Subscribe(s.boundQueue(t, morgue, ""))
	harness.Check(t, client.Failure(channel.QueuePurge(queue, false)))
	channel.Send("", queue, "rejected")
	harness.Check(t, channel.Take(queue, "rejected").Reject(false))
	letters.Expect("rejected")
}

// Celery and NServiceBus build their delays like this.
func (s suite) AtLeastOnceLadder(t *testing.T) {
	end := s.queue(t)
	rung := table{"x-message-ttl": 20, "x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once"}
	lower := s.queueWith(t, quorum, rung, deadTo(end))
	upper, channel := s.queueWith(t, quorum, rung, deadTo(lower)), s.open(t)
	channel.Send("", upper, "body")
	client.ExpectDeaths(t, channel.Subscribe(end).Next(), client.Death(lower, "expired", 1), client.Death(upper, "expired", 1))
}

// expectDeliveryLimit returns a message in each way that counts, until it dies.
func (s suite) expectDeliveryLimit(t *testing.T, limit int64, arguments ...table) {
	dead := s.queue(t)
	queue := s.queueWith(t, merged(arguments...), deadTo(dead))
	s.open(t).Send("", queue, "poison")
	connection := client.Dial(t, s.url)
	for count := range limit + 1 {
		channel := connection.Open()
		consumer := channel.Subscribe(queue)
		delivery := consumer.Next()
		consumer.Cancel()
		want := table{"x-delivery-count": nil}
		if count > 0 {
			want["x-delivery-count"] = count
		}
		client.ExpectFields(t, delivery.Headers, want)
		switch count % 3 {
		case 0:
			harness.Check(t, delivery.Reject(true))
		case 1:
			harness.Check(t, delivery.Nack(false, true))
		default:
			harness.Check(t, channel.Close())
		}
	}
	channel := connection.Open()
	client.ExpectDeaths(t, channel.Subscribe(dead).Expect("poison")[0], client.Death(queue, "delivery_limit", 1))
	channel.ExpectContents(queue)
}

func (s suite) DeliveryLimit(t *testing.T) {
	for _, limit := range []int64{0, 2, 3} {
		s.expectDeliveryLimit(t, limit, quorum, table{"x-delivery-limit": limit})
	}
}

func (s suite) QuorumDeliveryLimitIs20ByDefault(t *testing.T) { s.expectDeliveryLimit(t, 20, quorum) }

func (d departures) ClassicQueueTakesADeliveryLimit(t *testing.T) {
	d.broker.expectDeliveryLimit(t, 3, table{"x-delivery-limit": 3})
}

func (s suite) WithoutADeliveryLimitOnlyQuorumQueuesCount(t *testing.T) {
	for queue, count := range map[string]any{s.queue(t): nil, s.queueWith(t, quorum, table{"x-delivery-limit": -1}): int64(25)} {
		channel := s.open(t)
		channel.Send("", queue, "body")
		consumer := channel.Subscribe(queue)
		for range 25 {
			harness.Check(t, consumer.Next().Reject(true))
		}
		client.ExpectFields(t, consumer.Next().Headers, table{"x-delivery-count": count})
	}
}

package protocol_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

var manualCredit = &amqp10.ReceiverOptions{Credit: -1}

func lettersTo(queue string) table {
	return table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func addressed(to, body string) *amqp10.Message {
	m := client.Durable(body)
	m.Properties = &properties{To: &to}
	return m
}

func expectOutcome[State amqp10.DeliveryState](t *testing.T, sender *client.Sender, m *amqp10.Message) State {
	t.Helper()
	got, err := sender.Outcome(m)
	harness.Check(t, err)
	state, ok := got.(State)
	if !ok {
		t.Fatalf("the outcome is %#v, want a %T", got, state)
	}
	return state
}

func (s suite) AMQP10AddressesOfBothVersionsLeadToTheirQueues(t *testing.T) {
	session, exchange, key := client.Begin(t, s.url), s.exchange(t, "direct"), client.Name("a/b c")
	queue, channel := s.boundQueue(t, exchange, key), s.open(t)
	channel.Bind(queue, exchange, "")
	channel.Bind(queue, "amq.topic", key)
	v1, v2 := strings.ReplaceAll(key, "/", "%2F"), strings.NewReplacer("/", "%2F", " ", "%20").Replace(key)
	for address, subject := range map[string]string{
		"/queues/" + queue: "", "/exchanges/" + exchange + "/" + v2: "", "/exchanges/" + exchange: "ignored",
		"/exchange/" + exchange + "/" + v1: "", "/exchange/" + exchange: key, "/topic/" + v1: "", "/amq/queue/" + queue: "", "/queue/" + queue: "", queue: "", "/queue": queue,
	} {
		m := client.Durable(address)
		m.Properties = &properties{Subject: &subject}
		session.Sender(address, nil).Store(m)
		channel.ExpectContents(queue, address)
	}
	for _, address := range []string{"/queues/" + queue, "/amq/queue/" + queue, "/queue/" + queue, queue} {
		channel.Send("", queue, address)
		receiver := session.Receiver(address, nil)
		receiver.Take(address)
		harness.Check(t, receiver.Close(session.Context))
	}
	for address, exchange := range map[string]string{"/exchange/" + exchange + "/" + v1: exchange, "/topic/" + v1: "amq.topic"} {
		receiver := session.Receiver(address, nil)
		channel.Send(exchange, key, address)
		receiver.Take(address)
	}
	made := s.queueName(t)
	session.Sender("/queue/"+made, &amqp10.SenderOptions{TargetDurability: amqp10.DurabilityConfiguration}).StoreBodies("made")
	channel.Declare(client.Queue{Name: made, Durable: true})
	channel.ExpectContents(made, "made")
}

func (s suite) AMQP10BadAddressesRefuseOnlyTheirLinks(t *testing.T) {
	session := client.Begin(t, s.url)
	for address, condition := range map[string]amqp10.ErrCond{
		"/queues/missing": amqp10.ErrCondNotFound, "/exchanges/missing/key": amqp10.ErrCondNotFound, "/amq/queue/missing": amqp10.ErrCondNotFound,
		"/queues/": amqp10.ErrCondInvalidField, "/exchanges/amq.default/q": amqp10.ErrCondInvalidField, "/exchanges/amq.direct/a/b": amqp10.ErrCondInvalidField,
		"/queues/%zz": amqp10.ErrCondInvalidField, "/unknown/kind": amqp10.ErrCondInvalidField,
	} {
		client.ExpectCondition(t, client.Failure(session.NewSender(session.Context, address, nil)), condition, "…")
	}
	client.ExpectCondition(t, client.Failure(session.NewReceiver(session.Context, "/queues/missing", nil)), amqp10.ErrCondNotFound, "no queue 'missing' in vhost '/'")
	client.ExpectCondition(t, client.Failure(session.NewReceiver(session.Context, "/exchanges/amq.direct/k", nil)), amqp10.ErrCondInvalidField, "…")
	locked := s.open(t).Declare(client.Queue{Exclusive: true})
	client.ExpectCondition(t, client.Failure(session.NewReceiver(session.Context, client.Address(locked), nil)), amqp10.ErrCondResourceLocked, "cannot obtain exclusive access…")
	session.Sender(client.Address(s.queue(t)), nil).StoreBodies("the session goes on")
}

func (s suite) AMQP10PublishesGetTheirOutcomes(t *testing.T) {
	session, queue := client.Begin(t, s.url), s.queueWith(t, table{"x-max-length": int32(1), "x-overflow": "reject-publish"})
	sender := session.Sender(client.Address(queue), nil)
	sender.StoreBodies("fits")
	expectOutcome[*amqp10.StateRejected](t, sender, client.Durable("too many"))
	expectOutcome[*amqp10.StateReleased](t, session.Sender("/exchanges/"+s.exchange(t, "direct")+"/nobody", nil), client.Durable("unroutable"))

	forged := client.Durable("forged")
	forged.Properties = &properties{UserID: []byte("other")}
	client.ExpectCondition(t, client.Failure(sender.Outcome(forged)), amqp10.ErrCondUnauthorizedAccess, "user_id property set to 'other' but authenticated user was 'guest'")
	s.open(t).ExpectContents(queue, "fits")
}

func (s suite) AMQP10AnonymousTerminusGoesByEachMessage(t *testing.T) {
	session, exchange, first := client.Begin(t, s.url), s.exchange(t, "direct"), s.queue(t)
	sender, second := session.Sender("", nil), s.boundQueue(t, exchange, "k")
	sender.Store(addressed(client.Address(first), "1"), addressed("/exchanges/"+exchange+"/k", "2"))
	expectOutcome[*amqp10.StateReleased](t, sender, addressed("/queues/missing", ""))
	for m, condition := range map[*amqp10.Message]amqp10.ErrCond{
		addressed("/exchanges/missing", ""): amqp10.ErrCondNotFound, addressed(first, ""): amqp10.ErrCondPreconditionFailed, client.Durable(""): amqp10.ErrCondPreconditionFailed,
	} {
		harness.Equal(t, "condition", expectOutcome[*amqp10.StateRejected](t, sender, m).Error.Condition, condition)
	}
	copied := addressed(client.Address(first), "3")
	copied.Annotations = annotations{"x-cc": []any{second}}
	sender.Store(copied)
	s.open(t).ExpectContents(first, "1", "3")
	s.open(t).ExpectContents(second, "2", "3")
}

func (s suite) AMQP10SettledMessagesNeedNoOutcome(t *testing.T) {
	session, queue := client.Begin(t, s.url), s.queue(t)
	sender, bodies := session.Sender(client.Address(queue), &amqp10.SenderOptions{SettlementMode: amqp10.SenderSettleModeMixed.Ptr()}), client.Numbers(0, 1000)
	for i, body := range bodies {
		harness.Check(t, sender.Send(session.Context, client.Durable(body), &amqp10.SendOptions{Settled: i%100 != 99}))
	}
	receiver := session.Receiver(client.Address(queue), &amqp10.ReceiverOptions{Credit: 10, RequestedSenderSettleMode: amqp10.SenderSettleModeSettled.Ptr()})
	receiver.Expect(bodies...)
	harness.Check(t, receiver.Close(session.Context))
	s.open(t).ExpectContents(queue)
}

func (s suite) AMQP10ConsumersHaveFourOutcomes(t *testing.T) {
	session, letters := client.Begin(t, s.url), s.queue(t)
	queue := s.queueWith(t, quorum, lettersTo(letters))
	session.Sender(client.Address(queue), nil).StoreBodies("retried", "rejected", "accepted")
	receiver := session.Receiver(client.Address(queue), &amqp10.ReceiverOptions{Credit: -1})
	next := func(body string, failures uint32, first bool) *amqp10.Message {
		t.Helper()
		harness.Check(t, receiver.IssueCredit(1))
		m := receiver.Expect(body)[0]
		harness.Equal(t, "header", *m.Header, amqp10.MessageHeader{Durable: true, Priority: 4, FirstAcquirer: first, DeliveryCount: failures})
		return m
	}
	modify := func(m *amqp10.Message, options amqp10.ModifyMessageOptions) {
		harness.Check(t, receiver.ModifyMessage(session.Context, m, &options))
	}
	harness.Check(t, receiver.ReleaseMessage(session.Context, next("retried", 0, true)))
	modify(next("retried", 0, false), amqp10.ModifyMessageOptions{DeliveryFailed: true, Annotations: annotations{"x-why": "busy", "x-tries": int64(1)}})
	m := next("retried", 1, false)
	expectSame(t, "annotations", []any{m.Annotations["x-why"], m.Annotations["x-tries"], m.Annotations["x-delivery-count"]}, []any{"busy", int64(1), int64(2)})
	modify(m, amqp10.ModifyMessageOptions{Annotations: annotations{"x-tries": int64(2)}})
	modify(next("retried", 1, false), amqp10.ModifyMessageOptions{DeliveryFailed: true, UndeliverableHere: true, Annotations: annotations{"x-why": "hopeless"}})

	letter := session.Receiver(client.Address(letters), &amqp10.ReceiverOptions{Credit: -1})
	harness.Check(t, letter.IssueCredit(1))
	m = letter.Take("retried")[0]
	expectSame(t, "a letter's annotations", []any{m.Annotations["x-why"], m.Annotations["x-tries"], m.Annotations["x-first-death-queue"], m.Header.DeliveryCount, m.Header.FirstAcquirer},
		[]any{"hopeless", int64(2), queue, uint32(2), false})

	harness.Check(t, receiver.RejectMessage(session.Context, next("rejected", 0, true), nil))
	harness.Check(t, receiver.AcceptMessage(session.Context, next("accepted", 0, true)))
	client.ExpectDeaths(t, s.open(t).Subscribe(letters).Expect("rejected")[0], client.Death(queue, "rejected", 1))
	harness.Check(t, receiver.Close(session.Context))
	s.open(t).ExpectContents(queue)
}

func (s suite) AMQP10EndingALinkOrItsSessionRequeues(t *testing.T) {
	queue := s.queue(t, "a", "b")
	for _, end := range []func(*client.Session, *client.Receiver) error{
		func(s *client.Session, r *client.Receiver) error { return r.Close(s.Context) },
		func(s *client.Session, _ *client.Receiver) error { return s.Close(s.Context) },
		func(s *client.Session, _ *client.Receiver) error { return s.Connection.Close() },
	} {
		session := client.Begin(t, s.url)
		receiver := session.Receiver(client.Address(queue), nil)
		receiver.Expect("a", "b")
		harness.Check(t, end(session, receiver))
		s.open(t).AwaitReady(queue, 2)
	}
}

func (s suite) AMQP10DrainGivesWhatThereIs(t *testing.T) {
	for _, arguments := range []table{nil, quorum} {
		session, queue := client.Begin(t, s.url), s.queueWith(t, arguments)
		receiver, sender := s.mustRead(t, queue), session.Sender(client.Address(queue), nil)
		expectSame(t, "from an empty queue", drain(t, receiver, 0, 10), []string(nil))
		// They are more than a consumer is sent before it has read some.
		bodies := client.Large(12, 50_000)
		sender.StoreBodies(bodies...)
		harness.Equal(t, "within the credit", slices.Equal(drain(t, receiver, 10, 5), bodies[:5]), true)
		harness.Equal(t, "the rest", slices.Equal(drain(t, receiver, 15, 100), bodies[5:]), true)
		sender.StoreBodies("later")
		s.open(t).ExpectContents(queue, "later")
	}
}

func (s suite) AMQP10AWaitingSingleConsumerDrainsNothing(t *testing.T) {
	session, queue := client.Begin(t, s.url), s.queueWith(t, table{"x-single-active-consumer": true})
	active, waiting := s.mustRead(t, queue), s.mustRead(t, queue)
	session.Sender(client.Address(queue), nil).StoreBodies("a")
	expectSame(t, "the waiting one's", drain(t, waiting, 0, 5), []string(nil))
	expectSame(t, "the active one's", drain(t, active, 0, 5), []string{"a"})
}

func (s suite) AMQP10ConsumersHavePriorities(t *testing.T) {
	session, queue := client.Begin(t, s.url), s.queue(t)
	session.Receiver(client.Address(queue), nil)
	preferred := session.Receiver(client.Address(queue), &amqp10.ReceiverOptions{Credit: 10, Properties: map[string]any{"rabbitmq:priority": int32(5)}})
	session.Sender(client.Address(queue), nil).StoreBodies("a", "b", "c")
	preferred.Expect("a", "b", "c")
}

func (s suite) AMQP10LargeMessagesSpanSmallFrames(t *testing.T) {
	session, err := client.TryBegin(t, s.url, &amqp10.ConnOptions{MaxFrameSize: 512})
	harness.Check(t, err)
	queue, bodies := s.queue(t), client.Large(3, 400_000)
	session.Sender(client.Address(queue), nil).StoreBodies(bodies...)
	session.Receiver(client.Address(queue), nil).Take(bodies...)
}

func (s suite) AMQP10LinksEndWithTheirQueue(t *testing.T) {
	session, queue := client.Begin(t, s.url), s.queueWith(t, quorum)
	receiver := session.Receiver(client.Address(queue), nil)
	harness.Check(t, client.Failure(s.open(t).QueueDelete(queue, false, false, false)))
	client.ExpectCondition(t, client.Failure(receiver.Receive(session.Context, nil)), amqp10.ErrCondResourceDeleted, "…")
}

func (s suite) AMQP10DynamicNodesGoWithTheirLinks(t *testing.T) {
	session, temporary := client.Begin(t, s.url), []string{"temporary-queue"}
	receiver := session.Receiver("", &amqp10.ReceiverOptions{Credit: 1, DynamicAddress: true, SourceCapabilities: temporary})
	client.Begin(t, s.url).Sender(receiver.Address(), nil).StoreBodies("to a source")
	receiver.Take("to a source")
	sender := session.Sender("", &amqp10.SenderOptions{DynamicAddress: true, TargetCapabilities: temporary})
	sender.StoreBodies("to a target")
	session.Receiver(sender.Address(), nil).Take("to a target")

	harness.Match(t, "address", receiver.Address(), "/queues/amq.dyn-…")
	harness.Check(t, receiver.Close(session.Context))
	harness.Check(t, sender.Close(session.Context))
	for _, address := range []string{receiver.Address(), sender.Address()} {
		client.ExpectCondition(t, client.Failure(session.NewSender(session.Context, address, nil)), amqp10.ErrCondNotFound, "…")
	}
}

func (s suite) AMQP10DirectRepliesCrossProtocols(t *testing.T) {
	session, requests, server := client.Begin(t, s.url), s.queue(t), s.open(t)
	replies := session.Receiver("", &amqp10.ReceiverOptions{
		Credit: 10, DynamicAddress: true, SourceCapabilities: []string{"rabbitmq:volatile-queue"},
		SourceExpiryPolicy: amqp10.ExpiryPolicyLinkDetach, RequestedSenderSettleMode: amqp10.SenderSettleModeSettled.Ptr(),
	})
	request := client.Durable("request")
	request.Properties = &properties{ReplyTo: new(replies.Address())}
	session.Sender(client.Address(requests), nil).Store(request)
	replyTo := server.ExpectContents(requests, "request")[0].ReplyTo
	harness.Match(t, "address", replyTo, "amq.rabbitmq.reply-to.…")
	server.Send("", replyTo, "from 0-9-1")
	replies.Expect("from 0-9-1")
	client.Begin(t, s.url).Sender("", nil).Store(addressed(replies.Address(), "from 1.0"))
	replies.Expect("from 1.0")

	caller := s.open(t)
	answers := caller.SubscribeWith(client.Subscription{Queue: "amq.rabbitmq.reply-to", AutoAck: true})
	caller.SendMessage("", requests, publishing{ReplyTo: "amq.rabbitmq.reply-to", Body: []byte("request")})
	session.Sender(*session.Receiver(client.Address(requests), nil).Take("request")[0].Properties.ReplyTo, nil).StoreBodies("answer")
	answers.Expect("answer")
}

func (s suite) AMQP10MessagesAreRoutedRankedAndExpire(t *testing.T) {
	session, channel, exchange := client.Begin(t, s.url), s.open(t), s.exchange(t, "headers")
	letters := s.queue(t)
	harness.Check(t, channel.QueueBind(letters, "", exchange, false, table{"x-match": "all-with-x", "kind": "order", "x-region": "eu"}))
	m := client.Durable("mortal")
	m.Header.TTL, m.ApplicationProperties, m.Annotations = time.Millisecond, map[string]any{"kind": "order"}, annotations{"x-region": "eu"}
	mortal := s.queueWith(t, table{"x-dead-letter-exchange": exchange})
	session.Sender(client.Address(mortal), nil).Store(m)
	letter := session.Receiver(client.Address(letters), nil).Take("mortal")[0]
	death := fmt.Sprint(letter.Annotations["x-opt-deaths"])
	for _, want := range []string{"queue:" + mortal, "reason:expired", "count:1", "ttl:1", "routing-keys:[" + mortal + "]", "first-time:20"} {
		harness.Match(t, "deaths", death, "…"+want+"…")
	}
	harness.Equal(t, "a letter's ttl", letter.Header.TTL, 0)
	m.ApplicationProperties["kind"] = "other"
	expectOutcome[*amqp10.StateReleased](t, session.Sender("/exchanges/"+exchange, nil), m)

	ranked := s.queueWith(t, table{"x-max-priority": int32(9)})
	for _, priority := range []uint8{1, 9, 0, 5} {
		m := client.Durable(fmt.Sprint(priority))
		m.Header.Priority = priority
		session.Sender(client.Address(ranked), nil).Store(m)
	}
	harness.Equal(t, "the lowest priority", session.Receiver(client.Address(ranked), nil).Take("9", "5", "1", "0")[3].Header.Priority, 0)
}

func (d departures) AMQP10MessagesAreDelayedDeduplicatedAndPartitioned(t *testing.T) {
	s := d.broker
	session, channel, queue := client.Begin(t, s.url), s.open(t), s.queueWith(t, table{"x-message-deduplication": true})
	exchange := channel.DeclareExchange(client.Exchange{Name: s.exchangeName(t), Type: "x-delayed-message", Arguments: table{"x-delayed-type": "fanout"}})
	channel.Bind(queue, exchange, "")
	keyed := func(body, key string, delay int64) *amqp10.Message {
		m := client.Durable(body)
		m.Annotations, m.ApplicationProperties = annotations{"x-deduplication-header": key, "x-delay": delay}, map[string]any{"customer": key}
		return m
	}
	session.Sender("/exchanges/"+exchange, nil).Store(keyed("late", "a", 1500), keyed("early", "b", 0), keyed("duplicate", "b", 0))
	expectSame(t, "a delay that is over", session.Receiver(client.Address(queue), nil).Expect("early", "late")[1].Annotations["x-delay"], int32(-1500))

	parted := s.queueWith(t, table{"x-partitions": int32(4), "x-partition-header": "customer", "x-single-active-consumer": true})
	receivers := []*frames{s.mustRead(t, parted), s.mustRead(t, parted)}
	sender, keys := session.Sender(client.Address(parted), nil), client.Numbers(0, 20)
	for _, key := range keys {
		sender.Store(keyed(key, key, 0))
		channel.SendMessage("", parted, client.Headed(key, "customer", key))
	}
	total := 0
	for _, receiver := range receivers {
		got := drain(t, receiver, 0, 100)
		for total += len(got); len(got) > 0; got = slices.DeleteFunc(slices.Clone(got), func(key string) bool { return key == got[0] }) {
			harness.Equal(t, "a key's messages from both protocols are in one part", slices.Contains(got[1:], got[0]), true)
		}
	}
	harness.Equal(t, "messages", total, 2*len(keys))
}

func (d departures) AMQP10AnnotationsOfOutcomesHoldOnAnyQueue(t *testing.T) {
	s := d.broker
	session, queue := client.Begin(t, s.url), s.queue(t, "a")
	receiver := session.Receiver(client.Address(queue), manualCredit)
	harness.Check(t, receiver.IssueCredit(1))
	harness.Check(t, receiver.ModifyMessage(session.Context, receiver.Next(), &amqp10.ModifyMessageOptions{DeliveryFailed: true, Annotations: annotations{"x-why": "busy"}}))
	client.ExpectFields(t, s.open(t).Subscribe(queue).Next().Headers, table{"x-why": "busy", "x-failed-delivery-count": int64(1)})

	// The count goes on in the next queue.
	letters := s.queue(t)
	queue = s.queueWith(t, lettersTo(letters))
	session.Sender(client.Address(queue), nil).StoreBodies("b")
	last := session.Receiver(client.Address(letters), nil)
	for _, receiver := range []*client.Receiver{session.Receiver(client.Address(queue), nil), last} {
		harness.Check(t, receiver.ModifyMessage(session.Context, receiver.Next(), &amqp10.ModifyMessageOptions{DeliveryFailed: true, UndeliverableHere: receiver != last}))
	}
	harness.Equal(t, "failed deliveries", last.Next().Header.DeliveryCount, 2)
}

func (d departures) AMQP10AMessageThatIsTooLargeForItsConsumerStays(t *testing.T) {
	s := d.broker
	session, large := client.Begin(t, s.url), strings.Repeat("x", 5000)
	queue := s.queue(t, "small", large, "behind")
	receiver := session.Receiver(client.Address(queue), &amqp10.ReceiverOptions{Credit: 10, MaxMessageSize: 1000, RequestedSenderSettleMode: amqp10.SenderSettleModeSettled.Ptr()})
	receiver.Expect("small")
	client.ExpectCondition(t, client.Failure(receiver.Receive(session.Context, nil)), amqp10.ErrCondMessageSizeExceeded, "message size…")
	s.open(t).ExpectContents(queue, large, "behind")
}

func (s suite) AMQP10AQuorumQueueCountsALostSessionAsAFailure(t *testing.T) {
	letters := s.queueWith(t, quorum)
	queue := s.queueWith(t, quorum, lettersTo(letters))
	s.open(t).Send("", queue, "a")
	first := client.Begin(t, s.url)
	first.Receiver(client.Address(queue), nil).Expect("a")
	harness.Check(t, first.Connection.Close())
	session := client.Begin(t, s.url)
	receiver := session.Receiver(client.Address(queue), nil)
	m := receiver.Next()
	harness.Equal(t, "failures", m.Header.DeliveryCount, 1)
	harness.Check(t, receiver.RejectMessage(session.Context, m, nil))
	harness.Equal(t, "failures of the letter", session.Receiver(client.Address(letters), nil).Next().Header.DeliveryCount, 2)
}

func (d departures) AMQP10AnnotationsLeaveAMessageFitForAFrame(t *testing.T) {
	s := d.broker
	for own, kept := range map[int]bool{0: true, 100_000: false} {
		session, queue := client.Begin(t, s.url), s.queue(t)
		s.open(t).SendMessage("", queue, client.Headed("a", "own", strings.Repeat("x", own)))
		receiver := session.Receiver(client.Address(queue), manualCredit)
		for _, name := range []string{"x-1", "x-2", "x-3"} {
			harness.Check(t, receiver.IssueCredit(1))
			change := &amqp10.ModifyMessageOptions{DeliveryFailed: true, Annotations: annotations{name: strings.Repeat("x", 60_000)}}
			harness.Check(t, receiver.ModifyMessage(session.Context, receiver.Next(), change))
		}
		headers := s.open(t).Subscribe(queue).Next().Headers
		expectSame(t, "headers", []any{headers["x-1"] != nil, headers["x-3"] != nil, headers["x-failed-delivery-count"]}, []any{false, kept, int64(3)})
	}
}

func (d departures) AMQP10AResponderOutlivesItsRequester(t *testing.T) {
	s := d.broker
	sender := client.Begin(t, s.url).Sender("", nil)
	state, err := sender.Outcome(addressed("/queues/amq.rabbitmq.reply-to.gone", "reply"))
	harness.Check(t, err)
	expectSame(t, "outcome", state, amqp10.DeliveryState(&amqp10.StateReleased{}))
	sender.Store(addressed(client.Address(s.queue(t)), "next"))
}

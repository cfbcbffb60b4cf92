package cluster_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// keyCount is enough for every part to have keys.
const keyCount = 60

// partitioned is a durable queue on three nodes, whose key is the header "key".
type partitioned struct {
	*harness.Cluster
	t    *testing.T
	name string
	// first is where its channel and its questions go.
	first   *harness.Node
	channel *client.Channel
}

func declarePartitioned(t *testing.T, cluster *harness.Cluster, parts int, arguments amqp091.Table) partitioned {
	t.Helper()
	all := amqp091.Table{"x-partitions": parts, "x-partition-header": "key"}
	maps.Copy(all, arguments)
	q := partitioned{Cluster: cluster, t: t, first: cluster.Node("n1")}
	q.channel = q.open("n1")
	q.name = q.channel.Declare(client.Queue{Name: client.Name("parts"), Durable: true, Arguments: all})
	return q
}

func (q partitioned) open(node string) *client.Channel { return client.Open(q.t, q.Node(node).URL()) }

func (q partitioned) parts() []schema.Queue { return q.first.Queue(q.name).Parts }

// readyByNode sums the parts of each owner.
func (q partitioned) readyByNode() map[string]int {
	ready := map[string]int{}
	for _, part := range q.parts() {
		ready[part.Node] += int(part.Ready)
	}
	return ready
}

// sendKeyed publishes some numbers, each with its remainder as the key.
func (q partitioned) sendKeyed(first, end int) {
	q.t.Helper()
	var confirmations []*amqp091.DeferredConfirmation
	for number := first; number < end; number++ {
		confirmation, err := q.channel.PublishWithDeferredConfirm("", q.name, false, false, client.Headed(strconv.Itoa(number), "key", number%keyCount))
		harness.Check(q.t, err)
		confirmations = append(confirmations, confirmation)
	}
	q.channel.ExpectAcks(confirmations)
}

func (q partitioned) setPolicy(definition string) {
	q.t.Helper()
	document := fmt.Sprintf(`{"pattern":"^%s$","definition":%s}`, q.name, definition)
	harness.Check(q.t, q.first.TryRequest(q.t.Context(), http.MethodPut, "/api/policies/%2F/"+q.name, document, nil))
}

func (q partitioned) run(pattern string, wantStatus int, arguments ...string) {
	q.t.Helper()
	output, status := q.first.Command(arguments...)
	harness.Match(q.t, "the output", output, pattern)
	harness.Equal(q.t, "the exit status", status, wantStatus)
}

func numberOf(t *testing.T, delivery amqp091.Delivery) int {
	t.Helper()
	number, err := strconv.Atoi(string(delivery.Body))
	harness.Check(t, err)
	return number
}

// expectKeyOrder requires each number from 0 to count once, and each key's in order.
func expectKeyOrder(t *testing.T, deliveries []amqp091.Delivery, count int) {
	t.Helper()
	harness.Equal(t, "the deliveries", len(deliveries), count)
	taken := make([]int, keyCount)
	for _, delivery := range deliveries {
		number := numberOf(t, delivery)
		harness.Equal(t, "the next of its key", number, taken[number%keyCount]*keyCount+number%keyCount)
		taken[number%keyCount]++
	}
}

func work(t *testing.T, consumer *client.Consumer, count int) (deliveries []amqp091.Delivery) {
	t.Helper()
	for range count {
		delivery := consumer.Next()
		harness.Check(t, delivery.Ack(false))
		deliveries = append(deliveries, delivery)
	}
	return deliveries
}

func TestPartitionedQueues(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	for _, c := range []struct {
		name      string
		parts     int
		arguments amqp091.Table
		check     func(*testing.T, partitioned)
	}{
		{"each key keeps its order", 6, nil, checkKeys},
		{"the routing key is the key, but for the default exchange", 3, nil, checkRoutingKeys},
		{"one prefetch covers all parts", 6, nil, checkPrefetch},
		{"no part starves", 3, nil, checkNoStarving},
		{"single active consumers share the parts", 6, amqp091.Table{"x-single-active-consumer": true}, checkSharing},
		{"it counts, gets, purges and deletes as one", 3, nil, checkAsOne},
		{"limits hold for each part", 3, nil, checkLimits},
		{"it takes dead letters", 3, nil, checkLettersIn},
		{"it goes with its last consumer", 3, nil, checkAutoDelete},
		{"a raise keeps each key's order", 2, amqp091.Table{"x-replication-factor": 2}, checkRaise},
		{"a raise keeps the order of dead letters", 2, amqp091.Table{"x-max-length": 5, "x-overflow": "reject-publish"}, checkLettersInRaise},
		{"it expires", 1, nil, checkExpiry},
		{"a plain queue gets parts", 1, nil, checkRaise},
		{"commands and metrics know it", 3, nil, checkCommands},
		{"bad arguments are refused", 3, nil, checkRefusals},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.check(t, declarePartitioned(t, cluster, c.parts, c.arguments))
		})
	}
}

func checkKeys(t *testing.T, q partitioned) {
	q.sendKeyed(0, 1200)
	owned := map[string]int{}
	for _, part := range q.parts() {
		if owned[part.Node]++; part.Ready == 0 {
			t.Errorf("part %d has none of the keys", part.Part)
		}
	}
	harness.Equal(t, "the parts of each node", fmt.Sprint(owned), "map[n1:2 n2:2 n3:2]")
	channel := q.open("n2")
	channel.Prefetch(10)
	expectKeyOrder(t, work(t, channel.Subscribe(q.name), 1200), 1200)
	q.first.AwaitDepth(q.name, 0, 0)
}

func checkRoutingKeys(t *testing.T, q partitioned) {
	for i, node := range q.Nodes {
		q.open(node.Name).Send("", q.name, client.Numbers(0, 10*(i+1))...)
	}
	harness.Equal(t, "messages without a key", fmt.Sprint(q.readyByNode()), "map[n1:10 n2:20 n3:30]")
	harness.Check(t, client.Failure(q.channel.QueuePurge(q.name, false)))

	q.channel.Bind(q.name, "amq.topic", q.name+".*")
	for _, node := range q.Nodes {
		q.open(node.Name).Send("amq.topic", q.name+".one", client.Numbers(0, 10)...)
	}
	harness.Equal(t, "messages with one key", fmt.Sprint(slices.Sorted(maps.Values(q.readyByNode()))), "[0 0 30]")
}

func checkPrefetch(t *testing.T, q partitioned) {
	q.sendKeyed(0, 120)
	for _, global := range []bool{false, true} {
		channel := q.open("n3")
		harness.Check(t, channel.Qos(4, 0, global))
		consumer := channel.Subscribe(q.name)
		held := []amqp091.Delivery{consumer.Next(), consumer.Next(), consumer.Next(), consumer.Next()}
		q.first.AwaitDepth(q.name, 116, 4)
		harness.Equal(t, "the consumers", channel.Inspect(q.name).Consumers, 1)
		harness.Check(t, held[0].Reject(true))
		consumer.Next()
		q.first.AwaitDepth(q.name, 116, 4)
		harness.Check(t, channel.Close())
		q.first.AwaitDepth(q.name, 120, 0)
	}
}

func checkNoStarving(t *testing.T, q partitioned) {
	q.channel.Send("", q.name, client.Numbers(0, 3000)...)
	q.open("n2").Send("", q.name, "n2")
	q.open("n3").Send("", q.name, "n3")
	q.channel.Prefetch(1)
	consumer := q.channel.Subscribe(q.name)
	harness.Equal(t, "the first message", string(work(t, consumer, 1)[0].Body), "0")
	for remote, count := 0, 1; remote < 2; count++ {
		if count == 3000 {
			t.Fatal("the other nodes' parts have had to wait for the local one")
		} else if strings.HasPrefix(string(work(t, consumer, 1)[0].Body), "n") {
			remote++
		}
	}
}

func checkSharing(t *testing.T, q partitioned) {
	awaitShares := func(want ...int) {
		t.Helper()
		q.first.AwaitQueue(q.name, fmt.Sprint("shares of ", want), func(queue schema.Queue) bool {
			var shares []int
			for _, consumer := range queue.ConsumerDetails {
				shares = append(shares, len(consumer.ActiveParts))
			}
			return slices.Equal(slices.Sorted(slices.Values(shares)), want)
		})
	}
	first := q.channel.Subscribe(q.name)
	awaitShares(6)
	q.sendKeyed(0, keyCount)
	var held []amqp091.Delivery
	for range keyCount {
		held = append(held, first.Next())
	}
	second, third := q.open("n2").Subscribe(q.name), q.open("n3").Subscribe(q.name)
	q.first.AwaitQueue(q.name, "three consumers at each part", func(queue schema.Queue) bool {
		return !slices.ContainsFunc(queue.Parts, func(part schema.Queue) bool { return part.Consumers != 3 })
	})
	q.sendKeyed(keyCount, 2*keyCount)
	awaitShares(0, 0, 6)
	harness.Equal(t, "what the new consumers got while the first had not settled", len(second.Deliveries)+len(third.Deliveries), 0)
	harness.Check(t, held[keyCount-1].Ack(true))
	awaitShares(2, 2, 2)
	q.first.AwaitDepth(q.name, 0, keyCount)
	harness.Check(t, second.Channel.Close())
	harness.Check(t, q.channel.Close())
	awaitShares(6)
	var numbers []int
	for _, delivery := range work(t, third, keyCount) {
		numbers = append(numbers, numberOf(t, delivery))
	}
	harness.Equal(t, "the second message of each key", fmt.Sprint(slices.Sorted(slices.Values(numbers))), fmt.Sprint(client.Numbers(keyCount, 2*keyCount)))
}

func checkAsOne(t *testing.T, q partitioned) {
	q.sendKeyed(0, 120)
	q.channel.ExpectReady(q.name, 120)
	deliveries := q.open("n2").Drain(q.name)
	expectKeyOrder(t, deliveries, 120)
	harness.Equal(t, "the count that came with the first", deliveries[0].MessageCount, 119)

	q.sendKeyed(0, 120)
	purged, err := q.channel.QueuePurge(q.name, false)
	harness.Check(t, err)
	harness.Equal(t, "the purged messages", purged, 120)

	q.open("n3").Send("", q.name, "last")
	channel := q.open("n1")
	channel.ExpectClose(client.Failure(channel.QueueDelete(q.name, false, true, false)), codec.PreconditionFailed, client.QueueText(q.name)+" not empty")
	consumer := q.open("n2").Subscribe(q.name)
	harness.Check(t, consumer.Expect("last")[0].Ack(false))
	channel = q.open("n1")
	channel.ExpectClose(client.Failure(channel.QueueDelete(q.name, true, false, false)), codec.PreconditionFailed, client.QueueText(q.name)+" in use")
	q.first.AwaitDepth(q.name, 0, 0)
	harness.Check(t, client.Failure(q.channel.QueueDelete(q.name, false, true, false)))
	consumer.ExpectCancel()
	q.channel.Connection.ExpectNoQueue(q.name)

	q = declarePartitioned(t, q.Cluster, 3, nil)
	q.sendKeyed(0, 120)
	deleted, err := q.channel.QueueDelete(q.name, false, false, false)
	harness.Check(t, err)
	harness.Equal(t, "the deleted messages", deleted, 120)
}

func checkLimits(t *testing.T, q partitioned) {
	letters := q.channel.Declare(client.Queue{Name: client.Name("letters"), Durable: true})
	q.setPolicy(fmt.Sprintf(`{"max-length":5,"dead-letter-exchange":"","dead-letter-routing-key":%q}`, letters))
	q.sendKeyed(0, 120)
	q.channel.AwaitReady(letters, 105)
	harness.Equal(t, "what is left", fmt.Sprint(q.readyByNode()), "map[n1:5 n2:5 n3:5]")
	for _, letter := range q.channel.Drain(letters) {
		client.ExpectDeaths(t, letter, client.Death(q.name, "maxlen", 1))
	}
}

func checkLettersIn(t *testing.T, q partitioned) {
	source := declarePartitioned(t, q.Cluster, 2, amqp091.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": q.name})
	source.sendKeyed(0, 600)
	expectKeyOrder(t, work(t, q.channel.Subscribe(q.name), 600), 600)
}

func checkAutoDelete(t *testing.T, q partitioned) {
	name := q.channel.Declare(client.Queue{Name: client.Name("brief"), Durable: true, AutoDelete: true, Arguments: amqp091.Table{"x-partitions": 3}})
	first, second := q.channel.Subscribe(name), q.open("n2").Subscribe(name)
	first.Cancel()
	q.open("n3").Send("", name, "still there")
	harness.Check(t, second.Expect("still there")[0].Ack(false))
	second.Cancel()
	q.channel.ExpectClose(q.channel.TryInspect(name), codec.NotFound, fmt.Sprintf("no queue '%s' in vhost '/'", name))
}

func checkExpiry(t *testing.T, q partitioned) {
	q.first.AwaitNoQueue(declarePartitioned(t, q.Cluster, 3, amqp091.Table{"x-expires": 100}).name)
}

// Most letters find the old parts full, and wait in their own queue through the raise.
func checkLettersInRaise(t *testing.T, q partitioned) {
	source := declarePartitioned(t, q.Cluster, 1, amqp091.Table{
		"x-queue-type": "quorum", "x-message-ttl": 0, "x-overflow": "reject-publish",
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": q.name, "x-dead-letter-strategy": "at-least-once",
	})
	source.sendKeyed(0, 2*keyCount)
	q.first.AwaitDepth(q.name, 10, 0)
	q.setPolicy(`{"partitions":6}`)
	source.sendKeyed(2*keyCount, 3*keyCount)
	q.first.AwaitQueue(q.name, "letters in the last part", func(queue schema.Queue) bool { return len(queue.Parts) == 6 && queue.Parts[5].Ready > 0 })
	expectKeyOrder(t, work(t, q.channel.Subscribe(q.name), 3*keyCount), 3*keyCount)
}

func checkRaise(t *testing.T, q partitioned) {
	q.sendKeyed(0, 600)
	channel := q.open("n2")
	channel.Prefetch(5)
	consumer := channel.Subscribe(q.name)
	deliveries := work(t, consumer, 10)
	q.setPolicy(`{"partitions":5}`)
	q.sendKeyed(600, 1200)
	if last := q.parts()[4]; !last.Waits || last.Ready == 0 {
		t.Errorf("the new part should keep its messages back: %+v", last)
	}
	expectKeyOrder(t, append(deliveries, work(t, consumer, 1190)...), 1200)

	q.setPolicy(`{"partitions":1}`)
	harness.Equal(t, "the parts after a policy that asks for fewer", len(q.parts()), 5)
}

func checkCommands(t *testing.T, q partitioned) {
	q.sendKeyed(0, 120)
	q.run(`…PART…NODE…STATE…1…running…2…running…3…running…`, 0, "queue", "show", q.name)
	q.run(`…is partitioned; name one of its parts, from 1 to 3…`, 1, "queue", "move", q.name, "--to", "n2")
	to := q.parts()[0].Node
	q.run(`…(part 3) runs on `+to+`…`, 0, "queue", "move", q.name, "--part", "3", "--to", to)
	harness.Equal(t, "the owner of the moved part", q.parts()[2].Node, to)
	harness.Equal(t, "the queue's rows in the list", len(slices.DeleteFunc(q.first.Queues(), func(queue schema.Queue) bool { return queue.Name != q.name })), 1)
	ready := 0.0
	for _, node := range q.Nodes {
		ready += node.Scrape("/metrics/per-object")[fmt.Sprintf(`rabbitmq_queue_messages_ready{queue="%s",vhost="/"}`, q.name)]
	}
	harness.Equal(t, "the metric, summed over the nodes", ready, 120)
	expectKeyOrder(t, q.channel.Drain(q.name), 120)
	q.run(`…has 4 parts, stored on n1, n2, n3…`, 0, "queue", "declare", client.Name("declared"), "--partitions", "4", "--partition-header", "customer")
}

func checkRefusals(_ *testing.T, q partitioned) {
	for text, queue := range map[string]client.Queue{
		"…x-partitions…256…":                {Name: "many", Durable: true, Arguments: amqp091.Table{"x-partitions": 257}},
		"…x-partitions…":                    {Name: "none", Durable: true, Arguments: amqp091.Table{"x-partitions": 0}},
		"…x-partition-header…it is empty…":  {Name: "empty", Durable: true, Arguments: amqp091.Table{"x-partition-header": ""}},
		"…an exclusive queue…has one part…": {Exclusive: true, Arguments: amqp091.Table{"x-partitions": 2}},
		"inequivalent arg 'x-partitions'…":  {Name: q.name, Durable: true, Arguments: amqp091.Table{"x-partitions": 4, "x-partition-header": "key"}},
	} {
		channel := q.open("n2")
		channel.ExpectClose(channel.TryDeclare(queue), codec.PreconditionFailed, text)
	}
}

func TestAPartThatIsDownLeavesTheOthersWorking(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	q, pair := declarePartitioned(t, cluster, 3, nil), declarePartitioned(t, cluster, 3, amqp091.Table{"x-replication-factor": 2})
	pair.sendKeyed(0, 600)
	victim := q.Node("n3")
	q.open("n3").Send("", q.name, "before")
	victim.Kill()

	q.channel.Send("", q.name, "here")
	q.open("n2").Send("", q.name, "there")
	q.first.AwaitState(victim, "lost")
	consumer := q.channel.Subscribe(q.name)
	got := work(t, consumer, 2)
	harness.Equal(t, "the deliveries", fmt.Sprint(slices.Sorted(slices.Values([]string{string(got[0].Body), string(got[1].Body)}))), "[here there]")
	harness.Equal(t, "the state", q.first.Queue(q.name).State, schema.QueuePartial)
	refused := 0
	for key := range keyCount {
		if q.channel.Offer("", q.name, false, client.Headed("keyed", "key", key)) {
			work(t, consumer, 1)
		} else {
			refused++
		}
	}
	if refused == 0 || refused > keyCount/2 {
		t.Errorf("%d of %d keys were refused, with one of three parts down", refused, keyCount)
	}
	channel := q.open("n2")
	channel.ExpectClose(client.Failure(channel.QueuePurge(q.name, false)), codec.NotFound, client.DownText(q.name, "n3"))

	pair.sendKeyed(600, 1200)
	expectKeyOrder(t, work(t, pair.channel.Subscribe(pair.name), 1200), 1200)

	victim.Start()
	consumer.Expect("before")
}

// frozenFirstPart declares a queue whose first part is on n3, with one message in n1's part, and freezes n3.
func frozenFirstPart(t *testing.T, queue client.Queue, before func(partitioned)) partitioned {
	t.Helper()
	cluster := harness.StartCluster(t, 3)
	q := partitioned{Cluster: cluster, t: t, first: cluster.Node("n1")}
	queue.Name, queue.Durable = "parts", true
	maps.Copy(queue.Arguments, amqp091.Table{"x-partitions": 3, "x-queue-leader-locator": "client-local"})
	declaring := q.open("n3")
	q.channel, q.name = q.open("n1"), declaring.Declare(queue)
	declaring.Connection.Finish()
	q.channel.Send("", q.name, "kept")
	before(q)
	q.Node("n3").Freeze()
	return q
}

func TestAQueueInUseOutlivesTheAbsenceOfItsFirstPart(t *testing.T) {
	t.Parallel()
	t.Run("auto-delete", func(t *testing.T) {
		t.Parallel()
		var old *client.Consumer
		q := frozenFirstPart(t, client.Queue{AutoDelete: true, Arguments: amqp091.Table{}}, func(q partitioned) {
			old = q.channel.Subscribe(q.name)
			work(t, old, 1)
		})
		// The consume begins at the frozen part, and must go on at another before that one counts as lost.
		consumer := q.open("n2").Subscribe(q.name)
		harness.Equal(t, "the frozen node is lost", q.first.Members()["n3"].State == "lost", false)
		old.Cancel()
		q.Node("n3").Thaw()
		q.first.AwaitState(q.Node("n3"), "running")
		q.open("n3").Send("", q.name, "after")
		harness.Check(t, consumer.Expect("after")[0].Ack(false))
		consumer.Cancel()
		q.first.AwaitNoQueue(q.name)
	})
	t.Run("x-expires", func(t *testing.T) {
		t.Parallel()
		const expiry = 3 * time.Second
		q := frozenFirstPart(t, client.Queue{Arguments: amqp091.Table{"x-expires": expiry.Milliseconds()}}, func(partitioned) {})
		q.first.AwaitState(q.Node("n3"), "suspect")
		// The first part's time runs out while it is frozen, and the others are in use.
		use := func(length time.Duration) {
			for began := time.Now(); time.Since(began) < length; time.Sleep(expiry / 30) {
				q.channel.ExpectReady(q.name, 1)
			}
		}
		use(expiry)
		q.Node("n3").Thaw()
		use(expiry / 3)
		q.first.AwaitNoQueue(q.name)
	})
}

package replication_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// setPolicy gives a definition to the queues whose names begin with "orders". An empty one deletes the policy.
func setPolicy(t *testing.T, node *harness.Node, definition string) {
	t.Helper()
	method, body := http.MethodPut, `{"pattern":"^orders","apply-to":"queues","definition":{`+definition+`}}`
	if definition == "" {
		method, body = http.MethodDelete, ""
	}
	request, err := http.NewRequestWithContext(t.Context(), method, "http://guest:guest@"+node.HTTPAddress+"/api/policies/%2F/orders", strings.NewReader(body))
	harness.Check(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // the node may be restarted before the next
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	if response.StatusCode != http.StatusCreated && response.StatusCode != http.StatusNoContent {
		t.Fatalf("the policy {%s} was answered with %s", definition, response.Status)
	}
}

// awaitExactly is awaitInSync for a queue that is to have no other copies.
func (r *replicated) awaitExactly(count int) []*harness.Node {
	r.observer.AwaitQueue(r.name, fmt.Sprintf("%d copies and no more", count), func(queue schema.Queue) bool {
		return hasCopies(queue, count) && len(queue.Members) == count
	})
	return r.awaitInSync(count)
}

// sendMixed makes every third message persistent.
func sendMixed(t *testing.T, channel *client.Channel, queue string, bodies []string) {
	t.Helper()
	var confirmations []*amqp091.DeferredConfirmation
	for i, body := range bodies {
		message := client.Persistent(body)
		if i%3 != 0 {
			message.DeliveryMode = amqp091.Transient
		}
		confirmation, err := channel.PublishWithDeferredConfirm("", queue, false, false, message)
		harness.Check(t, err)
		confirmations = append(confirmations, confirmation)
	}
	channel.ExpectAcks(confirmations)
}

func TestFactorRisesAndFallsUnderLoad(t *testing.T) {
	t.Parallel()
	for name, format := range map[string]string{"replication-factor": `"replication-factor":%d`, "ha-mode": `"ha-mode":"exactly","ha-params":%d`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, 3)
			owner := cluster.Follower()
			others := cluster.Others(owner)
			busy, waiting := declareOn(t, cluster, owner, "orders", nil), declareOn(t, cluster, owner, "orders-waiting", nil)
			channel, backlog := client.Open(t, others[0].URL()), client.Large(500, 4<<10)
			flow := traffic.StartMixed(t, busy.name, others[0].URL(), others[1].URL())
			// The second raise finds transient messages that came after the queue was relaxed.
			for step, copies := range []int{3, 2, 1, 2, 1} {
				sendMixed(t, channel, waiting.name, backlog[step*100:][:100])
				setPolicy(t, others[step%2], fmt.Sprintf(format, copies))
				busy.awaitExactly(copies)
				waiting.awaitExactly(copies)
				flow.AwaitProgress()
			}
			flow.FinishUndisturbed()
			flow.ExpectNoRedelivery()
			flagged := func(delivery amqp091.Delivery) bool { return delivery.Redelivered }
			harness.Equal(t, "flags in the backlog", slices.ContainsFunc(channel.ExpectContents(waiting.name, backlog...), flagged), false)
		})
	}
}

func TestAfterARaiseTheOldOwnersLossCostsNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, noRepair...)
	owner := cluster.Follower()
	gateway := cluster.Others(owner)[0]
	busy, waiting := declareOn(t, cluster, owner, "orders", nil), declareOn(t, cluster, owner, "orders-waiting", nil)
	channel, backlog := client.Open(t, gateway.URL()), client.Large(300, 4<<10)
	sendMixed(t, channel, waiting.name, backlog)
	// A transient message that went out before the raise must not come again as new.
	harness.Check(t, channel.Take(waiting.name, backlog[0]).Ack(false))
	harness.Check(t, channel.Take(waiting.name, backlog[1]).Nack(false, true))
	flow := traffic.StartMixed(t, busy.name, gateway.URL(), gateway.URL())

	setPolicy(t, gateway, `"ha-mode":"all"`)
	busy.awaitExactly(3)
	waiting.awaitExactly(3)
	owner.Kill()
	flow.FinishUndisturbed()
	harness.Equal(t, "flag of the requeued message", channel.ExpectContents(waiting.name, backlog[1:]...)[0].Redelivered, true)
}

func TestLoweringFreesTheDroppedCopiesSpace(t *testing.T) {
	t.Parallel()
	// The backlog is more than a node keeps in memory. The slack is the journal's working files.
	const count, size, slack = 192, 256 << 10, 24 << 20
	cluster := harness.StartCluster(t, 2)
	owner, other := cluster.Nodes[0], cluster.Nodes[1]
	queue, empty := declareOn(t, cluster, owner, "orders", nil), other.DiskUsage()
	backlog := client.Large(count, size)
	sendMixed(t, client.Open(t, owner.URL()), queue.name, backlog)
	setPolicy(t, owner, `"replication-factor":2`)
	queue.awaitExactly(2)
	if used := other.DiskUsage(); used < count*size {
		t.Fatalf("%d bytes on disk cannot hold a backlog of %d", used, count*size)
	}

	setPolicy(t, owner, "")
	dropped := cluster.Others(queue.awaitExactly(1)...)[0]
	harness.Eventually(t, func() error {
		if used := dropped.DiskUsage(); used > empty+slack {
			return fmt.Errorf("%d bytes are in use with no copy left, against %d at first", used, empty)
		}
		return nil
	})
	client.Open(t, dropped.URL()).ExpectContents(queue.name, backlog...)
}

func TestPolicysMinimumGatesPublishes(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, slices.Concat(noRepair, []string{"--owner-timeout", "3s"})...)
	queue := newPair(t, cluster, cluster.Leader(), factor(2))
	channel := client.Open(t, queue.gateway.URL())
	queue.backup.Kill()
	queue.awaitInSync(1, queue.backup)
	channel.Send("", queue.name, "before")

	setPolicy(t, queue.gateway, `"min-copies":2`)
	harness.Equal(t, "acked on one copy", channel.Offer("", queue.name, false, client.Persistent("refused")), false)
	channel.Take(queue.name, "before")
	waiting := channel.Post("", queue.name, "released")
	setPolicy(t, queue.gateway, "")
	channel.ExpectAcks(waiting)
}

func TestPolicysLocatorPlacesNewQueues(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	node := cluster.Follower()
	channel := client.Open(t, node.URL())
	declare := func(count int, arguments amqp091.Table) string {
		var owners []*harness.Node
		for range count {
			name := channel.Declare(client.Queue{Name: client.Name("orders"), Durable: true, Arguments: arguments})
			owners = append(owners, cluster.Node(node.Queue(name).Node))
		}
		return names(owners)
	}
	setPolicy(t, node, `"queue-leader-locator":"client-local"`)
	harness.Equal(t, "owners", declare(2, nil), node.Name+" "+node.Name)
	setPolicy(t, node, `"queue-master-locator":"min-masters"`)
	harness.Equal(t, "owners", declare(2, client.Locator("client-local")), names(cluster.Others(node)))
}

func TestPoliciesSurviveAFailoverAndARestart(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, noRepair...)
	owner := cluster.Leader()
	queue := declareOn(t, cluster, owner, "orders", nil)
	queue.observer = cluster.Others(owner)[0]
	sendMixed(t, client.Open(t, queue.observer.URL()), queue.name, client.Numbers(0, 3))
	setPolicy(t, owner, `"replication-factor":3,"max-length":3,"overflow":"reject-publish"`)
	queue.awaitExactly(3)

	owner.Kill()
	queue.awaitInSync(2, owner)
	client.Open(t, queue.observer.URL()).ExpectNack(queue.name, "after the failover")

	harness.KillAll(cluster.Others(owner)...)
	cluster.Start()
	queue.awaitExactly(3)
	channel := client.Open(t, owner.URL())
	channel.ExpectNack(queue.name, "after the restart")
	channel.ExpectContents(queue.name, client.Numbers(0, 3)...)
	expectCopies(t, declareOn(t, cluster, owner, "orders-later", nil), 3)
}

func TestDeadLetteringComesChangesAndGoesOnALiveQueue(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	channel := client.Open(t, queue.gateway.URL())
	for _, target := range []string{"first", "second"} {
		channel.Declare(client.Queue{Name: target, Durable: true, Arguments: factor(3)})
	}
	channel.Send("", queue.name, client.Numbers(0, 5)...)
	// All are delivered before there is any policy.
	held := channel.Subscribe(queue.name).Expect(client.Numbers(0, 5)...)
	reject := func(number int) {
		t.Helper()
		harness.Check(t, held[number].Reject(false))
		queue.observer.AwaitDepth(queue.name, 0, uint64(len(held)-number-1))
	}
	expectLetter := func(target, body string) {
		t.Helper()
		channel.AwaitReady(target, 1)
		client.ExpectDeaths(t, channel.ExpectContents(target, body)[0], client.Death(queue.name, "rejected", 1))
	}
	const sendTo = `"dead-letter-exchange":"","dead-letter-routing-key":%q`

	reject(0)
	setPolicy(t, queue.gateway, fmt.Sprintf(sendTo, "first"))
	reject(1)
	expectLetter("first", "1")
	setPolicy(t, queue.gateway, fmt.Sprintf(sendTo, "second"))
	reject(2)
	expectLetter("second", "2")
	setPolicy(t, queue.gateway, "")
	reject(3)

	// What died with nowhere to go is gone, also for a new owner that has somewhere.
	setPolicy(t, queue.gateway, fmt.Sprintf(sendTo, "first"))
	queue.awaitInSync(2)[0].Kill()
	reject(4)
	expectLetter("first", "4")
	channel.ExpectContents("second")
}

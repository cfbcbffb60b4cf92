package replication_test

import (
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// startPairOf is startPair for a queue with other properties.
func startPairOf(t *testing.T, queue client.Queue) pair {
	t.Helper()
	cluster := harness.StartCluster(t, 3, noRepair...)
	queue.Name, queue.Arguments = "orders", factor(2)
	described := &replicated{name: queue.Name, cluster: cluster, observer: cluster.Nodes[0]}
	client.Open(t, described.observer.URL()).Declare(queue)
	copies := described.awaitInSync(2)
	described.observer = cluster.Others(copies...)[0]
	return pair{described, copies[0], copies[1], described.observer}
}

func TestAutoDeleteQueueFailsOverWithItsConsumer(t *testing.T) {
	t.Parallel()
	queue := startPairOf(t, client.Queue{Durable: true, AutoDelete: true})
	channel := client.Open(t, queue.gateway.URL())
	consumer := channel.Subscribe(queue.name)

	queue.owner.Kill()
	channel.Send("", queue.name, "after")
	consumer.Expect("after")
	consumer.Cancel()
	channel.Connection.AwaitNoQueue(queue.name)
}

func TestAutoDeleteQueueGoesIfItsConsumerDiedWithTheOwner(t *testing.T) {
	t.Parallel()
	queue := startPairOf(t, client.Queue{Durable: true, AutoDelete: true})
	local := client.Open(t, queue.owner.URL())
	local.Subscribe(queue.name)
	// A node's commands apply in order, so after this one the catalog knows of the consumer.
	local.DeclareExchange(client.Exchange{Name: "barrier", Type: "direct"})

	queue.owner.Kill()
	queue.gateway.AwaitNoQueue(queue.name)
}

func TestTransientQueueSurvivesItsOwnerButNotAllItsNodes(t *testing.T) {
	t.Parallel()
	queue := startPairOf(t, client.Queue{})
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, "0", "1", "2")
	// The second owner to take over has been restarted, and holds only what it was sent since.
	for _, body := range []string{"0", "1"} {
		queue.bounce()
		harness.Check(t, channel.Take(queue.name, body).Ack(false))
	}

	harness.KillAll(queue.cluster.Nodes...)
	queue.cluster.Start()
	channel = client.Open(t, queue.gateway.URL())
	channel.Connection.ExpectNoQueue(queue.name)
	channel.ExpectContents(channel.Declare(client.Queue{Name: queue.name, Arguments: factor(2)}))
}

func TestGlobalPrefetchHoldsThroughAFailover(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	other := declareOn(t, queue.cluster, queue.gateway, "other", nil).name
	channel := client.Open(t, queue.gateway.URL())
	channel.Send("", queue.name, "0", "1")
	harness.Check(t, channel.Qos(3, 0, true))
	consumer, neighbour := channel.Subscribe(queue.name), channel.Subscribe(other)
	held := consumer.Expect("0", "1")

	// The one unused credit must be neither lost nor doubled.
	queue.owner.Kill()
	channel.Send("", queue.name, client.Numbers(2, 6)...)
	consumer.Expect("2")
	channel.ExpectReady(queue.name, 3)
	harness.Check(t, held[0].Ack(false))
	consumer.Expect("3")
	channel.Send("", other, "waits")
	channel.ExpectReady(queue.name, 2)
	channel.ExpectReady(other, 1)

	consumer.Cancel()
	harness.Check(t, held[1].Ack(false))
	neighbour.Expect("waits")
}

func TestExclusiveConsumerStaysExclusiveThroughAFailover(t *testing.T) {
	t.Parallel()
	queue := startPair(t, noRepair...)
	channel, rival := client.Open(t, queue.gateway.URL()), client.Open(t, queue.backup.URL())
	consumer := channel.SubscribeWith(client.Subscription{Queue: queue.name, Exclusive: true})

	queue.owner.Kill()
	channel.Send("", queue.name, "after")
	harness.Check(t, consumer.Expect("after")[0].Ack(false))
	rival.ExpectClose(client.Failure(rival.TrySubscribe(client.Subscription{Queue: queue.name})),
		codec.AccessRefused, client.QueueText(queue.name)+" in exclusive use")

	consumer.Cancel()
	channel.Send("", queue.name, "free")
	rival.Connection.Open().Subscribe(queue.name).Expect("free")
}

func TestExclusiveQueueThroughAWitnessLivesElsewhereAndEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3)
	witness := cluster.Node("n3")
	witness.Flags = append(witness.Flags, "--witness")
	cluster.Start()
	stranger := client.Dial(t, cluster.Node("n1").URL())
	for _, end := range []func(*client.Connection){(*client.Connection).Drop, func(*client.Connection) { witness.Kill() }} {
		channel := client.Open(t, witness.URL())
		queue := channel.Declare(client.Queue{Name: client.Name("replies"), Exclusive: true})
		if members := witness.Queue(queue).Members; len(members) != 1 || members[0] == witness.Name {
			t.Fatalf("the queue is on %q, want one node that holds queues", members)
		}
		other := stranger.Open()
		other.Send("", queue, "reply")
		channel.Subscribe(queue).Expect("reply")
		other.ExpectClose(other.TryGet(queue), codec.ResourceLocked, client.LockedText(queue))

		end(channel.Connection)
		stranger.AwaitNoQueue(queue)
	}
}

// throughFaults runs a test with each fault that a queue's state must survive.
// The fault returns a fresh channel once the queue runs again.
func throughFaults(t *testing.T, test func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel)) {
	t.Parallel()
	for name, strike := range map[string]func(pair){
		"owner killed": func(p pair) {
			p.owner.Kill()
			p.awaitInSync(1, p.owner)
		},
		"all restarted": func(p pair) {
			harness.KillAll(p.cluster.Nodes...)
			p.cluster.Start()
			p.awaitInSync(2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, harness.StartCluster(t, 3, noRepair...), func(p pair) *client.Channel {
				strike(p)
				return client.Open(t, p.gateway.URL())
			})
		})
	}
}

// pairWith is a pair with more arguments, and a channel through its gateway.
// Its dead letters go to "dead", on the gateway.
func pairWith(t *testing.T, cluster *harness.Cluster, arguments amqp091.Table) (pair, *client.Channel) {
	t.Helper()
	arguments["x-replication-factor"], arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = 2, "", "dead"
	queue := newPair(t, cluster, cluster.Follower(), arguments)
	declareOn(t, cluster, queue.gateway, "dead", nil)
	return queue, client.Open(t, queue.gateway.URL())
}

func TestTTLSurvivesFaults(t *testing.T) {
	throughFaults(t, func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel) {
		queue, channel := pairWith(t, cluster, amqp091.Table{"x-message-ttl": 3000})
		sent := time.Now()
		channel.Send("", queue.name, "0", "1")
		channel = fault(queue)
		letter := channel.Subscribe("dead").Expect("0", "1")[0]
		if lived := time.Since(sent); lived < 2999*time.Millisecond {
			t.Fatalf("the messages expired after %v", lived)
		}
		client.ExpectDeaths(t, letter, client.Death(queue.name, "expired", 1))
		channel.ExpectContents(queue.name)
	})
}

func TestDeadlineIsNotRenewedByARestart(t *testing.T) {
	t.Parallel()
	queue, channel := pairWith(t, harness.StartCluster(t, 3, noRepair...), amqp091.Table{})
	channel.SendAll("", queue.name, client.Persistent("shields the next"), client.Expiring("expired", "5000"), client.Persistent("last"))
	channel.SendMessage("", "dead", client.Expiring("clock", "5000"))
	channel.AwaitReady("dead", 0)
	harness.KillAll(queue.cluster.Nodes...)
	queue.cluster.Start()
	queue.awaitInSync(2)
	client.Open(t, queue.gateway.URL()).ExpectContents(queue.name, "shields the next", "last")
}

func TestPrioritiesSurviveFaults(t *testing.T) {
	throughFaults(t, func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel) {
		queue, channel := pairWith(t, cluster, amqp091.Table{"x-max-priority": 9})
		channel.SendAll("", queue.name, client.Ranked("1a", 1), client.Ranked("9a", 9), client.Persistent("none"), client.Ranked("5", 5))
		channel = fault(queue)
		channel.SendAll("", queue.name, client.Ranked("1b", 1), client.Ranked("9b", 9), client.Ranked("7", 7))
		channel.ExpectContents(queue.name, "9a", "9b", "7", "5", "1a", "1b", "none")
	})
}

func TestLengthLimitSurvivesFaults(t *testing.T) {
	throughFaults(t, func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel) {
		queue, channel := pairWith(t, cluster, amqp091.Table{"x-max-length": 3})
		channel.Send("", queue.name, client.Numbers(0, 5)...)
		channel = fault(queue)
		channel.Send("", queue.name, "5")
		channel.ExpectContents(queue.name, "3", "4", "5")
		// A fault may repeat letters, but loses none.
		letters, seen := channel.Subscribe("dead"), map[string]bool{}
		for !seen["0"] || !seen["1"] || !seen["2"] {
			seen[string(letters.Next().Body)] = true
		}
		harness.Equal(t, "different letters", len(seen), 3)
	})
}

func TestByteLimitSurvivesFaults(t *testing.T) {
	throughFaults(t, func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel) {
		queue, channel := pairWith(t, cluster, amqp091.Table{"x-max-length-bytes": 10, "x-overflow": "reject-publish"})
		channel.Send("", queue.name, "acked", "four")
		harness.Check(t, channel.Take(queue.name, "acked").Ack(false))
		channel.Send("", queue.name, "more")
		channel = fault(queue)
		channel.Send("", queue.name, "10")
		channel.ExpectNack(queue.name, "!")
		channel.ExpectContents(queue.name, "four", "more", "10")
		channel.Send("", queue.name, "ten bytes!")
	})
}

func TestDeliveryCountSurvivesFaults(t *testing.T) {
	throughFaults(t, func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel) {
		queue, channel := pairWith(t, cluster, amqp091.Table{"x-delivery-limit": 2})
		channel.Send("", queue.name, "poison")
		for range 2 {
			harness.Check(t, channel.Take(queue.name, "poison").Reject(true))
		}
		// Nothing confirms a reject, but it is stored before a later publish.
		channel.Send("", queue.name, "barrier")
		channel = fault(queue)
		last := channel.Take(queue.name, "poison")
		client.ExpectFields(t, last.Headers, amqp091.Table{"x-delivery-count": int64(2)})
		harness.Check(t, last.Reject(true))
		client.ExpectDeaths(t, channel.Subscribe("dead").Next(), client.Death(queue.name, "delivery_limit", 1))
		channel.ExpectContents(queue.name, "barrier")
	})
}

func TestDeduplicationSurvivesFaults(t *testing.T) {
	keyed := func(key string) amqp091.Publishing { return client.Headed(key, "x-deduplication-header", key) }
	throughFaults(t, func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel) {
		queue, channel := pairWith(t, cluster, amqp091.Table{"x-message-deduplication": true})
		cached := declareOn(t, cluster, queue.owner, "cached", amqp091.Table{"x-replication-factor": 3, "x-message-deduplication": true, "x-cache-size": 10})
		cached.awaitInSync(3)
		for _, name := range []string{queue.name, cached.name} {
			channel.SendMessage("", name, keyed("acked"))
			harness.Check(t, channel.Take(name, "acked").Ack(false))
			channel.SendMessage("", name, keyed("queued"))
		}
		channel = fault(queue)
		for name, want := range map[string][]string{queue.name: {"queued", "acked", "new"}, cached.name: {"queued", "new"}} {
			queue.gateway.AwaitDepth(name, 1, 0)
			channel.SendAll("", name, keyed("queued"), keyed("acked"), keyed("new"))
			channel.ExpectContents(name, want...)
		}
	})
}

func TestDelayedMessagesSurviveFaults(t *testing.T) {
	throughFaults(t, func(t *testing.T, cluster *harness.Cluster, fault func(pair) *client.Channel) {
		const delay = 4095 * time.Millisecond
		held := &replicated{name: "amq.delayed.later", cluster: cluster, observer: cluster.Nodes[0]}
		client.Open(t, held.observer.URL()).DeclareExchange(client.Exchange{Name: "later", Type: "x-delayed-message", Durable: true,
			Arguments: amqp091.Table{"x-delayed-type": "fanout", "x-replication-factor": 2}})
		copies := held.awaitInSync(2)
		held.observer = cluster.Others(copies...)[0]
		channel := client.Open(t, held.observer.URL())
		channel.Bind(declareOn(t, cluster, held.observer, "due", nil).name, "later", "")
		channel.SendMessage("later", "", client.Headed("not in this test", "x-delay", 600_000))
		sent, bodies := time.Now(), client.Numbers(0, 10)
		for _, body := range bodies {
			channel.SendMessage("later", "", client.Headed(body, "x-delay", delay.Milliseconds()))
		}

		consumer := fault(pair{held, copies[0], copies[1], held.observer}).Subscribe("due")
		consumer.Expect(bodies[0])
		if waited := time.Since(sent); waited < delay {
			t.Fatalf("a delay of %v ended after %v", delay, waited)
		}
		consumer.Expect(bodies[1:]...)
		held.observer.AwaitDepth(held.name, 1, 0)
	})
}

func TestSingleActiveConsumerStaysTheSameThroughFailovers(t *testing.T) {
	t.Parallel()
	queue, channel := pairWith(t, harness.StartCluster(t, 3, noRepair...), amqp091.Table{"x-single-active-consumer": true})
	active := channel.Subscribe(queue.name)
	// This one is on the next owner's own node, so it is the first to reach it.
	client.Open(t, queue.backup.URL()).Subscribe(queue.name)
	standby := client.Open(t, queue.gateway.URL()).Subscribe(queue.name)
	for _, body := range client.Numbers(0, 2) {
		queue.bounce()
		channel.Send("", queue.name, body, body)
		harness.Check(t, active.Expect(body, body)[1].Ack(true))
	}
	active.Cancel()
	channel.Send("", queue.name, "succeeded")
	standby.Expect("succeeded")

	harness.KillAll(queue.cluster.Nodes...)
	queue.cluster.Start()
	queue.awaitInSync(2)
	channel = client.Open(t, queue.gateway.URL())
	active = channel.Subscribe(queue.name)
	channel.Subscribe(queue.name)
	channel.Send("", queue.name, "0", "1")
	active.Expect("succeeded", "0", "1")
}

func TestDeadLettersWaitForTheirTargetsNode(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"no other fault", "source restarted"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			queue, _ := pairWith(t, harness.StartCluster(t, 3, noRepair...), amqp091.Table{})
			target, channel := queue.gateway, client.Open(t, queue.backup.URL())
			queue.observer = queue.backup
			target.Kill()
			queue.backup.AwaitState(target, "lost")
			channel.SendAll("", queue.name, client.Persistent("rejected"), client.Expiring("expired", "1"))
			harness.Check(t, channel.Take(queue.name, "rejected").Reject(false))
			channel.AwaitReady(queue.name, 0)
			channel.Send("", queue.name, "not held up")
			channel.Take(queue.name, "not held up")
			if fault == "source restarted" {
				harness.KillAll(queue.owner, queue.backup)
			}

			queue.cluster.Start()
			letters, reasons := client.Open(t, target.URL()).Subscribe("dead"), amqp091.Table{}
			for len(reasons) < 2 {
				letter := letters.Next()
				reasons[string(letter.Body)] = letter.Headers["x-last-death-reason"]
			}
			client.ExpectFields(t, reasons, amqp091.Table{"rejected": "rejected", "expired": "expired"})
		})
	}
}

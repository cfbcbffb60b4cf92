package cluster_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// An outage is three nodes, of which the owner has the durable queue "orders".
type outage struct {
	*harness.Cluster
	t                      *testing.T
	owner, holder, another *harness.Node
}

const orders = "orders"

func newOutage(t *testing.T, arguments amqp091.Table, flags ...string) outage {
	t.Helper()
	t.Parallel()
	cluster := harness.StartCluster(t, 3, flags...)
	o := outage{cluster, t, cluster.Node("n3"), cluster.Node("n2"), cluster.Node("n1")}
	o.declare(o.owner, orders, arguments)
	return o
}

func (o outage) declare(node *harness.Node, name string, arguments amqp091.Table) {
	o.t.Helper()
	all := client.Locator("client-local")
	maps.Copy(all, arguments)
	client.Open(o.t, node.URL()).Declare(client.Queue{Name: name, Durable: true, Arguments: all})
}

func (o outage) kill() {
	o.t.Helper()
	o.owner.Kill()
	o.holder.AwaitState(o.owner, "lost")
}

func (o outage) awaitHeld(count int) {
	o.t.Helper()
	o.another.AwaitQueue(orders, fmt.Sprint(count, " held"), func(queue schema.Queue) bool { return queue.Held == count })
}

// expect also checks that nothing else comes.
func (o outage) expect(bodies ...string) []amqp091.Delivery {
	o.t.Helper()
	o.another.AwaitDepth(orders, uint64(len(bodies)), 0)
	o.awaitHeld(0)
	return client.Open(o.t, o.another.URL()).ExpectContents(orders, bodies...)
}

// untold is a channel that can be told nothing of its publishes.
type untold struct {
	*amqp091.Channel
	t *testing.T
}

func openUntold(t *testing.T, connection *client.Connection) untold {
	t.Helper()
	channel, err := connection.Channel()
	harness.Check(t, err)
	return untold{channel, t}
}

func (o outage) untold() untold { return openUntold(o.t, client.Dial(o.t, o.holder.URL())) }

func (u untold) send(queue string, bodies ...string) {
	u.t.Helper()
	for _, body := range bodies {
		harness.Check(u.t, u.Publish("", queue, false, false, client.Persistent(body)))
	}
}

func TestPublishesAcrossAnOutageArriveOnceAndInOrder(t *testing.T) {
	o := newOutage(t, nil)
	channel := o.untold()
	channel.send(orders, client.Numbers(0, 1000)...)
	o.kill()
	channel.send(orders, client.Numbers(1000, 3200)...)
	o.owner.Launch()
	channel.send(orders, client.Numbers(3200, 4200)...)
	o.owner.AwaitReady()
	// Unlike those, this one may not be held. It has to wait for them.
	harness.Check(t, channel.Publish("", orders, true, false, client.Persistent("mandatory")))
	channel.send(orders, "last")
	o.expect(append(client.Numbers(0, 4200), "mandatory", "last")...)
}

// The owner has the first of them in its socket, and stores those when it thaws.
func TestPublishesBeforeTheVerdictAreHeldAndStoredOnce(t *testing.T) {
	o := newOutage(t, nil, "--lost-after", never, "--owner-timeout", never)
	channel := o.untold()
	client.Open(t, o.holder.URL()).Send("", orders, "0")
	o.owner.Freeze()
	channel.send(orders, client.Numbers(1, 500)...)
	o.holder.AwaitSamples("/metrics", harness.Samples{"warren_held_messages": 499})
	channel.send(orders, client.Numbers(500, 1000)...)
	harness.Check(t, channel.Close())
	o.holder.Kill()
	o.owner.Thaw()
	o.holder.Start()
	harness.Equal(t, "a flag", strings.Contains(client.Flags(o.expect(client.Numbers(0, 1000)...)), "R"), false)
}

// The confirmed ones go on waiting, and are stored once too: from the owner's socket after a thaw, or else sent again.
func TestPublishesThatMayNotBeHeldDoNotKeepOthersOffTheDisk(t *testing.T) {
	for name, revive := range map[string]func(*harness.Node){
		"thawed":    (*harness.Node).Thaw,
		"restarted": func(owner *harness.Node) { owner.Kill(); owner.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			o := newOutage(t, nil, "--lost-after", never, "--owner-timeout", never)
			connection := client.Dial(t, o.holder.URL())
			untold, told := openUntold(t, connection), openUntold(t, connection)
			harness.Check(t, told.Confirm(false))
			confirms := told.NotifyPublish(make(chan amqp091.Confirmation, 500))
			client.Open(t, o.holder.URL()).Send("", orders, "first")
			o.owner.Freeze()
			for _, number := range client.Numbers(0, 500) {
				told.send(orders, "told "+number)
				untold.send(orders, number)
			}
			o.holder.AwaitSamples("/metrics", harness.Samples{"warren_held_messages": 500})
			revive(o.owner)

			var acked, arrived, held []string
			for _, number := range client.Numbers(0, 500) {
				if harness.Await(t, "a confirm", confirms).Ack {
					acked = append(acked, "told "+number)
				}
			}
			o.awaitHeld(0)
			for _, delivery := range client.Open(t, o.another.URL()).Drain(orders)[1:] {
				if body := string(delivery.Body); !strings.HasPrefix(body, "told") {
					held = append(held, body)
				} else if name == "thawed" || slices.Contains(acked, body) {
					arrived = append(arrived, body)
				}
			}
			harness.Equal(t, "held", fmt.Sprint(held), fmt.Sprint(client.Numbers(0, 500)))
			harness.Equal(t, "confirmed", fmt.Sprint(arrived), fmt.Sprint(acked))
		})
	}
}

func TestHoldingNeedsNoMajority(t *testing.T) {
	o := newOutage(t, nil)
	harness.KillAll(o.owner, o.another)
	channel := o.untold()
	channel.send(orders, client.Numbers(0, 100)...)
	harness.Check(t, channel.Qos(1, 0, false)) // its answer shows that they were read
	o.holder.Stop()                            // before it has given up on the owner
	o.Start()
	o.expect(client.Numbers(0, 100)...)
}

func TestHeldPublishesShowAndGoWithTheirQueue(t *testing.T) {
	o := newOutage(t, nil)
	o.kill()
	o.untold().send(orders, client.Numbers(0, 7)...)
	o.awaitHeld(7)
	shown, _ := o.another.Command("queue", "show", orders)
	harness.Match(t, "queue show", shown, "…Held…7, which wait for the queue on n2 (7)…")
	o.holder.AwaitSamples("/metrics/per-object", harness.Samples{"warren_held_messages": 7, `warren_queue_held_messages{queue="orders",vhost="/"}`: 7})
	harness.Equal(t, "held by the node", o.another.Members()[o.holder.Name].HeldMessages, 7)

	o.holder.Stop()
	o.Start()
	o.expect(client.Numbers(0, 7)...)

	o.kill()
	o.untold().send(orders, "doomed")
	o.awaitHeld(1)
	harness.Check(t, client.Failure(client.Open(t, o.another.URL()).QueueDelete(orders, false, false, false)))
	o.holder.AwaitSamples("/metrics", harness.Samples{"warren_held_messages": 0, "warren_held_bytes": 0})
	o.declare(o.another, orders, nil)
	client.Open(t, o.holder.URL()).Send("", orders, "new")
	o.expect("new")
}

func TestTimesToLiveRunWhileMessagesAreHeld(t *testing.T) {
	o := newOutage(t, amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	o.declare(o.owner, "brief", amqp091.Table{"x-message-ttl": 1000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	o.declare(o.another, "dead", nil)
	o.kill()
	channel := o.untold()
	harness.Check(t, channel.Publish("", orders, false, false, client.Expiring("expired", "1")))
	channel.send(orders, "lasting")
	channel.send("brief", "too late")
	harness.Check(t, channel.Close())
	o.holder.Stop()
	time.Sleep(time.Second) // the time to live

	// A consumer that is waiting gets even a message with no time to live, but not one that has used it up.
	o.owner.Start()
	consumers := client.Open(t, o.another.URL())
	waiting := consumers.Subscribe(orders)
	consumers.Subscribe("brief")
	o.holder.Start()
	waiting.Expect("lasting")
	o.another.AwaitDepth("dead", 2, 0)
}

func TestWhenDownRejectHoldsNothing(t *testing.T) {
	o := newOutage(t, nil)
	harness.Check(t, o.holder.TryCommand(t.Context(), "ctl", "set_policy", "p", "^orders$", `{"when-down":"reject"}`))
	o.kill()
	o.untold().send(orders, "dropped")
	o.holder.AwaitQueue(orders, "a failed publish", func(queue schema.Queue) bool { return queue.PublishFailed == 1 })
	o.owner.Start()
	client.Open(t, o.holder.URL()).Send("", orders, "later")
	o.expect("later")
}

func TestWhenDownHoldConfirmsAndLosesNothingToALengthLimit(t *testing.T) {
	o := newOutage(t, amqp091.Table{"x-when-down": "hold", "x-max-length": 10, "x-overflow": "reject-publish"})
	o.kill()
	channel := client.Open(t, o.holder.URL())
	channel.Send("", orders, client.Numbers(0, 99)...)
	harness.Equal(t, "a mandatory one is acked", channel.Offer("", orders, true, client.Persistent(client.Numbers(99, 100)[0])), true)
	harness.Equal(t, "returns", len(channel.Returns), 0)
	o.holder.Kill()
	o.Start()
	o.awaitHeld(90)
	client.Open(t, o.holder.URL()).ExpectNack(orders, "too many")
	client.Open(t, o.another.URL()).Subscribe(orders).Expect(client.Numbers(0, 100)...)
}

func TestHeldPublishesWaitForRoomInTheirQueue(t *testing.T) {
	for name, limit := range map[string]amqp091.Table{
		"that rejects":         {"x-max-length": 10, "x-overflow": "reject-publish"},
		"that dead-letters":    {"x-max-length": 10, "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "missing"},
		"that they do not fit": {"x-max-length-bytes": 1, "x-overflow": "reject-publish"},
	} {
		t.Run(name, func(t *testing.T) {
			o, bodies := newOutage(t, limit, "--owner-timeout", never), client.Numbers(10, 30)
			o.kill()
			o.untold().send(orders, bodies...)
			o.awaitHeld(20)
			o.Start()
			o.another.AwaitQueue(orders, "to be full", func(queue schema.Queue) bool { return queue.Messages > 0 && queue.Messages+uint64(queue.Held) == 20 })

			committer := o.untold()
			harness.Check(t, committer.Tx())
			committer.send(orders, "too many")
			harness.Match(t, "the commit", fmt.Sprint(committer.TxCommit()), "…partial tx completion…")

			channel := client.Open(t, o.another.URL())
			for _, body := range bodies[:3] {
				o.another.AwaitQueue(orders, "to have one ready", func(queue schema.Queue) bool { return queue.Ready > 0 })
				harness.Check(t, channel.Take(orders, body).Ack(false))
			}
			channel.Subscribe(orders).Expect(bodies[3:]...)
		})
	}
}

func TestAQueueIsNotEmptyWhileAnAbsentNodeHoldsPublishesForIt(t *testing.T) {
	o := newOutage(t, nil)
	o.kill()
	o.untold().send(orders, "held")
	harness.Eventually(t, func() error {
		if o.another.Members()[o.holder.Name].HoldsFor == 0 {
			return errors.New("the catalog does not know of the held publish")
		}
		return nil
	})
	o.holder.Stop()
	o.owner.Start()
	o.another.AwaitQueue(orders, "running", func(queue schema.Queue) bool { return queue.State == schema.QueueRunning })
	shown, _ := o.another.Command("queue", "show", orders)
	harness.Match(t, "queue show", shown, "…Held, not counted…on n2, which did not answer…")
	_, err := client.Open(t, o.another.URL()).QueueDelete(orders, false, true, false)
	harness.Match(t, "the delete", fmt.Sprint(err), "…not empty…")
	o.holder.Start()
	o.expect("held")
}

func TestADrainedNodePassesOnWhatItHoldsAndAForgottenOneSaysSo(t *testing.T) {
	o := newOutage(t, nil)
	fourth := o.Add()
	o.Add()
	o.AwaitSettled()
	o.kill()
	o.untold().send(orders, client.Numbers(0, 3000)...)
	o.awaitHeld(3000)
	harness.Eventually(t, func() error {
		if printed, _ := fourth.Command("node", "list", "--json"); !strings.Contains(printed, `"holds_for_queues": 1`) {
			return fmt.Errorf("no node holds for a queue: %s", printed)
		}
		return nil
	})
	refusal, status := fourth.Command("node", "forget", o.holder.Name)
	harness.Equal(t, "status", status, 1)
	harness.Match(t, "refusal", refusal, "…'n2' holds publishes that have yet to reach these queues: 'orders'…drain 'n2' first…")

	harness.Check(t, fourth.TryCommand(t.Context(), "node", "drain", o.holder.Name))
	o.holder.Kill()
	harness.Check(t, fourth.TryCommand(t.Context(), "node", "forget", o.holder.Name))
	o.awaitHeld(3000)
	o.owner.Start()
	o.expect(client.Numbers(0, 3000)...)
}

func TestAFullShareOfTheDiskBlocksOnlyThosePublishers(t *testing.T) {
	o := newOutage(t, nil)
	o.declare(o.holder, "own", nil)
	o.holder.Stop()
	o.holder.Flags = append(o.holder.Flags, "--disk-free-limit", "900TB")
	o.holder.Start()
	o.declare(o.another, "healthy", nil)
	o.kill()
	connection, bodies := client.Dial(t, o.holder.URL()), client.Large(100, 100<<10)
	channel, sent := openUntold(t, connection), make(chan error, 1)
	go func() {
		var err error
		for _, body := range bodies {
			err = errors.Join(err, channel.Publish("", orders, false, false, client.Persistent(body)))
		}
		sent <- err
	}()
	harness.Equal(t, "reason", harness.Await(t, "connection.blocked", connection.Blocked).Reason, "low on disk")
	client.Open(t, o.holder.URL()).Send("", "healthy", "goes on")

	o.owner.Start()
	harness.Check(t, harness.Await(t, "the publishes", sent))
	o.expect(bodies...)
}

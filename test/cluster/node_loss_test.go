package cluster_test

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
	"github.com/warrenmq/warren/test/wire"
)

func TestOwnerKilledUnderLoad(t *testing.T) {
	t.Parallel()
	// With no timer to wait for, the answers can only come from noticing the
	// crash itself, which is what makes them prompt.
	flags := []string{"--lost-after", never, "--owner-timeout", never}
	eachRole(t, flags, func(t *testing.T, cluster *harness.Cluster, victim *harness.Node) {
		first, second := cluster.Others(victim)[0], cluster.Others(victim)[1]
		durable, transient := durableOn(t, victim, "durable"), declareOn(t, victim, client.Queue{Name: "transient"}, "old")
		channel := client.Open(t, first.URL())
		channel.Bind(durable.Name, "amq.direct", "durable")
		channel.Bind(transient.Name, "amq.direct", "old key")
		transientConsumer := client.Open(t, second.URL()).Subscribe(transient.Name)
		transientConsumer.Expect("old")
		stricken := traffic.Start(t, durable.Name, first.URL(), second.URL())
		healthy := traffic.Start(t, durableOn(t, first, "healthy").Name, second.URL(), first.URL())

		victim.Kill()
		killed := time.Now()
		refused := channel.Connection.Open()
		refused.ExpectClose(refused.TryDeclare(durable), codec.NotFound, client.DownText(durable.Name, victim.Name))
		t.Logf("the redeclare was refused %v after the kill", time.Since(killed))
		stricken.ExpectRefusal()
		transientConsumer.ExpectCancel()

		channel.Declare(transient)
		channel.Bind(transient.Name, "amq.direct", "new key")
		channel.Send("amq.direct", "old key", "through the old binding")
		channel.Send("amq.direct", "new key", "new")
		transientConsumer.Channel.ExpectContents(transient.Name, "new")
		healthy.AwaitProgress()

		cluster.Start()
		channel.Connection.AwaitUp(durable.Name, victim.Name)
		transientConsumer.Channel.Connection.AwaitUp(durable.Name, victim.Name)
		stricken.Resubscribe()
		stricken.Finish()
		channel.Send("amq.direct", "durable", "still bound")
		channel.ExpectContents(durable.Name, "still bound")
		healthy.FinishUndisturbed()
	})
}

func TestDurableQueueIsDownUntilItsNodeReturns(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	victim, gateway := cluster.Node("n3"), cluster.Node("n1")
	down, healthy := durableOn(t, victim, "down", "0", "1", "2"), durableOn(t, gateway, "healthy")
	channel := client.Open(t, gateway.URL())
	channel.Bind(down.Name, "amq.fanout", "")
	channel.Bind(healthy.Name, "amq.fanout", "")
	victim.Kill()
	gateway.AwaitState(victim, "lost")

	for _, use := range []func(*client.Channel) error{
		func(c *client.Channel) error { return c.TryDeclare(down) },
		func(c *client.Channel) error { return c.TryInspect(down.Name) },
		func(c *client.Channel) error { return c.TryGet(down.Name) },
		func(c *client.Channel) error {
			return client.Failure(c.TrySubscribe(client.Subscription{Queue: down.Name}))
		},
	} {
		refused := channel.Connection.Open()
		refused.ExpectClose(use(refused), codec.NotFound, client.DownText(down.Name, victim.Name))
	}

	harness.Equal(t, "acked", channel.Offer("", down.Name, false, client.Persistent("plain")), false)
	harness.Equal(t, "mandatory is acked", channel.Offer("", down.Name, true, client.Persistent("mandatory")), false)
	harness.Equal(t, "returned", string(harness.Await(t, "basic.return", channel.Returns).Body), "mandatory")
	harness.Equal(t, "half routable is acked", channel.Offer("amq.fanout", "", false, client.Persistent("half")), false)
	channel.ExpectContents(healthy.Name, "half")
	wire.Open(t, gateway.URL()).Publish(1, &codec.BasicPublish{RoutingKey: down.Name}, message.Properties{}, "unconfirmed")
	gateway.AwaitQueue(down.Name, "3 failed publishes and a held one", func(queue schema.Queue) bool { return queue.PublishFailed == 3 && queue.Held == 1 })
	harness.Equal(t, "failed publishes", harness.Get[schema.Overview](gateway, "/api/overview").MessageStats.PublishFailed, 3)

	declareMany(t, gateway, "new", 6, nil)
	harness.Equal(t, "new queues on the lost node", owned(gateway, "new")[victim.Name], 0)

	cluster.Start()
	channel.Connection.AwaitUp(down.Name, victim.Name)
	channel.Send("amq.fanout", "", "3")
	channel.ExpectContents(down.Name, "0", "1", "2", "unconfirmed", "3")
}

func TestQueueDeletedWhileDownStaysDeleted(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	victim, gateway := cluster.Node("n2"), cluster.Node("n3")
	deleted, replaced := durableOn(t, victim, "deleted", "old"), durableOn(t, victim, "replaced", "old")
	victim.Kill()
	channel := client.Open(t, gateway.URL())
	for _, queue := range []client.Queue{deleted, replaced} {
		harness.Check(t, client.Failure(channel.QueueDelete(queue.Name, false, false, false)))
	}
	durableOn(t, gateway, replaced.Name, "new")

	cluster.Start()
	returned := client.Open(t, victim.URL())
	returned.Connection.ExpectNoQueue(deleted.Name)
	returned.ExpectContents(replaced.Name, "new")
	returned.ExpectContents(durableOn(t, victim, deleted.Name).Name)
}

func TestTransientQueueCanBeDeclaredStraightAfterTheCrash(t *testing.T) {
	t.Parallel()
	eachRole(t, nil, func(t *testing.T, cluster *harness.Cluster, victim *harness.Node) {
		survivor := cluster.Others(victim)[0]
		queue := declareOn(t, victim, client.Queue{Name: "transient"}, "old")
		channel := client.Open(t, survivor.URL())
		victim.Kill()
		channel.Declare(queue)
		channel.Send("", queue.Name, "new")

		// The old copy neither shadows the new one nor takes it along.
		cluster.Start()
		harness.Equal(t, "node", victim.Queue(queue.Name).Node, survivor.Name)
		client.Open(t, victim.URL()).ExpectContents(queue.Name, "new")
	})
}

func TestExclusiveQueueGoesWithItsNode(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	victim, survivor := cluster.Node("n2"), cluster.Node("n1")
	queue := client.Queue{Name: "exclusive", Durable: true, Exclusive: true}
	owner, channel := client.Open(t, victim.URL()), client.Open(t, survivor.URL())
	owner.Bind(owner.Declare(queue), "amq.fanout", "")
	channel.Send("amq.fanout", "", "old")
	locked := channel.Connection.Open()
	locked.ExpectClose(locked.TryDeclare(queue), codec.ResourceLocked, client.LockedText(queue.Name))

	victim.Kill()
	survivor.AwaitNoQueue(queue.Name)
	channel.Declare(queue)
	channel.Send("amq.fanout", "", "through the old binding")
	cluster.Start()
	channel.ExpectContents(queue.Name)
}

func TestWhatTheClientsOfALostNodeHeldIsReleased(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	victim, owner := cluster.Node("n2"), cluster.Node("n3")
	work, temporary := durableOn(t, owner, "work", "0", "1", "2"), declareOn(t, owner, client.Queue{Name: "temporary", AutoDelete: true})
	doomed := client.Open(t, victim.URL())
	doomed.Subscribe(temporary.Name)
	doomed.Subscribe(work.Name).Expect("0", "1", "2")
	heir := client.Open(t, cluster.Node("n1").URL()).Subscribe(work.Name)

	victim.Kill()
	harness.Equal(t, "redelivered", client.Flags(heir.Expect("0", "1", "2")), "RRR")
	heir.Channel.Connection.AwaitNoQueue(temporary.Name)
}

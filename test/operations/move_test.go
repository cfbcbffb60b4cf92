package operations_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/httpapi"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func TestClientsRideThroughMovesAtEveryFactor(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	n1, n2 := cluster.Nodes[0], cluster.Nodes[1]
	for _, c := range []struct {
		queue  client.Queue
		copies int
	}{
		{client.Queue{Name: "single", Durable: true}, 1},
		{client.Queue{Name: "transient"}, 1},
		{client.Queue{Name: "pair", Durable: true, Arguments: factor(2)}, 2},
		{client.Queue{Name: "everywhere", Durable: true, Arguments: factor(all)}, 3},
	} {
		name := client.Open(t, n1.URL()).Declare(c.queue)
		flow := traffic.Start(t, name, n1.URL(), n2.URL())
		// Three steps round the cluster pass both clients' nodes, and one with no copy if there is any.
		at := slices.Index(cluster.Nodes, awaitSettled(cluster, n1, name, c.copies)[0])
		for step := 1; step <= 3; step++ {
			to := cluster.Nodes[(at+step)%3]
			move(t, n1, name, to)
			harness.Equal(t, "owner of "+name, awaitSettled(cluster, n1, name, c.copies)[0].Name, to.Name)
			flow.AwaitProgress()
		}
		flow.FinishUndisturbed()
		flow.ExpectNoRedelivery()
	}
}

func TestUnackedDeliveriesAndTransientMessagesCrossAMove(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	source := cluster.Nodes[0]
	for _, queue := range []client.Queue{
		{Name: "single", Durable: true, Arguments: local(nil)},
		{Name: "transient", Arguments: local(nil)},
		{Name: "auto-delete", AutoDelete: true, Arguments: local(nil)},
		{Name: "pair", Durable: true, Arguments: local(factor(2))},
	} {
		getter := client.Open(t, source.URL())
		name := getter.Declare(queue)
		for i, body := range client.Numbers(0, 10) {
			getter.SendMessage("", name, amqp091.Publishing{Body: []byte(body), DeliveryMode: uint8(1 + i%2)})
		}
		members := source.Queue(name).Members
		others := slices.DeleteFunc(cluster.Others(), func(n *harness.Node) bool { return slices.Contains(members, n.Name) })
		subscriber := client.Open(t, cluster.Nodes[1].URL())
		subscriber.Prefetch(3)
		consumer := subscriber.Subscribe(name)
		held := consumer.Expect("0", "1", "2")
		kept, returned := getter.Take(name, "3"), getter.Take(name, "4")

		move(t, source, name, others[len(others)-1])
		source.AwaitDepth(name, 5, 5)
		harness.Check(t, held[2].Ack(true))
		harness.Check(t, kept.Ack(false))
		held = consumer.Expect("5", "6", "7")
		expectFresh(t, held)
		harness.Check(t, returned.Nack(false, true))
		harness.Equal(t, "flags of "+name, client.Flags(getter.ExpectContents(name, "4", "8", "9")), "R--")
		harness.Check(t, held[2].Ack(true))
		source.AwaitDepth(name, 0, 0)
		if consumer.Cancel(); queue.AutoDelete {
			source.AwaitNoQueue(name)
		}
	}
}

func TestPrioritiesDelaysAndDeadLettersCrossAMove(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	source, destination := cluster.Nodes[0], cluster.Nodes[1]
	channel := client.Open(t, cluster.Nodes[2].URL())

	declareOn(t, source, "ranked", amqp091.Table{"x-max-priority": int32(5)})
	channel.SendAll("", "ranked", client.Ranked("low", 1), client.Ranked("high", 5), client.Ranked("middle", 3), client.Ranked("held", 5))
	high := channel.Take("ranked", "high")
	move(t, source, "ranked", destination)
	channel.SendMessage("", "ranked", client.Ranked("later", 3))
	harness.Check(t, high.Ack(false))
	expectFresh(t, channel.ExpectContents("ranked", "held", "middle", "later", "low"))

	declareOn(t, source, "dead", nil)
	declareOn(t, source, "work", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}, "before", "across")
	channel.SendMessage("", "work", client.Expiring("expired", "1000"))
	harness.Check(t, channel.Take("work", "before").Reject(false))
	across := channel.Take("work", "across")
	declareOn(t, source, "due", nil)
	channel.DeclareExchange(client.Exchange{Name: "later", Type: "x-delayed-message", Durable: true, Arguments: amqp091.Table{"x-delayed-type": "direct"}})
	channel.Bind("due", "later", "")
	channel.SendAll("later", "", client.Headed("tomorrow", "x-delay", int32(86_400_000)),
		client.Headed("first", "x-delay", int32(1000)), client.Headed("second", "x-delay", int32(1000)))
	const delays = "amq.delayed.later"
	move(t, source, delays, cluster.Others(cluster.Node(source.Queue(delays).Node))[0])
	move(t, source, "work", destination)
	move(t, source, "dead", destination)

	channel.AwaitReady("dead", 2)
	harness.Check(t, across.Reject(false))
	channel.AwaitReady("dead", 3)
	letters := channel.ExpectContents("dead", "before", "expired", "across")
	client.ExpectDeaths(t, letters[1], client.Death("work", "expired", 1))
	client.ExpectDeaths(t, letters[2], client.Death("work", "rejected", 1))
	source.AwaitDepth("work", 0, 0)
	source.AwaitQueue(delays, "one message left", func(q schema.Queue) bool { return q.Messages == 1 })
	channel.ExpectContents("due", "first", "second")
}

func TestMoveFreesTheSourcesDisk(t *testing.T) {
	t.Parallel()
	// What may stay behind is the journal's working file.
	const size, slack = 64 << 20, 20 << 20
	cluster := harness.StartCluster(t, 2, calm...)
	source, destination := cluster.Nodes[0], cluster.Nodes[1]
	bodies := client.Large(size>>18, 1<<18)
	declareOn(t, source, "backlog", nil, bodies...)
	if used := source.DiskUsage(); used < size {
		t.Fatalf("%d bytes on disk cannot hold a backlog of %d", used, size)
	}
	move(t, source, "backlog", destination)
	harness.Eventually(t, func() error {
		if used := source.DiskUsage(); used > slack {
			return fmt.Errorf("the source still uses %d bytes", used)
		}
		return nil
	})
	destination.Kill()
	cluster.Start()
	expectContents(t, destination, []string{"backlog"}, bodies)
}

func TestCancelledMoveLeavesTheQueueWhereItWas(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, slices.Concat(calm, crawl)...)
	source, bodies := cluster.Nodes[0], backlog(512)
	for copies := 1; copies <= 2; copies++ {
		name := fmt.Sprint("copies-", copies)
		declareOn(t, source, name, factor(copies), bodies...)
		before := awaitSettled(cluster, source, name, copies)
		destination := cluster.Others(before...)[0]
		channel := client.Open(t, destination.URL())
		held := channel.Take(name, bodies[0])

		command := begin(source, "queue move "+name+" --to "+destination.Name)
		source.AwaitQueue(name, "a copy on its way", isCopying)
		if copies == 1 { // it has used up the rate, so the second sends nothing
			awaitCopying(source, name)
		}
		refused(t, source, "queue move "+name+" --to "+source.Name, "is moving to '"+destination.Name+"'")
		run(t, destination, "queue move "+name+" --cancel")
		harness.Equal(t, "copies right after the cancel", len(source.Queue(name).Members), copies)
		expect(t, command, 1, "…the move was cancelled…runs on n1\n")

		after := awaitSettled(cluster, source, name, copies)
		harness.Equal(t, "owner", after[0].Name, source.Name)
		harness.Equal(t, "copies", names(after...), names(before...))
		harness.Check(t, held.Ack(false))
		expectFresh(t, channel.ExpectContents(name, bodies[1:]...))
		source.AwaitDepth(name, 0, 0)
	}
	expectNoStrayCopies(t, cluster)
}

func TestMovesThatCannotWorkAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	n1, n2, n3 := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	cluster.Add("--witness")
	client.Open(t, n1.URL()).Declare(client.Queue{Name: "mine", Exclusive: true})
	declareOn(t, n1, "orders", nil, "kept")
	declareOn(t, n3, "down", nil)
	n3.Kill()
	n1.AwaitState(n3, "lost")
	before := layout(n1)
	for line, reason := range map[string]string{
		"mine --to n2":            "is exclusive, so it lives on its connection's node",
		"missing --to n2":         "missing",
		"orders --to nowhere":     "no node is named 'nowhere'",
		"orders --to n3":          "node 'n3' is lost",
		"orders --to n4":          "node 'n4' is a witness",
		"down --to n2":            "is down with node 'n3'",
		"orders --cancel":         "is not moving",
		"orders":                  "give either --to NODE or --cancel",
		"orders --to n2 --cancel": "give either --to NODE or --cancel",
	} {
		refused(t, n1, "queue move "+line, reason)
	}
	move(t, n2, "orders", n1)
	harness.Equal(t, "layout", layout(n1), before)
}

func TestMoveWaitsForRepair(t *testing.T) {
	t.Parallel()
	// The node under repair is frozen and never suspected, so the repair lasts as long as the test wants.
	cluster := harness.StartCluster(t, 4, "--suspect-after", "5m", "--lost-after", never)
	owner := cluster.Leader()
	// A second copy from the start pins the queue to its owner.
	declareOn(t, owner, "repaired", factor(2), "kept")
	copies := awaitSettled(cluster, owner, "repaired", 2)
	frozen, destination, bystander := cluster.Others(copies...)[0], cluster.Others(copies...)[1], copies[1]
	declareOn(t, owner, "moved", nil, "kept")
	declareOn(t, bystander, "unrelated", nil, "kept")
	frozen.Freeze()
	run(t, owner, `ctl set_policy all ^repaired$ {"replication-factor":4}`)
	owner.AwaitLog("copy is repaired", "copies_in_sync=3")

	// The later move, between other nodes, shows that the controller has passed the first one over.
	startMove(t, owner, "moved", destination)
	startMove(t, owner, "unrelated", destination)
	destination.AwaitLog("handed over", "queue=unrelated")
	if left := owner.Queue("moved").Moves; len(left) != 1 || left[0].State != "waiting" {
		t.Fatalf("the move did not wait: %+v", left)
	}

	frozen.Thaw()
	harness.Equal(t, "owner", awaitSettled(cluster, owner, "moved", 1)[0].Name, destination.Name)
	awaitSettled(cluster, owner, "repaired", 4)
	expectContents(t, owner, []string{"moved", "repaired", "unrelated"}, []string{"kept"})
}

func TestOperationsRefuseWhatTheyWouldIgnore(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, calm...)
	n1 := cluster.Nodes[0]
	declareMany(t, n1, "orders", 4, nil)
	cluster.Add()
	before := layout(n1)
	expectRefusal := func(route, body, reason string) {
		method, path, _ := strings.Cut(route, " ")
		harness.Match(t, route, fmt.Sprint(n1.TryRequest(t.Context(), method, path, body, nil)), "400 …"+reason+"…")
	}
	for _, route := range httpapi.Routes() {
		if strings.Contains(route, " /api/warren/") && !strings.HasPrefix(route, "GET") {
			route = strings.NewReplacer("nodes/{name}", "nodes/n2", "{vhost}/{name}", "%2F/orders-0").Replace(route)
			expectRefusal(route, `{"dry-run":true}`, "unknown field…dry-run")
			expectRefusal(route+"?dry_run=true", "", "takes no query")
		}
	}
	harness.Equal(t, "layout", layout(n1), before)
}

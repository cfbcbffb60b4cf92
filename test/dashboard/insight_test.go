package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func ask[T any](t *testing.T, node *harness.Node, path, document string) (answer T) {
	t.Helper()
	harness.Check(t, node.TryRequest(t.Context(), http.MethodPost, path, document, &answer))
	return answer
}

func declare(channel *client.Channel, name string, arguments amqp091.Table) string {
	return channel.Declare(client.Queue{Name: name, Durable: true, Arguments: arguments})
}

func TestPeekLeavesNoTrace(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	owner, other := cluster.Nodes[0], cluster.Nodes[1]
	channel := client.Open(t, owner.URL())
	declare(channel, "orders", amqp091.Table{"x-queue-leader-locator": "client-local", "x-max-priority": int32(2), "x-delivery-limit": int32(0)})
	large := strings.Repeat("€", 1<<20)
	channel.SendAll("", "orders", client.Ranked("held", 2), client.Ranked("low", 0), client.Ranked(large, 0), client.Ranked("high", 2))
	held := channel.Take("orders", "held")
	for range 3 {
		var seen []string
		for _, m := range ask[[]schema.Message](t, other, "/api/warren/queues/%2F/orders/peek", `{"count":9}`) {
			seen = append(seen, fmt.Sprintf("%.4s %d of %d", m.Payload, len(m.Payload), m.Size))
		}
		harness.Equal(t, "messages", strings.Join(seen, ", "), "high 4 of 4, low 3 of 3, €€€€ 65535 of 3145728")
	}
	harness.Equal(t, "a short peek", len(ask[[]schema.Message](t, other, "/api/warren/queues/%2F/orders/peek", `{"count":2}`)), 2)
	harness.Equal(t, "a peek at too many", other.Post("/api/warren/queues/%2F/orders/peek", `{"count":101}`).Status, 400)
	harness.Equal(t, "a peek at nothing", other.Post("/api/warren/queues/%2F/none/peek", `{"count":1}`).Status, 404)
	harness.Check(t, held.Ack(false))
	for _, delivery := range channel.ExpectContents("orders", "high", "low", large) {
		harness.Equal(t, "redelivered", delivery.Redelivered, false)
	}
}

func TestPeekReadsABacklogFromDisk(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel, bodies := client.Open(t, node.URL()), client.Large(100, 400<<10)
	channel.Send("", declare(channel, "orders", nil), bodies...)
	channel.Connection.Finish()
	node.Stop()
	node.Start()
	seen := ask[[]schema.Message](t, node, "/api/warren/queues/%2F/orders/peek", `{"count":100}`)
	if !slices.EqualFunc(seen, bodies, func(m schema.Message, body string) bool { return m.Payload == body[:64<<10] }) {
		t.Fatalf("the %d messages are not the first of the queue", len(seen))
	}
}

func TestDeadLettersGoBackToTheirOwnQueuesOrStay(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	channel := client.Open(t, cluster.Nodes[0].URL())
	declare(channel, "failed", amqp091.Table{"x-delivery-limit": int32(0)})
	dying := amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"}
	channel.Bind(declare(channel, "orders", dying), "amq.topic", "shop.*")
	channel.Bind(declare(channel, "audit", nil), "amq.topic", "#")
	declare(channel, "gone", dying)
	declare(channel, "full", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed", "x-max-length": int32(1), "x-overflow": "reject-publish"})
	channel.Send("", "failed", "stray")
	for i, letter := range [][4]string{{"amq.topic", "shop.a", "orders", "a"}, {"", "gone", "gone", "orphan"}, {"", "full", "full", "late"}, {"amq.topic", "shop.b", "orders", "b"}} {
		channel.Send(letter[0], letter[1], letter[3])
		harness.Check(t, channel.Take(letter[2], letter[3]).Reject(false))
		channel.AwaitReady("failed", i+2)
	}
	channel.Send("", "full", "first")
	harness.Check(t, client.Failure(channel.QueueDelete("gone", false, false, false)))

	sendBack := func(count string) string {
		return fmt.Sprint(ask[schema.SentBack](t, cluster.Nodes[1], "/api/warren/queues/%2F/failed/send-back", `{"count":`+count+`}`))
	}
	harness.Equal(t, "first answer", sendBack("2"), "{1 map[it has no x-death header:1]}")
	harness.Equal(t, "second answer", sendBack("9"), "{1 map[it has no x-death header:1 its queue is full:1 its queue no longer exists:1]}")
	for _, delivery := range channel.ExpectContents("orders", "a", "b") {
		harness.Equal(t, "address", delivery.Exchange+" "+delivery.RoutingKey, "amq.topic shop."+string(delivery.Body))
	}
	channel.ExpectContents("audit", "a", "b")
	channel.ExpectContents("failed", "stray", "orphan", "late")
}

func TestALetterPushesOutNoLiveMessage(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	for limit, value := range map[string]int32{"x-max-length": 2, "x-max-length-bytes": 5} {
		failed := declare(channel, "failed "+limit, nil)
		declare(channel, limit, amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": failed, limit: value})
		channel.Send("", limit, "m1", "m2", "m3", "m4")
		channel.AwaitReady(failed, 2)
		harness.Check(t, channel.Take(limit, "m3").Ack(false))
		answer := ask[schema.SentBack](t, node, "/api/warren/queues/%2F/"+url.PathEscape(failed)+"/send-back", `{"count":9}`)
		harness.Equal(t, "answer under "+limit, fmt.Sprint(answer), "{1 map[its queue is full:1]}")
		channel.ExpectContents(limit, "m4", "m1")
		channel.ExpectContents(failed, "m2")
	}
}

func TestALetterStaysIfItsQueueIsDeletedOnTheWay(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	n1, n2 := cluster.Nodes[0], cluster.Nodes[1]
	channel, far := client.Open(t, n1.URL()), client.Open(t, n2.URL())
	declare(channel, "failed", client.Locator("client-local"))
	declare(far, "orders", amqp091.Table{"x-queue-leader-locator": "client-local", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"})
	far.Connection.Finish()
	channel.Send("", "orders", "letter")
	harness.Check(t, channel.Take("orders", "letter").Reject(false))
	channel.AwaitReady("failed", 1)
	n2.Freeze()
	var answer schema.SentBack
	answered := make(chan error, 1)
	go func() {
		answered <- n1.TryRequest(t.Context(), http.MethodPost, "/api/warren/queues/%2F/failed/send-back", `{"count":1}`, &answer)
	}()
	channel.AwaitReady("failed", 0)
	harness.Check(t, client.Failure(channel.QueueDelete("orders", false, false, false)))
	harness.Check(t, <-answered)
	harness.Equal(t, "letters sent", answer.Sent, 0)
	channel.ExpectContents("failed", "letter")
}

func TestRouteNamesTheQueuesAndSendsNothing(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	channel.DeclareExchange(client.Exchange{Name: "shop", Type: "topic", Arguments: amqp091.Table{"alternate-exchange": "amq.fanout"}})
	channel.Bind(declare(channel, "orders", nil), "shop", "order.*")
	channel.Bind(declare(channel, "rest", nil), "amq.fanout", "")
	for trial, want := range map[[2]string]string{
		{"shop", `{"routing_key":"order.new"}`}: "[{orders / 0}]", {"shop", `{"routing_key":"other"}`}: "[{rest / 0}]",
		{"amq.default", `{"routing_key":"orders","headers":{"CC":["rest"]}}`}: "[{orders / 0} {rest / 0}]", {"amq.direct", `{}`}: "[]",
	} {
		harness.Equal(t, trial[1], fmt.Sprint(ask[[]schema.QueueName](t, node, "/api/warren/exchanges/%2F/"+trial[0]+"/route", trial[1])), want)
	}
	channel.ExpectReady("orders", 0)
}

func TestQueuesAreSearchedSortedAndPagedAcrossNodes(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	for i, name := range []string{"a-one", "B-ONE", "c-two", "d-one"} {
		channel := client.Open(t, cluster.Nodes[i%2].URL())
		channel.Send("", declare(channel, name, client.Locator("client-local")), client.Numbers(0, []int{2, 0, 3, 1}[i])...)
		channel.Connection.Finish()
	}
	expect := func(query, want string) {
		t.Helper()
		page := harness.Get[schema.Page[schema.Queue]](cluster.Nodes[0], "/api/warren/queues?"+query)
		got := fmt.Sprintf("%d of %d, page %d:", page.FilteredCount, page.TotalCount, page.Page)
		for _, queue := range page.Items {
			got += fmt.Sprintf(" %s=%d", queue.Name, queue.Ready)
		}
		harness.Equal(t, query, got, want)
	}
	expect("name=One", "3 of 4, page 1: B-ONE=0 a-one=2 d-one=1")
	expect("sort=ready&page_size=3", "4 of 4, page 1: c-two=3 a-one=2 d-one=1")
	expect("sort=ready&sort_reverse=true&page_size=3&page=7", "4 of 4, page 2: c-two=3")
	expect("node=n2", "2 of 4, page 1: B-ONE=0 d-one=1")
	expect("name=none", "0 of 4, page 1:")
	harness.Equal(t, "an unknown sort", cluster.Nodes[0].Request(harness.Guest(), "/api/warren/queues?sort=size").Status, 400)
}

func TestStatusSaysWhatEachDeathWouldDoAndEventsSayWhatItDid(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	n1, n2 := cluster.Nodes[0], cluster.Nodes[1]
	channel := client.Open(t, n2.URL())
	declare(channel, "single", client.Locator("client-local"))
	channel.Declare(client.Queue{Name: "fleeting", Arguments: client.Locator("client-local")})
	declare(channel, "triple", amqp091.Table{"x-queue-leader-locator": "client-local", "x-replication-factor": int32(3)})
	declare(channel, "strict", amqp091.Table{"x-replication-factor": int32(3), "x-min-copies": int32(3)})
	channel.Connection.Finish()
	expectRisks := func(want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			if got := fmt.Sprint(harness.Get[schema.Status](n1, "/api/warren/status").Risks); got != want {
				return fmt.Errorf("the risks are %s, want %s", got, want)
			}
			return nil
		})
	}
	expectRisks("[{n1 0 [] 0 1 false} {n2 2 [{fleeting / 0} {single / 0}] 1 1 false} {n3 0 [] 0 1 false}]")
	n2.Kill()
	expectRisks("[{n1 2 [{strict / 0} {triple / 0}] 0 0 true} {n3 2 [{strict / 0} {triple / 0}] 0 0 true}]")
	n1.AwaitState(n2, "lost")
	events := fmt.Sprint(harness.Get[[]schema.Event](n1, "/api/warren/events"))
	for _, want := range []string{"…warning n2 is lost …", "…down until a copy that is in sync returns n2 is lost 1 [{single / 0}]…", "…failed over from n2 to n… n2 is …{triple / 0}…"} {
		harness.Match(t, "events", events, want)
	}
	harness.Equal(t, "the most at risk", harness.Get[schema.Page[schema.Queue]](n1, "/api/warren/queues?sort=risk").Items[0].Name, "single")
	n2.Start()
	awaitEvent(t, n1, "good served again by n2 n2 has started again 1 [{single / 0}]")
}

func awaitEvent(t *testing.T, node *harness.Node, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if events := fmt.Sprint(harness.Get[[]schema.Event](node, "/api/warren/events")); !strings.Contains(events, want) {
			return fmt.Errorf("the events are %s, want %s", events, want)
		}
		return nil
	})
}

func TestWithoutAMajorityAQueueThatLacksACopyIsShownAsStalled(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	n1, n2 := cluster.Nodes[0], cluster.Nodes[1]
	channel := client.Open(t, n1.URL())
	declare(channel, "alone", client.Locator("client-local"))
	channel.Send("", declare(channel, "pair", amqp091.Table{"x-queue-leader-locator": "client-local", "x-replication-factor": int32(2)}), "kept")
	n2.Kill()
	awaitEvent(t, n1, "n1 reaches no majority of the voters")
	harness.Match(t, "summary", harness.Get[schema.Status](n1, "/api/warren/status").Summary, "…1 of 2 queues is stalled…")
	queues := harness.Get[schema.Page[schema.Queue]](n1, "/api/warren/queues?sort=risk").Items
	harness.Equal(t, "states", fmt.Sprintln(queues[0].Name, queues[0].State, queues[1].Name, queues[1].State), "pair minority alone running\n")
	n2.Start()
	awaitEvent(t, n1, "a majority of the voters is back")
}

func TestPagesShowHeldPublishes(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	holder, owner := cluster.Node("n1"), cluster.Node("n3")
	declare(client.Open(t, owner.URL()), "orders", amqp091.Table{"x-queue-leader-locator": "client-local", "x-when-down": "hold"})
	owner.Kill()
	holder.AwaitState(owner, "lost")
	client.Open(t, holder.URL()).Send("", "orders", "one", "two")

	v := logIn(t, holder, "guest", "guest")
	v.get("/queues").expect(t, http.StatusOK, "2 held")
	v.get("/queue?vhost=%2F&name=orders").expect(t, http.StatusOK, "Held for it: 2 messages, on <bdi>n1</bdi>")
}

package management_test

import (
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestReadsAnswerWithoutANode(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*harness.Node){"killed": (*harness.Node).Kill, "frozen": (*harness.Node).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, 3)
			victim := cluster.Leader()
			others := cluster.Others(victim)
			for queue, node := range map[string]*harness.Node{"lost": victim, "spared": others[0]} {
				channel := guestOf(t, node).open()
				channel.Declare(client.Queue{Name: queue, Durable: true, Arguments: client.Locator("client-local")})
				channel.Send("", queue, "a", "b", "c")
				channel.Prefetch(1)
				channel.Subscribe(queue).Expect("a")
				if node == victim {
					// A clean close would wait for the frozen node.
					defer channel.Connection.Drop()
				}
			}
			admin := guestOf(t, others[1])
			admin.await("/api/overview", `{"queue_totals":{"messages":6,"messages_unacknowledged":2}}`)

			fail(victim)
			const (
				rates = `"messages_details":{"rate":"<number>"},"messages_ready_details":{"rate":"<number>"},"messages_unacknowledged_details":{"rate":"<number>"}`
				stats = `"message_stats":{"publish":"<number>","publish_details":{"rate":"<number>"},"deliver_get":"<number>","ack":"<number>"}`
				held  = `"messages":3,"messages_ready":2,"messages_unacknowledged":1,` + rates
				lost  = `{"name":"lost","state":"down","consumers":0,"messages":0,"messages_ready":0,"messages_unacknowledged":0,` + rates + `,` + stats + `}`
				kept  = `{"name":"spared","state":"running","consumers":1,` + held + `,` + stats + `}`
			)
			// The first reads come before the cluster has a verdict or a new leader.
			for path, pattern := range map[string]string{
				"overview":          `{"queue_totals":{` + held + `},"object_totals":{"queues":2,"connections":1,"channels":1,"consumers":1},` + stats + `}`,
				"queues":            `[` + lost + `,` + kept + `]`,
				"queues/%2F/lost":   lost,
				"queues/%2F/spared": kept,
				"vhosts":            `[{` + held + `,` + stats + `}]`,
				"nodes": fmt.Sprintf(`[{"name":%q,"running":false,"mem_used":0,"disk_free":0,"fd_used":0,"connections":0},
					{"name":%q,"running":true,"mem_used":"<positive>","connections":1},"…"]`, victim.Name, others[0].Name),
				"connections": `[{"channels":1,"recv_oct":"<positive>"}]`,
				"channels":    `[{"consumer_count":1,"messages_unacknowledged":1}]`,
				"consumers":   `[{"queue":{"name":"spared"}}]`,
				"exchanges":   `[{"name":"amq.direct"},"…"]`,
				"definitions": `{"queues":[{"name":"lost"},{"name":"spared"}]}`,
			} {
				admin.shows("/api/"+path, pattern)
			}
		})
	}
}

func TestADeletionClosesBusyConnectionsOnOtherNodes(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3).Nodes
	for _, subject := range []struct{ kind, name string }{{"user", "$v-user"}, {"vhost", "$v"}} {
		t.Run(subject.kind, func(t *testing.T) {
			admin := guestOf(t, nodes[0])
			admin.vhost = client.Name("v")
			admin.create("/api/vhosts/$v", "")
			admin.member("user", "")
			admin.create("/api/queues/$v/q", `{"durable":true,"arguments":{"x-replication-factor":2}}`)
			dial := func(node *harness.Node) *client.Channel {
				return guestOf(t, node).in(admin.vhost).as("$v-user", password).open()
			}
			idle, publisher, worker, bystander := dial(nodes[1]), dial(nodes[1]), dial(nodes[2]), guestOf(t, nodes[2]).open()
			worker.Prefetch(10)
			consumer := worker.Subscribe("q")
			busy, ended := make(chan bool, 1), make(chan bool, 2)
			go func() {
				for publisher.PublishWithContext(t.Context(), "", "q", false, false, client.Persistent("work")) == nil {
				}
				ended <- true
			}()
			go func() {
				for delivery := range consumer.Deliveries {
					// The first is never acknowledged, so one is held when the connection ends.
					if delivery.DeliveryTag > 1 && delivery.Ack(false) == nil && delivery.DeliveryTag == 100 {
						busy <- true
					}
				}
				ended <- true
			}()
			harness.Await(t, "traffic", busy)

			admin.remove("/api/" + subject.kind + "s/" + subject.name)
			for _, channel := range []*client.Channel{idle, publisher, worker} {
				channel.Connection.ExpectClose(codec.ConnectionForced, admin.expand(subject.kind+" '"+subject.name+"' is deleted"))
			}
			harness.Await(t, "the end of one client", ended)
			harness.Await(t, "the end of the other", ended)
			bystander.Declare(client.Queue{Exclusive: true})
			admin.await("/api/connections", `[{"user":"guest"}]`)
			if subject.kind == "user" {
				admin.await("/api/queues/$v/q", `{"consumers":0,"messages_unacknowledged":0,"messages_ready":"<positive>"}`)
				return
			}
			admin.create("/api/vhosts/$v", "")
			admin.shows("/api/queues/$v", `[]`)
			admin.create("/api/queues/$v/q", `{"durable":true}`)
			admin.open().ExpectContents("q")
		})
	}
}

func TestAQueueBetweenOwnersIsNeverEmpty(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	observer, owners := cluster.Nodes[0], cluster.Nodes[1:]
	channel := guestOf(t, owners[0]).open()
	channel.Declare(client.Queue{Name: "orders", Durable: true, Arguments: map[string]any{"x-queue-type": "quorum"}})
	channel.Send("", "orders", client.Numbers(0, 50)...)
	harness.Check(t, channel.Connection.Close())
	watchUntil := func(done func(owner string) bool) {
		for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); {
			queue := observer.Queue("orders")
			if harness.Equal(t, "messages", queue.Messages, 50); done(queue.Node) {
				return
			}
		}
		t.Fatal("the queue has not changed its owner")
	}
	for round := range 10 {
		next := owners[round%2]
		moving := observer.Begin("queue", "move", "orders", "--to", next.Name)
		watchUntil(func(owner string) bool { return owner == next.Name })
		moving.Wait()
	}
	owners[1].Freeze()
	watchUntil(func(owner string) bool { return owner != owners[1].Name })
}

func TestARequestWhoseBodyNeverComesIsAnswered(t *testing.T) {
	t.Parallel()
	socket, err := net.Dial("tcp", harness.StartNode(t).HTTPAddress)
	harness.Check(t, err)
	defer func() { _ = socket.Close() }()
	harness.Check(t, socket.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = io.WriteString(socket, "PUT /api/users/x HTTP/1.1\r\nHost: warren\r\nContent-Length: 10\r\n\r\n")
	harness.Check(t, err)
	answer, err := io.ReadAll(socket)
	harness.Check(t, err)
	harness.Match(t, "answer", string(answer), "HTTP/1.1 401 …")
}

func TestClosingSaysWhenANodeIsSilent(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, "--lost-after", "10m")
	asked, victim := cluster.Leader(), cluster.Follower()
	admin := guestOf(t, asked)
	far := guestOf(t, victim).open()
	defer far.Connection.Drop()
	farName, _ := admin.in("%2F").names()
	near := admin.open()
	victim.Freeze()

	silent := `{"reason":"node '` + victim.Name + `' did not answer…"}`
	admin.expect("DELETE /api/connections/username/guest", "", 503, silent)
	near.Connection.ExpectClose(codec.ConnectionForced, "Closed via management plugin")
	asked.AwaitState(victim, "suspect")
	admin.expect("DELETE /api/connections/"+farName, "", 503, silent)
	expectCtl(t, asked, "close_all_connections why", 1, `…node "`+victim.Name+`" is suspect…`)
	admin.open()
	nearName, _ := admin.in("%2F").names()
	admin.remove("/api/connections/" + nearName)

	// A process that is gone has no connections.
	victim.Kill()
	harness.Eventually(t, func() error { return admin.try("DELETE /api/connections/"+farName, "", 404, notFound) })
}

func TestChecksFindWhatIsDown(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3).Nodes
	admin := guestOf(t, nodes[0])
	admin.create("/api/vhosts/other", "")
	stranger := admin.in("other").member("user", "management")
	admin.create("/api/queues/%2F/plain", `{"durable":true,"node":"n3"}`)
	admin.create("/api/queues/%2F/lone", `{"durable":true,"node":"n3","arguments":{"x-queue-type":"quorum","x-quorum-initial-group-size":1}}`)
	nodes[2].Kill()

	const check = "/api/health/checks/" + leaderless
	for _, scope := range []string{"all-vhosts", "all-vhosts/pattern/^lo", "vhost/%2F", "vhost/%2F/pattern/ne$"} {
		admin.expect("GET "+check+scope, "", 503, `{"status":"failed","queues":[{"name":"lone","virtual_host":"/"}]}`)
	}
	admin.shows(check+"all-vhosts/pattern/^x", `{"status":"ok"}`)
	admin.shows(check+"vhost/other", `{"status":"ok"}`)
	stranger.shows(check+"all-vhosts", `{"status":"ok"}`)
	admin.rejects("GET "+check+"all-vhosts/pattern/(", "", "")
	admin.expect("GET /api/healthchecks/node/n3", "", 503, `{"status":"failed"}`)
}

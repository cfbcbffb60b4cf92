package cluster_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func expectDocument(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got: %+v\nwant: %+v", what, got, want)
	}
}

func TestAPIRefusals(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	queue := durableOn(t, node, "orders").Name
	refusal := func(user *url.Userinfo, path string, status int) (body schema.Error) {
		t.Helper()
		response := node.Request(user, path)
		harness.Equal(t, "status of "+path, response.Status, status)
		harness.Check(t, json.Unmarshal(response.Body, &body))
		return body
	}

	for _, path := range []string{"/api/overview", "/api/nodes", "/api/queues", "/api/queues/%2F", harness.QueuePath(queue)} {
		anonymous := node.Request(nil, path)
		harness.Equal(t, "status without credentials", anonymous.Status, http.StatusUnauthorized)
		harness.Match(t, "challenge", anonymous.Header.Get("WWW-Authenticate"), "Basic …")
		harness.Equal(t, "body without credentials", string(anonymous.Body), "")
		for _, user := range []*url.Userinfo{url.UserPassword("guest", "wrong"), url.UserPassword("nobody", "guest")} {
			harness.Equal(t, "error", refusal(user, path, http.StatusUnauthorized).Error, "not_authorized")
		}
		harness.Match(t, "content type", node.Request(harness.Guest(), path).Header.Get("Content-Type"), "application/json…")
	}
	for _, path := range []string{harness.QueuePath("missing"), "/api/queues/missing", "/api/queues/missing/" + queue} {
		harness.Equal(t, path, refusal(harness.Guest(), path, http.StatusNotFound), schema.Error{Error: "Object Not Found", Reason: "Not Found"})
	}
}

// steady leaves out what depends on the moment or the route. Package management_test checks that.
func steady(queues ...schema.Queue) []schema.Queue {
	for i := range queues {
		q := &queues[i]
		q.Trends, q.Stats, q.IdleSince, q.ConsumerDetails, q.StoredBytes = schema.Trends{}, schema.QueueStats{}, "", nil, 0
	}
	return queues
}

func TestAPIShowsQueuesAlikeOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	owner, gateway := cluster.Node("n2"), cluster.Node("n1")
	harness.Equal(t, "no queues", strings.TrimSpace(string(gateway.Request(harness.Guest(), "/api/queues").Body)), "[]")
	name := durableOn(t, owner, "a/b c?d", client.Numbers(0, 5)...).Name
	channel := client.Open(t, gateway.URL())
	channel.Prefetch(2)
	channel.Subscribe(name).Expect("0", "1")

	for _, node := range cluster.Nodes {
		node.AwaitDepth(name, 3, 2)
		queue := steady(node.Queue(name))[0]
		harness.Equal(t, "locator", queue.Arguments["x-queue-leader-locator"], "client-local")
		expectDocument(t, "the queue on "+node.Name, queue, schema.Queue{
			Name: name, Vhost: "/", Type: "classic", Durable: true, Arguments: queue.Arguments,
			State: "running", Node: owner.Name, Members: []string{owner.Name}, Online: []string{owner.Name},
			Depth: schema.Depth{Messages: 5, Ready: 3, Unacknowledged: 2}, Consumers: 1, Leader: owner.Name, EffectivePolicy: map[string]any{},
		})
		for _, path := range []string{"/api/queues", "/api/queues/%2F"} {
			expectDocument(t, path, steady(harness.Get[[]schema.Queue](node, path)...), []schema.Queue{queue})
		}
	}

	owner.Kill()
	gateway.AwaitState(owner, "lost")
	down := steady(gateway.Queue(name))[0]
	expectDocument(t, "the queue without its node", down, schema.Queue{
		Name: name, Vhost: "/", Type: "classic", Durable: true, Arguments: down.Arguments,
		State: "down", Node: owner.Name, Members: []string{owner.Name}, Online: []string{}, Leader: owner.Name, EffectivePolicy: map[string]any{},
	})
	harness.Equal(t, "a lost node is running", gateway.Members()[owner.Name].Running, false)
}

func TestAPIShowsNodesAndTotalsOfTheWholeCluster(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	observer := cluster.Node("n3")
	publisher, reader := client.Open(t, cluster.Node("n1").URL()), client.Open(t, cluster.Node("n2").URL())
	queue := publisher.Declare(client.Queue{Name: "counted", Durable: true, Arguments: client.Locator("client-local")})
	publisher.Send("", queue, "0", "1", "2", "3")
	publisher.Send("", "missing", "dropped")
	harness.Equal(t, "acked", publisher.Offer("", "missing", true, client.Persistent("returned")), true)
	harness.Check(t, reader.Take(queue, "0").Ack(false))
	reader.Prefetch(1)
	reader.Subscribe(queue).Expect("1")

	var overview schema.Overview
	harness.Eventually(t, func() error {
		overview = harness.Get[schema.Overview](observer, "/api/overview")
		stats := overview.MessageStats
		// The exchanges are the default one and the five named amq.*.
		if overview.ObjectTotals != (schema.ObjectTotals{Connections: 2, Channels: 2, Consumers: 1, Exchanges: 6, Queues: 1}) ||
			overview.QueueTotals.Depth != (schema.Depth{Messages: 3, Ready: 2, Unacknowledged: 1}) ||
			[...]uint64{stats.Publish, stats.Confirm, stats.DeliverGet, stats.Ack, stats.ReturnUnroutable, stats.DropUnroutable, stats.PublishFailed} != [...]uint64{6, 6, 2, 1, 1, 1, 0} {
			return fmt.Errorf("wrong totals in %+v", overview)
		}
		return nil
	})
	harness.Equal(t, "node", overview.Node, observer.Name)
	harness.Match(t, "version", overview.RabbitMQVersion, "4.2.5…")

	listeners := map[string]string{}
	for _, listener := range overview.Listeners {
		listeners[listener.Node+" "+listener.Protocol] = net.JoinHostPort(listener.IPAddress, strconv.Itoa(listener.Port))
	}
	members := observer.Members()
	for _, node := range cluster.Nodes {
		harness.Equal(t, "AMQP listener", listeners[node.Name+" amqp"], node.AMQPAddress)
		harness.Equal(t, "HTTP listener", listeners[node.Name+" http"], node.HTTPAddress)
		harness.Equal(t, "cluster listener", listeners[node.Name+" clustering"], node.ClusterAddress)
		member := members[node.Name]
		harness.Equal(t, "cluster address", member.ClusterAddress, node.ClusterAddress)
		harness.Equal(t, "process id", member.OSPid, strconv.Itoa(node.Pid()))
		harness.Equal(t, "version", member.Version, overview.ProductVersion)
		harness.Equal(t, "disk alarm", member.DiskFreeAlarm, false)
	}
	harness.Equal(t, "queues by node", [3]int{members["n1"].Queues, members["n2"].Queues, members["n3"].Queues}, [3]int{1, 0, 0})
	harness.Equal(t, "connections by node", [3]int{members["n1"].Connections, members["n2"].Connections, members["n3"].Connections}, [3]int{1, 1, 0})
}

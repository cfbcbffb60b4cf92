package management_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

type samples = harness.Samples

// administratorOf is guest on one node, in the default vhost.
func administratorOf(t *testing.T, node *harness.Node) caller {
	var broker suite
	broker.amqp.Scheme, broker.amqp.Host, broker.amqp.User = "amqp", node.AMQPAddress, harness.Guest()
	broker.http.Scheme, broker.http.Host = "http", node.HTTPAddress
	return caller{broker: broker, t: t, vhost: "v", login: harness.Guest()}
}

func declareLocal(channel *client.Channel, name string, arguments table) {
	local := client.Locator("client-local")
	maps.Copy(local, arguments)
	channel.Declare(client.Queue{Name: name, Durable: true, Arguments: local})
}

func global(name string) string {
	return "rabbitmq_global_messages_" + name + `_total{protocol="amqp091"}`
}

func nacks(cause string) string { return `warren_nacks_total{cause="` + cause + `"}` }

func ofQueue(series, name string) string { return fmt.Sprintf(`%s{queue=%q,vhost="/"}`, series, name) }

func ofCluster(name string) string { return "warren_cluster_" + name + `{rabbitmq_cluster="shop"}` }

// startShop starts a named cluster that replaces no lost copy.
func startShop(t *testing.T, flags ...string) *harness.Cluster {
	cluster := harness.StartCluster(t, 3, append(flags, "--repair-after", "10m", "--urgent-repair-after", "10m")...)
	administratorOf(t, cluster.Nodes[0]).update("/api/cluster-name", `{"name":"shop"}`)
	return cluster
}

func TestMetricsCountKnownTraffic(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	node.AwaitSamples("/metrics", samples{
		nacks("queue_down"): 0, nacks("queue_full"): 0, nacks("unanswered"): 0, nacks("out_of_touch"): 0, global("received"): 0,
		"rabbitmq_queue_messages": 0, "warren_failovers_total": 0, "warren_catalog_in_touch": 1, "warren_catalog_is_leader": 1, "warren_serving": 1,
	})
	administratorOf(t, node).as("guest", "wrong").expectLogin(false)
	channel := client.Open(t, node.URL())
	declareLocal(channel, "orders", nil)
	declareLocal(channel, "full", table{"x-max-length": int32(0), "x-overflow": "reject-publish"})
	channel.Send("", "orders", client.Numbers(0, 10)...)
	channel.Send("", "nowhere", "a", "b")
	channel.Offer("", "nowhere", true, client.Persistent("returned"))
	channel.ExpectNack("full", "refused")
	channel.Drain("full")
	harness.Check(t, channel.Take("orders", "0").Reject(true))
	harness.Check(t, channel.Take("orders", "0").Ack(false))
	channel.Prefetch(3)
	channel.Subscribe("orders").Expect("1", "2", "3")

	node.AwaitSamples("/metrics", samples{
		global("received"): 14, global("confirmed"): 13, global("unroutable_dropped"): 2, global("unroutable_returned"): 1,
		global("delivered"): 5, global("delivered_get_manual_ack"): 2, global("delivered_consume_manual_ack"): 3,
		global("get_empty"): 1, global("redelivered"): 1, global("acknowledged"): 1, nacks("queue_full"): 1, nacks("queue_down"): 0,
		"rabbitmq_connections": 1, "rabbitmq_channels": 1, "rabbitmq_consumers": 1, "rabbitmq_queues": 2,
		"rabbitmq_queue_messages": 9, "rabbitmq_queue_messages_ready": 6, "rabbitmq_queue_messages_unacked": 3,
		"rabbitmq_connections_opened_total": 1, "rabbitmq_queues_created_total": 2, "rabbitmq_queues_deleted_total": 0,
		`rabbitmq_auth_attempts_total{protocol="amqp091"}`: 2, `rabbitmq_auth_attempts_failed_total{protocol="amqp091"}`: 1,
	})
	node.AwaitSamples("/metrics/per-object", samples{
		ofQueue("rabbitmq_queue_messages_ready", "orders"): 6, ofQueue("rabbitmq_queue_messages", "full"): 0,
		ofQueue("rabbitmq_queue_consumers", "orders"): 1, ofQueue("rabbitmq_queue_get_ack_total", "orders"): 2,
		ofQueue("rabbitmq_queue_exchange_messages_published_total", "orders"): 10, ofQueue("warren_queue_nacks_total", "full"): 1,
		`rabbitmq_exchange_messages_published_total{exchange="",vhost="/"}`: 14,
	})
	got := node.Scrape("/metrics")
	for _, series := range []string{
		"warren_journal_sync_seconds_count", "go_goroutines", "rabbitmq_process_open_fds", "rabbitmq_process_max_fds", "rabbitmq_process_resident_memory_bytes",
		"rabbitmq_resident_memory_limit_bytes", "rabbitmq_disk_space_available_bytes", "rabbitmq_connection_incoming_bytes_total",
	} {
		harness.Equal(t, series+" is positive", got[series] > 0, true)
	}
}

func TestMetricsShowAlarms(t *testing.T) {
	t.Parallel()
	harness.StartNode(t, "--disk-free-limit", "900TB").AwaitSamples("/metrics", samples{
		"rabbitmq_alarms_free_disk_space_watermark": 1, "rabbitmq_alarms_memory_used_watermark": 0,
	})
}

func TestDetailedMetricsGiveWhatIsAskedFor(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := administratorOf(t, node)
	admin.create("/api/vhosts/$v", `{}`)
	admin.declare("inner")
	const awkward = "größe \"10\" \\ {a=b}"
	declareLocal(client.Open(t, node.URL()), awkward, nil)

	const inner = `rabbitmq_detailed_queue_consumers{queue="inner",vhost="v"}`
	outer := ofQueue("rabbitmq_detailed_queue_consumers", awkward)
	for query, want := range map[string][]string{
		"":                     nil,
		"family=unknown":       nil,
		"family=queue_metrics": {outer, inner},
		"family=queue_metrics&family=queue_consumer_count&vhost=v": {inner},
		"family=queue_metrics&vhost=%2F&vhost=missing":             {outer},
		"family=queue_metrics&vhost=missing":                       nil,
	} {
		all := slices.Sorted(maps.Keys(node.Scrape("/metrics/detailed?" + query)))
		harness.Match(t, "identity", strings.Join(all, " "), `…rabbitmq_identity_info{…rabbitmq_endpoint="detailed",rabbitmq_node="n1"}`)
		got := slices.DeleteFunc(all, func(series string) bool { return strings.Contains(series, "_info{") })
		for _, consumers := range slices.Clone(want) {
			want = append(want, strings.Replace(consumers, "consumers", "consumer_capacity", 1), strings.Replace(consumers, "consumers", "consumer_utilisation", 1))
		}
		slices.Sort(want)
		harness.Equal(t, "series for "+query, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestMetricsFollowAClusterThroughItsFailures(t *testing.T) {
	t.Parallel()
	cluster := startShop(t, "--owner-timeout", "3s")
	observer := cluster.Leader()
	owner, third := cluster.Others(observer)[0], cluster.Others(observer)[1]
	local, channel := client.Open(t, owner.URL()), client.Open(t, observer.URL())
	declareLocal(local, "single", nil)
	declareLocal(local, "strict", table{"x-replication-factor": int32(3), "x-min-copies": int32(3)})
	channel.Send("", "strict", "a", "b")
	for _, node := range cluster.Nodes {
		owned := map[*harness.Node]float64{owner: 2}[node]
		node.AwaitSamples("/metrics", samples{
			"rabbitmq_queues": owned, "rabbitmq_queue_messages": owned, global("received"): map[*harness.Node]float64{observer: 2}[node],
			ofCluster("queues_down"): 0, ofCluster("queues_below_minimum"): 0, ofCluster("copies_out_of_sync"): 0,
			"rabbitmq_unreachable_cluster_peers_count": 0, "warren_catalog_in_touch": 1,
		})
	}
	owner.AwaitSamples("/metrics/per-object", samples{ofQueue("warren_queue_copies_in_sync", "strict"): 3})

	owner.Kill()
	for _, node := range cluster.Others(owner) {
		node.AwaitSamples("/metrics/per-object", samples{
			ofCluster("queues_down"): 1, ofCluster("queues_below_minimum"): 1, ofCluster("copies_out_of_sync"): 1,
			ofQueue("warren_cluster_queue_down", "single"): 1, "rabbitmq_unreachable_cluster_peers_count": 1,
		})
	}
	harness.Equal(t, "failovers", observer.Scrape("/metrics")["warren_failovers_total"]+third.Scrape("/metrics")["warren_failovers_total"], 1)
	channel.ExpectNack("single", "down")
	channel.ExpectNack("strict", "too few copies")

	third.Kill()
	observer.AwaitSamples("/metrics", samples{
		"warren_catalog_in_touch": 0, "warren_catalog_has_leader": 0, "rabbitmq_unreachable_cluster_peers_count": 2, ofCluster("queues_down"): 1,
	})
	channel.ExpectNack("nowhere", "out of touch")
	observer.AwaitSamples("/metrics", samples{nacks("queue_down"): 1, nacks("unanswered"): 1, nacks("out_of_touch"): 1, nacks("queue_full"): 0})

	cluster.Start()
	observer.AwaitSamples("/metrics", samples{
		ofCluster("queues_down"): 0, ofCluster("queues_below_minimum"): 0, ofCluster("copies_out_of_sync"): 0, "rabbitmq_unreachable_cluster_peers_count": 0,
	})
}

func TestTheQueueOfAFrozenNodeCountsAsDown(t *testing.T) {
	t.Parallel()
	cluster := startShop(t)
	observer, owner := cluster.Leader(), cluster.Follower()
	channel := client.Open(t, owner.URL())
	declareLocal(channel, "single", nil)
	channel.Connection.Finish()
	owner.Freeze()
	observer.AwaitSamples("/metrics", samples{ofCluster("queues_down"): 1, "rabbitmq_unreachable_cluster_peers_count": 1})
	owner.Thaw()
	observer.AwaitSamples("/metrics", samples{ofCluster("queues_down"): 0, "rabbitmq_unreachable_cluster_peers_count": 0})
}

func TestWhoMayUseTheMonitoringRoutes(t *testing.T) {
	t.Parallel()
	port := harness.ReserveAddress(t)
	node := harness.StartNode(t, "--metrics", port)
	admin := administratorOf(t, node)
	manager, monitor := admin.stranger("manager", "management"), admin.stranger("monitor", "monitoring")
	send := func(method, path string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+port+path, nil)
		harness.Check(t, err)
		response, err := httpClient.Do(request)
		harness.Check(t, err)
		harness.Check(t, response.Body.Close())
		return response.StatusCode
	}
	// The metrics port, and then the API port with no login and for each user.
	for path, want := range map[string][5]int{
		"/health/live":        {200, 200, 200, 200, 200},
		"/health/ready":       {200, 200, 200, 200, 200},
		"/metrics":            {200, 200, 200, 200, 200},
		"/metrics/per-object": {200, 401, 401, 200, 200},
		"/metrics/detailed":   {200, 401, 401, 200, 200},
		"/metrics/unknown":    {404, 401, 401, 404, 404},
		"/debug/pprof/heap":   {404, 401, 401, 401, 200},
		"/api/overview":       {404, 401, 200, 200, 200},
	} {
		harness.Equal(t, path, [5]int{
			send(http.MethodGet, path), node.Request(nil, path).Status,
			node.Request(manager.login, path).Status, node.Request(monitor.login, path).Status, node.Request(admin.login, path).Status,
		}, want)
	}
	harness.Equal(t, "POST", send(http.MethodPost, "/metrics"), http.StatusMethodNotAllowed)
}

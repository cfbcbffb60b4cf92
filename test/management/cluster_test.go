package management_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func (s suite) Overview(t *testing.T) {
	admin := s.begin(t)
	admin.declare("q").Send("", "q", "a")
	admin.await("/api/overview", `{"cluster_name":"…","node":"…","rabbitmq_version":"4.…","management_version":"…",
		"product_name":"…","product_version":"…","erlang_version":"…","erlang_full_version":"…",
		"disable_stats":false,"rates_mode":"basic","statistics_db_event_queue":"<number>","message_stats":{"publish":"<positive>"},
		"exchange_types":[{"name":"direct"},{"name":"fanout"},{"name":"headers"},{"name":"topic"},"…"],
		"listeners":[{"protocol":"amqp","node":"…","ip_address":"…","port":`+s.amqp.Port()+`},{"protocol":"http"},"…"],
		"churn_rates":{"connection_created":"<positive>","connection_closed":"<number>","channel_created":"<positive>",
			"channel_closed":"<number>","queue_declared":"<positive>","queue_created":"<positive>","queue_deleted":"<number>"},
		"queue_totals":{"messages":"<positive>","messages_ready":"<positive>","messages_unacknowledged":"<number>","messages_details":{"rate":"<number>"}},
		"object_totals":{"connections":"<positive>","channels":"<positive>","queues":"<positive>","exchanges":"<positive>","consumers":"<number>"}}`)
}

func (s suite) Nodes(t *testing.T) {
	admin := s.begin(t)
	name := fetch[struct{ Node string }](admin, "/api/overview").Node
	node := fmt.Sprintf(`{"name":%q,"type":"disc","running":true,"uptime":"<number>","run_queue":"<number>","processors":"<positive>",
		"os_pid":"…","fd_total":"<number>","proc_total":"<number>","mem_used":"<positive>","mem_limit":"<number>","mem_alarm":false,
		"disk_free":"<positive>","disk_free_limit":"<number>","disk_free_alarm":false,"rates_mode":"basic","enabled_plugins":["…"],
		"being_drained":false,"partitions":[]}`, name)
	admin.await("/api/nodes", `[`+node+`,"…"]`)
	admin.shows("/api/nodes/"+url.PathEscape(name), node)
	admin.expect("GET /api/nodes/missing", "", 404, notFound)
}

func (s suite) ClusterName(t *testing.T) {
	admin := s.begin(t)
	before := fetch[struct{ Name string }](admin, "/api/cluster-name").Name
	defer admin.update("/api/cluster-name", fmt.Sprintf(`{"name":%q}`, before))
	admin.update("/api/cluster-name", `{"name":"$v"}`)
	admin.shows("/api/cluster-name/", `{"name":"$v"}`)
	admin.shows("/api/overview", `{"cluster_name":"$v"}`)
	admin.shows("/api/global-parameters/cluster_name", `{"name":"cluster_name","value":"$v"}`)
	if got := admin.open().Connection.Properties["cluster_name"]; got != admin.vhost {
		t.Errorf("connection.start names the cluster %v, want %s", got, admin.vhost)
	}
	admin.rejects("PUT /api/cluster-name", `{}`, "")
}

func (s suite) GlobalParameters(t *testing.T) {
	admin := s.begin(t)
	const path = "/api/global-parameters/$v"
	admin.createTemporary(path, `{"value":"first"}`)
	for _, value := range []string{`{"a":[1,true]}`, `[1,"b"]`, `7`, `"text"`} {
		admin.update(path, `{"name":"$v","value":`+value+`}`)
		admin.shows(path, `{"name":"$v","value":`+value+`}`)
	}
	admin.shows("/api/global-parameters", `[{"name":"$v","value":"text"},{"name":"internal_cluster_id"},"…"]`)
	admin.rejects("PUT "+path, `{}`, "")
	admin.remove(path)
	admin.lacks(path)
}

func (s suite) FeatureFlags(t *testing.T) {
	admin := s.begin(t)
	admin.shows("/api/feature-flags", `[{"name":"quorum_queue","state":"enabled","desc":"…","doc_url":"…","stability":"…","provided_by":"…"},
		{"name":"stream_queue","state":"enabled"},"…"]`)
	admin.update("/api/feature-flags/quorum_queue/enable", `{}`)
	admin.rejects("PUT /api/feature-flags/missing/enable", `{}`, "unsupported")
	admin.shows("/api/deprecated-features", `[{"name":"transient_nonexcl_queues","deprecation_phase":"…","desc":"…"},"…"]`)
	admin.shows("/api/deprecated-features/used", `["…"]`)
}

const leaderless = "quorum-queues-without-elected-leaders/"

func (s suite) HealthChecks(t *testing.T) {
	admin := s.begin(t)
	const checks = "/api/health/checks/"
	for _, check := range []string{
		"alarms", "local-alarms", "virtual-hosts", "node-is-quorum-critical", "certificate-expiration/1/days",
		"is-in-service", "ready-to-serve-clients", "below-node-connection-limit", "protocol-listener/amqp091", "protocol-listener/http",
		"metadata-store/initialized", "metadata-store/initialized/with-data",
		leaderless + "all-vhosts", leaderless + "all-vhosts/pattern/q", leaderless + "vhost/$v", leaderless + "vhost/$v/pattern/q",
	} {
		// A vhost that another test is creating or deleting may count as down.
		admin.await(checks+check, `{"status":"ok"}`)
	}
	admin.shows(checks+"port-listener/"+s.http.Port(), `{"status":"ok","port":`+s.http.Port()+`}`)
	admin.expect("GET "+checks+"port-listener/1", "", 503, `{"status":"failed","reason":"No active listener","missing":1,"ports":[`+s.http.Port()+`,"…"]}`)
	admin.expect("GET "+checks+"protocol-listener/mqtt", "", 503, `{"status":"failed","reason":"No active listener","missing":["mqtt"],"protocols":["amqp","…"]}`)
	admin.expect("GET "+checks+"port-listener/text", "", 400, "")
	admin.expect("GET "+checks+"certificate-expiration/1/moons", "", 400, "")
	admin.shows("/api/aliveness-test/$v", `{"status":"ok"}`)
	admin.expect("GET /api/aliveness-test/$v-missing", "", 404, notFound)
}

func (s suite) AlivenessIgnoresLimitsAndPolicies(t *testing.T) {
	admin := s.begin(t)
	admin.create("/api/policies/$v/p", `{"pattern":"","definition":{"max-length":0,"overflow":"reject-publish"}}`)
	admin.update("/api/vhost-limits/$v/max-queues", `{"value":0}`)
	admin.shows("/api/aliveness-test/$v", `{"status":"ok"}`)
	admin.shows("/api/queues/$v", `[]`)
}

func (s suite) LesserRoutes(t *testing.T) {
	admin := s.begin(t)
	admin.declare("q")
	admin.await("/api/queues/detailed", `[{"vhost":"$v","name":"q"},"…"]`)
	admin.await("/api/all-configuration", `{"queues":[{"vhost":"$v","name":"q"},"…"]}`)
	admin.shows("/api/extensions", `["…"]`)
	admin.shows("/api/healthchecks/node", `{"status":"ok"}`)
	admin.shows("/api/healthchecks/node/"+url.PathEscape(admin.column("/api/nodes", "name")[0]), `{"status":"ok"}`)
	admin.expect("GET /api/healthchecks/node/missing", "", 404, notFound)
}

func TestAVhostMayBeNamedDetailed(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	admin.create("/api/vhosts/detailed", "")
	admin.declare("other")
	admin.in("detailed").declare("q")
	admin.shows("/api/queues/detailed", `[{"name":"q"}]`)
}

func TestAClusterKeepsItsIdAndAName(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	const id = "/api/global-parameters/internal_cluster_id"
	admin.rejects("PUT "+id, `{"value":""}`, "…cannot be changed…")
	admin.rejects("DELETE "+id, "", "…cannot be changed…")
	admin.remove("/api/global-parameters/cluster_name")
	admin.shows("/api/cluster-name", `{"name":"warren-cluster-id-…"}`)
}

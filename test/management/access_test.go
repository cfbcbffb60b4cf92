package management_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/httpapi"
)

// right is the least that a route needs. A member has permissions on the vhost
// in the path, whatever their patterns.
type right int

const (
	noLogin                    right = iota
	anyTag                           // any of the four that the API knows
	member                           // even an administrator must be one
	memberOrMonitor                  // or monitoring, or administrator
	memberOrAdministrator            // or administrator
	policymakerOrAdministrator       // a member tagged policymaker, or administrator
	policymakerAnywhere              // policymaker or administrator
	monitor                          // monitoring or administrator
	administrator
)

func (r right) admits(tag string, isMember bool) bool {
	isAdministrator := tag == "administrator"
	isMonitor := isAdministrator || tag == "monitoring"
	return r == noLogin || tag != "" && map[right]bool{
		anyTag:                     true,
		member:                     isMember,
		memberOrMonitor:            isMember || isMonitor,
		memberOrAdministrator:      isMember || isAdministrator,
		policymakerOrAdministrator: isMember && tag == "policymaker" || isAdministrator,
		policymakerAnywhere:        tag == "policymaker" || isAdministrator,
		monitor:                    isMonitor,
		administrator:              isAdministrator,
	}[r]
}

const somePolicy = `{"pattern":"none","definition":{"max-length":1}}`

type accessRow struct {
	route string
	needs right
	body  string
}

// sharedRows has a row for each route that RabbitMQ has too. A request without a body here
// sends {}, which the routes that could disturb other tests reject once they have let the user in.
// Connections and channels are another user's: one's own need only a tag.
var sharedRows = []accessRow{
	{"GET /api/overview", anyTag, ""},
	{"GET /api/whoami", anyTag, ""},
	{"GET /api/extensions", anyTag, ""},
	{"GET /api/cluster-name", anyTag, ""},
	{"PUT /api/cluster-name", administrator, ""},
	{"GET /api/nodes", monitor, ""},
	{"GET /api/nodes/{name}", monitor, ""},
	{"GET /api/feature-flags", anyTag, ""},
	{"PUT /api/feature-flags/{name}/enable", administrator, ""},
	{"GET /api/deprecated-features", anyTag, ""},
	{"GET /api/deprecated-features/used", anyTag, ""},
	{"GET /api/global-parameters", policymakerAnywhere, ""},
	{"GET /api/global-parameters/{name}", policymakerAnywhere, ""},
	{"PUT /api/global-parameters/{name}", policymakerAnywhere, ""},
	{"DELETE /api/global-parameters/{name}", policymakerAnywhere, ""},
	{"GET /api/definitions", administrator, ""},
	{"POST /api/definitions", administrator, ""},
	{"GET /api/definitions/{vhost}", administrator, ""},
	{"POST /api/definitions/{vhost}", administrator, ""},
	{"GET /api/all-configuration", administrator, ""},
	{"POST /api/all-configuration", administrator, ""},

	{"GET /api/aliveness-test/{vhost}", member, ""},
	{"GET /api/healthchecks/node", anyTag, ""},
	{"GET /api/healthchecks/node/{name}", anyTag, ""},
	{"GET /api/health/checks/metadata-store/initialized", anyTag, ""},
	{"GET /api/health/checks/metadata-store/initialized/with-data", anyTag, ""},
	{"GET /api/health/checks/quorum-queues-without-elected-leaders/all-vhosts", anyTag, ""},
	{"GET /api/health/checks/quorum-queues-without-elected-leaders/all-vhosts/pattern/{pattern}", anyTag, ""},
	{"GET /api/health/checks/alarms", anyTag, ""},
	{"GET /api/health/checks/local-alarms", anyTag, ""},
	{"GET /api/health/checks/virtual-hosts", anyTag, ""},
	{"GET /api/health/checks/node-is-quorum-critical", anyTag, ""},
	{"GET /api/health/checks/is-in-service", noLogin, ""},
	{"GET /api/health/checks/ready-to-serve-clients", noLogin, ""},
	{"GET /api/health/checks/below-node-connection-limit", noLogin, ""},
	{"GET /api/health/checks/port-listener/{port}", anyTag, ""},
	{"GET /api/health/checks/protocol-listener/{protocol}", anyTag, ""},
	{"GET /api/health/checks/certificate-expiration/{within}/{unit}", anyTag, ""},

	{"GET /api/vhosts", anyTag, ""},
	{"GET /api/vhosts/{name}", administrator, ""},
	{"PUT /api/vhosts/{name}", administrator, ""},
	{"DELETE /api/vhosts/{name}", administrator, ""},
	{"POST /api/vhosts/{name}/deletion/protection", administrator, ""},
	{"DELETE /api/vhosts/{name}/deletion/protection", administrator, ""},
	{"GET /api/vhosts/{vhost}/permissions", administrator, ""},
	{"GET /api/vhosts/{vhost}/topic-permissions", administrator, ""},
	{"GET /api/vhosts/{vhost}/connections", memberOrAdministrator, ""},
	{"GET /api/vhosts/{vhost}/channels", memberOrAdministrator, ""},
	{"GET /api/vhost-limits", anyTag, ""},
	{"GET /api/vhost-limits/{vhost}", memberOrMonitor, ""},
	{"PUT /api/vhost-limits/{vhost}/{name}", administrator, ""},
	{"DELETE /api/vhost-limits/{vhost}/{name}", administrator, ""},

	{"GET /api/users", administrator, ""},
	{"GET /api/users/without-permissions", administrator, ""},
	{"POST /api/users/bulk-delete", administrator, ""},
	{"GET /api/users/{name}", administrator, ""},
	{"PUT /api/users/{name}", administrator, ""},
	{"DELETE /api/users/{name}", administrator, ""},
	{"GET /api/users/{user}/permissions", administrator, ""},
	{"GET /api/users/{user}/topic-permissions", administrator, ""},
	{"GET /api/auth/hash_password/{password}", administrator, ""},
	{"PUT /api/user-limits/{user}/{name}", administrator, ""},
	{"DELETE /api/user-limits/{user}/{name}", administrator, ""},
	{"GET /api/permissions", administrator, ""},
	{"GET /api/permissions/{vhost}/{user}", administrator, ""},
	{"PUT /api/permissions/{vhost}/{user}", administrator, ""},
	{"DELETE /api/permissions/{vhost}/{user}", administrator, ""},
	{"GET /api/topic-permissions", administrator, ""},
	{"GET /api/topic-permissions/{vhost}/{user}", administrator, ""},
	{"PUT /api/topic-permissions/{vhost}/{user}", administrator, ""},
	{"DELETE /api/topic-permissions/{vhost}/{user}", administrator, ""},
	{"DELETE /api/topic-permissions/{vhost}/{user}/{exchange}", administrator, ""},

	{"GET /api/exchanges", anyTag, ""},
	{"GET /api/exchanges/{vhost}", memberOrAdministrator, ""},
	{"GET /api/exchanges/{vhost}/{name}", memberOrAdministrator, ""},
	{"PUT /api/exchanges/{vhost}/{name}", member, `{"type":"direct"}`},
	{"DELETE /api/exchanges/{vhost}/{name}", member, ""},
	{"POST /api/exchanges/{vhost}/{name}/publish", member, publishOne},
	{"GET /api/exchanges/{vhost}/{name}/bindings/source", memberOrAdministrator, ""},
	{"GET /api/exchanges/{vhost}/{name}/bindings/destination", memberOrAdministrator, ""},
	{"GET /api/queues", anyTag, ""},
	{"GET /api/queues/detailed", anyTag, ""},
	{"GET /api/queues/{vhost}", memberOrAdministrator, ""},
	{"GET /api/queues/{vhost}/{name}", memberOrAdministrator, ""},
	{"PUT /api/queues/{vhost}/{name}", member, ""},
	{"DELETE /api/queues/{vhost}/{name}", member, ""},
	{"GET /api/queues/{vhost}/{name}/bindings", memberOrAdministrator, ""},
	{"DELETE /api/queues/{vhost}/{name}/contents", member, ""},
	{"POST /api/queues/{vhost}/{name}/get", member, getOne},
	{"GET /api/bindings", anyTag, ""},
	{"GET /api/bindings/{vhost}", memberOrAdministrator, ""},
	{"GET /api/bindings/{vhost}/e/{source}/q/{destination}", memberOrAdministrator, ""},
	{"POST /api/bindings/{vhost}/e/{source}/q/{destination}", member, ""},
	{"GET /api/bindings/{vhost}/e/{source}/q/{destination}/{key}", memberOrAdministrator, ""},
	{"DELETE /api/bindings/{vhost}/e/{source}/q/{destination}/{key}", member, ""},
	{"GET /api/bindings/{vhost}/e/{source}/e/{destination}", memberOrAdministrator, ""},
	{"POST /api/bindings/{vhost}/e/{source}/e/{destination}", member, ""},
	{"GET /api/bindings/{vhost}/e/{source}/e/{destination}/{key}", memberOrAdministrator, ""},
	{"DELETE /api/bindings/{vhost}/e/{source}/e/{destination}/{key}", member, ""},

	{"GET /api/policies", anyTag, ""},
	{"GET /api/policies/{vhost}", memberOrAdministrator, ""},
	{"GET /api/policies/{vhost}/{name}", policymakerOrAdministrator, ""},
	{"PUT /api/policies/{vhost}/{name}", policymakerOrAdministrator, somePolicy},
	{"DELETE /api/policies/{vhost}/{name}", policymakerOrAdministrator, ""},
	{"GET /api/operator-policies", anyTag, ""},
	{"GET /api/operator-policies/{vhost}", memberOrAdministrator, ""},
	{"GET /api/operator-policies/{vhost}/{name}", administrator, ""},
	{"PUT /api/operator-policies/{vhost}/{name}", administrator, somePolicy},
	{"DELETE /api/operator-policies/{vhost}/{name}", administrator, ""},

	{"GET /api/consumers", anyTag, ""},
	{"GET /api/consumers/{vhost}", anyTag, ""},
	{"GET /api/channels", anyTag, ""},
	{"GET /api/channels/{name}", monitor, ""},
	{"GET /api/connections", anyTag, ""},
	{"GET /api/connections/{name}", monitor, ""},
	{"GET /api/connections/{name}/channels", monitor, ""},
	{"GET /api/connections/{name}/sessions", monitor, ""},
	{"GET /api/connections/username/{user}", monitor, ""},
	{"DELETE /api/connections/username/{user}", administrator, ""},
	{"DELETE /api/connections/{name}", administrator, ""},
}

// ownRows are the routes that RabbitMQ lacks, guards otherwise, or has only with a plugin.
var ownRows = []accessRow{
	{"GET /health/live", noLogin, ""},
	{"GET /health/ready", noLogin, ""},
	{"GET /metrics", noLogin, ""},
	{"GET /metrics/{kind}", monitor, ""},
	{"GET /debug/pprof/...", administrator, ""},
	{"GET /api/version", anyTag, ""},
	{"GET /api/health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}", memberOrMonitor, ""},
	{"GET /api/health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}/pattern/{pattern}", memberOrMonitor, ""},
	{"GET /api/parameters", policymakerAnywhere, ""},
	{"GET /api/parameters/{component}", policymakerAnywhere, ""},
	{"GET /api/parameters/{component}/{vhost}", policymakerOrAdministrator, ""},
	{"* /api/parameters/{component}/{vhost}/{name}", policymakerOrAdministrator, ""},
	{"POST /api/rebalance/queues", administrator, ""},
	{"POST /api/warren/rebalance", administrator, `{"dry_run":true}`},
	{"GET /api/warren/status", monitor, ""},
	{"GET /api/warren/events", monitor, ""},
	{"GET /api/warren/queues", anyTag, ""},
	{"POST /api/warren/queues/{vhost}/{name}/peek", member, `{"count":1}`},
	{"POST /api/warren/queues/{vhost}/{name}/send-back", member, `{"count":1}`},
	{"POST /api/warren/exchanges/{vhost}/{name}/route", memberOrAdministrator, ""},
	{"POST /api/warren/policies/{vhost}/{name}/trial", policymakerOrAdministrator, somePolicy},
	{"POST /api/warren/operator-policies/{vhost}/{name}/trial", administrator, somePolicy},
	// RabbitMQ 4.2.9 guards these two so, and 4.2.5 does not.
	{"GET /api/user-limits", administrator, ""},
	{"GET /api/user-limits/{user}", monitor, ""},
	{"GET /api/warren/moves", monitor, ""},
	{"DELETE /api/warren/moves", administrator, ""},
	{"POST /api/warren/nodes/{name}/drain", administrator, ""},
	{"POST /api/warren/nodes/{name}/resume", administrator, ""},
	{"POST /api/warren/nodes/{name}/forget", administrator, ""},
	{"POST /api/warren/queues/{vhost}/{name}/move", administrator, ""},
	{"DELETE /api/warren/queues/{vhost}/{name}/move", administrator, ""},
	{"POST /api/warren/queues/{vhost}/{name}/promote", administrator, ""},

	// Another user's stream connection is not found.
	{"GET /api/stream/connections", anyTag, ""},
	{"GET /api/stream/connections/{vhost}", anyTag, ""},
	{"GET /api/stream/connections/{vhost}/{connection}", anyTag, ""},
	{"DELETE /api/stream/connections/{vhost}/{connection}", anyTag, ""},
	{"GET /api/stream/connections/{vhost}/{connection}/consumers", anyTag, ""},
	{"GET /api/stream/connections/{vhost}/{connection}/publishers", anyTag, ""},
	{"GET /api/stream/consumers", anyTag, ""},
	{"GET /api/stream/consumers/{vhost}", anyTag, ""},
	{"GET /api/stream/publishers", anyTag, ""},
	{"GET /api/stream/publishers/{vhost}", anyTag, ""},
	{"GET /api/stream/publishers/{vhost}/{name}", anyTag, ""},
	{"PUT /api/stream/super-streams/{vhost}/{name}", member, `{"partitions":1}`},
	{"GET /api/stream/{vhost}/{name}/tracking", member, ""},

	{"* /api/shovels/...", anyTag, ""},
	{"* /api/federation-links/...", anyTag, ""},
	{"* /api/traces/...", anyTag, ""},
	{"* /api/trace-files/...", anyTag, ""},
	{"* /api/reset/...", anyTag, ""},
	{"* /api/auth/...", anyTag, ""},
	{"* /api/nodes/{name}/memory/...", anyTag, ""},
	{"* /api/vhosts/{name}/start/...", anyTag, ""},
	{"* /api/queues/{vhost}/{name}/actions", anyTag, ""},
	{"* /api/queues/quorum/...", anyTag, ""},
}

// accessRows leaves Warren's own out for a broker that may be RabbitMQ.
func accessRows() []accessRow {
	if os.Getenv("WARREN_TEST_HTTP_URL") != "" {
		return sharedRows
	}
	return slices.Concat(sharedRows, ownRows)
}

func TestEveryRouteHasAnAccessRow(t *testing.T) {
	untried := httpapi.Routes()
	for _, row := range slices.Concat(sharedRows, ownRows) {
		if i := slices.Index(untried, row.route); i >= 0 {
			untried = slices.Delete(untried, i, i+1)
		} else {
			t.Errorf("%s has two rows, or is no route", row.route)
		}
	}
	for _, route := range untried {
		t.Errorf("%s has no row in sharedRows or ownRows", route)
	}
}

// accessPaths prepares what the routes name, and returns what turns a route into a request.
func accessPaths(admin caller) *strings.Replacer {
	admin.member("owner", "").open()
	connection, channel := admin.names()
	admin.stranger("subject", "")
	admin.removeLater("/api/vhosts/$v-spare")
	return strings.NewReplacer(
		"warren/nodes/{name}", "warren/nodes/nobody",
		"nodes/{name}", "nodes/"+url.PathEscape(admin.column("/api/nodes", "name")[0]),
		"feature-flags/{name}", "feature-flags/quorum_queue",
		"vhosts/{name}", "vhosts/$v-spare",
		"global-parameters/{name}", "global-parameters/$v",
		"users/{name}", "users/$v-spare",
		"connections/{name}", "connections/"+connection,
		"channels/{name}", "channels/"+channel,
		"{vhost}", "$v", "{user}", "$v-subject", "{name}", "it", "{exchange}", "it", "{connection}", connection,
		"{source}", "amq.direct", "{destination}", "it", "{key}", "~", "{pattern}", "it", "{password}", "it",
		"{port}", admin.broker.http.Port(), "{protocol}", "http", "{within}", "1", "{unit}", "days",
		"* ", "GET ", "...", "any/rest/at/all", "{kind}", "per-object", "{component}", "operator_policy",
	)
}

func (s suite) AccessByTag(t *testing.T) {
	admin := s.begin(t)
	paths := accessPaths(admin)
	// Administrators come last, so that the others find what they may delete still there.
	tags := []string{"", "management", "policymaker", "monitoring", "administrator"}
	for _, tag := range tags {
		admin.stranger(tag+"-false", tag)
		admin.member(tag+"-true", tag)
	}
	for _, row := range accessRows() {
		line, body := paths.Replace(row.route), row.body
		if body == "" && strings.HasPrefix(line, "P") {
			body = `{}`
		}
		for _, tag := range tags {
			for _, isMember := range []bool{false, true} {
				// The last tag's member may have deleted these, and a 404 could hide a 401.
				if row.needs == member && !isMember {
					admin.call("PUT /api/queues/$v/it", `{}`)
					admin.call("PUT /api/exchanges/$v/it", `{"type":"direct"}`)
					admin.call("POST /api/bindings/$v/e/amq.direct/q/it", `{}`)
					admin.call("POST /api/bindings/$v/e/amq.direct/e/it", `{}`)
				}
				response := admin.as(fmt.Sprintf("$v-%s-%v", tag, isMember), password).call(line, body)
				refused := response.Status == http.StatusUnauthorized
				if refused == row.needs.admits(tag, isMember) || response.Status == http.StatusMethodNotAllowed {
					t.Errorf("%s with tag %q, member %v: got %d %.100s", row.route, tag, isMember, response.Status, response.Body)
				}
			}
		}
	}
}

func (s suite) AccessNeedsALogin(t *testing.T) {
	admin := s.begin(t)
	paths := accessPaths(admin)
	nobody := admin
	nobody.login = nil
	admin.member("chief", "administrator")
	for _, row := range accessRows() {
		line := paths.Replace(row.route)
		if row.needs == noLogin {
			nobody.expect(line, row.body, http.StatusOK, "")
			continue
		}
		response := nobody.call(line, row.body)
		if response.Status != http.StatusUnauthorized || !strings.HasPrefix(response.Header.Get("WWW-Authenticate"), "Basic ") {
			t.Errorf("%s without a login: got %d %v, want 401 and a challenge", row.route, response.Status, response.Header)
		}
		admin.as("$v-chief", "wrong").expect(line, row.body, 401, `{"error":"not_authorized"}`)
	}
}

func (s suite) AccessRefusalsSayWhy(t *testing.T) {
	admin := s.begin(t)
	untagged, manager := admin.member("untagged", "custom"), admin.stranger("manager", "management")
	untagged.expect("GET /api/overview", "", 401, `{"error":"not_authorised","reason":"Not management user"}`)
	for path, reason := range map[string]string{
		"nodes": "Not monitor user", "users": "Not administrator user",
		"queues/$v": "User not authorised to access virtual host", "policies/$v/p": "User not authorised to access object",
	} {
		manager.expect("GET /api/"+path, "", 401, `{"error":"not_authorised","reason":"`+reason+`"}`)
	}
	manager.expect("GET /api/queues/$v-missing", "", 404, notFound)
}

package httpapi

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/internal/broker/topology"
)

type route struct {
	// method is "*" for all.
	method   string
	segments []string
	needs    right
	handle   handler
}

// A last segment of anyRest fits any number of them, none included.
const anyRest = "..."

func on(pattern string, needs right, handle handler) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{method, strings.Split(path, "/"), needs, handle}
}

func (r *route) fits(path []string) bool {
	for i, segment := range r.segments {
		switch {
		case segment == anyRest:
			return true
		case i == len(path), path[i] != segment && (!strings.HasPrefix(segment, "{") || path[i] == "" && !r.namesExchange(i)):
			return false
		}
	}
	return len(path) == len(r.segments)
}

// namesExchange finds the only segments that may be empty, as the default exchange's name is.
func (r *route) namesExchange(i int) bool {
	return r.segments[i-1] == "e" || r.segments[i] == "{name}" && r.segments[i-2] == "exchanges"
}

func (r *route) names(path []string) map[string]string {
	names := map[string]string{}
	for i, segment := range r.segments {
		if strings.HasPrefix(segment, "{") {
			names[strings.Trim(segment, "{}")] = cmp.Or(path[i], topology.DefaultExchange)
		}
	}
	return names
}

// Routes lists each route's method and pattern.
func Routes() (patterns []string) {
	for _, r := range routes {
		patterns = append(patterns, r.method+" "+strings.Join(r.segments, "/"))
	}
	return patterns
}

func lacks(what string) handler {
	return func(*call) (any, error) {
		return nil, failure{http.StatusNotImplemented, "not_implemented", "Warren has no " + what}
	}
}

// Routes that act on a queue or an exchange also go through the user's permissions, even an administrator's.
var routes = []route{
	on("GET /health/live", anyone, live),
	on("GET /health/ready", anyone, ready),
	on("GET /metrics", anyone, sums),
	on("GET /metrics/{kind}", monitor, metrics),
	on("GET /debug/pprof/...", administrator, profile),

	on("GET /api/overview", manager, overview),
	on("GET /api/whoami", manager, whoami),
	on("GET /api/version", manager, rabbitMQVersion),
	on("GET /api/extensions", manager, emptyList),
	on("GET /api/cluster-name", manager, clusterName),
	on("PUT /api/cluster-name", administrator, withBody(putClusterName)),
	on("GET /api/nodes", monitor, list(nodes)),
	on("GET /api/nodes/{name}", monitor, first(node)),
	on("GET /api/feature-flags", manager, list(featureFlags)),
	on("PUT /api/feature-flags/{name}/enable", administrator, enableFeatureFlag),
	on("GET /api/deprecated-features", manager, list(deprecatedFeatures)),
	on("GET /api/deprecated-features/used", manager, emptyList),
	on("GET /api/global-parameters", policymaker, list(globalParameters)),
	on("GET /api/global-parameters/{name}", policymaker, globalParameter),
	on("PUT /api/global-parameters/{name}", policymaker, putGlobalParameter),
	on("DELETE /api/global-parameters/{name}", policymaker, deleteGlobalParameter),
	on("GET /api/definitions", administrator, export),
	on("POST /api/definitions", administrator, importDefinitions),
	on("GET /api/definitions/{vhost}", administrator, export),
	on("POST /api/definitions/{vhost}", administrator, importDefinitions),
	on("GET /api/all-configuration", administrator, export),
	on("POST /api/all-configuration", administrator, importDefinitions),

	on("GET /api/aliveness-test/{vhost}", member, aliveness),
	on("GET /api/healthchecks/node", manager, ready),
	on("GET /api/healthchecks/node/{name}", manager, nodeRuns),
	on("GET /api/health/checks/alarms", manager, alarms),
	on("GET /api/health/checks/local-alarms", manager, localAlarms),
	on("GET /api/health/checks/virtual-hosts", manager, ready),
	on("GET /api/health/checks/node-is-quorum-critical", manager, quorumCritical),
	on("GET /api/health/checks/metadata-store/initialized", manager, hasCatalog),
	on("GET /api/health/checks/metadata-store/initialized/with-data", manager, hasCatalog),
	on("GET /api/health/checks/quorum-queues-without-elected-leaders/all-vhosts", manager, leaderless),
	on("GET /api/health/checks/quorum-queues-without-elected-leaders/all-vhosts/pattern/{pattern}", manager, leaderless),
	on("GET /api/health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}", memberOrMonitor, leaderless),
	on("GET /api/health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}/pattern/{pattern}", memberOrMonitor, leaderless),
	on("GET /api/health/checks/is-in-service", anyone, ready),
	on("GET /api/health/checks/ready-to-serve-clients", anyone, ready),
	on("GET /api/health/checks/below-node-connection-limit", anyone, ready),
	on("GET /api/health/checks/port-listener/{port}", manager, portListener),
	on("GET /api/health/checks/protocol-listener/{protocol}", manager, protocolListener),
	on("GET /api/health/checks/certificate-expiration/{within}/{unit}", manager, certificateExpiration),

	on("GET /api/vhosts", manager, list(vhosts)),
	on("GET /api/vhosts/{name}", administrator, first(vhost)),
	on("PUT /api/vhosts/{name}", administrator, withBody(putVhost)),
	on("DELETE /api/vhosts/{name}", administrator, deleteVhost),
	on("POST /api/vhosts/{name}/deletion/protection", administrator, protectVhost),
	on("DELETE /api/vhosts/{name}/deletion/protection", administrator, protectVhost),
	on("GET /api/vhosts/{vhost}/permissions", administrator, list(permissions)),
	on("GET /api/vhosts/{vhost}/topic-permissions", administrator, list(topicPermissions)),
	on("GET /api/vhosts/{vhost}/connections", member, list(connections)),
	on("GET /api/vhosts/{vhost}/channels", member, list(channels)),
	on("GET /api/vhost-limits", manager, list(vhostLimits)),
	on("GET /api/vhost-limits/{vhost}", memberOrMonitor, list(vhostLimits)),
	on("PUT /api/vhost-limits/{vhost}/{name}", administrator, setLimit),
	on("DELETE /api/vhost-limits/{vhost}/{name}", administrator, setLimit),

	on("GET /api/users", administrator, list(users)),
	on("GET /api/users/without-permissions", administrator, list(usersWithoutPermissions)),
	on("POST /api/users/bulk-delete", administrator, withBody(deleteUsers)),
	on("GET /api/users/{name}", administrator, user),
	on("PUT /api/users/{name}", administrator, withBody(putUser)),
	on("DELETE /api/users/{name}", administrator, deleteUser),
	on("GET /api/users/{user}/permissions", administrator, list(permissions)),
	on("GET /api/users/{user}/topic-permissions", administrator, list(topicPermissions)),
	on("GET /api/auth/hash_password/{password}", administrator, hashPassword),
	on("GET /api/user-limits", administrator, list(userLimits)),
	on("GET /api/user-limits/{user}", manager, list(userLimits)),
	on("PUT /api/user-limits/{user}/{name}", administrator, setLimit),
	on("DELETE /api/user-limits/{user}/{name}", administrator, setLimit),
	on("GET /api/permissions", administrator, list(permissions)),
	on("GET /api/permissions/{vhost}/{user}", administrator, first(permissions)),
	on("PUT /api/permissions/{vhost}/{user}", administrator, withBody(putPermission)),
	on("DELETE /api/permissions/{vhost}/{user}", administrator, deletePermission),
	on("GET /api/topic-permissions", administrator, list(topicPermissions)),
	on("GET /api/topic-permissions/{vhost}/{user}", administrator, list(topicPermissions)),
	on("PUT /api/topic-permissions/{vhost}/{user}", administrator, withBody(putTopicPermission)),
	on("DELETE /api/topic-permissions/{vhost}/{user}", administrator, deleteTopicPermissions),
	on("DELETE /api/topic-permissions/{vhost}/{user}/{exchange}", administrator, deleteTopicPermissions),

	on("GET /api/exchanges", manager, list(exchanges)),
	on("GET /api/exchanges/{vhost}", member, list(exchanges)),
	on("GET /api/exchanges/{vhost}/{name}", member, first(exchanges)),
	on("PUT /api/exchanges/{vhost}/{name}", member, putExchange),
	on("DELETE /api/exchanges/{vhost}/{name}", member, deleteExchange),
	on("POST /api/exchanges/{vhost}/{name}/publish", member, publish),
	on("GET /api/exchanges/{vhost}/{name}/bindings/source", member, list(bindingsFromExchange)),
	on("GET /api/exchanges/{vhost}/{name}/bindings/destination", member, list(bindingsToExchange)),
	on("GET /api/queues", manager, list(queues)),
	on("GET /api/queues/detailed", manager, list(detailedQueues)),
	on("GET /api/queues/{vhost}", member, list(queues)),
	on("GET /api/queues/{vhost}/{name}", member, queue),
	on("PUT /api/queues/{vhost}/{name}", member, withBody(putQueue)),
	on("DELETE /api/queues/{vhost}/{name}", member, deleteQueue),
	on("GET /api/queues/{vhost}/{name}/bindings", member, list(bindingsToQueue)),
	on("DELETE /api/queues/{vhost}/{name}/contents", member, purge),
	on("POST /api/queues/{vhost}/{name}/get", member, get),
	on("GET /api/bindings", manager, list(bindings)),
	on("GET /api/bindings/{vhost}", member, list(bindings)),
	on("GET /api/bindings/{vhost}/e/{source}/q/{destination}", member, list(toQueue.bindings)),
	on("POST /api/bindings/{vhost}/e/{source}/q/{destination}", member, withBody(toQueue.bind)),
	on("GET /api/bindings/{vhost}/e/{source}/q/{destination}/{key}", member, first(toQueue.bindings)),
	on("DELETE /api/bindings/{vhost}/e/{source}/q/{destination}/{key}", member, toQueue.unbind),
	on("GET /api/bindings/{vhost}/e/{source}/e/{destination}", member, list(toExchange.bindings)),
	on("POST /api/bindings/{vhost}/e/{source}/e/{destination}", member, withBody(toExchange.bind)),
	on("GET /api/bindings/{vhost}/e/{source}/e/{destination}/{key}", member, first(toExchange.bindings)),
	on("DELETE /api/bindings/{vhost}/e/{source}/e/{destination}/{key}", member, toExchange.unbind),

	on("GET /api/policies", manager, list(userPolicies.all)),
	on("GET /api/policies/{vhost}", member, list(userPolicies.all)),
	on("GET /api/policies/{vhost}/{name}", memberPolicymaker, userPolicies.get),
	on("PUT /api/policies/{vhost}/{name}", memberPolicymaker, withBody(userPolicies.put)),
	on("DELETE /api/policies/{vhost}/{name}", memberPolicymaker, userPolicies.delete),
	on("GET /api/operator-policies", manager, list(operatorPolicies.all)),
	on("GET /api/operator-policies/{vhost}", member, list(operatorPolicies.all)),
	on("GET /api/operator-policies/{vhost}/{name}", administrator, operatorPolicies.get),
	on("PUT /api/operator-policies/{vhost}/{name}", administrator, withBody(operatorPolicies.put)),
	on("DELETE /api/operator-policies/{vhost}/{name}", administrator, operatorPolicies.delete),
	on("GET /api/parameters", policymaker, list(parameters)),
	on("GET /api/parameters/{component}", policymaker, list(parameters)),
	on("GET /api/parameters/{component}/{vhost}", memberPolicymaker, list(parameters)),
	on("* /api/parameters/{component}/{vhost}/{name}", memberPolicymaker, parameter),

	on("GET /api/consumers", manager, list(consumers)),
	on("GET /api/consumers/{vhost}", manager, list(consumers)),
	on("GET /api/channels", manager, list(channels)),
	on("GET /api/channels/{name}", manager, first(channel)),
	on("GET /api/connections", manager, list(connections)),
	on("GET /api/connections/username/{user}", manager, list(connections)),
	on("DELETE /api/connections/username/{user}", manager, closeConnections),
	on("GET /api/connections/{name}", manager, first(connection)),
	on("DELETE /api/connections/{name}", manager, closeConnections),
	on("GET /api/connections/{name}/channels", manager, list(channelsOfConnection)),
	on("GET /api/connections/{name}/sessions", manager, list(sessionsOfConnection)),

	on("GET /api/stream/connections", manager, list(streamConnections)),
	on("GET /api/stream/connections/{vhost}", manager, list(streamConnections)),
	on("GET /api/stream/connections/{vhost}/{connection}", manager, first(streamConnections)),
	on("DELETE /api/stream/connections/{vhost}/{connection}", manager, closeStreamConnection),
	on("GET /api/stream/connections/{vhost}/{connection}/consumers", manager, list(streamConsumers)),
	on("GET /api/stream/connections/{vhost}/{connection}/publishers", manager, list(streamPublishers)),
	on("GET /api/stream/consumers", manager, list(streamConsumers)),
	on("GET /api/stream/consumers/{vhost}", manager, list(streamConsumers)),
	on("GET /api/stream/publishers", manager, list(streamPublishers)),
	on("GET /api/stream/publishers/{vhost}", manager, list(streamPublishers)),
	on("GET /api/stream/publishers/{vhost}/{name}", manager, list(streamPublishers)),
	on("PUT /api/stream/super-streams/{vhost}/{name}", member, withOptions(putSuperStream)),
	on("GET /api/stream/{vhost}/{name}/tracking", member, tracking),

	on("POST /api/rebalance/queues", administrator, rebalanceQueues),
	on("POST /api/warren/rebalance", administrator, withOptions(rebalance)),
	on("GET /api/warren/status", monitor, clusterStatus),
	on("GET /api/warren/events", monitor, list(events)),
	on("GET /api/warren/queues", manager, findQueues),
	on("POST /api/warren/queues/{vhost}/{name}/peek", member, withOptions(peek)),
	on("POST /api/warren/queues/{vhost}/{name}/send-back", member, withOptions(sendBack)),
	on("POST /api/warren/exchanges/{vhost}/{name}/route", member, withOptions(tryRoute)),
	on("POST /api/warren/policies/{vhost}/{name}/trial", memberPolicymaker, withOptions(userPolicies.try)),
	on("POST /api/warren/operator-policies/{vhost}/{name}/trial", administrator, withOptions(operatorPolicies.try)),
	on("GET /api/warren/moves", monitor, list(moves)),
	on("DELETE /api/warren/moves", administrator, withOptions(cancelMoves)),
	on("POST /api/warren/nodes/{name}/drain", administrator, withOptions(drain)),
	on("POST /api/warren/nodes/{name}/resume", administrator, withOptions(resume)),
	on("POST /api/warren/nodes/{name}/forget", administrator, withOptions(forget)),
	on("POST /api/warren/queues/{vhost}/{name}/move", administrator, withOptions(move)),
	on("DELETE /api/warren/queues/{vhost}/{name}/move", administrator, withOptions(cancelMove)),
	on("POST /api/warren/queues/{vhost}/{name}/promote", administrator, withOptions(promote)),

	on("* /api/shovels/...", manager, lacks("shovels")),
	on("* /api/federation-links/...", manager, lacks("federation")),
	on("* /api/traces/...", manager, lacks("message tracing")),
	on("* /api/trace-files/...", manager, lacks("message tracing")),
	on("* /api/reset/...", manager, lacks("statistics database to reset")),
	on("* /api/auth/...", manager, lacks("OAuth, and keeps no list of login attempts")),
	on("* /api/nodes/{name}/memory/...", manager, lacks("Erlang memory to break down; see mem_used, /metrics and /debug/pprof/heap")),
	on("* /api/vhosts/{name}/start/...", manager, lacks("vhosts that stop")),
	on("* /api/queues/{vhost}/{name}/actions", manager, lacks("manual sync; copies catch up by themselves")),
	on("* /api/queues/quorum/...", manager, lacks("lists of replicas to edit; set replication-factor in a policy")),
}

package topology

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

type rule func(a *catalog.Arguments, key string)

func between(lowest, highest int64) rule {
	return func(a *catalog.Arguments, key string) { a.Integer(key, 0, lowest, highest) }
}

func oneOf(choices ...string) rule {
	return func(a *catalog.Arguments, key string) { catalog.Choice(a, key, choices...) }
}

func named(a *catalog.Arguments, key string) { a.Name(key) }

var policyRules = map[string]rule{
	"max-length": between(0, math.MaxInt64), "max-length-bytes": between(0, math.MaxInt64),
	"message-ttl": between(0, catalog.MaxMilliseconds), "expires": between(1, catalog.MaxMilliseconds),
	"consumer-timeout": between(1, catalog.MaxMilliseconds), "delivery-limit": between(math.MinInt64, math.MaxInt64),
	"overflow":             oneOf(string(catalog.DropHead), string(catalog.RejectPublish), string(catalog.RejectPublishDLX)),
	"dead-letter-exchange": named, "dead-letter-routing-key": named, "dead-letter-strategy": oneOf("at-most-once", "at-least-once"),
	catalog.AlternateExchange: named, "when-down": oneOf(string(catalog.HoldAll), string(catalog.HoldNone)),
	"queue-leader-locator": oneOf(placement.Locators...), "queue-master-locator": oneOf(placement.Locators...),
	"replication-factor": between(1, math.MaxInt64), "min-copies": between(1, math.MaxInt32), "target-group-size": between(1, math.MaxInt64),
	"partitions": between(1, catalog.MaxParts), "partition-header": headerName,
	"max-age": func(a *catalog.Arguments, key string) { a.Age(key) }, "initial-cluster-size": between(1, math.MaxInt32),
	"stream-max-segment-size-bytes": between(0, catalog.MaxSegmentSize), "stream-filter-size-bytes": between(16, math.MaxUint8),
	"ha-mode": checkMirroring, "ha-params": checkMirroring,

	// These tune RabbitMQ's storage and mirrors. Warren keeps backlogs on disk, syncs copies by itself and promotes only those in sync.
	"queue-mode": oneOf("default", "lazy"), "queue-version": between(1, 2),
	"max-in-memory-length": between(0, math.MaxInt64), "max-in-memory-bytes": between(0, math.MaxInt64),
	"ha-sync-mode": oneOf("automatic", "manual"), "ha-sync-batch-size": between(1, math.MaxInt64),
	"ha-promote-on-failure": oneOf("always", "when-synced"), "ha-promote-on-shutdown": oneOf("always", "when-synced"),
}

// userKeys are not for operator policies, which only set bounds.
var userKeys = []string{
	"dead-letter-exchange", "dead-letter-routing-key", "dead-letter-strategy", catalog.AlternateExchange,
	"queue-leader-locator", "queue-mode", "partitions", "partition-header",
	"max-age", "initial-cluster-size", "stream-max-segment-size-bytes", "stream-filter-size-bytes",
}

// LackingKeys are RabbitMQ's policy keys for what Warren does not have.
var LackingKeys = map[string]string{
	"federation-upstream": "federation", "federation-upstream-set": "federation",
	"shards-per-node": "sharding", "routing-key": "sharding",
}

func checkMirroring(a *catalog.Arguments, _ string) {
	const key = "ha-params"
	parameters, given := a.Table.Get(key)
	switch mode := catalog.Choice(a, "ha-mode", "all", "exactly", "nodes"); {
	case !a.Has("ha-mode"):
		a.Refuse(key, "it needs ha-mode")
	case mode == "all" && given:
		a.Refuse(key, "ha-mode 'all' takes none")
	case mode != "all" && !given:
		a.Refuse("ha-mode", "'%s' needs %s", mode, key)
	case mode == "exactly":
		a.Integer(key, 0, 1, math.MaxInt64)
	case mode == "nodes" && (parameters.Kind != field.KindArray || len(parameters.Data) == 0):
		a.Refuse(key, "ha-mode 'nodes' needs a list of nodes")
	}
}

// CheckPolicy returns the first fault in a policy's definition.
func CheckPolicy(definition field.Table, operator bool) *catalog.ArgumentError {
	a := &catalog.Arguments{Table: definition}
	for name := range definition.All() {
		switch key := string(name); {
		case LackingKeys[key] != "":
			a.Refuse(key, "Warren has no %s", LackingKeys[key])
		case policyRules[key] == nil || operator && slices.Contains(userKeys, key):
			a.Refuse(key, "keys of that name are not recognised policy settings")
		default:
			policyRules[key](a, key)
		}
	}
	if minimum, factor := a.Integer("min-copies", 0, 1, math.MaxInt32), a.Integer("replication-factor", math.MaxInt64, 1, math.MaxInt64); minimum > factor {
		a.Refuse("min-copies", "%d is above the replication factor of %d", minimum, factor)
	}
	return a.Err
}

// ErrDelayPolicy refuses a policy that would match nothing that it is meant for.
var ErrDelayPolicy = errors.New("the queues named " + catalog.DelayPrefix + "* take no policies of their own, but their exchange's: " +
	"let the pattern match the delayed exchange's name, with apply-to 'exchanges'")

// AimsAtDelays reports whether a pattern spells out the names of delayed exchanges' queues, other than to leave them out.
func AimsAtDelays(pattern string) bool {
	plain := strings.NewReplacer(`\`, "", "[.]", ".").Replace(pattern)
	return strings.Contains(plain, strings.TrimSuffix(catalog.DelayPrefix, ".")) && !strings.Contains(plain, "(?!") && !strings.Contains(plain, "(?<!")
}

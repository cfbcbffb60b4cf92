package catalog

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// Target is what kind of thing a policy applies to.
type Target string

// The targets.
const (
	ToAll           Target = "all"
	ToQueues        Target = "queues"
	ToClassicQueues Target = "classic_queues"
	ToQuorumQueues  Target = "quorum_queues"
	ToStreams       Target = "streams"
	ToExchanges     Target = "exchanges"
)

// PolicyName names a policy. Operator policies have names of their own.
type PolicyName struct {
	Vhost    string `json:"vhost"`
	Name     string `json:"name"`
	Operator bool   `json:"operator,omitempty"`
}

// Policy gives settings to the queues or exchanges whose names match.
type Policy struct {
	PolicyName
	Pattern    pattern.Pattern `json:"pattern"`
	ApplyTo    Target          `json:"apply_to"`
	Priority   int             `json:"priority,omitempty"`
	Definition field.Table     `json:"definition"`
}

// Applied is the policy and the operator policy that match a queue or an exchange, and what they say together.
type Applied struct {
	Policy     string      `json:"policy,omitempty"`
	Operator   string      `json:"operator,omitempty"`
	Definition field.Table `json:"definition,omitempty"`
}

func (a *Applied) equal(other *Applied) bool {
	return a == other || a != nil && other != nil && a.Policy == other.Policy && a.Operator == other.Operator && bytes.Equal(a.Definition, other.Definition)
}

// Table is the definition, which is empty for a nil Applied.
func (a *Applied) Table() field.Table {
	if a == nil {
		return nil
	}
	return a.Definition
}

// Of two values for one of the lowerWins keys, the lower holds. Of the argumentWins ones, a queue's own argument does.
var (
	lowerWins    = []string{"max-length", "max-length-bytes", "message-ttl", "expires", "delivery-limit", "consumer-timeout"}
	argumentWins = []string{"overflow", "dead-letter-exchange", "dead-letter-routing-key", "dead-letter-strategy", "stream-max-segment-size-bytes"}
)

// lower counts a negative limit as none.
func lower(a, b field.Value) field.Value {
	first, _ := a.Int()
	if second, _ := b.Int(); uint64(second) < uint64(first) {
		return b
	}
	return a
}

// Policies lists the policies of one kind, by name.
func (v *Vhost) Policies(operator bool) []*Policy {
	policies := slices.DeleteFunc(slices.Clone(v.policies), func(p *Policy) bool { return p.Operator != operator })
	slices.SortFunc(policies, func(a, b *Policy) int { return cmp.Compare(a.Name, b.Name) })
	return policies
}

// applyLive spares publishers the wait for a default minimum that rises with the factor.
func (c *Catalog) applyLive(q *Queue, applied *Applied) {
	factor, minimum := q.Factor, c.MinCopies(q)
	if q.apply(applied); q.Factor > factor {
		q.Interim = max(minimum, 1)
	}
	if locator := applied.locator(); locator != "" && locator != placement.ClientLocal && !q.IsStream() {
		q.Pinned = false
	}
}

// apply sets the copies that the queue asks for. For these a policy beats the queue's own arguments.
func (q *Queue) apply(applied *Applied) {
	q.Applied, q.Factor, q.MinCopies = applied, q.OwnFactor, max(q.OwnMinCopies, q.Inherited.MinCopies)
	a := &Arguments{Table: applied.Table()}
	factor := int64(q.Factor)
	parameters, _ := a.Table.Get("ha-params")
	switch Choice(a, "ha-mode", "", "all", "exactly", "nodes") {
	case "all":
		factor = math.MaxInt32
	case "exactly":
		factor, _ = parameters.Int()
	case "nodes":
		factor = int64(len(slices.Collect(parameters.Elements())))
	}
	if q.Type() == Quorum {
		// RabbitMQ's mirroring passes quorum queues by, so such a policy was never meant to thin them.
		factor = max(factor, int64(q.Factor), a.Integer("target-group-size", 0, 1, math.MaxInt64))
	}
	q.Factor = int(min(a.Integer("replication-factor", max(factor, int64(q.Inherited.Factor)), 1, math.MaxInt64), math.MaxInt32))
	if q.MinCopies = min(int(a.Integer("min-copies", int64(q.MinCopies), 1, math.MaxInt32)), q.Factor); q.Factor <= 1 || q.IsExclusive() {
		q.Factor, q.MinCopies = 0, 0
	}
}

// locator is empty if the policy names none.
func (a *Applied) locator() placement.Locator {
	for _, key := range []string{"queue-leader-locator", "queue-master-locator"} {
		if value, set := a.Table().Get(key); set {
			return placement.Named(string(value.Data))
		}
	}
	return ""
}

// Settings are what the queue's arguments and its policies mean together.
func (q *Queue) Settings() Settings {
	merged := q.Definition
	merged.Arguments = q.Arguments.Narrow(settingNames)
	for key, value := range q.Applied.Table().All() {
		name := "x-" + string(key)
		switch own, set := merged.Arguments.Get(name); {
		case q.Delays != "" || q.IsSetAside():
		case name == ArgumentMaxAge:
			ownAge, _ := ParseAge(string(own.Data))
			if age, _ := ParseAge(string(value.Data)); !set || age < ownAge {
				merged.Arguments = merged.Arguments.Without(name).With(name, value)
			}
		case set && slices.Contains(lowerWins, string(key)):
			merged.Arguments = merged.Arguments.Without(name).With(name, lower(own, value))
		case !set && (slices.Contains(lowerWins, string(key)) || slices.Contains(argumentWins, string(key))):
			merged.Arguments = slices.Clip(merged.Arguments).With(name, value)
		}
	}
	settings, _ := merged.Settings() // each has been checked, and what does not fit together has no effect
	if _, byPolicy := q.Applied.Table().Get("delivery-limit"); byPolicy && !settings.Quorum {
		// RabbitMQ passes classic queues by with that key, so the policy may never have been meant for them.
		own, _ := q.Definition.Settings()
		settings.SetsAside = settings.DeliveryLimit != own.DeliveryLimit
	}
	return settings
}

// MayExpire is a quick look, which is false only if the queue's Settings have no Expires.
func (q *Queue) MayExpire() bool {
	_, own := q.Arguments.Get("x-expires")
	_, byPolicy := q.Applied.Table().Get("expires")
	return own || byPolicy
}

// AlternateExchange is the argument, and the policy key, that names where unmatched messages go.
const AlternateExchange = "alternate-exchange"

// Alternate returns the exchange's alternate one, if it has any.
func (e *Exchange) Alternate() (name []byte, set bool) {
	value, set := e.Arguments.Get(AlternateExchange)
	if !set {
		value, set = e.Applied.Table().Get(AlternateExchange)
	}
	return value.Data, set
}

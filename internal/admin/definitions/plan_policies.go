package definitions

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// globalParameter leaves the cluster its own id and history.
func (p *plan) globalParameter(d *schema.Parameter) error {
	p.subject = fmt.Sprintf("global parameter '%s'", d.Name)
	parameter, err := ReadGlobalParameter(d)
	if err == nil && d.Name != catalog.ClusterIDParameter && !IsHistory(d.Name) {
		old := p.trial.Parameter(d.Name)
		p.count(old != nil, secretChange("the value", old != nil && sameJSON(old.Value, d.Value)))
		p.try(catalog.Command{SetParameter: parameter})
	}
	return err
}

func (p *plan) parameter(d *schema.Parameter) error {
	if _, err := p.enter(d.Component, d.Name, &d.Vhost); err != nil {
		return err
	}
	if d.Value == nil {
		return errors.New("'value' is missing")
	}
	switch d.Component {
	case VhostLimits:
		var fields schema.Fields
		if err := Read(d.Value, &fields); err != nil {
			return err
		}
		old := p.oldLimits[d.Vhost]
		p.count(len(old) > 0, fieldChanges(Limits(old), asIntegers(fields))...)
		for _, limit := range []catalog.Limit{catalog.MaxConnections, catalog.MaxQueues} {
			p.try(catalog.Command{SetLimit: &catalog.SetLimit{Vhost: d.Vhost, Limit: limit}})
		}
		return p.limit("", d.Vhost, fields)
	case OperatorPolicies:
		var policy schema.Policy
		if err := Read(d.Value, &policy); err != nil {
			return err
		}
		policy.Vhost, policy.Name = d.Vhost, d.Name
		return p.policy(&policy, true)
	default:
		return Lacking(d.Component)
	}
}

// Lacking explains a component of parameters that Warren does not have.
func Lacking(component string) Unsupported {
	switch {
	case component == "shovel":
		return "Warren has no shovels"
	case strings.HasPrefix(component, "federation"):
		return "Warren has no federation"
	default:
		return Unsupported(fmt.Sprintf("Warren has no parameters of component '%s'", component))
	}
}

// policy keeps what is left of one without the keys that Warren lacks.
func (p *plan) policy(d *schema.Policy, operator bool) (lacking error) {
	if _, err := p.enter("policy", d.Name, &d.Vhost); err != nil {
		return err
	}
	var reasons []string
	for _, key := range slices.Sorted(maps.Keys(d.Definition)) {
		if feature := topology.LackingKeys[key]; feature != "" {
			delete(d.Definition, key)
			reasons = append(reasons, fmt.Sprintf("key '%s': Warren has no %s", key, feature))
			lacking = Unsupported(strings.Join(reasons, ", "))
		}
	}
	emptied := lacking != nil && len(d.Definition) == 0
	if emptied {
		d.Definition[idleKey] = json.Number("2")
	}
	policy, err := ReadPolicy(d, operator)
	if err == nil && emptied {
		p.emptied = append(p.emptied, policy)
	} else if err == nil {
		p.putPolicy(policy)
	}
	return cmp.Or(err, lacking)
}

func (p *plan) putPolicy(policy *catalog.Policy) {
	if old := p.trial.Vhost(policy.Vhost).Policy(policy.PolicyName); old == nil {
		p.count(false)
	} else {
		p.count(true, append(fieldChanges(old.Definition.Map(), policy.Definition.Map()), change("pattern", old.Pattern.String(), policy.Pattern.String()),
			change("apply-to", old.ApplyTo, policy.ApplyTo), change("priority", old.Priority, policy.Priority))...)
	}
	p.try(catalog.Command{PutPolicy: policy})
}

// idleKey changes nothing. It stands in a policy that must exist, since none may be empty.
const idleKey = "queue-version"

// keepRanks keeps each emptied policy that outranks another, whose TTL or limit would otherwise take over its queues.
func (p *plan) keepRanks() {
	for _, emptied := range p.emptied {
		if emptied.ApplyTo != catalog.ToStreams && emptied.ApplyTo != catalog.ToExchanges && slices.ContainsFunc(p.trial.Vhost(emptied.Vhost).Policies(emptied.Operator), func(other *catalog.Policy) bool {
			// Of the keys for exchanges, none loses a message.
			return other.Priority < emptied.Priority && other.Name != emptied.Name && other.ApplyTo != catalog.ToExchanges
		}) {
			p.list, p.subject = "policies", fmt.Sprintf("policy '%s' in vhost '%s'", emptied.Name, emptied.Vhost)
			p.putPolicy(emptied)
			p.kept = append(p.kept, fmt.Sprintf("policy '%s' in vhost '%s' stays, with only the idle key %s, so that no policy of lower priority takes its place", emptied.Name, emptied.Vhost, idleKey))
		}
	}
}

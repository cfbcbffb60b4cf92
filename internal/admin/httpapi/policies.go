package httpapi

import (
	"net/http"
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

type policyKind struct{ operator bool }

var userPolicies, operatorPolicies = policyKind{}, policyKind{operator: true}

func (k policyKind) name(c *call) catalog.PolicyName {
	return catalog.PolicyName{Vhost: c.vhost(), Name: c.name(), Operator: k.operator}
}

// record returns the policy that the path names, or nil.
func (k policyKind) record(c *call, cat *catalog.Catalog) *catalog.Policy {
	if vhost := cat.Vhost(c.vhost()); vhost != nil {
		return vhost.Policy(k.name(c))
	}
	return nil
}

func (k policyKind) all(c *call) ([]schema.Policy, error) {
	all, err := collect(c, func(_ *catalog.Catalog, vhost *catalog.Vhost) []*catalog.Policy { return vhost.Policies(k.operator) })
	return definitions.Each(all, definitions.Policy), err
}

func (k policyKind) get(c *call) (any, error) {
	return tagged(c, func(cat *catalog.Catalog) *catalog.Policy { return k.record(c, cat) }, definitions.Policy)
}

func (k policyKind) read(c *call, body *schema.Policy) (*catalog.Policy, error) {
	body.Vhost, body.Name = c.vhost(), c.name()
	policy, err := definitions.ReadPolicy(body, k.operator)
	return policy, badRequest(err)
}

func (k policyKind) put(c *call, body schema.Policy) (any, error) {
	policy, err := k.read(c, &body)
	if err != nil {
		return nil, err
	}
	var old *catalog.Policy
	err = c.replace(func(cat *catalog.Catalog) ([]catalog.Command, error) {
		if old = k.record(c, cat); cat.Vhost(c.vhost()) == nil {
			return nil, errNoVhost
		}
		return []catalog.Command{{PutPolicy: policy}}, c.checkConditions(entityTag(old, definitions.Policy))
	})
	return put(old != nil), err
}

// delete also waits where it finds no policy. A client may be repeating a delete whose node died before it had reached every queue.
func (k policyKind) delete(c *call) (any, error) {
	if err := c.Operator.FinishSweeps(c.ctx); err != nil {
		return nil, err
	}
	return c.remove(catalog.Command{DeletePolicy: new(k.name(c))}, func(cat *catalog.Catalog) bool { return k.record(c, cat) != nil })
}

// parameters are only another view of limits and operator policies.
func parameters(c *call) ([]schema.Parameter, error) {
	component := c.names["component"]
	if component != "" && component != definitions.VhostLimits && component != definitions.OperatorPolicies {
		return nil, failure{http.StatusNotImplemented, "not_implemented", definitions.Lacking(component).Error()}
	}
	all, err := collect(c, func(_ *catalog.Catalog, vhost *catalog.Vhost) []schema.Parameter {
		return definitions.Parameters(vhost)
	})
	return slices.DeleteFunc(all, func(p schema.Parameter) bool {
		return component != "" && p.Component != component || c.name() != "" && p.Name != c.name()
	}), err
}

func parameter(c *call) (any, error) {
	method := c.request.Method
	if method == http.MethodGet || method == http.MethodHead {
		return first(parameters)(c)
	}
	switch found, err := parameters(c); {
	case err != nil:
		return nil, err
	case !c.administers():
		return nil, errNotAdministrator
	case method == http.MethodDelete && c.names["component"] == definitions.OperatorPolicies:
		return operatorPolicies.delete(c)
	case method == http.MethodDelete && len(found) == 0:
		return nil, report.ErrNotFound
	case method == http.MethodDelete:
		_, err := c.Operator.Propose(c.ctx, catalog.Command{SetLimit: &catalog.SetLimit{Vhost: c.vhost(), Limit: catalog.MaxConnections}},
			catalog.Command{SetLimit: &catalog.SetLimit{Vhost: c.vhost(), Limit: catalog.MaxQueues}})
		return noContent, err
	default:
		return lacks("way to set this as a parameter; use /api/vhost-limits or /api/operator-policies")(c)
	}
}

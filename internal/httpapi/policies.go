package httpapi

import (
	"net/http"
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/definitions"
	"github.com/warrenmq/warren/internal/management"
	"github.com/warrenmq/warren/internal/report"
)

type policyKind struct{ operator bool }

var userPolicies, operatorPolicies = policyKind{}, policyKind{operator: true}

// named lists a vhost's policies, or the one that the path names.
func (k policyKind) named(c *call, vhost *catalog.Vhost) []*catalog.Policy {
	return slices.DeleteFunc(vhost.Policies(k.operator), func(p *catalog.Policy) bool { return c.name() != "" && p.Name != c.name() })
}

func (k policyKind) find(c *call) ([]management.Policy, error) {
	all, err := collect(c, func(_ *catalog.Catalog, vhost *catalog.Vhost) []*catalog.Policy { return k.named(c, vhost) })
	return definitions.Each(all, definitions.Policy), err
}

func (k policyKind) has(c *call) func(*catalog.Catalog) bool {
	return func(cat *catalog.Catalog) bool {
		return cat.Vhost(c.vhost()) != nil && len(k.named(c, cat.Vhost(c.vhost()))) > 0
	}
}

func (k policyKind) list(c *call) (any, error) {
	all, err := k.find(c)
	return list(c, all, err)
}

func (k policyKind) get(c *call) (any, error) {
	found, err := k.find(c)
	return first(c, found, err)
}

func (k policyKind) put(c *call) (any, error) {
	var body management.Policy
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	body.Vhost, body.Name = c.vhost(), c.name()
	policy, err := definitions.ReadPolicy(&body, k.operator)
	if err != nil {
		return nil, badRequest(err)
	}
	return c.store(catalog.Command{PutPolicy: policy}, errNoVhost, k.has(c))
}

func (k policyKind) delete(c *call) (any, error) {
	return c.remove(catalog.Command{DeletePolicy: &catalog.PolicyName{Vhost: c.vhost(), Name: c.name(), Operator: k.operator}}, k.has(c))
}

// parameters are only another view of limits and operator policies.
func (c *call) parameters() ([]management.Parameter, error) {
	component := c.names["component"]
	if component != "" && component != definitions.VhostLimits && component != definitions.OperatorPolicies {
		return nil, failure{http.StatusNotImplemented, "not_implemented", definitions.Lacking(component).Error()}
	}
	all, err := collect(c, func(_ *catalog.Catalog, vhost *catalog.Vhost) []management.Parameter {
		return definitions.Parameters(vhost)
	})
	return slices.DeleteFunc(all, func(p management.Parameter) bool {
		return component != "" && p.Component != component || c.name() != "" && p.Name != c.name()
	}), err
}

func parameters(c *call) (any, error) {
	all, err := c.parameters()
	return list(c, all, err)
}

func parameter(c *call) (any, error) {
	found, err := c.parameters()
	switch method := c.request.Method; {
	case err != nil, method == http.MethodGet, method == http.MethodHead:
		return first(c, found, err)
	case !c.administers():
		return nil, errNotAdministrator
	case method == http.MethodDelete && c.names["component"] == definitions.OperatorPolicies:
		return operatorPolicies.delete(c)
	case method == http.MethodDelete && len(found) == 0:
		return nil, report.ErrNotFound
	case method == http.MethodDelete:
		_, err := c.Reporter.Propose(c.ctx, catalog.Command{SetLimit: &catalog.SetLimit{Vhost: c.vhost(), Limit: catalog.MaxConnections}},
			catalog.Command{SetLimit: &catalog.SetLimit{Vhost: c.vhost(), Limit: catalog.MaxQueues}})
		return noContent, err
	default:
		return lacks("way to set this as a parameter; use /api/vhost-limits or /api/operator-policies")(c)
	}
}

package report

import (
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Nodes lists the members by name.
func (r *Reporter) Nodes(ctx context.Context) ([]schema.Node, error) {
	nodes, err := r.nodes(ctx, func(*catalog.Catalog) {})
	return definitions.Each(nodes, func(node describedNode) schema.Node { return node.Node }), err
}

type describedNode struct {
	id ident.Node
	schema.Node
}

// nodes lends the catalog in the iteration in which it asks them.
func (r *Reporter) nodes(ctx context.Context, read func(*catalog.Catalog)) ([]describedNode, error) {
	var nodes []describedNode
	v, err := r.Look(ctx, Question{Node: true}, func(c *catalog.Catalog) {
		read(c)
		for _, member := range c.Members() {
			if member.Health != catalog.Removed {
				nodes = append(nodes, describedNode{member.ID, r.describe(member)})
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for i := range nodes {
		node, share := &nodes[i], v.Shares[nodes[i].id]
		if share != nil {
			node.Process, node.Connections = *share.Process, share.Counts.Connections
		}
		if node.State == string(catalog.Running) && share == nil {
			node.State = "unreachable"
		} else if node.State == string(catalog.Running) && !share.Serving {
			node.State = string(catalog.Joining)
		}
		node.Running = node.State == string(catalog.Running)
	}
	slices.SortFunc(nodes, func(a, b describedNode) int { return schema.CompareNodes(a.Name, b.Name) })
	return nodes, nil
}

func (r *Reporter) describe(member *catalog.Member) schema.Node {
	node := schema.Node{
		Name: member.Name, Type: "disc", State: string(member.Health), Role: "learner",
		ClusterAddress: member.Address, Queues: r.options.Catalog.Owned(member.ID), Witness: member.Witness,
		Copies: r.options.Catalog.Copies(member.ID), Zone: member.Zone, BeingDrained: member.Draining,
		HoldsFor:        len(r.options.Catalog.HeldFor(member.ID)),
		DrainObstacle:   r.drainObstacle(r.options.Catalog, member),
		RabbitMQVersion: version.RabbitMQ, RatesMode: ratesMode, ExchangeTypes: exchangeTypes,
		Partitions: []string{}, Plugins: []string{}, Applications: []schema.Feature{},
	}
	if r.options.Consensus.Leader() == member.ID {
		node.Role = "leader"
	} else if r.votes(member.ID) {
		node.Role = "voter"
	}
	return node
}

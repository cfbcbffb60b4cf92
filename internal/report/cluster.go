package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/definitions"
	"github.com/warrenmq/warren/internal/gateway"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/management"
	"github.com/warrenmq/warren/internal/meter"
	"github.com/warrenmq/warren/internal/topology"
	"github.com/warrenmq/warren/internal/version"
)

// ratesMode is RabbitMQ's word for rates of each object, and none between objects.
const ratesMode = "basic"

var exchangeTypes = definitions.Each(append(slices.Clone(topology.MatchingTypes), catalog.Delayed), func(kind catalog.ExchangeType) management.Feature {
	return management.Feature{Name: string(kind), Description: string(kind) + " exchange", Enabled: true}
})

// Nodes lists the members by name.
func (r *Reporter) Nodes(ctx context.Context) ([]management.Node, error) {
	nodes, err := r.nodes(ctx, func(*catalog.Catalog) {})
	return definitions.Each(nodes, func(node describedNode) management.Node { return node.Node }), err
}

type describedNode struct {
	id ident.Node
	management.Node
}

// nodes lends the catalog in the turn in which it asks them.
func (r *Reporter) nodes(ctx context.Context, read func(*catalog.Catalog)) ([]describedNode, error) {
	described := map[ident.Node]management.Node{}
	v, err := r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		read(c)
		for _, member := range c.Members() {
			if member.Health != catalog.Removed {
				described[member.ID] = r.describe(member)
			}
		}
		return Question{Node: true}, nil
	})
	if err != nil {
		return nil, err
	}
	var nodes []describedNode
	for id, node := range described {
		share := v.shares[id]
		if share != nil {
			node.Process, node.Connections = *share.Process, share.Counts.Connections
		}
		if node.State == string(catalog.Running) && share == nil {
			node.State = "unreachable"
		} else if node.State == string(catalog.Running) && !share.Serving {
			node.State = string(catalog.Joining)
		}
		node.Running = node.State == string(catalog.Running)
		nodes = append(nodes, describedNode{id, node})
	}
	slices.SortFunc(nodes, func(a, b describedNode) int { return management.CompareNodes(a.Name, b.Name) })
	return nodes, nil
}

func (r *Reporter) describe(member *catalog.Member) management.Node {
	node := management.Node{
		Name: member.Name, Type: "disc", State: string(member.Health), Role: "learner",
		ClusterAddress: member.Address, Queues: r.options.Catalog.Owned(member.ID), Witness: member.Witness,
		Copies: r.options.Catalog.Copies(member.ID), Zone: member.Zone, BeingDrained: member.Draining,
		DrainObstacle:   r.drainObstacle(r.options.Catalog, member),
		RabbitMQVersion: version.RabbitMQ, RatesMode: ratesMode, ExchangeTypes: exchangeTypes,
		Partitions: []string{}, Plugins: []string{}, Applications: []management.Feature{},
	}
	if raft := r.options.Consensus; raft.Leader() == member.ID {
		node.Role = "leader"
	} else if raft.Role(member.ID) == consensus.Voter {
		node.Role = "voter"
	}
	return node
}

// Overview sums up the cluster. For a user who may not monitor it, that is the user's own vhosts and connections.
func (r *Reporter) Overview(ctx context.Context, user *catalog.User) (*management.Overview, error) {
	o := &management.Overview{
		ProductName: "Warren", ProductVersion: version.Warren, RabbitMQVersion: version.RabbitMQ, ManagementVersion: version.RabbitMQ,
		DefaultQueueType: string(r.options.Gateway.Defaults.QueueType), ExchangeTypes: exchangeTypes, RatesMode: ratesMode,
		ErlangVersion: version.Erlang, ErlangFullVersion: version.Erlang + " (Warren has no Erlang)",
	}
	monitors, visible := user.Is(catalog.Administrator, catalog.Monitoring), map[string]bool{}
	v, err := r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		o.ClusterName, o.Node = c.ClusterName(), c.Name(r.options.Node)
		for _, vhost := range c.Vhosts() {
			if visible[vhost.Name] = monitors || vhost.Permission(user.Name) != nil; visible[vhost.Name] {
				o.ObjectTotals.Exchanges += 1 + vhost.ExchangeCount()
				o.ObjectTotals.Queues += len(vhost.Queues())
			}
		}
		return Question{Node: monitors, Totals: true, Vhosts: !monitors}, nil
	})
	if err != nil {
		return nil, err
	}
	var traffic meter.Readings
	var churn gateway.Churn
	for node, share := range v.shares {
		counts := share.Counts
		for name, vhost := range share.Vhosts {
			own := vhost.Users[user.Name]
			counts.Connections, counts.Channels, counts.Consumers = counts.Connections+own.Connections, counts.Channels+own.Channels, counts.Consumers+own.Consumers
			if visible[name] {
				traffic = traffic.Plus(vhost.Traffic)
			}
		}
		o.ObjectTotals.Connections += counts.Connections
		o.ObjectTotals.Channels += counts.Channels
		o.ObjectTotals.Consumers += counts.Consumers
		traffic, churn = traffic.Plus(counts.Traffic), churn.Plus(counts.Churn)
		for name, totals := range share.Totals {
			if visible[name] {
				o.QueueTotals.Include(totals)
			}
		}
		for _, listener := range share.Listeners {
			listener.Node = v.names[node]
			o.Listeners = append(o.Listeners, listener)
		}
	}
	slices.SortFunc(o.Listeners, func(a, b management.Listener) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Port, b.Port))
	})
	o.MessageStats, o.Churn = management.NewMessageStats(traffic), describeChurn(churn)
	return o, nil
}

func describeChurn(churn gateway.Churn) (d management.Churn) {
	d.ConnectionCreated, d.ConnectionCreatedDetails = management.Rated(churn.ConnectionsOpened)
	d.ConnectionClosed, d.ConnectionClosedDetails = management.Rated(churn.ConnectionsClosed)
	d.ChannelCreated, d.ChannelCreatedDetails = management.Rated(churn.ChannelsOpened)
	d.ChannelClosed, d.ChannelClosedDetails = management.Rated(churn.ChannelsClosed)
	d.QueueDeclared, d.QueueDeclaredDetails = management.Rated(churn.QueuesDeclared)
	d.QueueCreated, d.QueueCreatedDetails = management.Rated(churn.QueuesCreated)
	d.QueueDeleted, d.QueueDeletedDetails = management.Rated(churn.QueuesDeleted)
	return d
}

// Vhosts describes the vhosts that a filter picks, by name.
func (r *Reporter) Vhosts(ctx context.Context, picks func(*catalog.Vhost) bool) ([]management.VhostStatus, error) {
	var records []*catalog.VhostRecord
	var members []*catalog.Member
	v, err := r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		for _, vhost := range c.Vhosts() {
			if picks(vhost) {
				records = append(records, vhost.VhostRecord)
			}
		}
		members = slices.DeleteFunc(slices.Clone(c.Members()), func(member *catalog.Member) bool { return member.Health == catalog.Removed })
		return Question{Totals: true, Vhosts: true}, nil
	})
	if err != nil {
		return nil, err
	}
	states := map[string]string{}
	for _, member := range members {
		if states[member.Name] = "running"; v.shares[member.ID] == nil {
			states[member.Name] = "nodedown"
		}
	}
	return definitions.Each(records, func(record *catalog.VhostRecord) management.VhostStatus {
		shown := *record
		shown.DefaultQueueType = cmp.Or(record.DefaultQueueType, r.options.Gateway.Defaults.QueueType)
		status := management.VhostStatus{Vhost: definitions.Vhost(&shown), ClusterState: states}
		var traffic meter.Readings
		for _, share := range v.shares {
			if status.Include(share.Totals[record.Name]); share.Vhosts[record.Name] != nil {
				traffic = traffic.Plus(share.Vhosts[record.Name].Traffic)
			}
		}
		status.Stats = management.NewMessageStats(traffic)
		return status
	}), nil
}

// Exchanges describes the exchanges that a function lists. One without a name is a default exchange.
func (r *Reporter) Exchanges(ctx context.Context, list func(*catalog.Catalog) []*catalog.Exchange) ([]management.Exchange, error) {
	var records []*catalog.Exchange
	v, err := r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		records = list(c)
		return Question{Vhosts: true, Exchanges: true}, nil
	})
	if err != nil {
		return nil, err
	}
	return definitions.Each(records, func(record *catalog.Exchange) management.Exchange {
		var traffic meter.Readings
		for _, share := range v.shares {
			if vhost := share.Vhosts[record.Vhost]; vhost != nil {
				traffic = traffic.Plus(vhost.Exchanges[record.Name])
			}
		}
		exchange, stats := definitions.Exchange(record), &management.ExchangeStats{}
		stats.In, stats.InDetails = management.Rated(traffic[meter.Publish])
		stats.Out, stats.OutDetails = management.Rated(traffic[meter.Route])
		if exchange.Stats = stats; record.Applied != nil {
			exchange.Policy = record.Applied.Policy
		}
		return exchange
	}), nil
}

// Critical names what would stop working without this node: replicated queues, and the catalog if it needs this vote.
func (r *Reporter) Critical() (queues []management.QueueName, majority bool, err error) {
	err = r.Read(func(c *catalog.Catalog) {
		remains := func(node ident.Node) bool { return node != r.options.Node && c.Member(node).Health == catalog.Running }
		for _, queue := range c.ReplicatedQueues() {
			left := len(slices.DeleteFunc(slices.Clone(queue.InSync), func(node ident.Node) bool { return !remains(node) }))
			if len(queue.Copies) > 1 && slices.Contains(queue.InSync, r.options.Node) && left < c.MinCopies(queue) {
				queues = append(queues, management.QueueName{Name: queue.Name, Vhost: queue.Vhost})
			}
		}
		voters, left := 0, 0
		for _, member := range c.Members() {
			if r.options.Consensus.Role(member.ID) == consensus.Voter {
				if voters++; remains(member.ID) {
					left++
				}
			}
		}
		majority = voters > 1 && 2*left <= voters && r.options.Consensus.Role(r.options.Node) == consensus.Voter
	})
	return queues, majority, err
}

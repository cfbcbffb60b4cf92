package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// ratesMode is RabbitMQ's word for rates of each object, and none between objects.
const ratesMode = "basic"

var exchangeTypes = definitions.Each(append(slices.Clone(topology.MatchingTypes), catalog.Delayed), func(kind catalog.ExchangeType) schema.Feature {
	return schema.Feature{Name: string(kind), Description: string(kind) + " exchange", Enabled: true}
})

// Overview sums up the cluster. For a user who may not monitor it, that is the user's own vhosts and connections.
func (r *Reporter) Overview(ctx context.Context, user *catalog.User) (*schema.Overview, error) {
	o := &schema.Overview{
		ProductName: "Warren", ProductVersion: version.Warren, RabbitMQVersion: version.RabbitMQ, ManagementVersion: version.RabbitMQ,
		DefaultQueueType: string(r.options.Broker.Defaults.QueueType), ExchangeTypes: exchangeTypes, RatesMode: ratesMode,
		ErlangVersion: version.Erlang, ErlangFullVersion: version.Erlang + " (Warren has no Erlang)",
	}
	monitors, visible := user.Is(catalog.Administrator, catalog.Monitoring), map[string]bool{}
	v, err := r.Look(ctx, Question{Node: monitors, Totals: true, Vhosts: !monitors}, func(c *catalog.Catalog) {
		o.ClusterName, o.Node = c.ClusterName(), c.Name(r.options.Node)
		for _, vhost := range c.Vhosts() {
			if visible[vhost.Name] = monitors || vhost.Permission(user.Name) != nil; visible[vhost.Name] {
				o.ObjectTotals.Exchanges += 1 + vhost.ExchangeCount()
				o.ObjectTotals.Queues += len(vhost.Queues())
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var traffic meter.Readings
	var churn broker.Churn
	for node, share := range v.Shares {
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
			listener.Node = v.Names[node]
			o.Listeners = append(o.Listeners, listener)
		}
	}
	slices.SortFunc(o.Listeners, func(a, b schema.Listener) int {
		return cmp.Or(schema.CompareNodes(a.Node, b.Node), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Port, b.Port))
	})
	o.MessageStats, o.Churn = schema.NewMessageStats(traffic), describeChurn(churn)
	return o, nil
}

func describeChurn(churn broker.Churn) (d schema.Churn) {
	d.ConnectionCreated, d.ConnectionCreatedDetails = schema.Rated(churn.ConnectionsOpened)
	d.ConnectionClosed, d.ConnectionClosedDetails = schema.Rated(churn.ConnectionsClosed)
	d.ChannelCreated, d.ChannelCreatedDetails = schema.Rated(churn.ChannelsOpened)
	d.ChannelClosed, d.ChannelClosedDetails = schema.Rated(churn.ChannelsClosed)
	d.QueueDeclared, d.QueueDeclaredDetails = schema.Rated(churn.QueuesDeclared)
	d.QueueCreated, d.QueueCreatedDetails = schema.Rated(churn.QueuesCreated)
	d.QueueDeleted, d.QueueDeletedDetails = schema.Rated(churn.QueuesDeleted)
	return d
}

// Vhosts describes the vhosts that a filter picks, by name.
func (r *Reporter) Vhosts(ctx context.Context, picks func(*catalog.Vhost) bool) ([]schema.VhostStatus, error) {
	var records []*catalog.VhostRecord
	var members []*catalog.Member
	v, err := r.Look(ctx, Question{Totals: true, Vhosts: true}, func(c *catalog.Catalog) {
		for _, vhost := range c.Vhosts() {
			if picks(vhost) {
				records = append(records, vhost.VhostRecord)
			}
		}
		members = slices.DeleteFunc(slices.Clone(c.Members()), func(member *catalog.Member) bool { return member.Health == catalog.Removed })
	})
	if err != nil {
		return nil, err
	}
	states := map[string]string{}
	for _, member := range members {
		if states[member.Name] = "running"; v.Shares[member.ID] == nil {
			states[member.Name] = "nodedown"
		}
	}
	return definitions.Each(records, func(record *catalog.VhostRecord) schema.VhostStatus {
		shown := *record
		shown.DefaultQueueType = cmp.Or(record.DefaultQueueType, r.options.Broker.Defaults.QueueType)
		status := schema.VhostStatus{Vhost: definitions.Vhost(&shown), ClusterState: states}
		var traffic meter.Readings
		for _, share := range v.Shares {
			if status.Include(share.Totals[record.Name]); share.Vhosts[record.Name] != nil {
				traffic = traffic.Plus(share.Vhosts[record.Name].Traffic)
			}
		}
		status.Stats = schema.NewMessageStats(traffic)
		return status
	}), nil
}

// Exchanges describes the exchanges that a function lists. One without a name is a default exchange.
func (r *Reporter) Exchanges(ctx context.Context, list func(*catalog.Catalog) []*catalog.Exchange) ([]schema.Exchange, error) {
	var records []*catalog.Exchange
	v, err := r.Look(ctx, Question{Vhosts: true, Exchanges: true}, func(c *catalog.Catalog) { records = list(c) })
	if err != nil {
		return nil, err
	}
	return definitions.Each(records, func(record *catalog.Exchange) schema.Exchange {
		var traffic meter.Readings
		for _, share := range v.Shares {
			if vhost := share.Vhosts[record.Vhost]; vhost != nil {
				traffic = traffic.Plus(vhost.Exchanges[record.Name])
			}
		}
		exchange, stats := definitions.Exchange(record), &schema.ExchangeStats{}
		stats.In, stats.InDetails = schema.Rated(traffic[meter.Publish])
		stats.Out, stats.OutDetails = schema.Rated(traffic[meter.Route])
		if exchange.Stats = stats; record.Applied != nil {
			exchange.Policy = record.Applied.Policy
		}
		return exchange
	}), nil
}

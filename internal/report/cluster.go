package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/definitions"
	"github.com/warrenmq/warren/internal/gateway"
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
		return cmp.Or(management.CompareNodes(a.Node, b.Node), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Port, b.Port))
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

package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/gateway"
	"github.com/warrenmq/warren/internal/queue/host"
)

// Connections lists connections, oldest first.
func (r *Reporter) Connections(ctx context.Context, filter gateway.Filter) ([]schema.Connection, error) {
	v, err := r.survey(ctx, Question{Filter: filter, Connections: true})
	if err != nil {
		return nil, err
	}
	return v.connections(), nil
}

// Disconnect closes connections for a reason, and lists them. If a user is named, it closes only that user's.
// It fails if a node that may have more of them is silent, though the others have then closed theirs.
func (r *Reporter) Disconnect(ctx context.Context, filter gateway.Filter, reason, onlyOf string) ([]schema.Connection, error) {
	var alive []ident.Node
	v, err := r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		for _, member := range c.Members() {
			if member.Health.Alive() && !r.options.Consensus.Contact(member.ID).Refused {
				alive = append(alive, member.ID)
			}
		}
		return Question{Filter: filter, Connections: true, Reason: reason, OnlyOf: onlyOf}, nil
	})
	if err != nil {
		return nil, err
	}
	var silent []string
	for _, node := range alive {
		if v.shares[node] == nil {
			silent = append(silent, "node '"+v.names[node]+"'")
		}
	}
	found := v.connections()
	if len(silent) > 0 && (filter.Name == "" || len(found) == 0) {
		return nil, fmt.Errorf("%s did not answer, so a connection there may still be open", strings.Join(silent, " and "))
	}
	return found, nil
}

// ChannelsOf returns the connection of a name, if there is one, and its channels.
func (r *Reporter) ChannelsOf(ctx context.Context, name string) ([]schema.Connection, []*schema.Channel, error) {
	v, err := r.survey(ctx, Question{Filter: gateway.Filter{Name: name}, Connections: true, Channels: true})
	if err != nil {
		return nil, nil, err
	}
	return v.connections(), v.channels(), nil
}

func (v *view) connections() []schema.Connection {
	all := []schema.Connection{}
	for _, share := range v.shares {
		all = append(all, share.Connections...)
	}
	slices.SortFunc(all, func(a, b schema.Connection) int {
		return cmp.Or(cmp.Compare(a.ConnectedAt, b.ConnectedAt), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (v *view) channels() []*schema.Channel {
	all := []*schema.Channel{}
	for _, share := range v.shares {
		all = append(all, share.Channels...)
	}
	slices.SortFunc(all, func(a, b *schema.Channel) int {
		return cmp.Or(cmp.Compare(a.Connection.Name, b.Connection.Name), cmp.Compare(a.Number, b.Number))
	})
	return all
}

// Channels lists the channels of connections, with their consumers if asked.
func (r *Reporter) Channels(ctx context.Context, filter gateway.Filter, consumers bool) ([]*schema.Channel, error) {
	v, err := r.survey(ctx, Question{Filter: filter, Channels: true, Consumers: consumers, Queues: consumers})
	if err != nil {
		return nil, err
	}
	all := v.channels()
	if consumers {
		theirs := map[string][]schema.Consumer{}
		for _, c := range v.consumers() {
			theirs[c.Channel.Name] = append(theirs[c.Channel.Name], c)
		}
		for i := range all {
			all[i].ConsumerDetails = append([]schema.Consumer{}, theirs[all[i].Name]...)
		}
	}
	return all, nil
}

// Consumers lists the consumers of connections.
func (r *Reporter) Consumers(ctx context.Context, filter gateway.Filter) ([]schema.Consumer, error) {
	v, err := r.survey(ctx, Question{Filter: filter, Consumers: true, Queues: true, Vhost: filter.Vhost})
	if err != nil {
		return nil, err
	}
	return v.consumers(), nil
}

// consumers joins what the gateways know with what the owners do.
func (v *view) consumers() []schema.Consumer {
	active := map[ident.Queue]*host.Subscriber{}
	for _, share := range v.shares {
		for _, depth := range share.Depths {
			active[depth.Queue] = depth.Active
		}
	}
	all := []schema.Consumer{}
	for node, share := range v.shares {
		for _, c := range share.Consumers {
			if single := active[c.QueueID]; single != nil {
				if c.Active, c.Activity = *single == (host.Subscriber{Node: node, Subscription: c.Subscription}), "waiting"; c.Active {
					c.Activity = "single_active"
				}
			}
			all = append(all, c.Consumer)
		}
	}
	slices.SortFunc(all, func(a, b schema.Consumer) int {
		return cmp.Or(cmp.Compare(a.Queue.Vhost, b.Queue.Vhost), cmp.Compare(a.Queue.Name, b.Queue.Name), cmp.Compare(a.Channel.Name, b.Channel.Name), cmp.Compare(a.Tag, b.Tag))
	})
	return all
}

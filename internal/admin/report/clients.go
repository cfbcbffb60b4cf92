package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/queue/host"
)

// Connections lists connections, oldest first.
func (r *Reporter) Connections(ctx context.Context, filter Filter) ([]schema.Connection, error) {
	v, err := r.survey(ctx, Question{Filter: filter, Connections: true})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(v.Connections(), func(c schema.Connection) bool { return filter.Protocol != "" && filter.Protocol != c.Protocol }), nil
}

// ChannelsOf returns the connection of a name, if there is one, and its channels.
func (r *Reporter) ChannelsOf(ctx context.Context, name string) ([]schema.Connection, []*schema.Channel, error) {
	v, err := r.survey(ctx, Question{Filter: Filter{Name: name}, Connections: true, Channels: true})
	if err != nil {
		return nil, nil, err
	}
	return v.Connections(), v.channels(), nil
}

// SessionsOf returns the connection of a name, if there is one, and its sessions of AMQP 1.0.
func (r *Reporter) SessionsOf(ctx context.Context, name string) ([]schema.Connection, []schema.Session, error) {
	v, err := r.survey(ctx, Question{Filter: Filter{Name: name}, Connections: true, Sessions: true})
	if err != nil {
		return nil, nil, err
	}
	all := []schema.Session{}
	for _, share := range v.Shares {
		all = append(all, share.Sessions...)
	}
	return v.Connections(), all, nil
}

// Connections lists those of the shares, oldest first.
func (v *View) Connections() []schema.Connection {
	all := []schema.Connection{}
	for _, share := range v.Shares {
		all = append(all, share.Connections...)
	}
	slices.SortFunc(all, func(a, b schema.Connection) int {
		return cmp.Or(cmp.Compare(a.ConnectedAt, b.ConnectedAt), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (v *View) channels() []*schema.Channel {
	all := []*schema.Channel{}
	for _, share := range v.Shares {
		all = append(all, share.Channels...)
	}
	slices.SortFunc(all, func(a, b *schema.Channel) int {
		return cmp.Or(cmp.Compare(a.Connection.Name, b.Connection.Name), cmp.Compare(a.Number, b.Number))
	})
	return all
}

// Channels lists the channels of connections, with their consumers if asked.
func (r *Reporter) Channels(ctx context.Context, filter Filter, consumers bool) ([]*schema.Channel, error) {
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
func (r *Reporter) Consumers(ctx context.Context, filter Filter) ([]schema.Consumer, error) {
	v, err := r.survey(ctx, Question{Filter: filter, Consumers: true, Queues: true, Vhost: filter.Vhost})
	if err != nil {
		return nil, err
	}
	return v.consumers(), nil
}

func (v *View) consumers() []schema.Consumer {
	all := []schema.Consumer{}
	for _, c := range v.joinedConsumers() {
		all = append(all, c.Consumer)
	}
	return all
}

// joinedConsumers joins what the brokers know with what the owners do.
func (v *View) joinedConsumers() (all []Consumer) {
	type holder struct {
		queue ident.Queue
		host.Subscriber
	}
	// A queue that is not partitioned has the one part 0.
	single, parts := map[ident.Queue]bool{}, map[holder][]int{}
	for _, share := range v.Shares {
		for _, depth := range share.Depths {
			if depth.Active != nil {
				active := holder{cmp.Or(depth.First, depth.Queue), *depth.Active}
				single[active.queue], parts[active] = true, append(parts[active], depth.Part)
			}
		}
	}
	depths := v.Depths()
	for node, share := range v.Shares {
		for _, c := range share.Consumers {
			if held := parts[holder{c.QueueID, host.Subscriber{Node: node, Subscription: c.Subscription}}]; len(held) > 0 {
				c.Activity, c.ActiveParts = "single_active", slices.DeleteFunc(slices.Sorted(slices.Values(held)), func(part int) bool { return part == 0 })
			} else if single[c.QueueID] || c.Reader != nil && c.Reader.Waiting {
				c.Active, c.Activity = false, "waiting"
			} else if c.Reader != nil && c.Reader.Grouped {
				c.Activity = "single_active"
			}
			if c.Reader != nil {
				c.Position = position(c.Reader, depths[c.QueueID])
			}
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b Consumer) int {
		return cmp.Or(byName(a.Queue, b.Queue), cmp.Compare(a.Channel.Name, b.Channel.Name), cmp.Compare(a.Tag, b.Tag))
	})
	return all
}

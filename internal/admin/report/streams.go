package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/host"
)

// position takes the depth of the reader's stream, or nil.
func position(reader *broker.ReaderStatus, depth *host.Depth) *schema.Position {
	found := &schema.Position{Offset: max(reader.Next, 1) - 1}
	if depth != nil {
		found.Lag = new(depth.NextOffset - min(max(reader.Next, depth.FirstOffset), depth.NextOffset))
	}
	return found
}

func connectionOf(channel schema.ChannelDetails) schema.StreamConnection {
	return schema.StreamConnection{
		ConnectionDetails: schema.ConnectionDetails{Name: channel.ConnectionName, PeerHost: channel.PeerHost, PeerPort: channel.PeerPort},
		Node:              channel.Node, User: channel.User,
	}
}

func (d *description) publishers() (all []schema.StreamPublisher) {
	for _, p := range d.client.Producers() {
		all = append(all, schema.StreamPublisher{
			Queue: schema.QueueName{Name: p.Stream, Vhost: d.client.Vhost()}, Connection: connectionOf(d.details()(0)),
			ID: p.ID, Reference: p.Name, Published: p.Published, Confirmed: p.Confirmed, Errored: p.Errored,
		})
	}
	return all
}

// StreamPublishers lists those of connections that speak the stream protocol.
func (r *Reporter) StreamPublishers(ctx context.Context, filter Filter) ([]schema.StreamPublisher, error) {
	v, err := r.survey(ctx, Question{Filter: filter, Publishers: true})
	if err != nil {
		return nil, err
	}
	all := []schema.StreamPublisher{}
	for _, share := range v.Shares {
		all = append(all, share.Publishers...)
	}
	slices.SortFunc(all, func(a, b schema.StreamPublisher) int {
		return cmp.Or(byName(a.Queue, b.Queue), cmp.Compare(a.Connection.Name, b.Connection.Name), cmp.Compare(a.ID, b.ID))
	})
	return all, nil
}

// StreamConsumers lists those of connections that speak the stream protocol.
func (r *Reporter) StreamConsumers(ctx context.Context, filter Filter) ([]schema.StreamConsumer, error) {
	v, err := r.survey(ctx, Question{Filter: filter, Consumers: true, Queues: true, Vhost: filter.Vhost})
	if err != nil {
		return nil, err
	}
	all := []schema.StreamConsumer{}
	for _, c := range v.joinedConsumers() {
		if c.Reader != nil && c.Reader.Chunked {
			all = append(all, schema.StreamConsumer{
				Queue: c.Queue, Connection: connectionOf(c.Channel), ID: c.Reader.Number, Position: *c.Position, Credits: c.Reader.Credit,
				Consumed: c.Reader.Consumed, Active: c.Active, Activity: c.Activity, Properties: c.Arguments,
			})
		}
	}
	return all, nil
}

// Tracking asks a stream's owner what it remembers by name.
func (r *Reporter) Tracking(ctx context.Context, vhost, name string) (*schema.Tracking, error) {
	v, err := r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		if c.Vhost(vhost) == nil || c.Vhost(vhost).Queue(name) == nil || !c.Vhost(vhost).Queue(name).IsStream() {
			return Question{}, ErrNotFound
		}
		return Question{Tracking: c.Vhost(vhost).Queue(name).ID}, nil
	})
	if err != nil {
		return nil, err
	}
	for _, share := range v.Shares {
		if share.Tracking != nil {
			return share.Tracking, nil
		}
	}
	return nil, ErrUnavailable
}

// gatherLags goes by this node's copy of each stream. Without one, it goes by each reader's last delivery.
func (r *Reporter) gatherLags(g *gathering) {
	lags := map[ident.Queue]uint64{}
	g.share.Lags = lags
	for clients := range slices.Chunk(slices.Collect(r.options.Broker.Clients), clientsPerStep) {
		g.add(func() {
			for _, client := range clients {
				for c := range client.ConsumerStatuses {
					if c.Reader != nil && !c.Reader.Waiting {
						end := max(c.Reader.End, r.options.Host.StreamEnd(c.Queue), c.Reader.Next)
						lags[c.Queue] = max(lags[c.Queue], end-c.Reader.Next)
					}
				}
			}
		})
	}
}

package broker

import (
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
)

// Counts are a node's share of the cluster's totals.
type Counts struct {
	Connections int                     `json:"connections"`
	Blocked     int                     `json:"blocked"`
	Channels    int                     `json:"channels"`
	Consumers   int                     `json:"consumers"`
	Unconfirmed int                     `json:"unconfirmed"`
	BytesIn     int64                   `json:"bytes_in"`
	BytesOut    int64                   `json:"bytes_out"`
	Failures    map[courier.Failure]int `json:"failures"`
	Traffic     meter.Readings          `json:"traffic"`
	Churn       Churn                   `json:"churn"`
	// Protocols are by the values of Peer.Protocol.
	Protocols map[string]ProtocolCounts `json:"protocols,omitempty"`
}

// ProtocolCounts are those of one protocol's clients.
type ProtocolCounts struct {
	Traffic                          meter.Readings
	Logins, RefusedLogins, Consumers int
}

// Churn is how much has come and gone.
type Churn struct {
	ConnectionsOpened, ConnectionsClosed, ChannelsOpened, ChannelsClosed meter.Reading
	QueuesDeclared, QueuesCreated, QueuesDeleted                         meter.Reading
}

// Plus adds another node's.
func (c Churn) Plus(o Churn) Churn {
	return Churn{
		c.ConnectionsOpened.Plus(o.ConnectionsOpened), c.ConnectionsClosed.Plus(o.ConnectionsClosed),
		c.ChannelsOpened.Plus(o.ChannelsOpened), c.ChannelsClosed.Plus(o.ChannelsClosed),
		c.QueuesDeclared.Plus(o.QueuesDeclared), c.QueuesCreated.Plus(o.QueuesCreated), c.QueuesDeleted.Plus(o.QueuesDeleted),
	}
}

// Counts counts the open connections and channels, and the messages so far.
func (b *Broker) Counts() Counts {
	counts, now := Counts{Failures: map[courier.Failure]int{}, Traffic: meter.Readings{}, Protocols: map[string]ProtocolCounts{}}, b.main.Now()
	consumers := map[*protocolMeters]int{}
	for c := range b.Clients {
		counts.Connections++
		counts.Unconfirmed += c.Input.tracked
		if counts.Channels += c.Sessions(); c.blocking.blocked {
			counts.Blocked++
		}
		counts.Consumers += c.consumerCount()
		consumers[c.meters] += c.consumerCount()
	}
	for _, s := range b.Shards {
		own, c := &s.meters.counts, &s.meters.churn
		counts.BytesIn, counts.BytesOut = counts.BytesIn+own.BytesIn, counts.BytesOut+own.BytesOut
		for why, count := range own.Failures {
			counts.Failures[why] += count
		}
		for name, m := range s.meters.protocols {
			sum, traffic := counts.Protocols[name], m.traffic.Read(now)
			counts.Protocols[name] = ProtocolCounts{traffic.Plus(sum.Traffic), sum.Logins + m.logins, sum.RefusedLogins + m.refusedLogins, sum.Consumers + consumers[m]}
			counts.Traffic = counts.Traffic.Plus(m.traffic.Read(now))
		}
		counts.Churn = counts.Churn.Plus(Churn{
			c.connectionsOpened.Read(now), c.connectionsClosed.Read(now), c.channelsOpened.Read(now), c.channelsClosed.Read(now),
			c.queuesDeclared.Read(now), c.queuesCreated.Read(now), c.queuesDeleted.Read(now),
		})
	}
	return counts
}

// VhostCounts are a node's share of one vhost's totals.
type VhostCounts struct {
	Traffic meter.Readings `json:"traffic,omitempty"`
	// Exchanges have a reading of meter.Publish and one of meter.Route.
	Exchanges map[string]meter.Readings `json:"exchanges,omitempty"`
	Users     map[string]UserCounts     `json:"users,omitempty"`
}

// UserCounts are what one user has open.
type UserCounts struct{ Connections, Channels, Consumers int }

// Vhosts returns the counts of each vhost that has been used, with those of its exchanges if asked.
func (b *Broker) Vhosts(exchanges bool) map[string]*VhostCounts {
	all, now := map[string]*VhostCounts{}, b.main.Now()
	of := func(name string) *VhostCounts {
		if all[name] == nil {
			all[name] = &VhostCounts{Exchanges: map[string]meter.Readings{}, Users: map[string]UserCounts{}}
		}
		return all[name]
	}
	for c := range b.Clients {
		users := of(c.Vhost()).Users
		before := users[c.User()]
		users[c.User()] = UserCounts{before.Connections + 1, before.Channels + c.Sessions(), before.Consumers + c.consumerCount()}
	}
	for _, s := range b.Shards {
		for name, vhost := range s.meters.vhosts {
			if of(name).Traffic = of(name).Traffic.Plus(vhost.traffic.Read(now)); exchanges {
				vhost.prune(b.Catalog.Vhost(name))
				for exchange, traffic := range vhost.exchanges {
					readings := meter.Readings{meter.Publish: traffic.in.Read(now), meter.Route: traffic.out.Read(now)}
					all[name].Exchanges[exchange] = readings.Plus(all[name].Exchanges[exchange])
				}
			}
		}
	}
	return all
}

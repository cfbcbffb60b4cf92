package gateway

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// Counts are a gateway's share of the cluster's totals.
type Counts struct {
	Connections   int                     `json:"connections"`
	Blocked       int                     `json:"blocked"`
	Channels      int                     `json:"channels"`
	Consumers     int                     `json:"consumers"`
	Unconfirmed   int                     `json:"unconfirmed"`
	Logins        int                     `json:"logins"`
	RefusedLogins int                     `json:"refused_logins"`
	BytesIn       int64                   `json:"bytes_in"`
	BytesOut      int64                   `json:"bytes_out"`
	Failures      map[courier.Failure]int `json:"failures"`
	Traffic       meter.Readings          `json:"traffic"`
	Churn         Churn                   `json:"churn"`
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

// clients yields the open connections, without those of the HTTP API.
func (g *Gateway) clients(yield func(*connection) bool) {
	for c := range g.connections {
		if c.state == running && !c.direct && !yield(c) {
			return
		}
	}
}

// Counts counts the open connections and channels, and the messages so far.
func (g *Gateway) Counts() Counts {
	counts, now, c := g.counts, g.loop.Now(), &g.churn
	counts.Traffic, counts.Failures = g.traffic.Read(now), maps.Clone(counts.Failures)
	counts.Churn = Churn{
		c.connectionsOpened.Read(now), c.connectionsClosed.Read(now), c.channelsOpened.Read(now), c.channelsClosed.Read(now),
		c.queuesDeclared.Read(now), c.queuesCreated.Read(now), c.queuesDeleted.Read(now),
	}
	for c := range g.clients {
		counts.Connections++
		counts.Unconfirmed += c.tracked
		if counts.Channels += c.openChannels(); c.blocked {
			counts.Blocked++
		}
		counts.Consumers += c.consumerCount()
	}
	return counts
}

func (c *connection) consumerCount() (count int) {
	for _, ch := range c.channels {
		if count += ch.consumers.count; ch.consumers.forReplies != nil {
			count--
		}
	}
	return count
}

// VhostCounts are a gateway's share of one vhost's totals.
type VhostCounts struct {
	Traffic meter.Readings `json:"traffic,omitempty"`
	// Exchanges have a reading of meter.Publish and one of meter.Route.
	Exchanges map[string]meter.Readings `json:"exchanges,omitempty"`
	Users     map[string]UserCounts     `json:"users,omitempty"`
}

// UserCounts are what one user has open.
type UserCounts struct{ Connections, Channels, Consumers int }

// Vhosts returns the counts of each vhost that has been used, with those of its exchanges if asked.
func (g *Gateway) Vhosts(exchanges bool) map[string]*VhostCounts {
	all, now := map[string]*VhostCounts{}, g.loop.Now()
	of := func(name string) *VhostCounts {
		if all[name] == nil {
			all[name] = &VhostCounts{Exchanges: map[string]meter.Readings{}, Users: map[string]UserCounts{}}
		}
		return all[name]
	}
	for c := range g.clients {
		users := of(c.vhost).Users
		before := users[c.user]
		users[c.user] = UserCounts{before.Connections + 1, before.Channels + c.openChannels(), before.Consumers + c.consumerCount()}
	}
	for name, vhost := range g.vhosts {
		if of(name).Traffic = vhost.traffic.Read(now); exchanges {
			vhost.prune(g.Catalog.Vhost(name))
			for exchange, traffic := range vhost.exchanges {
				all[name].Exchanges[exchange] = meter.Readings{meter.Publish: traffic.in.Read(now), meter.Route: traffic.out.Read(now)}
			}
		}
	}
	return all
}

// Filter picks connections. Its empty fields pick all.
type Filter struct {
	Name  string `json:"name,omitempty"`
	User  string `json:"user,omitempty"`
	Vhost string `json:"vhost,omitempty"`
}

// A Client is a connection to describe or to close. It may be kept for later turns.
type Client struct{ c *connection }

// Clients lists the open connections that a filter picks.
func (g *Gateway) Clients(f Filter) (picked []Client) {
	for c := range g.clients {
		if (f.User == "" || f.User == c.user) && (f.Vhost == "" || f.Vhost == c.vhost) && (f.Name == "" || f.Name == c.name()) {
			picked = append(picked, Client{c})
		}
	}
	return picked
}

// Open reports whether the connection still is.
func (client Client) Open() bool { return client.c.state == running }

// User is who has logged in.
func (client Client) User() string { return client.c.user }

// Disconnect closes the connection with 320.
func (client Client) Disconnect(reason string) {
	client.c.fail(codec.Errorf(codec.ConnectionForced, "%s", reason), 0)
}

func (c *connection) name() string {
	return c.conn.RemoteAddr().String() + " -> " + c.conn.LocalAddr().String()
}

func split(address net.Addr) (host string, port int) {
	parsed, _ := netip.ParseAddrPort(address.String()) // a PROXY header may name something else
	return parsed.Addr().Unmap().String(), int(parsed.Port())
}

func (c *connection) condition() string {
	if c.blocked {
		return "blocked"
	}
	return "running"
}

// Describe describes the connection.
func (client Client) Describe() schema.Connection {
	c, g := client.c, client.c.gateway
	node, now := g.Catalog.Name(g.Node), g.loop.Now()
	d := schema.Connection{
		Name: c.name(), Node: node, User: c.user, Vhost: c.vhost, State: c.condition(), Type: "network", Protocol: "AMQP 0-9-1",
		Mechanism: c.mechanism, ConnectedAt: c.openedAt, Heartbeat: c.heartbeatSeconds, FrameMax: c.frameMax, ChannelMax: c.channelMax,
		Channels: c.openChannels(), ClientProperties: c.properties.Map(), SendPending: c.writer.Backlog(), TLS: c.tls != nil,
	}
	d.Host, d.Port = split(c.conn.LocalAddr())
	d.PeerHost, d.PeerPort = split(c.conn.RemoteAddr())
	d.Received, d.ReceivedDetails = schema.Rated(c.bytesIn.Read(now))
	d.Sent, d.SentDetails = schema.Rated(c.bytesOut.Read(now))
	if name, named := c.properties.Get("connection_name"); named {
		d.GivenName = fmt.Sprint(name.Native())
	}
	if c.tls != nil {
		d.TLSProtocol, d.TLSCipher = strings.Replace(tls.VersionName(c.tls.Version), "TLS ", "tlsv", 1), tls.CipherSuiteName(c.tls.CipherSuite)
		d.TLSKeyExchange, d.TLSHash = suiteParts(d.TLSCipher)
	}
	if certificate := c.certificate(); certificate != nil {
		d.PeerSubject, d.PeerIssuer = auth.DistinguishedName(certificate.RawSubject), auth.DistinguishedName(certificate.RawIssuer)
		d.PeerValidity = certificate.NotBefore.UTC().Format(time.RFC3339) + " - " + certificate.NotAfter.UTC().Format(time.RFC3339)
	}
	return d
}

// suiteParts reads a cipher suite's name. Those of TLS 1.3 go with any key exchange.
func suiteParts(name string) (keyExchange, hash string) {
	name = strings.ToLower(strings.TrimPrefix(name, "TLS_"))
	keyExchange, _, named := strings.Cut(name, "_with_")
	if !named {
		keyExchange = "any"
	}
	return keyExchange, name[strings.LastIndex(name, "_")+1:]
}

// details are those that all the connection's channels share.
func (c *connection) details() schema.ChannelDetails {
	d := schema.ChannelDetails{ConnectionName: c.name(), Node: c.gateway.Catalog.Name(c.gateway.Node), User: c.user}
	d.PeerHost, d.PeerPort = split(c.conn.RemoteAddr())
	return d
}

func (ch *channel) details(shared schema.ChannelDetails) schema.ChannelDetails {
	shared.Number, shared.Name = int(ch.number), shared.ConnectionName+" ("+strconv.Itoa(int(ch.number))+")"
	return shared
}

// Channels describes the connection's channels.
func (client Client) Channels() []*schema.Channel {
	all, shared := make([]*schema.Channel, 0, len(client.c.channels)), client.c.details()
	for _, ch := range client.c.channels {
		if ch.counted {
			all = append(all, ch.describe(ch.details(shared)))
		}
	}
	return all
}

func (ch *channel) describe(details schema.ChannelDetails) *schema.Channel {
	d := &schema.Channel{
		Name: details.Name, Number: details.Number, Node: details.Node, User: details.User, Vhost: ch.conn.vhost, State: ch.conn.condition(),
		Connection: schema.ConnectionDetails{Name: details.ConnectionName, PeerHost: details.PeerHost, PeerPort: details.PeerPort},
		Confirm:    ch.confirms.enabled, Transactional: ch.tx != nil, Consumers: ch.consumers.count, Prefetch: ch.prefetch, GlobalPrefetch: ch.pool,
		Stats: schema.NewMessageStats(ch.traffic.Read(ch.gateway.loop.Now())),
	}
	for delivery := range ch.unacked.All {
		d.Unacknowledged += delivery.ids.Len()
	}
	for _, publish := range ch.confirms.window[ch.confirms.start:] {
		if ch.confirms.enabled && publish.queues > 0 {
			d.Unconfirmed++
		}
	}
	if ch.tx != nil {
		d.Uncommitted = len(ch.tx.publishes)
		for _, settle := range ch.tx.settles {
			d.AcksUncommitted += settle.ids.Len()
		}
	}
	return d
}

// Consumer is a consumer's document, and how its queue's owner knows it.
type Consumer struct {
	schema.Consumer
	QueueID      ident.Queue `json:"queue_id"`
	Subscription uint64      `json:"subscription"`
}

// Consumers describes the connection's consumers of one queue, or of all if that is 0.
func (client Client) Consumers(queue ident.Queue) (all []Consumer) {
	var shared schema.ChannelDetails
	if queue == 0 {
		all = make([]Consumer, 0, client.c.consumerCount())
	}
	for _, ch := range client.c.channels {
		var details schema.ChannelDetails
		for c := range ch.consumers.all {
			if !c.active || queue != 0 && queue != c.queue {
				continue
			}
			record := ch.gateway.Catalog.Queue(c.queue)
			if record == nil || record.IsReply() {
				continue
			}
			if shared.ConnectionName == "" {
				shared = client.c.details()
			}
			if details.Name == "" {
				details = ch.details(shared)
			}
			all = append(all, Consumer{QueueID: c.queue, Subscription: c.subscription.ID(), Consumer: schema.Consumer{
				Tag: c.tag, Queue: schema.QueueName{Name: record.Name, Vhost: record.Vhost}, Channel: details,
				AckRequired: !c.noAck, Exclusive: c.exclusive, Prefetch: c.prefetch, Arguments: c.arguments.Map(),
				Timeout: c.timeout.Milliseconds(), Active: true, Activity: "up",
			}})
		}
	}
	return all
}

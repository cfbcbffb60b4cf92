package report

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Filter picks connections. Its empty fields pick all.
type Filter struct {
	Name  string `json:"name,omitempty"`
	User  string `json:"user,omitempty"`
	Vhost string `json:"vhost,omitempty"`
	// Protocol is unknown to older nodes, which pick all. Connections makes up for that.
	Protocol string `json:"protocol,omitempty"`
}

func (f Filter) excludes(c *broker.Client) bool {
	return f.User != "" && f.User != c.User() || f.Vhost != "" && f.Vhost != c.Vhost() || f.Name != "" && f.Name != connectionName(c.Peer()) ||
		f.Protocol != "" && f.Protocol != c.Peer().Protocol
}

func connectionName(peer broker.Peer) string { return peer.Remote + " -> " + peer.Local }

func split(address string) (host string, port int) {
	parsed, _ := netip.ParseAddrPort(address) // a PROXY header may name something else
	return parsed.Addr().Unmap().String(), int(parsed.Port())
}

// A description makes the documents of one client. It belongs on the loop.
type description struct {
	client  *broker.Client
	catalog *catalog.Catalog
	node    string
	peer    broker.Peer
}

func (d *description) state() string {
	if d.client.Status().Blocked {
		return "blocked"
	}
	return "running"
}

func (d *description) connection() schema.Connection {
	peer, status := d.peer, d.client.Status()
	c := schema.Connection{
		Name: connectionName(peer), Node: d.node, User: d.client.User(), Vhost: d.client.Vhost(), State: d.state(), Type: "network", Protocol: peer.Protocol,
		Container: peer.Container, Mechanism: peer.Mechanism, ConnectedAt: status.OpenedAt, Heartbeat: peer.Heartbeat, FrameMax: peer.FrameMax, ChannelMax: peer.SessionMax,
		Channels: d.client.Sessions(), ClientProperties: peer.Properties.Map(), SendPending: status.Backlog, TLS: peer.TLS != nil,
	}
	c.Host, c.Port = split(peer.Local)
	c.PeerHost, c.PeerPort = split(peer.Remote)
	c.Received, c.ReceivedDetails = schema.Rated(status.Received)
	c.Sent, c.SentDetails = schema.Rated(status.Sent)
	if name, named := peer.Properties.Get("connection_name"); named {
		c.GivenName = fmt.Sprint(name.Native())
	}
	if peer.TLS != nil {
		c.TLSProtocol, c.TLSCipher = strings.Replace(tls.VersionName(peer.TLS.Version), "TLS ", "tlsv", 1), tls.CipherSuiteName(peer.TLS.CipherSuite)
		c.TLSKeyExchange, c.TLSHash = suiteParts(c.TLSCipher)
	}
	if certificate := peer.Certificate(); certificate != nil {
		c.PeerSubject, c.PeerIssuer = auth.DistinguishedName(certificate.RawSubject), auth.DistinguishedName(certificate.RawIssuer)
		c.PeerValidity = certificate.NotBefore.UTC().Format(time.RFC3339) + " - " + certificate.NotAfter.UTC().Format(time.RFC3339)
	}
	return c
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

// details returns a function that gives those of each channel. Consecutive calls for one number share its name.
func (d *description) details() func(number int) schema.ChannelDetails {
	details := schema.ChannelDetails{ConnectionName: connectionName(d.peer), Node: d.node, User: d.client.User()}
	details.PeerHost, details.PeerPort = split(d.peer.Remote)
	return func(number int) schema.ChannelDetails {
		if details.Name == "" || number != details.Number {
			details.Number, details.Name = number, details.ConnectionName+" ("+strconv.Itoa(number)+")"
		}
		return details
	}
}

func (d *description) channels() (all []*schema.Channel) {
	detailsOf, state := d.details(), d.state()
	for s := range d.client.SessionStatuses {
		details := detailsOf(s.Number)
		all = append(all, &schema.Channel{
			Name: details.Name, Number: s.Number, Node: d.node, User: details.User, Vhost: d.client.Vhost(), State: state,
			Connection: schema.ConnectionDetails{Name: details.ConnectionName, PeerHost: details.PeerHost, PeerPort: details.PeerPort},
			Confirm:    s.Confirms, Transactional: s.Transactional, Consumers: s.Consumers, Prefetch: s.Prefetch, GlobalPrefetch: s.SharedPrefetch,
			Unacknowledged: s.Unacknowledged, Unconfirmed: s.Unconfirmed, Uncommitted: s.Uncommitted, AcksUncommitted: s.UncommittedAcks,
			Stats: schema.NewMessageStats(s.Traffic),
		})
	}
	return all
}

func (d *description) sessions() (all []schema.Session) {
	common := func(l broker.LinkStatus) schema.Link {
		link := schema.Link{Handle: l.Handle, Name: l.Name, DeliveryCount: l.DeliveryCount, Credit: l.Credit, MaxMessageSize: l.MaxMessageSize}
		if l.MaxMessageSize == 0 {
			link.MaxMessageSize = "unlimited"
		}
		return link
	}
	for _, f := range d.client.Flows() {
		s := schema.Session{
			Channel: f.Channel, HandleMax: f.HandleMax, NextIncomingID: f.NextIncomingID, IncomingWindow: f.IncomingWindow, NextOutgoingID: f.NextOutgoingID,
			RemoteIncoming: f.RemoteIncoming, RemoteOutgoing: f.RemoteOutgoing, Unsettled: f.Unsettled, Incoming: []schema.IncomingLink{}, Outgoing: []schema.OutgoingLink{},
		}
		for _, l := range f.Incoming {
			s.Incoming = append(s.Incoming, schema.IncomingLink{Link: common(l), Address: l.Address, SettleMode: l.SettleMode, Unconfirmed: l.Unconfirmed})
		}
		for _, l := range f.Outgoing {
			link := schema.OutgoingLink{Link: common(l), Address: l.Address, Queue: l.Queue, Settled: l.SettleMode == "settled", Filters: []schema.LinkFilter{}}
			for _, filter := range l.Filters {
				link.Filters = append(link.Filters, schema.LinkFilter(filter))
			}
			s.Outgoing = append(s.Outgoing, link)
		}
		all = append(all, s)
	}
	return all
}

// Consumer is a consumer's document, and how its queue's owner knows it.
type Consumer struct {
	schema.Consumer
	QueueID      ident.Queue `json:"queue_id"`
	Subscription uint64      `json:"subscription"`
	// Reader is nil unless the queue is a stream.
	Reader *broker.ReaderStatus `json:"reader,omitempty"`
}

// consumers describes those of one queue, or of all if that is 0.
func (d *description) consumers(queue ident.Queue) (all []Consumer) {
	detailsOf := d.details()
	for c := range d.client.ConsumerStatuses {
		if record := d.catalog.Queue(c.Queue); record != nil && (queue == 0 || queue == c.Queue) {
			all = append(all, Consumer{QueueID: c.Queue, Subscription: c.Subscription, Reader: c.Reader, Consumer: schema.Consumer{
				Tag: c.Tag, Queue: schema.QueueName{Name: record.Name, Vhost: record.Vhost}, Channel: detailsOf(c.Session),
				AckRequired: !c.NoAck, Exclusive: c.Exclusive, Prefetch: c.Prefetch, Arguments: c.Arguments.Map(),
				Timeout: c.Timeout.Milliseconds(), Active: true, Activity: "up",
			}})
		}
	}
	return all
}

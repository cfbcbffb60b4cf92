package broker

import (
	"cmp"
	"maps"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// meters count what a node's clients do.
type meters struct {
	shard     *Shard
	protocols map[string]*protocolMeters
	vhosts    map[string]*vhostTraffic
	churn     churn
	// counts has those that are not worked out when asked for.
	counts Counts

	// The events of one session are gathered until flushing, so that a message costs an addition and no more.
	// Its publishes went to exchange, and its deliveries and acks are those of queue.
	session  *Session
	exchange *catalog.Exchange
	queue    ident.Queue
	events   [meter.EventCount]int
	flushing *loop.Task
}

type protocolMeters struct {
	traffic               meter.Traffic
	logins, refusedLogins int
}

func (m *meters) of(protocol string) *protocolMeters {
	if m.protocols[protocol] == nil {
		m.protocols[protocol] = &protocolMeters{}
	}
	return m.protocols[protocol]
}

type churn struct {
	connectionsOpened, connectionsClosed, channelsOpened, channelsClosed meter.Counter
	queuesDeclared, queuesCreated, queuesDeleted                         meter.Counter
}

// vhostTraffic is this node's share of a vhost's traffic.
type vhostTraffic struct {
	created   catalog.Index
	traffic   meter.Traffic
	exchanges map[string]*exchangeTraffic
	// pruneAt is the number of exchanges at which the deleted ones are looked for.
	pruneAt int
}

type exchangeTraffic struct {
	created catalog.Index
	in, out meter.Counter
}

func (s *Session) count(event meter.Event, count int) {
	m := &s.shard.meters
	if m.session != s {
		m.flush()
		m.session = s
		m.flushing.Schedule()
	}
	m.events[event] += count
}

func (s *Session) countPublish(exchange *catalog.Exchange, routed bool) {
	if m := &s.shard.meters; m.exchange != exchange {
		m.flush()
		m.exchange = exchange
	}
	if s.count(meter.Publish, 1); routed {
		s.count(meter.Route, 1)
	}
}

func (s *Session) countAt(line *courier.Handle, event meter.Event, count int) {
	if m := &s.shard.meters; m.queue != line.Queue() {
		m.flush()
		m.queue = line.Queue()
	}
	s.count(event, count)
}

func (m *meters) flush() {
	s, now := m.session, m.shard.loop.Now()
	if s == nil {
		return
	}
	if s = s.channel(); s.traffic == nil {
		s.traffic = &meter.Traffic{}
	}
	vhost := m.trafficOf(s.client.rights.vhost.Name)
	for i, count := range m.events {
		if event := meter.Event(i); count > 0 {
			s.traffic[event].Add(now, count)
			vhost.traffic[event].Add(now, count)
			if s.client.meters.traffic[event].Add(now, count); event >= meter.Deliver && event <= meter.Ack {
				m.shard.Courier.Count(m.queue, event, count)
			}
		}
	}
	if published := m.events[meter.Publish]; published > 0 {
		exchange := vhost.exchange(m.exchange, s.client.rights.vhost)
		exchange.in.Add(now, published)
		exchange.out.Add(now, m.events[meter.Route])
	}
	m.session, m.events = nil, [meter.EventCount]int{}
}

func (m *meters) trafficOf(name string) *vhostTraffic {
	if known := m.vhosts[name]; known != nil {
		return known
	}
	fresh := &vhostTraffic{exchanges: map[string]*exchangeTraffic{}}
	if vhost := m.shard.Catalog.Vhost(name); vhost != nil {
		fresh.created, m.vhosts[name] = vhost.Created, fresh
	}
	return fresh
}

func (m *meters) forgetVhosts() {
	maps.DeleteFunc(m.vhosts, func(name string, traffic *vhostTraffic) bool {
		vhost := m.shard.Catalog.Vhost(name)
		return vhost == nil || vhost.Created != traffic.created
	})
}

// exchange takes nil for the default exchange.
func (v *vhostTraffic) exchange(record *catalog.Exchange, vhost *catalog.Vhost) *exchangeTraffic {
	var name string
	var created catalog.Index
	if record != nil {
		name, created = record.Name, record.Created
	}
	if known := v.exchanges[name]; known == nil || known.created != created {
		if len(v.exchanges) >= v.pruneAt {
			v.prune(vhost)
		}
		v.exchanges[name] = &exchangeTraffic{created: created}
	}
	return v.exchanges[name]
}

func (v *vhostTraffic) prune(vhost *catalog.Vhost) {
	maps.DeleteFunc(v.exchanges, func(name string, traffic *exchangeTraffic) bool {
		record := vhost.Exchange(name)
		return name != "" && (record == nil || record.Created != traffic.created)
	})
	v.pruneAt = 2*len(v.exchanges) + 64
}

// churn counts what a client does, and not what the HTTP API does on its behalf.
func (c *Client) churn(counter *meter.Counter) {
	if !c.internal {
		counter.Add(c.shard.loop.Now(), 1)
	}
}

// countQueues has each queue counted by its owner. Before it serves, a node is only replaying the past.
func (m *meters) countQueues(changes []catalog.QueueChange) {
	for _, change := range changes {
		switch {
		case m.shard.boot == 0 || !cmp.Or(change.Old, change.New).IsFirst():
		case change.Old == nil && change.New.Owner == m.shard.Node:
			m.churn.queuesCreated.Add(m.shard.loop.Now(), 1)
		case change.New == nil && change.Old.Owner == m.shard.Node:
			m.churn.queuesDeleted.Add(m.shard.loop.Now(), 1)
		}
	}
}

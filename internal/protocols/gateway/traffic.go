package gateway

import (
	"maps"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A tally gathers a run of one channel's events, so that a message costs an addition and no more.
type tally struct {
	channel *channel
	// The publishes went to exchange, and the deliveries and acks are those of queue.
	exchange *catalog.Exchange
	queue    ident.Queue
	events   [meter.EventCount]int
	flush    *loop.Task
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

func (ch *channel) count(event meter.Event, count int) {
	t := &ch.gateway.tally
	if t.channel != ch {
		ch.gateway.flushTally()
		t.channel = ch
		t.flush.Schedule()
	}
	t.events[event] += count
}

func (ch *channel) countPublish(exchange *catalog.Exchange, routed bool) {
	if t := &ch.gateway.tally; t.exchange != exchange {
		ch.gateway.flushTally()
		t.exchange = exchange
	}
	if ch.count(meter.Publish, 1); routed {
		ch.count(meter.Route, 1)
	}
}

func (ch *channel) countAt(line *courier.Line, event meter.Event, count int) {
	if t := &ch.gateway.tally; t.queue != line.Queue() {
		ch.gateway.flushTally()
		t.queue = line.Queue()
	}
	ch.count(event, count)
}

func (g *Gateway) flushTally() {
	t, now := &g.tally, g.loop.Now()
	ch := t.channel
	if ch == nil {
		return
	}
	if ch.traffic == nil {
		ch.traffic = &meter.Traffic{}
	}
	vhost := g.trafficOf(ch.conn.vhost)
	for i, count := range t.events {
		if event := meter.Event(i); count > 0 {
			ch.traffic[event].Add(now, count)
			vhost.traffic[event].Add(now, count)
			if g.traffic[event].Add(now, count); event >= meter.Deliver && event <= meter.Ack {
				g.Courier.Count(t.queue, event, count)
			}
		}
	}
	if published := t.events[meter.Publish]; published > 0 {
		exchange := vhost.exchange(t.exchange, g.Catalog.Vhost(ch.conn.vhost))
		exchange.in.Add(now, published)
		exchange.out.Add(now, t.events[meter.Route])
	}
	t.channel, t.events = nil, [meter.EventCount]int{}
}

func (g *Gateway) trafficOf(name string) *vhostTraffic {
	if known := g.vhosts[name]; known != nil {
		return known
	}
	fresh := &vhostTraffic{exchanges: map[string]*exchangeTraffic{}}
	if vhost := g.Catalog.Vhost(name); vhost != nil {
		fresh.created, g.vhosts[name] = vhost.Created, fresh
	}
	return fresh
}

func (g *Gateway) forgetVhosts() {
	maps.DeleteFunc(g.vhosts, func(name string, traffic *vhostTraffic) bool {
		vhost := g.Catalog.Vhost(name)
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
		if len(v.exchanges) >= v.pruneAt && vhost != nil {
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
func (c *connection) churn(counter *meter.Counter) {
	if !c.direct {
		counter.Add(c.gateway.loop.Now(), 1)
	}
}

// countQueues has each queue counted by its owner. Before it serves, a node is only replaying the past.
func (g *Gateway) countQueues(changes []catalog.QueueChange) {
	for _, change := range changes {
		switch {
		case g.boot == 0:
		case change.Old == nil && change.New.Owner == g.Node:
			g.churn.queuesCreated.Add(g.loop.Now(), 1)
		case change.New == nil && change.Old.Owner == g.Node:
			g.churn.queuesDeleted.Add(g.loop.Now(), 1)
		}
	}
}

package metrics

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/queue/host"
)

var deliverySeries = []eventSeries{
	counting("rabbitmq_queue_messages_delivered_ack_total", "Messages delivered to this node's consumers that acknowledge.", meter.Deliver),
	counting("rabbitmq_queue_messages_delivered_total", "Messages delivered to this node's consumers that do not acknowledge.", meter.DeliverNoAck),
	counting("rabbitmq_queue_get_ack_total", "Messages fetched through this node, to be acknowledged.", meter.Get),
	counting("rabbitmq_queue_get_total", "Messages fetched through this node, not to be acknowledged.", meter.GetNoAck),
	counting("rabbitmq_queue_get_empty_total", "Times that basic.get through this node found no message.", meter.GetEmpty),
	counting("rabbitmq_queue_messages_redelivered_total", "Deliveries through this node marked as redelivered.", meter.Redeliver),
	counting("rabbitmq_queue_messages_acked_total", "Messages acknowledged through this node.", meter.Ack),
}

// queueLabels are none on the page that has sums.
func (p *page) queueLabels() []string {
	if p.endpoint == aggregated {
		return nil
	}
	return []string{"vhost", "queue"}
}

// led yields the queues that this node leads. The page of sums has none. Of a partitioned queue it yields the
// sums of this node's parts, with the consumers at the first part's node, so that a sum over the nodes is right.
func (p *page) led(yield func(queue, *host.Depth) bool) {
	depths := make(map[ident.Queue]*host.Depth, len(p.Depths))
	for i := range p.Depths {
		depths[p.Depths[i].Queue] = &p.Depths[i]
	}
	for _, q := range p.queues {
		var sum *host.Depth
		for _, each := range q.parts {
			if depth := depths[each.ID]; depth != nil {
				sum = addDepths(sum, *depth, each.IsFirst())
			}
		}
		if sum != nil && !yield(q, sum) {
			return
		}
	}
}

// addDepths takes nil for the sum of none. It keeps the lowest capacity and the oldest timestamp.
func addDepths(sum *host.Depth, depth host.Depth, first bool) *host.Depth {
	if !first {
		depth.Consumers = 0
	}
	if sum == nil {
		return &depth
	}
	sum.Ready, sum.Unacknowledged = sum.Ready+depth.Ready, sum.Unacknowledged+depth.Unacknowledged
	sum.ConsumerCapacity = min(sum.ConsumerCapacity, depth.ConsumerCapacity)
	sum.HeadTimestamp = cmp.Or(min(sum.HeadTimestamp, depth.HeadTimestamp), sum.HeadTimestamp, depth.HeadTimestamp)
	return sum
}

func (p *page) depths() {
	ready := p.gauge("rabbitmq_queue_messages_ready", "Messages ready for delivery.", p.queueLabels()...)
	unacknowledged := p.gauge("rabbitmq_queue_messages_unacked", "Messages delivered and not yet acknowledged.", p.queueLabels()...)
	all := p.gauge("rabbitmq_queue_messages", "Messages ready or unacknowledged.", p.queueLabels()...)
	add := func(waiting, held float64, labels ...string) {
		ready(waiting, labels...)
		unacknowledged(held, labels...)
		all(waiting+held, labels...)
	}
	for q, depth := range p.led {
		add(float64(depth.Ready), float64(depth.Unacknowledged), q.Vhost, q.Name)
	}
	if p.endpoint == aggregated {
		var waiting, held float64
		for _, totals := range p.Totals {
			waiting, held = waiting+float64(totals.Ready), held+float64(totals.Unacknowledged)
		}
		add(waiting, held)
	}
}

func (p *page) consumers() {
	consumers := p.gauge("rabbitmq_queue_consumers", "Consumers of queues.", p.queueLabels()...)
	for q, depth := range p.led {
		consumers(float64(depth.Consumers), q.Vhost, q.Name)
	}
	if p.endpoint == aggregated {
		consumers(float64(p.Counts.Consumers))
	}
}

func (p *page) waits() {
	capacity := p.gauge("rabbitmq_queue_consumer_capacity", "The part of the recent time in which no message had to wait for a consumer.", "vhost", "queue")
	utilisation := p.gauge("rabbitmq_queue_consumer_utilisation", "The older name of the consumer capacity.", "vhost", "queue")
	timestamp := p.gauge("rabbitmq_queue_head_message_timestamp", "The timestamp property of the first ready message.", "vhost", "queue")
	for q, depth := range p.led {
		capacity(depth.ConsumerCapacity, q.Vhost, q.Name)
		utilisation(depth.ConsumerCapacity, q.Vhost, q.Name)
		if depth.HeadTimestamp != 0 {
			timestamp(float64(depth.HeadTimestamp), q.Vhost, q.Name)
		}
	}
}

func (p *page) memberships() {
	info := p.gauge("rabbitmq_queue_info", "The queues that this node has a copy of.", "vhost", "queue", "queue_type", "membership")
	for _, q := range p.queues {
		if kind := "rabbit_" + string(q.Type()) + "_queue"; q.has(func(each part) bool { return each.Owner == p.Member.ID }) {
			info(1, q.Vhost, q.Name, kind, "leader")
		} else if q.has(func(each part) bool { return slices.Contains(each.Copies, p.Member.ID) }) {
			info(1, q.Vhost, q.Name, kind, "follower")
		}
	}
}

func (p *page) deliveries() {
	for _, e := range deliverySeries {
		if p.endpoint == aggregated {
			p.counter(e.name, e.help)(e.of(p.Counts.Traffic))
		} else {
			p.countByQueue(e)
		}
	}
}

func (p *page) arrivals() {
	p.countByQueue(counting("rabbitmq_queue_exchange_messages_published_total", "Messages that a queue took from this node.", meter.Publish))
	p.countByQueue(counting("warren_queue_nacks_total", "Publishes from this node that a queue did not take.", meter.Fail))
}

// countByQueue leaves out the queues that this node has had no traffic with.
func (p *page) countByQueue(e eventSeries) {
	count := p.counter(e.name, e.help, "vhost", "queue")
	for _, q := range p.queues {
		sum, used := 0.0, false
		for _, each := range q.parts {
			if traffic, found := p.Traffic[each.ID]; found {
				sum, used = sum+e.of(traffic.Readings), true
			}
		}
		if used {
			count(sum, q.Vhost, q.Name)
		}
	}
}

func (p *page) lags() {
	lag := p.gauge("rabbitmq_stream_consumer_max_offset_lag", "How many messages the slowest of this node's stream readers is behind.", p.queueLabels()...)
	var longest uint64
	for _, q := range p.queues {
		if behind, read := p.Lags[q.ID]; read && p.endpoint != aggregated {
			lag(float64(behind), q.Vhost, q.Name)
		}
		longest = max(longest, p.Lags[q.ID])
	}
	if p.endpoint == aggregated {
		lag(float64(longest))
	}
}

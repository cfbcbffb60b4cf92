package metrics

import (
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/courier"
)

// byProtocol gives a series a sample for each protocol, under RabbitMQ's label for it.
func (p *page) byProtocol(sample series, of func(broker.ProtocolCounts) float64) {
	sample(of(p.Counts.Protocols[broker.AMQP091]), "amqp091")
	sample(of(p.Counts.Protocols[broker.AMQP10]), "amqp10")
	sample(of(p.Counts.Protocols[broker.StreamProtocol]), "stream")
}

// An eventSeries is a counter of some events.
type eventSeries struct {
	name, help string
	events     []meter.Event
}

func counting(name, help string, events ...meter.Event) eventSeries {
	return eventSeries{name, help, events}
}

func (e eventSeries) of(readings meter.Readings) (sum float64) {
	for _, event := range e.events {
		sum += float64(readings[event].Total)
	}
	return sum
}

var globalSeries = []eventSeries{
	counting("rabbitmq_global_messages_received_total", "Messages received from publishers.", meter.Publish),
	counting("rabbitmq_global_messages_confirmed_total", "Messages confirmed to publishers.", meter.Confirm),
	counting("rabbitmq_global_messages_unroutable_dropped_total", "Messages that matched no queue and were dropped.", meter.Drop),
	counting("rabbitmq_global_messages_unroutable_returned_total", "Messages that matched no queue and were returned.", meter.Return),
	counting("rabbitmq_global_messages_delivered_total", "Messages delivered in any way.", meter.Deliver, meter.DeliverNoAck, meter.Get, meter.GetNoAck),
	counting("rabbitmq_global_messages_delivered_consume_manual_ack_total", "Messages delivered to consumers that acknowledge.", meter.Deliver),
	counting("rabbitmq_global_messages_delivered_consume_auto_ack_total", "Messages delivered to consumers that do not acknowledge.", meter.DeliverNoAck),
	counting("rabbitmq_global_messages_delivered_get_manual_ack_total", "Messages fetched by basic.get, to be acknowledged.", meter.Get),
	counting("rabbitmq_global_messages_delivered_get_auto_ack_total", "Messages fetched by basic.get, not to be acknowledged.", meter.GetNoAck),
	counting("rabbitmq_global_messages_get_empty_total", "Times that basic.get found no message.", meter.GetEmpty),
	counting("rabbitmq_global_messages_redelivered_total", "Deliveries marked as redelivered.", meter.Redeliver),
	counting("rabbitmq_global_messages_acknowledged_total", "Messages acknowledged by consumers.", meter.Ack),
}

// channelSeries are the older names, which the alerts of RabbitMQ's Kubernetes operator use.
var channelSeries = []eventSeries{
	counting("rabbitmq_channel_messages_published_total", "Messages received from publishers.", meter.Publish),
	counting("rabbitmq_channel_messages_confirmed_total", "Messages confirmed to publishers.", meter.Confirm),
	counting("rabbitmq_channel_messages_unroutable_dropped_total", "Messages that matched no queue and were dropped.", meter.Drop),
	counting("rabbitmq_channel_messages_unroutable_returned_total", "Messages that matched no queue and were returned.", meter.Return),
}

func (p *page) objects() {
	p.gauge("rabbitmq_connections", "Open connections.")(float64(p.Counts.Connections))
	p.gauge("warren_connections_blocked", "Connections whose publishes wait.")(float64(p.Counts.Blocked))
	p.gauge("rabbitmq_channels", "Open channels.")(float64(p.Counts.Channels))
	p.gauge("rabbitmq_consumers", "Consumers connected to this node.")(float64(p.Counts.Consumers))
	p.byProtocol(p.gauge("rabbitmq_global_consumers", "Consumers connected to this node.", "protocol"), func(c broker.ProtocolCounts) float64 { return float64(c.Consumers) })
	owned := 0.0
	for _, q := range p.queues {
		owned += oneIf(q.Owner == p.Member.ID)
	}
	p.gauge("rabbitmq_queues", "Queues that this node owns.")(owned)
}

func (p *page) traffic() {
	for _, e := range globalSeries {
		p.byProtocol(p.counter(e.name, e.help, "protocol"), func(c broker.ProtocolCounts) float64 { return e.of(c.Traffic) })
	}
	for _, e := range channelSeries {
		p.counter(e.name, e.help)(e.of(p.Counts.Traffic))
	}
	p.counter("rabbitmq_connection_incoming_bytes_total", "Bytes received from clients.")(float64(p.Counts.BytesIn))
	p.counter("rabbitmq_connection_outgoing_bytes_total", "Bytes sent to clients.")(float64(p.Counts.BytesOut))
	// Every cause is there from the start, or increase() would miss its first nack.
	nacks := p.counter("warren_nacks_total", "Publishes that failed, once for each queue, with or without confirms.", "cause")
	for _, cause := range []courier.Failure{courier.Down, courier.Full, courier.Unanswered, courier.OutOfTouch} {
		nacks(float64(p.Counts.Failures[cause]), string(cause))
	}
}

func (p *page) churn() {
	churn := &p.Counts.Churn
	p.counter("rabbitmq_connections_opened_total", "Connections opened.")(float64(churn.ConnectionsOpened.Total))
	p.counter("rabbitmq_connections_closed_total", "Connections closed.")(float64(churn.ConnectionsClosed.Total))
	p.counter("rabbitmq_channels_opened_total", "Channels opened.")(float64(churn.ChannelsOpened.Total))
	p.counter("rabbitmq_channels_closed_total", "Channels closed.")(float64(churn.ChannelsClosed.Total))
	p.counter("rabbitmq_queues_declared_total", "Declarations of queues, new or not.")(float64(churn.QueuesDeclared.Total))
	p.counter("rabbitmq_queues_created_total", "Queues created.")(float64(churn.QueuesCreated.Total))
	p.counter("rabbitmq_queues_deleted_total", "Queues deleted.")(float64(churn.QueuesDeleted.Total))
}

func (p *page) logins() {
	p.byProtocol(p.counter("rabbitmq_auth_attempts_total", "Logins tried.", "protocol"), func(c broker.ProtocolCounts) float64 { return float64(c.Logins + c.RefusedLogins) })
	p.byProtocol(p.counter("rabbitmq_auth_attempts_succeeded_total", "Logins accepted.", "protocol"), func(c broker.ProtocolCounts) float64 { return float64(c.Logins) })
	p.byProtocol(p.counter("rabbitmq_auth_attempts_failed_total", "Logins refused.", "protocol"), func(c broker.ProtocolCounts) float64 { return float64(c.RefusedLogins) })
}

func (p *page) exchanges() {
	published := p.counter("rabbitmq_exchange_messages_published_total", "Messages that this node's clients published to an exchange.", "vhost", "exchange")
	for vhost, counts := range p.Vhosts {
		if p.covers(vhost) {
			for exchange, readings := range counts.Exchanges {
				published(float64(readings[meter.Publish].Total), vhost, exchange)
			}
		}
	}
}

package amqp10

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
)

// flows describes the connection's sessions and their links.
func (c *connection) flows() (all []broker.FlowStatus) {
	for _, number := range slices.Sorted(maps.Keys(c.sessions)) {
		if s := c.sessions[number]; s.state == live {
			all = append(all, s.status())
		}
	}
	return all
}

func (s *session) status() broker.FlowStatus {
	status := broker.FlowStatus{
		Channel: int(s.number), HandleMax: s.handleMax, NextIncomingID: s.nextIncoming, IncomingWindow: s.windowEnd - s.nextIncoming,
		NextOutgoingID: s.output.nextTransfer, RemoteIncoming: s.output.window, RemoteOutgoing: s.remoteOutgoing,
	}
	for _, r := range s.output.unsettled {
		status.Unsettled += r.left
	}
	for _, l := range s.sortedLinks() {
		described := broker.LinkStatus{Handle: l.handle, Name: l.reply.Name, SettleMode: l.reply.SettleMode.String(), MaxMessageSize: l.reply.MaxMessageSize}
		if l.state != live || !l.answered {
			continue
		} else if r := l.receiver; r != nil {
			described.Address, described.Unconfirmed = addressOf(l.reply.Target), l.broker.Publisher.Unconfirmed()
			described.DeliveryCount, described.Credit = r.deliveryCount, r.credit
			status.Incoming = append(status.Incoming, described)
			continue
		}
		described.Address, described.Queue = addressOf(l.reply.Source), l.sender.queue
		described.DeliveryCount, described.Credit = l.sender.deliveryCount, l.sender.credit()
		for name, filter := range l.reply.Source.Filter.Pairs {
			descriptor, _ := filter.Describe()
			described.Filters = append(described.Filters, broker.FilterStatus{Name: string(name.Data), Descriptor: native(descriptor), Value: native(filter)})
		}
		status.Outgoing = append(status.Outgoing, described)
	}
	return status
}

func addressOf(t *codec.Terminus) *string {
	if t.Address == nil {
		return nil
	}
	return new(string(t.Address))
}

func native(v amqptype.Value) any {
	converted, _ := v.Field()
	return converted.Native()
}

package gateway

import (
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

type settlement uint8

const (
	acknowledge settlement = iota
	discard
	requeue
)

func refusal(again bool) settlement {
	if again {
		return requeue
	}
	return discard
}

func (ch *channel) delivered(d delivery, noAck, redelivered bool) {
	event := meter.Deliver
	switch {
	case d.consumer == nil && noAck:
		event = meter.GetNoAck
	case d.consumer == nil:
		event = meter.Get
	case noAck:
		event = meter.DeliverNoAck
	}
	if ch.countAt(d.line, event, d.ids.Len()); redelivered {
		ch.countAt(d.line, meter.Redeliver, d.ids.Len())
	}
	if noAck {
		d.line.Ack(d.ids)
		return
	}
	ch.unacked.add(d)
	ch.countRuns()
	ch.countUnacked(d, 1)
}

func (ch *channel) countUnacked(d delivery, sign int64) {
	if d.consumer != nil {
		if d.consumer.unacked += sign * int64(d.ids.Len()); d.consumer.unacked == 0 {
			d.consumer.timer.Stop()
		}
		ch.pooled += sign * int64(d.ids.Len())
	}
}

func (ch *channel) settle(tag uint64, multiple bool, how settlement) *codec.Error {
	if tag == 0 && multiple && ch.unacked.length > 0 {
		tag = ch.unacked.last().endTag() - 1
	} else if tag == 0 && multiple {
		return nil
	}
	defer ch.countRuns()
	if !ch.unacked.take(tag, multiple, func(d delivery) {
		if ch.tx != nil {
			ch.tx.settles = append(ch.tx.settles, pendingSettle{d, how})
		} else {
			ch.settleDelivery(d, how)
		}
	}) {
		return codec.Errorf(codec.PreconditionFailed, "unknown delivery tag %d", tag)
	}
	return nil
}

func (ch *channel) requeueAll() {
	for d := range ch.unacked.All {
		ch.settleDelivery(*d, requeue)
	}
	ch.unacked = unacked{}
	ch.countRuns()
}

func (ch *channel) settleDelivery(d delivery, how settlement) {
	// Ahead of the line's flush, so that the credit goes with the settle.
	if ch.replenish.Schedule(); d.consumer != nil {
		d.consumer.review()
	}
	switch ch.countUnacked(d, -1); {
	case d.line == nil:
	case how == requeue:
		d.line.Return(d.ids)
	case how == discard:
		d.line.Reject(d.ids)
	default:
		d.line.Ack(d.ids)
		ch.countAt(d.line, meter.Ack, d.ids.Len())
	}
}

func (ch *channel) recover(again, silent bool) *codec.Error {
	if !again {
		return codec.Errorf(codec.NotImplemented, "requeue=false")
	}
	ch.requeueAll()
	return ch.reply(silent, &codec.BasicRecoverOk{})
}

package gateway

import (
	"slices"
	"sort"
	"time"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/courier"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/meter"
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

// A delivery is messages with consecutive ids and consecutive tags. It has no consumer if it came from basic.get.
type delivery struct {
	tag      uint64
	ids      message.Range
	line     *courier.Line
	consumer *consumer
	// deadline is the gateway's uptime at which the consumer times out, or 0. Then line becomes nil, and settling does nothing.
	deadline time.Duration
}

func (d delivery) endTag() uint64 { return d.tag + uint64(d.ids.Len()) }

// cut splits the delivery before a tag.
func (d delivery) cut(tag uint64) (before, after delivery) {
	before, after = d, d
	before.ids.End = d.ids.First + message.ID(tag-d.tag)
	after.tag, after.ids.First = tag, before.ids.End
	return before, after
}

// unacked is a channel's unsettled deliveries, by tag.
type unacked []delivery

func (u *unacked) add(d delivery) {
	if n := len(*u); n > 0 {
		if last := &(*u)[n-1]; last.endTag() == d.tag && last.ids.End == d.ids.First && last.line == d.line && last.consumer == d.consumer && last.deadline == d.deadline {
			last.ids.End = d.ids.End
			return
		}
	}
	*u = append(*u, d)
}

// take removes a tag, or all up to it, and passes on what it removed. It reports whether the tag was there.
func (u *unacked) take(tag uint64, multiple bool, taken func(delivery)) bool {
	list := *u
	i := sort.Search(len(list), func(i int) bool { return list[i].endTag() > tag })
	if i == len(list) || list[i].tag > tag {
		return false
	}
	upTo, after := list[i].cut(tag + 1)
	before, single := upTo.cut(tag)
	switch {
	case multiple || i == 0 && before.ids.Len() == 0:
		for _, d := range list[:i] {
			taken(d)
		}
		taken(upTo)
		if list[i] = after; after.ids.Len() == 0 {
			i++
		}
		clear(list[:i])
		if *u = list[i:]; len(*u) == 0 && cap(list) <= 64 {
			*u = list[:0]
		}
	default:
		taken(single)
		*u = slices.Replace(list, i, i+1, slices.DeleteFunc([]delivery{before, after}, func(d delivery) bool { return d.ids.Len() == 0 })...)
	}
	return true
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

func (ch *channel) settle(tag uint64, multiple bool, how settlement) *amqp.Error {
	if tag == 0 && multiple && len(ch.unacked) > 0 {
		tag = ch.unacked[len(ch.unacked)-1].endTag() - 1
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
		return amqp.Errorf(amqp.PreconditionFailed, "unknown delivery tag %d", tag)
	}
	return nil
}

func (ch *channel) requeueAll() {
	for _, d := range ch.unacked {
		ch.settleDelivery(d, requeue)
	}
	ch.unacked = nil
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

func (ch *channel) recover(again, silent bool) *amqp.Error {
	if !again {
		return amqp.Errorf(amqp.NotImplemented, "requeue=false")
	}
	ch.requeueAll()
	return ch.reply(silent, &amqp.BasicRecoverOk{})
}

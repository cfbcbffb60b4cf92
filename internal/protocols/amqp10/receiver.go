package amqp10

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
)

// A receiver is a link on which the client publishes.
type receiver struct {
	*link
	target                target
	deliveryCount, credit uint32

	// arrival is the delivery at hand. It is partial between the frames of one that has several.
	arrival arrival
	partial bool
	// awaited has the publishes that have a number from the broker, from the one after confirmed on.
	awaited   []awaited
	confirmed uint64
}

type arrival struct {
	id      uint32
	settled bool
	tag     []byte
}

type awaited struct {
	id   uint32
	told bool
}

func (r *receiver) begin(request *codec.Attach) (err *codec.Error) {
	r.reply.MaxMessageSize = uint64(r.session.conn.Broker.MaxMessageSize)
	check := func(broker.None) { ask(r.link, r.target.Target, func(broker.None) { r.open() }) }
	switch wanted := request.Target; {
	case wanted == nil:
		return codec.Errorf(codec.InvalidField, "Attach refused: the link has no target")
	case wanted.Dynamic:
		r.makeTemporary(wanted, func(queue string) {
			r.target = queueTarget(queue)
			check(broker.None{})
		})
	case wanted.Address == nil:
		r.target.anonymous = true
		r.open()
	case string(wanted.Address) == managementAddress:
		if err = r.joinManager(request); err == nil {
			r.open()
		}
	default:
		if r.target, err = parseTarget(string(wanted.Address)); err == nil && r.target.declares {
			ask(r.link, broker.EnsureQueue{Name: string(r.target.Key), Durable: wanted.Durable > 0}, check)
		} else if err == nil {
			check(broker.None{})
		}
	}
	return err
}

func (r *receiver) open() {
	r.answer()
	r.Resume()
}

// Resume implements broker.Endpoint. It renews the credit once half of what the link could have is used.
func (r *receiver) Resume() {
	room := r.broker.Publisher.Credit()
	if r.manager != nil {
		room = r.manager.room()
	}
	if r.state == live && room > 0 && int(r.credit) <= room/2 {
		r.credit = uint32(room)
		r.sendFlow()
	}
}

func (r *receiver) sendFlow() {
	r.session.sendFlow(&codec.Flow{Handle: codec.Some(r.handle), DeliveryCount: codec.Some(r.deliveryCount), Credit: codec.Some(r.credit)})
}

func (r *receiver) transfer(t *codec.Transfer, payload []byte) {
	if err := r.check(t); err != nil {
		r.fail(err)
		return
	}
	publisher := &r.broker.Publisher
	if !r.partial {
		r.arrival.id, r.arrival.settled = t.ID.N, false
		if r.target.anonymous {
			r.arrival.tag = append(r.arrival.tag[:0], t.Tag[:min(len(t.Tag), maxTagSize)]...)
		}
	}
	if r.arrival.settled = r.arrival.settled || t.Settled; !t.Aborted && (r.partial || t.More) {
		var err error
		if payload, err = publisher.Gather(payload); err != nil {
			r.refuse(err)
			return
		}
	}
	if r.partial = t.More && !t.Aborted; r.partial {
		return
	}
	switch r.deliveryCount, r.credit = r.deliveryCount+1, r.credit-1; {
	case t.Aborted:
		publisher.Discard()
		r.Resume()
	case r.reply.SettleMode != codec.Mixed && r.arrival.settled != (r.reply.SettleMode == codec.Settled):
		r.fail(codec.Errorf(codec.InvalidField, "sender settle mode is '%v' but transfer settled flag is interpreted as being '%v'", r.reply.SettleMode, r.arrival.settled))
	case r.manager != nil:
		request := slices.Clone(payload)
		publisher.Discard()
		r.settleArrival(codec.State{Kind: codec.Accepted})
		r.manager.take(request)
	default:
		r.publish(payload)
	}
}

// maxTagSize is the specification's.
const maxTagSize = 32

func (r *receiver) check(t *codec.Transfer) *codec.Error {
	switch {
	case r.credit == 0:
		return codec.Errorf(codec.TransferLimitExceeded, "a transfer has come without credit")
	case !r.partial && !t.ID.Set:
		return codec.Errorf(codec.InvalidField, "the first transfer of a delivery has no delivery-id")
	case r.partial && t.ID.Or(r.arrival.id) != r.arrival.id:
		return codec.Errorf(codec.InvalidField, "delivery-id of continuation transfer (%d) differs from delivery-id on first transfer (%d)", t.ID.N, r.arrival.id)
	case t.Format != 0:
		return codec.Errorf(codec.NotImplemented, "message-format 0x%x is not supported", t.Format)
	case t.Transactional:
		return codec.Errorf(codec.NotImplemented, "Transactions not supported")
	default:
		return nil
	}
}

func (r *receiver) publish(encoded []byte) {
	sections, to := &r.session.conn.shard.sections, &r.target.Target
	if err := sections.Parse(encoded); err != nil {
		r.fail(codec.Errorf(codec.DecodeError, "the message is not valid AMQP 1.0: %v", err))
		return
	} else if r.target.anonymous || r.target.bySubject {
		var bad *codec.Error
		if to, bad = r.target.of(sections); bad != nil {
			r.misrouted(bad)
			return
		}
	}
	err := r.broker.Publisher.PublishSections(to, encoded, sections, r.arrival.settled)
	if err == nil {
		if !r.arrival.settled {
			r.awaited = append(r.awaited, awaited{id: r.arrival.id})
		}
		return
	}
	switch why, cause := translate(err), refusal.Of(err).Cause; {
	case cause == refusal.NotFound && to.ToQueue:
		r.Fail(err)
	case cause == refusal.NotFound || cause == refusal.Invalid:
		r.misrouted(why)
	default:
		r.refuse(err)
	}
}

// misrouted is for a message whose address is wrong. Only the anonymous terminus goes on after that, and only if the client can be told.
func (r *receiver) misrouted(why *codec.Error) {
	switch r.broker.Publisher.Discard(); {
	case !r.target.anonymous:
		r.settleArrival(codec.State{Kind: codec.Released})
		r.fail(why)
	case r.arrival.settled:
		why.Info = amqptype.Begin(nil, amqptype.Map).Symbol("delivery-tag").Bytes(amqptype.Binary, r.arrival.tag).Built()
		r.fail(why)
	default:
		r.settleArrival(codec.State{Kind: codec.Rejected, Error: why})
		r.Resume()
	}
}

func (r *receiver) settleArrival(state codec.State) {
	if !r.arrival.settled {
		r.settle(r.arrival.id, r.arrival.id, state)
	}
}

func (r *receiver) settle(first, last uint32, state codec.State) {
	if d := &r.session.conn.shard.disposition; r.state < ended {
		*d = codec.Disposition{Receives: true, First: first, Last: last, Settled: !r.reply.SettlesSecond, State: state}
		r.session.send(d)
	}
}

var states = [...]codec.State{
	broker.Stored:      {Kind: codec.Accepted},
	broker.Unroutable:  {Kind: codec.Released},
	broker.Full:        {Kind: codec.Rejected, Error: codec.Errorf(codec.ResourceLimitExceeded, "a queue is at its length limit")},
	broker.Unavailable: {Kind: codec.Rejected, Error: codec.Errorf(codec.IllegalState, "a queue is down or did not answer, and may have the message all the same")},
}

// Confirm implements broker.Endpoint. It settles consecutive delivery ids with one frame.
func (r *receiver) Confirm(number uint64, count int, outcome broker.Outcome) {
	concerned := r.awaited[:number-r.confirmed]
	if count == 1 {
		concerned = concerned[len(concerned)-1:]
	}
	for i := 0; i < len(concerned); i++ {
		if first := &concerned[i]; !first.told {
			for first.told = true; i+1 < len(concerned) && !concerned[i+1].told && concerned[i+1].id == concerned[i].id+1; i++ {
				concerned[i+1].told = true
			}
			r.settle(first.id, concerned[i].id, states[outcome])
		}
	}
	for len(r.awaited) > 0 && r.awaited[0].told {
		r.awaited, r.confirmed = r.awaited[1:], r.confirmed+1
	}
}

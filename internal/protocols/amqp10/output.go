package amqp10

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

// output is a session's deliveries: those that wait for the client's window, and those that wait to be settled.
type output struct {
	session *session
	// The client takes window more frames, of which the first has the number nextTransfer.
	nextTransfer, window uint32
	// nextID is that of the next delivery. On the wire it wraps round.
	nextID  uint64
	waiting []delivery
	// unsettled is in order of id. Spent counts how often one without anything left has been made or passed over.
	unsettled []run
	spent     int
}

// A delivery is what has yet to be written of a message.
type delivery struct {
	sender     *sender
	tag        uint64
	head, tail []byte
	begun      bool
}

// A run is deliveries of one link with consecutive ids and tags, of which some are left to settle.
type run struct {
	sender      *sender
	id, tag     uint64
	count, left int
}

func (d *delivery) size() int { return len(d.head) + len(d.tail) }

// send borrows a delivery.
func (o *output) send(d *delivery) {
	if len(o.waiting) > 0 || !o.write(d) {
		o.waiting = append(o.waiting, delivery{d.sender, d.tag, nil, slices.Concat(d.head, d.tail), d.begun})
		d.sender.withhold(d.size())
	}
}

// write reports false if the window ends before the delivery. That gets its id only now, since ids may have no gaps.
func (o *output) write(d *delivery) bool {
	s, c := d.sender, o.session.conn
	for ; o.window > 0; o.window, o.nextTransfer = o.window-1, o.nextTransfer+1 {
		if d.size() == 0 {
			break
		} else if !d.begun {
			d.begun = true
			o.begin(d)
		}
		size := min(d.size(), c.frameMax-codec.MaxTransferSize)
		ofHead := min(size, len(d.head))
		out := codec.AppendTransfer(c.Writer.Reserve(codec.MaxTransferSize+size), o.session.number, s.handle, uint32(o.nextID-1), s.settled(), size < d.size(), size)
		c.Commit(append(append(out, d.head[:ofHead]...), d.tail[:size-ofHead]...))
		d.head, d.tail = d.head[ofHead:], d.tail[size-ofHead:]
	}
	if d.size() == 0 && s.settled() && !s.noAck {
		s.broker.Deliveries.SettleRange(d.tag, d.tag+1, broker.Accept, broker.Change{})
	}
	return d.size() == 0
}

func (o *output) begin(d *delivery) {
	id := o.nextID
	if o.nextID++; d.sender.settled() {
		return
	} else if n := len(o.unsettled); n > 0 {
		if last := &o.unsettled[n-1]; last.sender == d.sender && last.id+uint64(last.count) == id && last.tag+uint64(last.count) == d.tag {
			last.count, last.left = last.count+1, last.left+1
			return
		}
	}
	o.unsettled = append(o.unsettled, run{d.sender, id, d.tag, 1, 1})
}

// follow takes the client's window. It reports false if the client counts frames that have not been sent.
func (o *output) follow(flow *codec.Flow) bool {
	onTheirWay := o.nextTransfer - flow.NextIncomingID.N
	if onTheirWay > math.MaxInt32 {
		return false
	}
	c := o.session.conn
	for o.window = flow.IncomingWindow - min(onTheirWay, flow.IncomingWindow); len(o.waiting) > 0 && o.window > 0; {
		d, size, before := o.waiting[0], o.waiting[0].size(), c.Writer.Backlog()
		if o.write(&d) {
			o.waiting[0], o.waiting = delivery{}, o.waiting[1:]
		} else {
			o.waiting[0] = d
		}
		c.Client.Output.Replied(c.Writer.Backlog() - before)
		d.sender.withhold(d.size() - size)
		if d.sender.manager != nil {
			c.Loop.Later(d.sender.manager.proceed)
		}
	}
	return true
}

// drop forgets the deliveries of a link that ends.
func (o *output) drop(s *sender) {
	o.waiting = slices.DeleteFunc(o.waiting, func(d delivery) bool { return d.sender == s })
	o.unsettled = slices.DeleteFunc(o.unsettled, func(r run) bool { return r.sender == s })
}

// dispose carries out a client's outcome. As the specification has it, ids that are unknown or settled are passed over.
func (o *output) dispose(d *codec.Disposition) {
	if d.State.Kind == 0 || d.State.Kind == codec.Received {
		if !d.Settled {
			return
		}
		d.State.Kind = codec.Released // the default outcome
	}
	how, change, err := settlementOf(&d.State)
	if err != nil {
		o.session.fail(err)
		return
	}
	// The ids count from the next one, back or ahead.
	start := int64(o.nextID) + int64(int32(d.First-uint32(o.nextID)))
	first, end := uint64(max(start, 0)), uint64(max(start+int64(int32(d.Last-d.First))+1, 0))
	at := sort.Search(len(o.unsettled), func(i int) bool { return o.unsettled[i].id+uint64(o.unsettled[i].count) > first })
	for ; at < len(o.unsettled) && o.unsettled[at].id < end && first < end; at++ {
		r := &o.unsettled[at]
		if own := change; r.left > 0 {
			own.Failed = own.Failed || r.sender.quorum && d.State.Kind == codec.Rejected
			r.left -= r.sender.broker.Deliveries.SettleRange(r.tag+max(first, r.id)-r.id, r.tag+min(end-r.id, uint64(r.count)), how, own)
		}
		if r.left == 0 {
			o.spent++
		}
	}
	if 2*o.spent > len(o.unsettled) {
		o.unsettled, o.spent = slices.DeleteFunc(o.unsettled, func(r run) bool { return r.left == 0 }), 0
	}
	if !d.Settled {
		d.Receives, d.Settled, d.State = false, true, codec.State{Kind: d.State.Kind}
		o.session.send(d)
	}
}

func settlementOf(state *codec.State) (how broker.Settlement, change broker.Change, err *codec.Error) {
	switch state.Kind {
	case codec.Accepted:
		return broker.Accept, change, nil
	case codec.Rejected:
		return broker.Reject, change, nil
	case codec.Released:
		return broker.Requeue, change, nil
	case codec.Modified:
	default:
		return how, change, codec.Errorf(codec.InvalidField, "Unrecognised state 0x%x in DISPOSITION", byte(state.Kind))
	}
	for key := range state.Annotations.Pairs {
		if !convert.IsAnnotation(key.Data) || key.ShortText() == nil {
			err = codec.Errorf(codec.InvalidField, "the annotation '%.40s' must begin with 'x-', and have at most %d bytes", key.Data, field.MaxShortString)
		}
	}
	if change = (broker.Change{Headers: state.Annotations.Table(nil), Failed: state.Failed}); len(change.Headers) > message.MaxAnnotations {
		err = cmp.Or(err, codec.Errorf(codec.ResourceLimitExceeded, "the annotations of an outcome may take %d bytes", message.MaxAnnotations))
	}
	if state.Undeliverable {
		return broker.Reject, change, err
	}
	return broker.Requeue, change, err
}

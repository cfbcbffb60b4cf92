package codec

import (
	"encoding/binary"

	"github.com/warrenmq/warren/internal/base/amqptype"
)

// MaxTransferSize bounds what AppendTransfer appends.
const MaxTransferSize = 36

// A Transfer goes before a message, or before a part of one. Only the first part needs an ID.
type Transfer struct {
	Handle        uint32
	ID            Optional
	Tag           []byte
	Format        uint32
	Settled, More bool
	// Transactional says that it has the state of a transaction.
	Transactional, Aborted bool
}

// AppendTransfer appends a frame up to its payload, which must follow. Its tag is its id.
func AppendTransfer(out []byte, channel uint16, handle, id uint32, settled, more bool, payloadSize int) []byte {
	const listSize, fieldCount = 20, 6
	flag := func(set bool) byte {
		if set {
			return byte(amqptype.True)
		}
		return byte(amqptype.False)
	}
	// Every message has one, so it is laid out here and not by a Builder.
	start := len(out)
	out = amqptype.AppendDescriptor(append(out, 0, 0, 0, 0, 2, 0, byte(channel>>8), byte(channel)), byte(KindTransfer))
	out = binary.BigEndian.AppendUint32(append(out, byte(amqptype.List), listSize, fieldCount, byte(amqptype.Uint)), handle)
	out = binary.BigEndian.AppendUint32(append(out, byte(amqptype.Uint)), id)
	out = binary.BigEndian.AppendUint32(append(out, byte(amqptype.Binary), 4), id)
	return endFrame(append(out, byte(amqptype.Uint0), flag(settled), flag(more)), start, payloadSize)
}

// Transfer reads a frame of that kind.
func (f *Frame) Transfer(t *Transfer) *Error {
	in := fieldsOf(f.Fields)
	t.Handle, t.ID, t.Tag, t.Format = in.mandatory(), in.optional(), in.next().Data, in.optional().N
	t.Settled, t.More, t.Transactional, t.Aborted = in.flag(), in.flag(), false, false
	if in.count > in.read {
		_, state, _ := in.next(), in.state(), in.next()
		t.Transactional, t.Aborted = state.Kind > Modified, in.flag()
	}
	return in.end(f.Kind)
}

// A State is what has become of a delivery. Its Kind is 0 for none.
type State struct {
	Kind Kind
	// Error is that of Rejected, and may be nil. The rest is for Modified.
	Error                 *Error
	Failed, Undeliverable bool
	Annotations           amqptype.Value
}

// A Disposition gives the state of the deliveries from First to Last.
type Disposition struct {
	// Receives is the role of the peer that sends the frame.
	Receives    bool
	First, Last uint32
	Settled     bool
	State       State
}

// Kind implements Performative.
func (*Disposition) Kind() Kind { return KindDisposition }

func (d *Disposition) add(list amqptype.Builder) amqptype.Builder {
	s := &d.State
	if list = list.Bool(d.Receives).Uint(d.First).Uint(d.Last).Bool(d.Settled); s.Kind == 0 {
		return list
	}
	return addDescribed(list, s.Kind, func(inner amqptype.Builder) amqptype.Builder {
		if s.Kind == Modified {
			return inner.Bool(s.Failed).Bool(s.Undeliverable).Value(s.Annotations)
		} else if s.Error != nil {
			return s.Error.addTo(inner)
		}
		return inner
	})
}

func (f *fields) state() (s State) {
	f.described(func(kind Kind, in *fields) {
		if s.Kind = kind; kind == Rejected {
			s.Error = in.error()
		} else if kind == Modified {
			s.Failed, s.Undeliverable, s.Annotations = in.flag(), in.flag(), in.value(amqptype.Map)
		}
	})
	return s
}

// Disposition reads a frame of that kind.
func (f *Frame) Disposition(d *Disposition) *Error {
	in := fieldsOf(f.Fields)
	d.Receives, d.First = in.flag(), in.mandatory()
	d.Last, d.Settled, d.State = in.optional().Or(d.First), in.flag(), in.state()
	return in.end(f.Kind)
}

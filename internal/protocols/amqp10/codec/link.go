package codec

import (
	"math"

	"github.com/warrenmq/warren/internal/base/amqptype"
)

// A SettleMode says which of a link's deliveries are settled when they are sent.
type SettleMode uint8

// The modes.
const (
	Unsettled SettleMode = iota
	Settled
	Mixed
)

func (m SettleMode) String() string { return [...]string{"unsettled", "settled", "mixed"}[m] }

// Attach begins a link, or answers one that has begun.
type Attach struct {
	Name   string
	Handle uint32
	// Receives is the role of the peer that sends the frame.
	Receives   bool
	SettleMode SettleMode
	// With SettlesSecond, the receiver settles only after the sender has.
	SettlesSecond bool
	// Source and Target may be nil.
	Source, Target *Terminus
	// Resumes says that the link has deliveries from an earlier attachment.
	Resumes       bool
	DeliveryCount uint32
	// MaxMessageSize is 0 for any.
	MaxMessageSize uint64
	Offered        []string
	Properties     amqptype.Value
}

// A Terminus is a source or a target.
type Terminus struct {
	// Coordinator is set for the target of a transaction, which has none of the rest.
	Coordinator bool
	// Address is nil for none.
	Address      []byte
	Durable      uint32
	ExpiryPolicy []byte
	Timeout      uint32
	Dynamic      bool
	Node         amqptype.Value
	Capabilities []string

	// These are a source's.
	Distribution           []byte
	Filter, DefaultOutcome amqptype.Value
	Outcomes               []string
}

// Detach ends a link. The error may be nil.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

// Flow has the state of a session and, with a Handle, of one link.
type Flow struct {
	NextIncomingID                                 Optional
	IncomingWindow, NextOutgoingID, OutgoingWindow uint32
	Handle, DeliveryCount, Credit, Available       Optional
	Drain, Echo                                    bool
}

func (*Attach) Kind() Kind { return KindAttach }
func (Detach) Kind() Kind  { return KindDetach }
func (*Flow) Kind() Kind   { return KindFlow }

func (a *Attach) add(list amqptype.Builder) amqptype.Builder {
	if list = list.String(a.Name).Uint(a.Handle).Bool(a.Receives).Ubyte(uint8(a.SettleMode)); a.SettlesSecond {
		list = list.Ubyte(1)
	} else {
		list = list.Ubyte(0)
	}
	list = a.Target.addTo(a.Source.addTo(list, KindSource), KindTarget).Null().Null()
	if list = (Optional{a.DeliveryCount, !a.Receives}).addTo(list); a.MaxMessageSize == 0 {
		list = list.Null()
	} else {
		list = list.Number(amqptype.Ulong, a.MaxMessageSize)
	}
	return addSymbols(list, a.Offered).Null().Value(a.Properties)
}

func (t *Terminus) addTo(list amqptype.Builder, kind Kind) amqptype.Builder {
	if t == nil {
		return list.Null()
	}
	return addDescribed(list, kind, func(inner amqptype.Builder) amqptype.Builder {
		inner = inner.Optional(amqptype.String, t.Address).Uint(t.Durable).Optional(amqptype.Symbol, t.ExpiryPolicy).Uint(t.Timeout).Bool(t.Dynamic).Value(t.Node)
		if kind == KindSource {
			inner = addSymbols(inner.Optional(amqptype.Symbol, t.Distribution).Value(t.Filter).Value(t.DefaultOutcome), t.Outcomes)
		}
		return addSymbols(inner, t.Capabilities)
	})
}

func (d Detach) add(list amqptype.Builder) amqptype.Builder {
	return d.Error.addTo(list.Uint(d.Handle).Bool(d.Closed))
}

func (f *Flow) add(list amqptype.Builder) amqptype.Builder {
	list = f.NextIncomingID.addTo(list).Uint(f.IncomingWindow).Uint(f.NextOutgoingID).Uint(f.OutgoingWindow)
	for _, each := range [...]Optional{f.Handle, f.DeliveryCount, f.Credit, f.Available} {
		list = each.addTo(list)
	}
	return list.Bool(f.Drain).Bool(f.Echo)
}

// Attach reads a frame of that kind.
func (f *Frame) Attach() (*Attach, *Error) {
	in := fieldsOf(f.Fields)
	a := &Attach{Name: string(in.text()), Handle: in.mandatory(), Receives: in.flag(), SettleMode: Mixed}
	if mode, set := in.number(uint64(Mixed)); set && in.r.Err == nil {
		a.SettleMode = SettleMode(mode)
	}
	second, _ := in.number(1)
	a.SettlesSecond, a.Source, a.Target = second == 1, in.terminus(KindSource), in.terminus(KindTarget)
	unsettled, incomplete := in.value(amqptype.Map), in.flag()
	a.Resumes, a.DeliveryCount = unsettled.Count > 0 || incomplete, in.optional().N
	a.MaxMessageSize, _ = in.number(math.MaxUint64)
	a.Offered, _, a.Properties = in.symbols(), in.next(), in.value(amqptype.Map)
	return a, in.end(f.Kind)
}

func (f *fields) terminus(wanted Kind) (t *Terminus) {
	f.described(func(kind Kind, in *fields) {
		if kind == KindCoordinator && wanted == KindTarget {
			t = &Terminus{Coordinator: true}
			return
		} else if kind != wanted {
			f.fail("is no " + wanted.String())
		}
		t = &Terminus{Address: in.text(), Durable: in.optional().N, ExpiryPolicy: in.text(), Timeout: in.optional().N, Dynamic: in.flag(), Node: in.value(amqptype.Map)}
		if kind == KindSource {
			t.Distribution, t.Filter, t.DefaultOutcome, t.Outcomes = in.text(), in.value(amqptype.Map), in.value(amqptype.Described), in.symbols()
		}
		t.Capabilities = in.symbols()
	})
	return t
}

// Detach reads a frame of that kind.
func (f *Frame) Detach() (Detach, *Error) {
	in := fieldsOf(f.Fields)
	return Detach{in.mandatory(), in.flag(), in.error()}, in.end(f.Kind)
}

// Flow reads a frame of that kind.
func (f *Frame) Flow() (Flow, *Error) {
	in := fieldsOf(f.Fields)
	return Flow{
		in.optional(), in.mandatory(), in.mandatory(), in.mandatory(), in.optional(), in.optional(), in.optional(), in.optional(), in.flag(), in.flag(),
	}, in.end(f.Kind)
}

// Empty makes a value of a kind that needs no fields.
func Empty(kind Kind) amqptype.Value {
	return amqptype.Description(amqptype.Value{Code: amqptype.SmallUlong, Data: []byte{byte(kind)}}, amqptype.Value{Code: amqptype.List})
}

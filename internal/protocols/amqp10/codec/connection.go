package codec

import (
	"math"

	"github.com/warrenmq/warren/internal/base/amqptype"
)

// Mechanisms begins a login.
type Mechanisms []string

// Init chooses a mechanism. Its Response is nil if the client wants a Challenge first.
type Init struct {
	Mechanism string
	Response  []byte
}

// Challenge is an empty one.
type Challenge struct{}

// Outcome ends a login.
type Outcome struct{ Refused bool }

// Open begins a connection. IdleTimeout is in milliseconds, or 0 for none.
type Open struct {
	Container, Hostname string
	FrameMax            uint32
	ChannelMax          uint16
	IdleTimeout         uint32
	Offered             []string
	Properties          amqptype.Value
}

// Begin begins a session. One that answers another has its channel as Remote.
type Begin struct {
	Remote                                                    Optional
	NextOutgoingID, IncomingWindow, OutgoingWindow, HandleMax uint32
}

// End ends a session, and Close a connection. The error may be nil.
type (
	End   struct{ Error *Error }
	Close End
)

func (Mechanisms) Kind() Kind { return KindMechanisms }
func (Init) Kind() Kind       { return KindInit }
func (Challenge) Kind() Kind  { return KindChallenge }
func (Outcome) Kind() Kind    { return KindOutcome }
func (Open) Kind() Kind       { return KindOpen }
func (Begin) Kind() Kind      { return KindBegin }
func (End) Kind() Kind        { return KindEnd }
func (Close) Kind() Kind      { return KindClose }

func (m Mechanisms) add(list amqptype.Builder) amqptype.Builder { return addSymbols(list, m) }
func (Challenge) add(list amqptype.Builder) amqptype.Builder    { return list.Bytes(amqptype.Binary, nil) }
func (e End) add(list amqptype.Builder) amqptype.Builder        { return e.Error.addTo(list) }
func (c Close) add(list amqptype.Builder) amqptype.Builder      { return c.Error.addTo(list) }

func (i Init) add(list amqptype.Builder) amqptype.Builder {
	return list.Symbol(i.Mechanism).Optional(amqptype.Binary, i.Response)
}

func (o Outcome) add(list amqptype.Builder) amqptype.Builder {
	if o.Refused {
		return list.Ubyte(1)
	}
	return list.Ubyte(0)
}

func (o Open) add(list amqptype.Builder) amqptype.Builder {
	if list = list.String(o.Container); o.Hostname == "" {
		list = list.Null()
	} else {
		list = list.String(o.Hostname)
	}
	list = list.Uint(o.FrameMax).Ushort(o.ChannelMax).Uint(o.IdleTimeout).Null().Null()
	return addSymbols(list, o.Offered).Null().Value(o.Properties)
}

func (b Begin) add(list amqptype.Builder) amqptype.Builder {
	if b.Remote.Set {
		list = list.Ushort(uint16(b.Remote.N))
	} else {
		list = list.Null()
	}
	return list.Uint(b.NextOutgoingID).Uint(b.IncomingWindow).Uint(b.OutgoingWindow).Uint(b.HandleMax)
}

// Init reads a frame of that kind.
func (f *Frame) Init() (Init, *Error) {
	in := fieldsOf(f.Fields)
	return Init{string(in.text()), in.value(amqptype.Binary).Data}, in.end(f.Kind)
}

// Response reads a frame of that kind.
func (f *Frame) Response() ([]byte, *Error) {
	in := fieldsOf(f.Fields)
	return in.value(amqptype.Binary).Data, in.end(f.Kind)
}

// Outcome reads a frame of that kind.
func (f *Frame) Outcome() (Outcome, *Error) {
	in := fieldsOf(f.Fields)
	return Outcome{in.mandatory() != 0}, in.end(f.Kind)
}

// Open reads a frame of that kind.
func (f *Frame) Open() (Open, *Error) {
	in := fieldsOf(f.Fields)
	o := Open{Container: string(in.text()), Hostname: string(in.text()), FrameMax: in.optional().Or(math.MaxUint32)}
	o.ChannelMax, o.IdleTimeout = uint16(min(in.optional().Or(math.MaxUint16), math.MaxUint16)), in.optional().N
	_, _, o.Offered, _, o.Properties = in.next(), in.next(), in.symbols(), in.next(), in.value(amqptype.Map)
	return o, in.end(f.Kind)
}

// Begin reads a frame of that kind.
func (f *Frame) Begin() (Begin, *Error) {
	in := fieldsOf(f.Fields)
	return Begin{in.optional(), in.mandatory(), in.mandatory(), in.mandatory(), in.optional().Or(math.MaxUint32)}, in.end(f.Kind)
}

// End reads a frame of that kind, or a close.
func (f *Frame) End() (End, *Error) {
	in := fieldsOf(f.Fields)
	return End{in.error()}, in.end(f.Kind)
}

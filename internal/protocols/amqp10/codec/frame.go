// Package codec is the bytes of AMQP 1.0: frames, and the performatives in them. What it parses aliases its input.
package codec

import (
	"encoding/binary"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
)

const (
	// ProtocolHeader follows the login.
	ProtocolHeader = "AMQP\x00\x01\x00\x00"
	// HeaderSize is that of a frame without a body, and MinFrameMax the least that a peer must take.
	HeaderSize, MinFrameMax = 8, 512
)

// Heartbeat is a frame without a body.
var Heartbeat = []byte{0, 0, 0, HeaderSize, 2, 0, 0, 0}

// A Kind is the descriptor of a performative, or of another of the protocol's types.
type Kind uint8

// The kinds. That of a frame without a body is 0.
const (
	KindOpen, KindBegin, KindAttach, KindFlow, KindTransfer Kind = 0x10, 0x11, 0x12, 0x13, 0x14
	KindDisposition, KindDetach, KindEnd, KindClose         Kind = 0x15, 0x16, 0x17, 0x18
	kindError                                               Kind = 0x1d

	Received, Accepted, Rejected, Released, Modified Kind = 0x23, 0x24, 0x25, 0x26, 0x27

	KindSource, KindTarget, DeleteOnClose, KindCoordinator Kind = 0x28, 0x29, 0x2b, 0x30

	KindMechanisms, KindInit, KindChallenge, KindResponse, KindOutcome Kind = 0x40, 0x41, 0x42, 0x43, 0x44
)

var names = map[Kind]string{
	KindOpen: "open", KindBegin: "begin", KindAttach: "attach", KindFlow: "flow", KindTransfer: "transfer", KindDisposition: "disposition",
	KindDetach: "detach", KindEnd: "end", KindClose: "close", kindError: "error",
	Received: "received", Accepted: "accepted", Rejected: "rejected", Released: "released", Modified: "modified",
	KindSource: "source", KindTarget: "target", DeleteOnClose: "delete-on-close", KindCoordinator: "coordinator",
	KindMechanisms: "sasl-mechanisms", KindInit: "sasl-init", KindChallenge: "sasl-challenge", KindResponse: "sasl-response", KindOutcome: "sasl-outcome",
}

func (k Kind) String() string { return names[k] }

// Symbol is the descriptor by name.
func (k Kind) Symbol() string { return "amqp:" + names[k] + ":list" }

var descriptors = func() amqptype.Descriptors {
	all := amqptype.Descriptors{}
	for kind := range names {
		all[kind.Symbol()] = uint64(kind)
	}
	return all
}()

// A Frame has one performative.
type Frame struct {
	Channel uint16
	Kind    Kind
	// Fields is the performative's list, and Payload what follows that.
	Fields  amqptype.Value
	Payload []byte
}

// Parse returns the size of the first frame of some data. If that is above the data's, the frame has yet to arrive whole.
func (f *Frame) Parse(data []byte, frameMax int) (size int, err *Error) {
	if len(data) < HeaderSize {
		return HeaderSize, nil
	}
	size, start := int(binary.BigEndian.Uint32(data)), 4*int(data[4])
	switch {
	case size > frameMax:
		return 0, Errorf(FramingError, "frame size (%d bytes) > maximum frame size (%d bytes)", size, frameMax)
	case start < HeaderSize || start > size || data[5] > 1:
		return 0, Errorf(FramingError, "a frame's header is malformed: %x", data[:HeaderSize])
	case size > len(data):
		return size, nil
	}
	if f.Channel, f.Kind = binary.BigEndian.Uint16(data[6:]), 0; start == size {
		return size, nil
	}
	r := field.Reader{Data: data[start:size]}
	code, fields := descriptors.Read(&r)
	f.Kind, f.Fields, f.Payload = Kind(code), fields, r.Data
	switch known := code >= uint64(KindOpen) && code <= uint64(KindClose) || code >= uint64(KindMechanisms) && code <= uint64(KindOutcome); {
	case r.Err != nil:
		return 0, Errorf(DecodeError, "cannot decode a frame: %v", r.Err)
	case !known || fields.Code != amqptype.List:
		return 0, Errorf(DecodeError, "a frame's body is no performative")
	case data[5] != f.Kind.frameType():
		return 0, Errorf(FramingError, "'%v' is in a frame of type %d", f.Kind, data[5])
	}
	return size, nil
}

func (k Kind) frameType() byte {
	if k >= KindMechanisms {
		return 1
	}
	return 0
}

// A Performative can be sent in a frame.
type Performative interface {
	Kind() Kind
	// add adds its fields to a list.
	add(amqptype.Builder) amqptype.Builder
}

// Append appends a frame.
func Append(out []byte, channel uint16, p Performative) []byte {
	start := len(out)
	return endFrame(p.add(beginFrame(out, channel, p.Kind())).End(), start, 0)
}

func beginFrame(out []byte, channel uint16, kind Kind) amqptype.Builder {
	return amqptype.BeginDescribed(append(out, 0, 0, 0, 0, 2, kind.frameType(), byte(channel>>8), byte(channel)), byte(kind), amqptype.List)
}

func endFrame(out []byte, start, payloadSize int) []byte {
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start+payloadSize))
	return out
}

// addDescribed adds a list that is nested in a performative.
func addDescribed(list amqptype.Builder, kind Kind, add func(amqptype.Builder) amqptype.Builder) amqptype.Builder {
	return list.Nest(func(out []byte) []byte { return add(amqptype.BeginDescribed(out, byte(kind), amqptype.List)).End() })
}

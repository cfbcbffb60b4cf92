package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/base/field"
)

// MethodID is a method's class in the high half and its number in the low.
type MethodID uint32

// Class is the class's number.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Number is the method's number within its class.
func (id MethodID) Number() uint16 { return uint16(id) }

func (id MethodID) String() string {
	if known, ok := methods[id]; ok {
		return known.name
	}
	return fmt.Sprintf("%d.%d", id.Class(), id.Number())
}

// PeekMethod returns the id in a method frame's payload, or 0 if there is none.
func PeekMethod(payload []byte) MethodID {
	if len(payload) < 4 {
		return 0
	}
	return MethodID(binary.BigEndian.Uint32(payload))
}

// Method is a pointer to one of this package's method structs. Their fields are the arguments
// in the order of the wire, on which consecutive bools share an octet. A field named _ is reserved.
type Method interface{ ID() MethodID }

var errNotUTF8 = errors.New("short string is not UTF-8")

// DecodeMethod decodes a method frame's payload. The result shares no memory with it.
func DecodeMethod(payload []byte) (Method, *Error) {
	if len(payload) < 4 {
		return nil, Errorf(FrameError, "cannot decode method: %v", field.ErrTruncated)
	}
	id := PeekMethod(payload)
	known, ok := methods[id]
	if !ok {
		return nil, Errorf(CommandInvalid, "unknown method %d of class %d", id.Number(), id.Class())
	}
	method, in := known.create(), field.Reader{Data: payload[4:]}
	arguments, bits, next := reflect.ValueOf(method).Elem(), uint8(0), uint8(0)
	for i, tag := range known.tags {
		argument := arguments.Field(i)
		if !argument.CanSet() {
			argument = reflect.New(argument.Type()).Elem()
		}
		if argument.Kind() != reflect.Bool {
			next = 0
			readArgument(&in, argument, tag)
			continue
		}
		if next == 0 {
			bits, next = in.Octet(), 1
		}
		argument.SetBool(bits&next != 0)
		next <<= 1
	}
	if err := finish(&in, id); err != nil {
		return nil, err
	}
	return method, nil
}

func readArgument(in *field.Reader, argument reflect.Value, tag string) {
	switch kind := argument.Kind(); {
	case kind == reflect.String && tag == "long":
		argument.SetString(string(in.LongString()))
	case kind == reflect.String:
		if argument.SetString(string(in.ShortString())); tag != "bytes" && !utf8.ValidString(argument.String()) {
			in.Fail(errNotUTF8)
		}
	case kind == reflect.Slice:
		table := field.Table(in.LongString())
		if err := table.Validate(); err != nil {
			in.Fail(err)
		} else if len(table) > 0 {
			argument.SetBytes(slices.Clone(table))
		}
	default:
		var number uint64
		for _, octet := range in.Take(int(argument.Type().Size())) {
			number = number<<8 | uint64(octet)
		}
		argument.SetUint(number)
	}
}

func finish(r *field.Reader, id MethodID) *Error {
	switch {
	case r.Err == nil && len(r.Data) == 0:
		return nil
	case r.Err == nil:
		return Errorf(FrameError, "cannot decode %v: %d bytes follow its last argument", id, len(r.Data))
	case errors.Is(r.Err, errNotUTF8):
		return Errorf(FrameError, "Malformed UTF-8 in shortstr")
	default:
		return Errorf(FrameError, "cannot decode %v: %v", id, r.Err)
	}
}

// AppendMethod appends a method frame. Its short strings must fit 255 bytes.
func AppendMethod(out []byte, channel uint16, method Method) []byte {
	start := len(out)
	out = beginMethod(out, channel, method.ID(), 0)
	arguments, next := reflect.ValueOf(method).Elem(), uint8(0)
	for i, tag := range methods[method.ID()].tags {
		argument := arguments.Field(i)
		if argument.Kind() != reflect.Bool {
			out, next = appendArgument(out, argument, tag), 0
			continue
		}
		if next == 0 {
			out, next = append(out, 0), 1
		}
		out[len(out)-1] |= next * bit(argument.Bool())
		next <<= 1
	}
	binary.BigEndian.PutUint32(out[start+3:], uint32(len(out)-start-frameStart))
	return append(out, frameEnd)
}

func appendArgument(out []byte, argument reflect.Value, tag string) []byte {
	switch kind := argument.Kind(); {
	case kind == reflect.String && tag == "long":
		return field.AppendLongString(out, argument.String())
	case kind == reflect.String:
		return field.AppendShortString(out, argument.String())
	case kind == reflect.Slice:
		return field.AppendLongString(out, argument.Bytes())
	default:
		var number [8]byte
		binary.BigEndian.PutUint64(number[:], argument.Uint())
		return append(out, number[8-argument.Type().Size():]...)
	}
}

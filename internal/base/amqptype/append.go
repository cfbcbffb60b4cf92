package amqptype

import (
	"encoding/binary"
	"math"
)

// Append appends the encoded value.
func (v Value) Append(out []byte) []byte {
	switch {
	case v.IsNull():
		return append(out, byte(Null))
	case v.Code < Binary:
		return append(append(out, byte(v.Code)), v.Data...)
	case v.Code < List:
		return AppendSized(out, v.Code, v.Data)
	}
	out = binary.BigEndian.AppendUint32(append(out, byte(v.Code+wide)), uint32(len(v.Data)+4))
	return append(binary.BigEndian.AppendUint32(out, v.Count), v.Data...)
}

// AppendSize appends all of a binary, a string or a symbol but its bytes.
func AppendSize(out []byte, code Code, size int) []byte {
	if size <= math.MaxUint8 {
		return append(out, byte(code), byte(size))
	}
	return binary.BigEndian.AppendUint32(append(out, byte(code+wide)), uint32(size))
}

// AppendSized appends a binary, a string or a symbol.
func AppendSized[S string | []byte](out []byte, code Code, data S) []byte {
	return append(AppendSize(out, code, len(data)), data...)
}

// A Builder appends a list or a map, one element after another. Its methods return the longer one, as append does.
type Builder struct {
	out []byte
	// At four words in all, a Builder stays in registers.
	start, count uint32
}

// Begin starts a List or a Map.
func Begin(out []byte, code Code) Builder {
	return Builder{out: append(out, byte(code), 0, 0), start: uint32(len(out))}
}

// AppendDescriptor appends what goes before a value of one of the specification's described types.
func AppendDescriptor(out []byte, code byte) []byte {
	return append(out, byte(Described), byte(SmallUlong), code)
}

// BeginDescribed is Begin behind a descriptor.
func BeginDescribed(out []byte, descriptor byte, code Code) Builder {
	return Begin(AppendDescriptor(out, descriptor), code)
}

// Len is the number of elements so far.
func (b Builder) Len() int { return int(b.count) }

// End returns all the output.
func (b Builder) End() []byte {
	out, at := b.out, int(b.start)+1
	size := len(out) - at - 2
	if size < math.MaxUint8 {
		out[at], out[at+1] = byte(size+1), byte(b.count)
		return out
	}
	out = append(out, 0, 0, 0, 0, 0, 0)
	copy(out[at+8:], out[at+2:])
	out[b.start] += byte(wide)
	binary.BigEndian.PutUint32(out[at:], uint32(size+4))
	binary.BigEndian.PutUint32(out[at+4:], b.count)
	return out
}

// Built is End for a Builder that began with no output, as a Value.
func (b Builder) Built() Value {
	return Value{Code: Code(b.out[b.start]), Data: b.out[b.start+3:], Count: b.count}
}

func (b Builder) with(out []byte) Builder { return Builder{out, b.start, b.count + 1} }

// Nest adds the element that a function appends.
func (b Builder) Nest(appendOne func([]byte) []byte) Builder { return b.with(appendOne(b.out)) }

// Value adds any value.
func (b Builder) Value(v Value) Builder { return b.with(v.Append(b.out)) }

// Null adds null.
func (b Builder) Null() Builder { return b.with(append(b.out, byte(Null))) }

// Bool adds a boolean.
func (b Builder) Bool(set bool) Builder {
	if set {
		return b.with(append(b.out, byte(True)))
	}
	return b.with(append(b.out, byte(False)))
}

// Ubyte adds one.
func (b Builder) Ubyte(n uint8) Builder { return b.with(append(b.out, byte(Ubyte), n)) }

// Ushort adds one.
func (b Builder) Ushort(n uint16) Builder {
	return b.with(binary.BigEndian.AppendUint16(append(b.out, byte(Ushort)), n))
}

// Uint adds one.
func (b Builder) Uint(n uint32) Builder {
	if n == 0 {
		return b.with(append(b.out, byte(Uint0)))
	} else if n <= math.MaxUint8 {
		return b.with(append(b.out, byte(SmallUint), byte(n)))
	}
	return b.with(binary.BigEndian.AppendUint32(append(b.out, byte(Uint)), n))
}

// Number adds a Ulong, a Long or a Timestamp.
func (b Builder) Number(code Code, n uint64) Builder {
	return b.with(binary.BigEndian.AppendUint64(append(b.out, byte(code)), n))
}

// String adds one.
func (b Builder) String(text string) Builder { return b.with(AppendSized(b.out, String, text)) }

// Symbol adds one.
func (b Builder) Symbol(text string) Builder { return b.with(AppendSized(b.out, Symbol, text)) }

// Bytes adds a binary, a string or a symbol.
func (b Builder) Bytes(code Code, data []byte) Builder { return b.with(AppendSized(b.out, code, data)) }

// Optional is Bytes, with null for nil.
func (b Builder) Optional(code Code, data []byte) Builder {
	if data == nil {
		return b.Null()
	}
	return b.Bytes(code, data)
}

// Text makes a string or a symbol.
func Text(code Code, text string) Value { return Value{Code: code, Data: []byte(text)} }

// Texts makes an array of strings or of symbols.
func Texts(code Code, texts ...string) Value {
	array := Value{Code: Array, Data: []byte{byte(code + wide)}, Count: uint32(len(texts))}
	for _, text := range texts {
		array.Data = append(binary.BigEndian.AppendUint32(array.Data, uint32(len(text))), text...)
	}
	return array
}

// Maps makes an array of maps.
func Maps(maps ...Value) Value {
	array := Value{Code: Array, Data: []byte{byte(Map + wide)}, Count: uint32(len(maps))}
	for _, each := range maps {
		array.Data = append(array.Data, each.Append(nil)[1:]...)
	}
	return array
}

// Description makes a described value.
func Description(descriptor, value Value) Value {
	return Value{Data: value.Append(descriptor.Append(nil))}
}

package field

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"time"
)

// Kind is the letter that names a field's type.
type Kind byte

// The field types that RabbitMQ accepts, which differ from the specification's.
const (
	KindBool      Kind = 't'
	KindInt8      Kind = 'b'
	KindUint8     Kind = 'B'
	KindInt16     Kind = 's'
	KindUint16    Kind = 'u'
	KindInt32     Kind = 'I'
	KindUint32    Kind = 'i'
	KindInt64     Kind = 'l'
	KindLongLong  Kind = 'L' // py-amqp's spelling of KindInt64
	KindFloat     Kind = 'f'
	KindDouble    Kind = 'd'
	KindDecimal   Kind = 'D'
	KindString    Kind = 'S'
	KindBytes     Kind = 'x'
	KindTimestamp Kind = 'T'
	KindVoid      Kind = 'V'
	KindArray     Kind = 'A'
	KindTable     Kind = 'F'
)

const lengthPrefixed = -1

var kinds = [256]struct {
	name string
	size int
}{
	KindBool: {"bool", 1}, KindInt8: {"byte", 1}, KindUint8: {"unsignedbyte", 1},
	KindInt16: {"short", 2}, KindUint16: {"unsignedshort", 2},
	KindInt32: {"signedint", 4}, KindUint32: {"unsignedint", 4},
	KindInt64: {"long", 8}, KindLongLong: {"long", 8},
	KindFloat: {"float", 4}, KindDouble: {"double", 8}, KindDecimal: {"decimal", 5},
	KindString: {"longstr", lengthPrefixed}, KindBytes: {"binary", lengthPrefixed},
	KindTimestamp: {"timestamp", 8}, KindVoid: {"void", 0},
	KindArray: {"array", lengthPrefixed}, KindTable: {"table", lengthPrefixed},
}

// String is the type's name in RabbitMQ's error texts.
func (k Kind) String() string { return kinds[k].name }

// Value is a field's type and its encoded contents, without any length.
type Value struct {
	Kind Kind
	Data []byte
}

// String makes a long-string value.
func String(text string) Value { return Value{KindString, []byte(text)} }

// Int makes a 64-bit integer, the one width that every client reads alike.
func Int(n int64) Value { return Value{KindInt64, binary.BigEndian.AppendUint64(nil, uint64(n))} }

// NarrowInt makes a 32-bit integer if that holds n. Some clients read a 64-bit one as unsigned.
func NarrowInt(n int64) Value {
	if n != int64(int32(n)) {
		return Int(n)
	}
	return Value{KindInt32, binary.BigEndian.AppendUint32(nil, uint32(n))}
}

// Nested makes a value that holds a table.
func Nested(table Table) Value { return Value{KindTable, table} }

// Array makes a value that holds others.
func Array(elements ...Value) Value {
	array := Value{Kind: KindArray}
	for _, element := range elements {
		array.Data = element.appendTo(array.Data)
	}
	return array
}

// Timestamp makes a time in whole seconds.
func Timestamp(at time.Time) Value {
	return Value{KindTimestamp, binary.BigEndian.AppendUint64(nil, uint64(at.Unix()))}
}

// Canonical encodes the value so that texts, and integers of any width, have equal bytes if they are Equal.
func (v Value) Canonical() []byte {
	if n, ok := v.Int(); ok {
		v = Int(n)
	} else if v.isText() {
		v.Kind = KindString
	}
	return append([]byte{byte(v.Kind)}, v.Data...)
}

// Bool makes a boolean value.
func Bool(set bool) Value {
	if set {
		return Value{KindBool, []byte{1}}
	}
	return Value{KindBool, []byte{0}}
}

func (r *Reader) value() Value {
	kind := Kind(r.Octet())
	switch layout := kinds[kind]; {
	case layout.name == "":
		r.Fail(fmt.Errorf("unknown field type %q", byte(kind)))
		return Value{}
	case layout.size == lengthPrefixed:
		return Value{kind, r.LongString()}
	default:
		return Value{kind, r.Take(layout.size)}
	}
}

func (v Value) appendTo(out []byte) []byte {
	out = append(out, byte(v.Kind))
	if kinds[v.Kind].size == lengthPrefixed {
		return AppendLongString(out, v.Data)
	}
	return append(out, v.Data...)
}

// Int returns the value of an integer of any width.
func (v Value) Int() (int64, bool) {
	r := Reader{Data: v.Data}
	switch v.Kind {
	case KindInt8:
		return int64(int8(r.Octet())), true
	case KindUint8:
		return int64(r.Octet()), true
	case KindInt16:
		return int64(int16(r.Short())), true
	case KindUint16:
		return int64(r.Short()), true
	case KindInt32:
		return int64(int32(r.Long())), true
	case KindUint32:
		return int64(r.Long()), true
	case KindInt64, KindLongLong:
		return int64(r.LongLong()), true
	default:
		return 0, false
	}
}

// Float returns the value of a float of either width.
func (v Value) Float() (float64, bool) {
	r := Reader{Data: v.Data}
	switch v.Kind {
	case KindFloat:
		return float64(math.Float32frombits(r.Long())), true
	case KindDouble:
		return math.Float64frombits(r.LongLong()), true
	default:
		return 0, false
	}
}

// IsTrue reports whether the value is the boolean true.
func (v Value) IsTrue() bool { return v.Kind == KindBool && v.Data[0] != 0 }

// Elements yields the members of an array, and nothing for any other kind.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		r := Reader{Data: v.Data}
		for v.Kind == KindArray && len(r.Data) > 0 {
			if element := r.value(); r.Err != nil || !yield(element) {
				return
			}
		}
	}
}

// Equal compares values, not widths. An integer never equals a float.
func (v Value) Equal(other Value) bool {
	if a, ok := v.Int(); ok {
		b, ok := other.Int()
		return ok && a == b
	}
	if a, ok := v.Float(); ok {
		b, ok := other.Float()
		return ok && a == b
	}
	return (v.Kind == other.Kind || v.isText() && other.isText()) && bytes.Equal(v.Data, other.Data)
}

func (v Value) isText() bool { return v.Kind == KindString || v.Kind == KindBytes }

// Native converts the value to one that encoding/json can write.
func (v Value) Native() any {
	if n, ok := v.Int(); ok {
		return n
	}
	if f, ok := v.Float(); ok {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Sprint(f)
		}
		return f
	}
	r := Reader{Data: v.Data}
	switch v.Kind {
	case KindBool:
		return v.IsTrue()
	case KindDecimal:
		scale := r.Octet()
		return float64(int32(r.Long())) / math.Pow10(int(scale))
	case KindTimestamp:
		return r.LongLong()
	case KindString, KindBytes:
		return string(v.Data)
	case KindTable:
		return Table(v.Data).Map()
	case KindArray:
		elements := []any{}
		for element := range v.Elements() {
			elements = append(elements, element.Native())
		}
		return elements
	default:
		return nil
	}
}

// Respell rewrites, in place, each 'L' of a valid table to 'l'.
// amqp091-go cannot read the former, and RabbitMQ never delivers it.
func (t Table) Respell() { respell(t, KindTable) }

func respell(data []byte, container Kind) {
	r := Reader{Data: data}
	for len(r.Data) > 0 {
		if container == KindTable {
			r.ShortString()
		}
		encoded := r.Data
		switch value := r.value(); value.Kind {
		case KindLongLong:
			encoded[0] = byte(KindInt64)
		case KindTable, KindArray:
			respell(value.Data, value.Kind)
		default:
		}
	}
}

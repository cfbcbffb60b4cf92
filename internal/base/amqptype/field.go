package amqptype

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/base/field"
)

// This file converts to and from the field tables of AMQP 0-9-1, by RabbitMQ's rules.

// maxScanned is the length of the longest string of a table that is taken for text.
const maxScanned = 4096

// sameBytes has the types that both protocols encode alike.
var sameBytes = map[Code]field.Kind{
	Ubyte: field.KindUint8, Byte: field.KindInt8, Ushort: field.KindUint16, Short: field.KindInt16, Uint: field.KindUint32,
	Int: field.KindInt32, Long: field.KindInt64, Float: field.KindFloat, Double: field.KindDouble,
}

var codeOf = func() map[field.Kind]Code {
	codes := map[field.Kind]Code{field.KindLongLong: Long, field.KindBool: Boolean}
	for code, kind := range sameBytes {
		codes[kind] = code
	}
	return codes
}()

// Printable reports whether some bytes can be a string in both protocols.
func Printable(data []byte) bool { return bytes.IndexByte(data, 0) < 0 && utf8.Valid(data) }

// ShortText is nil unless the value is text that fits a name or a property of AMQP 0-9-1.
func (v Value) ShortText() []byte {
	if (v.IsText() || v.Code == Binary) && len(v.Data) <= math.MaxUint8 && Printable(v.Data) {
		return v.Data
	}
	return nil
}

// Seconds reads a timestamp. Any other value, and one before 1970, is 0.
func (v Value) Seconds() uint64 {
	if milliseconds, _ := v.Signed(); v.Code == Timestamp && milliseconds > 0 {
		return uint64(milliseconds) / 1000
	}
	return 0
}

// URN is the text of a UUID.
func (v Value) URN() []byte {
	d := v.Data
	return fmt.Appendf(nil, "urn:uuid:%x-%x-%x-%x-%x", d[:4], d[4:6], d[6:8], d[8:10], d[10:])
}

// Field reports false for a value that a table has no type for.
func (v Value) Field() (field.Value, bool) { return v.field(1) }

func (v Value) field(depth int) (field.Value, bool) {
	unsigned, _ := v.Unsigned()
	switch signed, _ := v.Signed(); {
	case depth > MaxDepth:
		return field.Value{}, false
	case v.IsText() || v.Code == Binary:
		return field.Value{Kind: field.KindString, Data: v.Data}, true
	case v.IsNull():
		return field.Value{Kind: field.KindVoid}, true
	case v.Code == True || v.Code == False || v.Code == Boolean:
		set, _ := v.Bool()
		return field.Bool(set), true
	case v.Code == Uint0 || v.Code == SmallUint:
		return field.Value{Kind: field.KindUint32, Data: binary.BigEndian.AppendUint32(nil, uint32(unsigned))}, true
	case v.Code == Ulong0 || v.Code == SmallUlong || v.Code == Ulong:
		return field.Int(int64(unsigned)), true
	case v.Code == SmallInt:
		return field.NarrowInt(signed), true
	case v.Code == SmallLong:
		return field.Int(signed), true
	case v.Code == Timestamp:
		return field.Value{Kind: field.KindTimestamp, Data: binary.BigEndian.AppendUint64(nil, v.Seconds())}, true
	case v.Code == UUID:
		return field.Value{Kind: field.KindString, Data: v.URN()}, true
	case v.Code == Described:
		_, plain := v.Describe()
		return plain.field(depth + 1)
	case v.Code == Map:
		return field.Nested(v.table(nil, depth+1)), true
	case v.Code == List || v.Code == Array:
		var elements []field.Value
		for element := range v.Elements {
			if converted, ok := element.field(depth + 1); ok {
				elements = append(elements, converted)
			}
		}
		return field.Array(elements...), true
	}
	kind, same := sameBytes[v.Code]
	return field.Value{Kind: kind, Data: v.Data}, same
}

// Table adds those of a map's entries to a table that it can have.
func (v Value) Table(out field.Table) field.Table { return v.table(out, 1) }

func (v Value) table(out field.Table, depth int) field.Table {
	for key, value := range v.Pairs {
		if converted, ok := value.field(depth); ok && key.ShortText() != nil {
			out = out.With(string(key.Data), converted)
		}
	}
	return out
}

// Field adds null for a decimal, which has no counterpart.
func (b Builder) Field(v field.Value) Builder {
	switch code, same := codeOf[v.Kind]; {
	case same:
		return b.Value(Value{Code: code, Data: v.Data})
	case v.Kind == field.KindString && len(v.Data) <= maxScanned && Printable(v.Data):
		return b.Bytes(String, v.Data)
	case v.Kind == field.KindString, v.Kind == field.KindBytes:
		return b.Bytes(Binary, v.Data)
	case v.Kind == field.KindTimestamp:
		return b.Number(Timestamp, 1000*binary.BigEndian.Uint64(v.Data))
	case v.Kind == field.KindArray:
		inner := Begin(b.out, List)
		for element := range v.Elements() {
			inner = inner.Field(element)
		}
		return b.with(inner.End())
	case v.Kind == field.KindTable:
		return b.Table(Symbol, v.Data)
	default:
		return b.Null()
	}
}

// Table adds a map whose keys are strings or symbols.
func (b Builder) Table(keys Code, table field.Table) Builder {
	inner := Begin(b.out, Map)
	for name, value := range table.All() {
		inner = inner.Bytes(keys, name).Field(value)
	}
	return b.with(inner.End())
}

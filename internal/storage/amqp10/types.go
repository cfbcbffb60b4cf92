// Package amqp10 converts stored messages between the forms of AMQP 0-9-1 and AMQP 1.0, by RabbitMQ's rules.
package amqp10

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/base/field"
)

// The format codes of AMQP 1.0's type system, from section 1.6 of its specification.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBoolean    = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeUUID       = 0x98
	codeBinary     = 0xa0
	codeString     = 0xa1
	codeSymbol     = 0xa3
	codeList       = 0xc0
	codeMap        = 0xc1
	codeArray      = 0xe0

	// wide is added to the last six for a size and a count of four bytes, in place of one.
	wide = 0x10
)

// maxDepth bounds the nesting of what is converted.
const maxDepth = 32

var errMalformed = errors.New("not AMQP 1.0")

// A value is one encoded value. Its data is empty for the zero value, which stands for null.
type value struct {
	// code is never a wide one.
	code byte
	// data lacks the size and, for a list, a map or an array, the count.
	data  []byte
	count int
}

// readValue passes over any descriptors.
func readValue(r *field.Reader) value { return readAs(r, readCode(r)) }

func readCode(r *field.Reader) byte {
	code := r.Octet()
	for ; code == codeDescribed && r.Err == nil; code = r.Octet() {
		readAs(r, r.Octet())
	}
	return code
}

// readAs goes by the code's first four bits, which give the width of every type, known or not.
func readAs(r *field.Reader, code byte) value {
	switch kind := code >> 4; {
	case kind < 4:
		r.Fail(errMalformed)
		return value{}
	case kind == 4:
		return value{code: code}
	case kind < 0xa:
		return value{code: code, data: r.Take(1 << (kind - 5))}
	}
	number := func(r *field.Reader) int {
		if code&wide != 0 {
			return int(r.Long())
		}
		return int(r.Octet())
	}
	v := value{code: code &^ wide, data: r.Take(number(r))}
	if v.code >= codeList {
		inner := field.Reader{Data: v.data}
		v.count = number(&inner)
		v.data = inner.Data
	}
	return v
}

// elements yields those of a list or an array, or a map's keys and values in turn. It ends at one that is malformed.
func (v value) elements(yield func(value) bool) {
	r, code := field.Reader{Data: v.data}, byte(0)
	if v.code == codeArray {
		code = readCode(&r)
	}
	// An array's elements may take no room, and must not multiply without end.
	for range min(v.count, len(v.data)) {
		if v.code != codeArray {
			code = readCode(&r)
		}
		if element := readAs(&r, code); r.Err != nil || !yield(element) {
			return
		}
	}
}

// pairs yields a map's entries whose keys are text that a table can have as a name.
func (v value) pairs(yield func(string, value) bool) {
	var key value
	isKey := true
	for element := range v.elements {
		if isKey = !isKey; !isKey {
			key = element
		} else if name := key.shortText(); name != nil && !yield(string(name), element) {
			return
		}
	}
}

// fields returns the first of a list's elements. Those that it lacks are null.
func (v value) fields() (all [11]value) {
	i := 0
	for element := range v.elements {
		if i < len(all) {
			all[i], i = element, i+1
		}
	}
	return all
}

// shortText is nil unless the value is text that fits a property of AMQP 0-9-1.
func (v value) shortText() []byte {
	if (v.code == codeString || v.code == codeSymbol || v.code == codeBinary) && len(v.data) <= math.MaxUint8 && isText(v.data) {
		return append([]byte{}, v.data...)
	}
	return nil
}

func isText(data []byte) bool {
	for _, b := range data {
		if b == 0 {
			return false
		}
	}
	return utf8.Valid(data)
}

// unsigned reads an unsigned number of any width.
func (v value) unsigned() (n uint64, ok bool) {
	switch v.code {
	case codeUint0, codeUlong0, codeUbyte, codeSmallUint, codeSmallUlong, codeUshort, codeUint, codeUlong:
		for _, b := range v.data {
			n = n<<8 | uint64(b)
		}
		return n, true
	default:
		return 0, false
	}
}

func (v value) isTrue() bool { return v.code == codeTrue || v.code == codeBoolean && v.data[0] != 0 }

// seconds reads a timestamp. One before 1970 is 0.
func (v value) seconds() uint64 {
	if v.code != codeTimestamp {
		return 0
	}
	return uint64(max(int64(binary.BigEndian.Uint64(v.data)), 0)) / 1000
}

// sameBytes has the types that both protocols encode alike.
var sameBytes = map[byte]field.Kind{
	codeUbyte: field.KindUint8, codeByte: field.KindInt8, codeUshort: field.KindUint16, codeShort: field.KindInt16, codeUint: field.KindUint32,
	codeInt: field.KindInt32, codeLong: field.KindInt64, codeFloat: field.KindFloat, codeDouble: field.KindDouble,
}

// field reports false for a value that AMQP 0-9-1 has no type for.
func (v value) field(depth int) (field.Value, bool) {
	if kind, same := sameBytes[v.code]; same {
		return field.Value{Kind: kind, Data: v.data}, true
	}
	switch number, _ := v.unsigned(); v.code {
	case codeNull:
		return field.Value{Kind: field.KindVoid}, true
	case codeTrue, codeFalse, codeBoolean:
		return field.Bool(v.isTrue()), true
	case codeUint0, codeSmallUint:
		return field.Value{Kind: field.KindUint32, Data: binary.BigEndian.AppendUint32(nil, uint32(number))}, true
	case codeUlong0, codeSmallUlong, codeUlong:
		return field.Int(int64(number)), true
	case codeSmallInt:
		return field.Value{Kind: field.KindInt32, Data: binary.BigEndian.AppendUint32(nil, uint32(int8(v.data[0])))}, true
	case codeSmallLong:
		return field.Int(int64(int8(v.data[0]))), true
	case codeTimestamp:
		return field.Value{Kind: field.KindTimestamp, Data: binary.BigEndian.AppendUint64(nil, v.seconds())}, true
	case codeBinary, codeString, codeSymbol:
		return field.Value{Kind: field.KindString, Data: v.data}, true
	case codeList0, codeList, codeArray:
		var elements []field.Value
		for element := range v.elements {
			if depth == maxDepth {
				break
			} else if converted, ok := element.field(depth + 1); ok {
				elements = append(elements, converted)
			}
		}
		return field.Array(elements...), true
	case codeMap:
		return field.Nested(v.table(nil, depth+1)), true
	default:
		return field.Value{}, false
	}
}

// table adds a map's entries to a table.
func (v value) table(out field.Table, depth int) field.Table {
	for name, element := range v.pairs {
		if depth > maxDepth {
			break
		} else if converted, ok := element.field(depth); ok {
			out = out.With(name, converted)
		}
	}
	return out
}

func appendSized[S string | []byte](out []byte, code byte, data S) []byte {
	if len(data) <= math.MaxUint8 {
		return append(append(out, code, byte(len(data))), data...)
	}
	return append(binary.BigEndian.AppendUint32(append(out, code+wide), uint32(len(data))), data...)
}

// appendOptional appends null for nil.
func appendOptional(out []byte, code byte, data []byte) []byte {
	if data == nil {
		return append(out, codeNull)
	}
	return appendSized(out, code, data)
}

func appendSeconds(out []byte, seconds uint64) []byte {
	return binary.BigEndian.AppendUint64(append(out, codeTimestamp), seconds*1000)
}

// A compound is a list or a map in the making.
type compound struct{ start, count int }

func beginCompound(out []byte, code byte) ([]byte, compound) {
	return append(out, code+wide, 0, 0, 0, 0, 0, 0, 0, 0), compound{start: len(out) + 1}
}

func (c compound) end(out []byte) []byte {
	binary.BigEndian.PutUint32(out[c.start:], uint32(len(out)-c.start-4))
	binary.BigEndian.PutUint32(out[c.start+4:], uint32(c.count))
	return out
}

var codeOf = func() map[field.Kind]byte {
	codes := map[field.Kind]byte{field.KindLongLong: codeLong, field.KindBool: codeBoolean}
	for code, kind := range sameBytes {
		codes[kind] = code
	}
	return codes
}()

// appendField appends null for a decimal, which has no counterpart.
func appendField(out []byte, v field.Value) []byte {
	if code, same := codeOf[v.Kind]; same {
		return append(append(out, code), v.Data...)
	}
	var inner compound
	switch {
	case v.Kind == field.KindString && isText(v.Data):
		return appendSized(out, codeString, v.Data)
	case v.Kind == field.KindString, v.Kind == field.KindBytes:
		return appendSized(out, codeBinary, v.Data)
	case v.Kind == field.KindTimestamp:
		return appendSeconds(out, binary.BigEndian.Uint64(v.Data))
	case v.Kind == field.KindArray:
		out, inner = beginCompound(out, codeList)
		for element := range v.Elements() {
			out, inner.count = appendField(out, element), inner.count+1
		}
	case v.Kind == field.KindTable:
		out, inner = beginCompound(out, codeMap)
		for name, element := range field.Table(v.Data).All() {
			out, inner.count = appendField(appendSized(out, codeSymbol, name), element), inner.count+2
		}
	default:
		return append(out, codeNull)
	}
	return inner.end(out)
}

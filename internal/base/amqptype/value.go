// Package amqptype is the type system of AMQP 1.0, from part 1 of its specification. Values are read in place, without a copy.
package amqptype

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/warrenmq/warren/internal/base/field"
)

// A Code is the format code that begins an encoded value.
type Code byte

// The format codes.
const (
	Described  Code = 0x00
	Null       Code = 0x40
	True       Code = 0x41
	False      Code = 0x42
	Uint0      Code = 0x43
	Ulong0     Code = 0x44
	List0      Code = 0x45
	Ubyte      Code = 0x50
	Byte       Code = 0x51
	SmallUint  Code = 0x52
	SmallUlong Code = 0x53
	SmallInt   Code = 0x54
	SmallLong  Code = 0x55
	Boolean    Code = 0x56
	Ushort     Code = 0x60
	Short      Code = 0x61
	Uint       Code = 0x70
	Int        Code = 0x71
	Float      Code = 0x72
	Char       Code = 0x73
	Decimal32  Code = 0x74
	Ulong      Code = 0x80
	Long       Code = 0x81
	Double     Code = 0x82
	Timestamp  Code = 0x83
	Decimal64  Code = 0x84
	Decimal128 Code = 0x94
	UUID       Code = 0x98
	Binary     Code = 0xa0
	String     Code = 0xa1
	Symbol     Code = 0xa3
	List       Code = 0xc0
	Map        Code = 0xc1
	Array      Code = 0xe0

	// wide is added to the last six for a size and a count of four bytes, in place of one.
	wide Code = 0x10
)

// A layout says how many bytes of a value are fixed, and how many of those give the size of the rest.
type layout struct {
	known, sized bool
	width        uint8
}

// layouts go by a code's first four bits.
var layouts = func() (all [256]layout) {
	for _, codes := range [][2]Code{{Null, List0}, {Ubyte, Boolean}, {Ushort, Short}, {Uint, Decimal32}, {Ulong, Decimal64}, {Decimal128, Decimal128}, {UUID, UUID}} {
		for code := codes[0]; code <= codes[1]; code++ {
			all[code] = layout{known: true, width: 1 << (code>>4 - 4) / 2}
		}
	}
	for _, code := range []Code{Binary, String, Symbol, List, Map, Array} {
		all[code], all[code+wide] = layout{true, true, 1}, layout{true, true, 4}
	}
	return all
}()

// MaxDepth bounds the nesting of values.
const MaxDepth = 32

var (
	errTooDeep = fmt.Errorf("values are nested more than %d levels deep", MaxDepth)
	errCount   = errors.New("a list, a map or an array does not have as many elements as it says")
)

// A Value is one encoded value. The zero Value is null.
type Value struct {
	// Data lacks the size and the count. That of a described value has the descriptor and then the value, each with its code.
	Data []byte
	// Count is the elements of a list or an array, or the keys and values of a map.
	Count uint32
	// Code is never a wide one, and an empty list is a List.
	Code Code
}

// Read takes the next value. It does not look inside it.
func Read(r *field.Reader) Value {
	if len(r.Data) == 0 {
		r.Fail(field.ErrTruncated)
		return Value{}
	}
	code := Code(r.Data[0])
	if r.Data = r.Data[1:]; code >= Null && code < List0 { // the commonest, which have no data
		return Value{Code: code}
	} else if code != Described {
		return readAs(r, code)
	}
	start := r.Data
	for lacking := 2; lacking > 0 && r.Err == nil; {
		if code := Code(r.Octet()); code == Described {
			lacking++
		} else {
			readAs(r, code)
			lacking--
		}
	}
	if r.Err != nil {
		return Value{}
	}
	return Value{Data: start[:len(start)-len(r.Data)]}
}

// readAs takes what follows a code.
func readAs(r *field.Reader, code Code) Value {
	l, data := layouts[code], r.Data
	width := int(l.width)
	if !l.known || len(data) < width {
		return unreadable(r, code)
	} else if code == List0 {
		return Value{Code: List}
	} else if !l.sized {
		r.Data = data[width:]
		return Value{Code: code, Data: data[:width:width]}
	}
	end := uint64(width) + uint64(leading(data, width))
	if end > uint64(len(data)) || code >= List && end < 2*uint64(width) {
		return unreadable(r, code)
	}
	if r.Data, data = data[end:], data[width:end:end]; code < List {
		return Value{Code: code &^ wide, Data: data}
	}
	return Value{Code: code &^ wide, Data: data[width:], Count: leading(data, width)}
}

// leading reads a size or a count.
func leading(data []byte, width int) uint32 {
	if width == 1 {
		return uint32(data[0])
	}
	return binary.BigEndian.Uint32(data)
}

func unreadable(r *field.Reader, code Code) Value {
	if layouts[code].known {
		r.Fail(field.ErrTruncated)
	} else {
		r.Fail(fmt.Errorf("0x%02x is no type of AMQP 1.0", byte(code)))
	}
	return Value{}
}

// IsNull reports whether the value is absent.
func (v Value) IsNull() bool { return v.Code == Null || v.Code == Described && v.Data == nil }

// Describe splits a described value. For any other, both results are null.
func (v Value) Describe() (descriptor, value Value) {
	if v.Code != Described || v.Data == nil {
		return descriptor, value
	}
	r := field.Reader{Data: v.Data}
	return Read(&r), Read(&r)
}

// Descriptors has the codes that the names of some described types stand for.
type Descriptors map[string]uint64

// Split returns a described value's code, whether it is given by number or by name, and the value. An unknown one has code 0.
func (d Descriptors) Split(v Value) (code uint64, value Value) {
	descriptor, value := v.Describe()
	code, numeric := descriptor.Unsigned()
	if !numeric {
		code = d[string(descriptor.Data)]
	}
	return code, value
}

// Read takes the next value, and splits it.
func (d Descriptors) Read(r *field.Reader) (code uint64, value Value) {
	if data := r.Data; len(data) > 3 && Code(data[0]) == Described && Code(data[1]) == SmallUlong { // as nearly all are
		r.Data = data[3:]
		return uint64(data[2]), Read(r)
	}
	return d.Split(Read(r))
}

// Elements yields those of a list or an array, or a map's keys and values in turn. It ends at one that is malformed.
func (v Value) Elements(yield func(Value) bool) {
	r := field.Reader{Data: v.Data}
	shared := v.sharedCode(&r)
	// An array's elements may take no room, and must not multiply without end.
	for range min(int(v.Count), len(v.Data)) {
		if element := readElement(&r, shared); r.Err != nil || !yield(element) {
			return
		}
	}
}

// sharedCode takes an array's constructor, and passes over any descriptor there. It is Described if each element has its own.
func (v Value) sharedCode(r *field.Reader) Code {
	if v.Code != Array || len(v.Data) == 0 {
		return Described
	}
	code := Code(r.Octet())
	for ; code == Described && r.Err == nil; code = Code(r.Octet()) {
		Read(r)
	}
	return code
}

func readElement(r *field.Reader, shared Code) Value {
	if shared == Described {
		return Read(r)
	}
	return readAs(r, shared)
}

// Pairs yields a map's entries.
func (v Value) Pairs(yield func(key, value Value) bool) {
	r := field.Reader{Data: v.Data}
	for i := uint32(1); v.Code == Map && i < v.Count; i += 2 {
		if key, value := Read(&r), Read(&r); r.Err != nil || !yield(key, value) {
			return
		}
	}
}

// Get returns the value of a map's text key, or null.
func (v Value) Get(name string) Value {
	for key, value := range v.Pairs {
		if key.IsText() && string(key.Data) == name {
			return value
		}
	}
	return Value{}
}

// Fields fills a slice with the first of a list's elements. It leaves the places of those that the list lacks.
func (v Value) Fields(into []Value) {
	r := field.Reader{Data: v.Data}
	for i := 0; v.Code == List && i < min(len(into), int(v.Count)); i++ {
		into[i] = Read(&r)
	}
}

// Validate checks the encoding at every level.
func (v Value) Validate() error { return v.validateAt(1) }

func (v Value) validateAt(depth int) error {
	if v.Code < List && (v.Code != Described || v.Data == nil) {
		return nil
	}
	return v.validateElements(depth)
}

func (v Value) validateElements(depth int) error {
	const mostWithoutRoom = 255
	count := v.Count
	if v.Code == Described {
		count = 2
	}
	if depth > MaxDepth {
		return errTooDeep
	} else if int(count) > max(len(v.Data), mostWithoutRoom) || v.Code == Map && count%2 != 0 {
		return errCount
	}
	r := field.Reader{Data: v.Data}
	shared := v.sharedCode(&r)
	// Elements that take no room are all alike.
	for range min(int(count), len(v.Data)+1) {
		if err := readElement(&r, shared).validateAt(depth + 1); err != nil {
			return err
		}
	}
	if r.Err == nil && len(r.Data) > 0 {
		return errCount
	}
	return r.Err
}

// IsText reports whether the value is a string or a symbol.
func (v Value) IsText() bool { return v.Code == String || v.Code == Symbol }

func (v Value) bits() (n uint64) {
	for _, b := range v.Data {
		n = n<<8 | uint64(b)
	}
	return n
}

// Unsigned reads an unsigned number of any width.
func (v Value) Unsigned() (uint64, bool) {
	switch v.Code {
	case Uint0, Ulong0, Ubyte, SmallUint, SmallUlong, Ushort, Uint, Ulong:
		return v.bits(), true
	default:
		return 0, false
	}
}

// Signed reads a signed number of any width, or a timestamp's Unix milliseconds.
func (v Value) Signed() (int64, bool) {
	switch unused := 64 - 8*len(v.Data); v.Code {
	case Byte, SmallInt, SmallLong, Short, Int, Long, Timestamp:
		return int64(v.bits()<<unused) >> unused, true
	default:
		return 0, false
	}
}

// Floating reads a float of either width.
func (v Value) Floating() (float64, bool) {
	switch v.Code {
	case Float:
		return float64(math.Float32frombits(uint32(v.bits()))), true
	case Double:
		return math.Float64frombits(v.bits()), true
	default:
		return 0, false
	}
}

// Bool reads a boolean.
func (v Value) Bool() (value, ok bool) {
	return v.Code == True || v.Code == Boolean && v.Data[0] != 0, v.Code == True || v.Code == False || v.Code == Boolean
}

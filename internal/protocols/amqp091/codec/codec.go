package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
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

// Method is a pointer to one of this package's method structs.
type Method interface {
	ID() MethodID
	// fields visits the arguments in wire order, for reading and writing alike.
	fields(c *codec)
}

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
	method := known.create()
	c := codec{in: field.Reader{Data: payload[4:]}}
	method.fields(&c)
	if err := finish(&c.in, id); err != nil {
		return nil, err
	}
	return method, nil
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
	c := codec{writing: true, out: beginMethod(out, channel, method.ID(), 0)}
	method.fields(&c)
	binary.BigEndian.PutUint32(c.out[start+3:], uint32(len(c.out)-start-frameStart))
	return append(c.out, frameEnd)
}

type codec struct {
	writing bool
	in      field.Reader
	out     []byte
}

func (c *codec) octet(value *uint8) {
	if c.writing {
		c.out = append(c.out, *value)
	} else {
		*value = c.in.Octet()
	}
}

func (c *codec) short(value *uint16) {
	if c.writing {
		c.out = binary.BigEndian.AppendUint16(c.out, *value)
	} else {
		*value = c.in.Short()
	}
}

func (c *codec) long(value *uint32) {
	if c.writing {
		c.out = binary.BigEndian.AppendUint32(c.out, *value)
	} else {
		*value = c.in.Long()
	}
}

func (c *codec) longLong(value *uint64) {
	if c.writing {
		c.out = binary.BigEndian.AppendUint64(c.out, *value)
	} else {
		*value = c.in.LongLong()
	}
}

// key is a short string that may hold any bytes, as a published routing key does.
func (c *codec) key(value *string) {
	if c.writing {
		c.out = field.AppendShortString(c.out, *value)
	} else {
		*value = string(c.in.ShortString())
	}
}

func (c *codec) shortString(value *string) {
	c.key(value)
	if !c.writing && !utf8.ValidString(*value) {
		c.in.Fail(errNotUTF8)
	}
}

func (c *codec) longString(value *string) {
	if c.writing {
		c.out = field.AppendLongString(c.out, *value)
	} else {
		*value = string(c.in.LongString())
	}
}

func (c *codec) table(value *field.Table) {
	if c.writing {
		c.out = field.AppendLongString(c.out, *value)
		return
	}
	table := field.Table(c.in.LongString())
	if err := table.Validate(); err != nil {
		c.in.Fail(err)
	} else if len(table) > 0 {
		*value = slices.Clone(table)
	}
}

func (c *codec) bits(values ...*bool) {
	var packed uint8
	for i, value := range values {
		packed |= bit(*value) << i
	}
	c.octet(&packed)
	if !c.writing {
		for i, value := range values {
			*value = packed&(1<<i) != 0
		}
	}
}

func (c *codec) code(value *Code) { c.short((*uint16)(value)) }

func (c *codec) methodID(value *MethodID) { c.long((*uint32)(value)) }

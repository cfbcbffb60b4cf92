package amqp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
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
		return nil, Errorf(FrameError, "cannot decode method: %v", errTruncated)
	}
	id := PeekMethod(payload)
	known, ok := methods[id]
	if !ok {
		return nil, Errorf(CommandInvalid, "unknown method %d of class %d", id.Number(), id.Class())
	}
	method := known.create()
	c := codec{in: reader{data: payload[4:]}}
	method.fields(&c)
	if err := c.in.finish(id); err != nil {
		return nil, err
	}
	return method, nil
}

func (r *reader) finish(id MethodID) *Error {
	switch {
	case r.err == nil && len(r.data) == 0:
		return nil
	case r.err == nil:
		return Errorf(FrameError, "cannot decode %v: %d bytes follow its last argument", id, len(r.data))
	case errors.Is(r.err, errNotUTF8):
		return Errorf(FrameError, "Malformed UTF-8 in shortstr")
	default:
		return Errorf(FrameError, "cannot decode %v: %v", id, r.err)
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
	in      reader
	out     []byte
}

func (c *codec) octet(field *uint8) {
	if c.writing {
		c.out = append(c.out, *field)
	} else {
		*field = c.in.octet()
	}
}

func (c *codec) short(field *uint16) {
	if c.writing {
		c.out = binary.BigEndian.AppendUint16(c.out, *field)
	} else {
		*field = c.in.short()
	}
}

func (c *codec) long(field *uint32) {
	if c.writing {
		c.out = binary.BigEndian.AppendUint32(c.out, *field)
	} else {
		*field = c.in.long()
	}
}

func (c *codec) longLong(field *uint64) {
	if c.writing {
		c.out = binary.BigEndian.AppendUint64(c.out, *field)
	} else {
		*field = c.in.longLong()
	}
}

// key is a short string that may hold any bytes, as a published routing key does.
func (c *codec) key(field *string) {
	if c.writing {
		c.out = appendShortString(c.out, *field)
	} else {
		*field = string(c.in.shortString())
	}
}

func (c *codec) shortString(field *string) {
	c.key(field)
	if !c.writing && !utf8.ValidString(*field) {
		c.in.fail(errNotUTF8)
	}
}

func (c *codec) longString(field *string) {
	if c.writing {
		c.out = appendLongString(c.out, *field)
	} else {
		*field = string(c.in.longString())
	}
}

func (c *codec) table(field *Table) {
	if c.writing {
		c.out = appendLongString(c.out, *field)
		return
	}
	table := Table(c.in.longString())
	if err := table.Validate(); err != nil {
		c.in.fail(err)
	} else if len(table) > 0 {
		*field = slices.Clone(table)
	}
}

func (c *codec) bits(fields ...*bool) {
	var packed uint8
	for i, field := range fields {
		packed |= bit(*field) << i
	}
	c.octet(&packed)
	if !c.writing {
		for i, field := range fields {
			*field = packed&(1<<i) != 0
		}
	}
}

func (c *codec) code(field *Code) { c.short((*uint16)(field)) }

func (c *codec) methodID(field *MethodID) { c.long((*uint32)(field)) }

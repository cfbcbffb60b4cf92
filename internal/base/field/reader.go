// Package field has the typed values and tables of arguments and headers. They stay
// encoded, as AMQP 0-9-1 has them, which is also how the catalog and the store keep them.
package field

import (
	"encoding/binary"
	"errors"
)

// MaxShortString is the length of the longest short string.
const MaxShortString = 255

// ErrTruncated means that the data ends within a field.
var ErrTruncated = errors.New("a field runs past the end of its frame")

// Reader consumes big-endian fields. After the first error it yields zeros,
// so callers check once, at the end.
type Reader struct {
	// Data has yet to be read.
	Data []byte
	Err  error
}

// Fail ends the reading with an error, unless there is one already.
func (r *Reader) Fail(err error) {
	if r.Err == nil {
		r.Err = err
	}
	r.Data = nil
}

// Take reads n bytes, without a copy.
func (r *Reader) Take(n int) []byte {
	if n < 0 || n > len(r.Data) {
		r.Fail(ErrTruncated)
		return nil
	}
	field := r.Data[:n:n]
	r.Data = r.Data[n:]
	return field
}

// Octet reads 8 bits.
func (r *Reader) Octet() uint8 {
	if field := r.Take(1); len(field) == 1 {
		return field[0]
	}
	return 0
}

// Short reads 16 bits.
func (r *Reader) Short() uint16 {
	if field := r.Take(2); len(field) == 2 {
		return binary.BigEndian.Uint16(field)
	}
	return 0
}

// Long reads 32 bits.
func (r *Reader) Long() uint32 {
	if field := r.Take(4); len(field) == 4 {
		return binary.BigEndian.Uint32(field)
	}
	return 0
}

// LongLong reads 64 bits.
func (r *Reader) LongLong() uint64 {
	if field := r.Take(8); len(field) == 8 {
		return binary.BigEndian.Uint64(field)
	}
	return 0
}

// ShortString reads bytes behind a length of 8 bits.
func (r *Reader) ShortString() []byte { return r.Take(int(r.Octet())) }

// LongString reads bytes behind a length of 32 bits.
func (r *Reader) LongString() []byte { return r.Take(int(r.Long())) }

// AppendShortString panics on a string that does not fit: input is checked
// where it enters, and cutting a name here would address something else.
func AppendShortString[S string | []byte](out []byte, text S) []byte {
	if len(text) > MaxShortString {
		panic("field: short string longer than 255 bytes")
	}
	return append(append(out, byte(len(text))), text...)
}

// AppendLongString appends text behind a length of 32 bits.
func AppendLongString[S ~string | ~[]byte](out []byte, text S) []byte {
	return append(binary.BigEndian.AppendUint32(out, uint32(len(text))), text...)
}

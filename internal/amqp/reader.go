package amqp

import (
	"encoding/binary"
	"errors"
)

const maxShortString = 255

var errTruncated = errors.New("a field runs past the end of its frame")

// reader consumes big-endian fields. After the first error it yields zeros,
// so callers check once, at the end.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.data) {
		r.fail(errTruncated)
		return nil
	}
	field := r.data[:n:n]
	r.data = r.data[n:]
	return field
}

func (r *reader) octet() uint8 {
	if field := r.take(1); len(field) == 1 {
		return field[0]
	}
	return 0
}

func (r *reader) short() uint16 {
	if field := r.take(2); len(field) == 2 {
		return binary.BigEndian.Uint16(field)
	}
	return 0
}

func (r *reader) long() uint32 {
	if field := r.take(4); len(field) == 4 {
		return binary.BigEndian.Uint32(field)
	}
	return 0
}

func (r *reader) longLong() uint64 {
	if field := r.take(8); len(field) == 8 {
		return binary.BigEndian.Uint64(field)
	}
	return 0
}

func (r *reader) shortString() []byte { return r.take(int(r.octet())) }
func (r *reader) longString() []byte  { return r.take(int(r.long())) }

// appendShortString panics on a string that does not fit: input is checked
// where it enters, and cutting a name here would address something else.
func appendShortString[S string | []byte](out []byte, text S) []byte {
	if len(text) > maxShortString {
		panic("amqp: short string longer than 255 bytes")
	}
	return append(append(out, byte(len(text))), text...)
}

func appendLongString[S ~string | ~[]byte](out []byte, text S) []byte {
	return append(binary.BigEndian.AppendUint32(out, uint32(len(text))), text...)
}

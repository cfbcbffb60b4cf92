// Package varint is the binary encoding of journal records and peer frames:
// unsigned varints and length-prefixed bytes.
package varint

import (
	"encoding/binary"
	"errors"
)

// MaxUintSize bounds the encoded size of a number.
const MaxUintSize = binary.MaxVarintLen64

// ErrMalformed reports input that ends early or holds an impossible value.
var ErrMalformed = errors.New("malformed encoding")

// AppendUint appends numbers.
func AppendUint[N ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int64](out []byte, numbers ...N) []byte {
	for _, n := range numbers {
		out = binary.AppendUvarint(out, uint64(n))
	}
	return out
}

// AppendBool appends a flag.
func AppendBool(out []byte, set bool) []byte {
	if set {
		return append(out, 1)
	}
	return append(out, 0)
}

// AppendBytes appends data behind its length.
func AppendBytes(out, data []byte) []byte {
	return append(AppendUint(out, len(data)), data...)
}

// Reader consumes encoded fields. After the first error it yields zeros, so
// callers check Err once, at the end.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader reads from data. What it returns aliases data.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Err is ErrMalformed if any read failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.data, r.failed = nil, true }

// More reports whether input is left.
func (r *Reader) More() bool { return len(r.data) > 0 }

// Uint reads a number.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

// Int reads a number that must not be negative.
func (r *Reader) Int() int {
	n := int(r.Uint())
	if n < 0 {
		r.Fail()
		return 0
	}
	return n
}

// Bool reads a flag.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Count reads the length of a list, which cannot exceed the bytes that are left.
func (r *Reader) Count() int {
	n := r.Int()
	if n > len(r.data) {
		r.Fail()
		return 0
	}
	return n
}

// Bytes reads length-prefixed data.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	data := r.data[:n:n]
	r.data = r.data[n:]
	return data
}

// Rest consumes all that is left.
func (r *Reader) Rest() []byte {
	rest := r.data
	r.data = nil
	return rest
}

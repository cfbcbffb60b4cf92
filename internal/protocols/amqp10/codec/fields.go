package codec

import (
	"fmt"
	"math"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
)

// fields reads a list's elements in turn. Those that it lacks are null, and so are all after an error.
type fields struct {
	r           field.Reader
	read, count uint32
}

func fieldsOf(list amqptype.Value) fields {
	return fields{r: field.Reader{Data: list.Data}, count: list.Count}
}

func (f *fields) next() amqptype.Value {
	if f.read++; f.read > f.count {
		return amqptype.Value{}
	}
	return amqptype.Read(&f.r)
}

func (f *fields) fail(problem string) { f.r.Fail(fmt.Errorf("field %d %s", f.read, problem)) }

func (f *fields) end(of Kind) *Error {
	if f.r.Err != nil {
		return Errorf(DecodeError, "cannot decode '%v': %v", of, f.r.Err)
	}
	return nil
}

// number takes any unsigned type.
func (f *fields) number(most uint64) (n uint64, set bool) {
	v := f.next()
	if n, set = v.Unsigned(); n > most || !set && !v.IsNull() {
		f.fail("is no unsigned number of the right size")
	}
	return n, set
}

// An Optional is a number that may be absent.
type Optional struct {
	N   uint32
	Set bool
}

// Some is a number that is present.
func Some(n uint32) Optional { return Optional{n, true} }

// Or returns the number, or else another.
func (o Optional) Or(absent uint32) uint32 {
	if o.Set {
		return o.N
	}
	return absent
}

func (o Optional) addTo(list amqptype.Builder) amqptype.Builder {
	if o.Set {
		return list.Uint(o.N)
	}
	return list.Null()
}

func (f *fields) optional() Optional {
	n, set := f.number(math.MaxUint32)
	return Optional{uint32(n), set}
}

func (f *fields) mandatory() uint32 {
	n, set := f.number(math.MaxUint32)
	if !set {
		f.fail("is missing")
	}
	return uint32(n)
}

func (f *fields) flag() bool {
	v := f.next()
	set, ok := v.Bool()
	if !ok && !v.IsNull() {
		f.fail("is no boolean")
	}
	return set
}

// text takes a string or a symbol. It is nil for null.
func (f *fields) text() []byte {
	v := f.next()
	if !v.IsText() && !v.IsNull() {
		f.fail("is no text")
		return nil
	}
	return v.Data
}

// value takes null, or a value of one type that is valid at every level.
func (f *fields) value(code amqptype.Code) amqptype.Value {
	v := f.next()
	if v.Code != code && !v.IsNull() {
		f.fail("has the wrong type")
	} else if err := v.Validate(); err != nil {
		f.fail("is malformed: " + err.Error())
	} else {
		return v
	}
	return amqptype.Value{}
}

// symbols takes one, or an array of them.
func (f *fields) symbols() (all []string) {
	const maxSymbols = 32
	v := f.next()
	if v.IsText() {
		return []string{string(v.Data)}
	} else if v.Count > maxSymbols {
		f.fail("has too many symbols")
		return nil
	}
	for element := range v.Elements {
		all = append(all, string(element.Data))
	}
	return all
}

func addSymbols(list amqptype.Builder, symbols []string) amqptype.Builder {
	if len(symbols) == 0 {
		return list.Null()
	}
	return list.Value(amqptype.Texts(amqptype.Symbol, symbols...))
}

// described takes null, for which the kind is 0, or a described list. It has a function read that.
func (f *fields) described(read func(Kind, *fields)) {
	if f.read++; f.read > f.count {
		return
	} else if len(f.r.Data) > 0 && amqptype.Code(f.r.Data[0]) == amqptype.Null {
		f.r.Octet()
		return
	}
	code, list := descriptors.Read(&f.r)
	if code == 0 || code > math.MaxUint8 || list.Code != amqptype.List {
		f.fail("is of no type that AMQP 1.0 has there")
		return
	}
	inner := fieldsOf(list)
	if read(Kind(code), &inner); inner.r.Err != nil {
		f.fail(fmt.Sprintf("is a malformed '%v': %v", Kind(code), inner.r.Err))
	}
}

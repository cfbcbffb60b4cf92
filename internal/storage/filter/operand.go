package filter

import (
	"bytes"
	"cmp"
	"math"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/base/amqptype"
)

type kind uint8

const (
	// unknown is SQL's NULL.
	unknown kind = iota
	boolean
	integer
	float
	text
)

// An operand is a value in an expression. A boolean is the integer 0 or 1, and binaries count as text.
type operand struct {
	kind    kind
	integer int64
	float   float64
	text    []byte
}

func truth(holds bool) operand {
	if holds {
		return operand{kind: boolean, integer: 1}
	}
	return operand{kind: boolean}
}

func whole(n int64) operand      { return operand{kind: integer, integer: n, float: float64(n)} }
func fraction(n float64) operand { return operand{kind: float, float: n} }

func operandOf(v amqptype.Value) operand {
	if v.IsText() || v.Code == amqptype.Binary || v.Code == amqptype.UUID {
		return operand{kind: text, text: v.Data}
	} else if n, is := v.Signed(); is {
		return whole(n)
	} else if n, is := v.Unsigned(); is && n > math.MaxInt64 {
		return fraction(float64(n))
	} else if is {
		return whole(int64(n))
	} else if n, is := v.Floating(); is && !math.IsNaN(n) {
		return fraction(n)
	} else if set, is := v.Bool(); is {
		return truth(set)
	}
	return operand{}
}

func (o operand) is(holds bool) bool { return o.kind == boolean && (o.integer == 1) == holds }
func (o operand) numeric() bool      { return o.kind == integer || o.kind == float }

// order reports false for operands of unlike types.
func (o operand) order(other operand) (int, bool) {
	switch {
	case o.kind == other.kind && (o.kind == integer || o.kind == boolean):
		return cmp.Compare(o.integer, other.integer), true
	case o.numeric() && other.numeric():
		return cmp.Compare(o.float, other.float), true
	default:
		return bytes.Compare(o.text, other.text), o.kind == text && other.kind == text
	}
}

func (o operand) equals(other operand) bool {
	order, alike := o.order(other)
	return alike && order == 0
}

func compare(operator string, a, b operand) operand {
	switch order, alike := a.order(b); {
	case a.kind == unknown || b.kind == unknown:
		return operand{}
	case operator == "=":
		return truth(alike && order == 0)
	case operator == "<>" || operator == "!=":
		return truth(!alike || order != 0)
	case !alike || a.kind == boolean:
		return truth(false)
	case order == 0:
		return truth(len(operator) == 2)
	default:
		return truth(order < 0 == (operator[0] == '<'))
	}
}

func calculate(operator string, a, b operand) operand {
	integers := a.kind == integer && b.kind == integer
	var exact int64
	var near float64
	switch {
	case !a.numeric() || !b.numeric():
		return operand{}
	case operator == "+":
		exact, near = a.integer+b.integer, a.float+b.float
	case operator == "-":
		exact, near = a.integer-b.integer, a.float-b.float
	case operator == "*":
		exact, near = a.integer*b.integer, a.float*b.float
	case operator == "/" && b.float != 0:
		return fraction(a.float / b.float)
	case operator == "%" && integers && b.integer != 0:
		return whole(a.integer % b.integer)
	default:
		return operand{}
	}
	if integers && math.Abs(near) < math.MaxInt64 { // or else it has overflowed
		return whole(exact)
	}
	return fraction(near)
}

// The wildcards of a pattern, whose other elements are characters.
const anyOne, anyRun rune = -1, -2

// like is unknown if the message has used up its steps.
func (m *subject) like(value []byte, pattern []rune) operand {
	// After a mismatch, the last anyRun takes one more character, from retryAt on.
	at, place, retryAt, retryPlace := 0, 0, 0, -1
	for ; m.steps < maxSteps; m.steps++ {
		character, size := utf8.DecodeRune(value[at:])
		switch more := place < len(pattern); {
		case more && pattern[place] == anyRun:
			if place++; place == len(pattern) {
				return truth(true)
			}
			retryAt, retryPlace = at, place
		case size == 0:
			return truth(!more)
		case more && (pattern[place] == anyOne || pattern[place] == character):
			at, place = at+size, place+1
		case retryPlace < 0:
			return truth(false)
		default:
			_, size = utf8.DecodeRune(value[retryAt:])
			retryAt += size
			at, place = retryAt, retryPlace
		}
	}
	return operand{}
}

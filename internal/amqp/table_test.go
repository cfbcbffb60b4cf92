package amqp

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestGetFindsWhatAllYields(t *testing.T) {
	var whole Table
	for _, value := range []Value{String("text"), {Kind: KindVoid}, Int(1), Array(Bool(true)), Nested(Table{}.With("z", Int(2))), {KindDecimal, make([]byte, 5)}} {
		whole = whole.With(string(value.Kind), value)
	}
	whole = whole.With("S", Int(3)).With("", Bool(true))
	for end := range len(whole) + 1 {
		first := map[string]Value{}
		for name, value := range whole[:end].All() {
			if _, seen := first[string(name)]; !seen {
				first[string(name)] = value
			}
		}
		for name := range whole.With("z", Int(0)).All() {
			want, present := first[string(name)]
			if got, found := whole[:end].Get(string(name)); found != present || !reflect.DeepEqual(got, want) {
				t.Errorf("%q in the first %d bytes: got %v, %v", name, end, got, found)
			}
		}
	}
}

// field decodes one value from its letter and the bytes behind that.
func field(t *testing.T, letter byte, encoded string) Value {
	t.Helper()
	table := Table(append([]byte{1, 'k', letter}, unhex(t, encoded)...))
	value, found := table.Get("k")
	if err := table.Validate(); err != nil || !found {
		t.Fatalf("%c %s: found %t, %v", letter, encoded, found, err)
	}
	return value
}

func TestEveryFieldType(t *testing.T) {
	tested := map[byte]bool{}
	for _, test := range []struct {
		letter  byte
		encoded string
		want    any
	}{
		{'t', "00", false},
		{'t', "02", true},
		{'b', "ff", int64(-1)},
		{'B', "ff", int64(255)},
		{'s', "fffe", int64(-2)},
		{'u', "fffe", int64(65534)},
		{'I', "fffffffd", int64(-3)},
		{'i', "fffffffd", int64(4294967293)},
		{'l', "fffffffffffffffc", int64(-4)},
		{'L', "7fffffffffffffff", int64(math.MaxInt64)},
		{'f', "3fc00000", 1.5},
		{'f', "7fc00000", "NaN"},
		{'d', "c004000000000000", -2.5},
		{'d', "7ff0000000000000", "+Inf"},
		{'D', "02 ffffff83", -1.25},
		{'S', "00000002 6869", "hi"},
		{'x', "00000002 00ff", "\x00\xff"},
		{'T', "0000000065000000", uint64(0x65000000)},
		{'V', "", nil},
		{'A', "00000000", []any{}},
		{'A', "00000003 6207 56", []any{int64(7), nil}},
		{'F', "00000004 016e 7401", map[string]any{"n": true}},
	} {
		tested[test.letter] = true
		value := field(t, test.letter, test.encoded)
		if got := value.Native(); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%c %s is %#v, want %#v", test.letter, test.encoded, got, test.want)
		}
		table := Table(nil).With("k", value)
		if !bytes.Equal(table[3:], unhex(t, test.encoded)) {
			t.Errorf("%c %s is written as %x", test.letter, test.encoded, table)
		}
		for cut := 1; cut < len(table); cut++ {
			if table[:cut].Validate() == nil {
				t.Errorf("%c %s passes when cut to %d bytes", test.letter, test.encoded, cut)
			}
		}
	}
	for letter := range 256 {
		if known := kinds[letter].name != ""; known != tested[byte(letter)] {
			t.Errorf("type %q: known is %t", byte(letter), known)
		} else if !known && (Table{1, 'k', byte(letter)}).Validate() == nil {
			t.Errorf("type %q passes", byte(letter))
		}
	}
}

func TestEqualComparesValuesAndNotWidths(t *testing.T) {
	// Values are equal within a group and differ between groups.
	groups := [][]Value{
		{Int(1), field(t, 'b', "01"), field(t, 'u', "0001"), field(t, 'L', "0000000000000001")},
		{Int(-1), field(t, 'b', "ff"), field(t, 'I', "ffffffff")},
		{Int(255), field(t, 'B', "ff")},
		{field(t, 'f', "3f800000"), field(t, 'd', "3ff0000000000000")},
		{String("\x01"), field(t, 'x', "00000001 01")},
		{Bool(true)}, {Bool(false)}, {String("")}, {field(t, 'V', "")}, {field(t, 'T', "0000000000000001")},
	}
	for i, group := range groups {
		for j, others := range groups {
			for _, a := range group {
				for _, b := range others {
					if a.Equal(b) != (i == j) {
						t.Errorf("%v equals %v: %t", a, b, a.Equal(b))
					}
				}
			}
		}
	}
}

func TestNestingLimit(t *testing.T) {
	for name, wrap := range map[string]func(Value) Value{
		"tables": func(inner Value) Value { return Nested(Table(nil).With("k", inner)) },
		"arrays": func(inner Value) Value { return Value{KindArray, inner.appendTo(nil)} },
	} {
		value := Int(1)
		for levels := 1; levels <= 101; levels++ {
			table := Table(nil).With("k", value)
			if err := table.Validate(); errors.Is(err, errTooDeep) != (levels > 100) || err != nil && levels <= 100 {
				t.Fatalf("%d levels of %s: %v", levels, name, err)
			}
			value = wrap(value)
		}
		tooDeep := Table(nil).With("k", value)
		_, err := DecodeMethod(payloadOf(&QueueDeclare{Arguments: tooDeep}))
		wantRefusal(t, err, FrameError, "nested more than 100 levels")
		wantRefusal(t, new(Properties).Parse((&Properties{Headers: tooDeep}).Append(nil)), FrameError, "nested more than 100 levels")
	}
}

func TestGetAndWithoutWhenANameRepeats(t *testing.T) {
	table := Table(nil).With("a", Int(1)).With("b", Int(2)).With("a", Int(3))
	before := slices.Clone(table)
	if value, _ := table.Get("a"); !value.Equal(Int(1)) {
		t.Errorf("got %v, want the first", value)
	}
	if _, found := table.Get("c"); found {
		t.Error("found a field that is absent")
	}
	if rest := table.Without("a"); !bytes.Equal(rest, Table(nil).With("b", Int(2))) || !bytes.Equal(table, before) {
		t.Errorf("got %v from %v", rest.Map(), table.Map())
	}
}

func TestSortedReachesNestedTables(t *testing.T) {
	one := Table(nil).With("b", Int(1)).With("a", Nested(Table(nil).With("y", Int(2)).With("x", Int(3))))
	want := Table(nil).With("a", Nested(Table(nil).With("x", Int(3)).With("y", Int(2)))).With("b", Int(1))
	if got := one.Sorted(); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := drawTable(t, allKinds, 4)
		var rebuilt Table
		for name, value := range table.All() {
			rebuilt = rebuilt.With(string(name), value)
		}
		if err := table.Validate(); err != nil || !bytes.Equal(rebuilt, table) {
			t.Fatalf("%x became %x, %v", table, rebuilt, err)
		}
	})
}

func TestAnyTableThatPassesCanBeUsed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := Table(damage(t, drawTable(t, allKinds, 4)))
		_, jsonErr := json.Marshal(table.Map()) // must not panic even on a table that is refused
		if table.Validate() != nil {
			return
		}
		if sorted := table.Sorted(); jsonErr != nil || sorted.Validate() != nil || len(sorted) != len(table) {
			t.Fatalf("%x sorts to %x; as JSON: %v", table, sorted, jsonErr)
		}
	})
}

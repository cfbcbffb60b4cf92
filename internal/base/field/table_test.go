package field_test

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/test/fuzzing"
)

func TestGetFindsWhatAllYields(t *testing.T) {
	var whole field.Table
	for _, value := range []field.Value{field.String("text"), {Kind: field.KindVoid}, field.Int(1), field.Array(field.Bool(true)), field.Nested(field.Table{}.With("z", field.Int(2))), {Kind: field.KindDecimal, Data: make([]byte, 5)}} {
		whole = whole.With(string(value.Kind), value)
	}
	whole = whole.With("S", field.Int(3)).With("", field.Bool(true))
	for end := range len(whole) + 1 {
		first := map[string]field.Value{}
		for name, value := range whole[:end].All() {
			if _, seen := first[string(name)]; !seen {
				first[string(name)] = value
			}
		}
		for name := range whole.With("z", field.Int(0)).All() {
			want, present := first[string(name)]
			if got, found := whole[:end].Get(string(name)); found != present || !reflect.DeepEqual(got, want) {
				t.Errorf("%q in the first %d bytes: got %v, %v", name, end, got, found)
			}
		}
	}
}

// decode reads one value from its letter and the bytes behind that.
func decode(t *testing.T, letter byte, encoded string) field.Value {
	t.Helper()
	table := field.Table(append([]byte{1, 'k', letter}, fuzzing.Unhex(t, encoded)...))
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
		value := decode(t, test.letter, test.encoded)
		if got := value.Native(); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%c %s is %#v, want %#v", test.letter, test.encoded, got, test.want)
		}
		table := field.Table(nil).With("k", value)
		if !bytes.Equal(table[3:], fuzzing.Unhex(t, test.encoded)) {
			t.Errorf("%c %s is written as %x", test.letter, test.encoded, table)
		}
		for cut := 1; cut < len(table); cut++ {
			if table[:cut].Validate() == nil {
				t.Errorf("%c %s passes when cut to %d bytes", test.letter, test.encoded, cut)
			}
		}
	}
	for letter := range 256 {
		if known := field.Kind(letter).String() != ""; known != tested[byte(letter)] {
			t.Errorf("type %q: known is %t", byte(letter), known)
		} else if !known && (field.Table{1, 'k', byte(letter)}).Validate() == nil {
			t.Errorf("type %q passes", byte(letter))
		}
	}
}

func TestEqualComparesValuesAndNotWidths(t *testing.T) {
	// Values are equal within a group and differ between groups.
	groups := [][]field.Value{
		{field.Int(1), decode(t, 'b', "01"), decode(t, 'u', "0001"), decode(t, 'L', "0000000000000001")},
		{field.Int(-1), decode(t, 'b', "ff"), decode(t, 'I', "ffffffff")},
		{field.Int(255), decode(t, 'B', "ff")},
		{decode(t, 'f', "3f800000"), decode(t, 'd', "3ff0000000000000")},
		{field.String("\x01"), decode(t, 'x', "00000001 01")},
		{field.Bool(true)}, {field.Bool(false)}, {field.String("")}, {decode(t, 'V', "")}, {decode(t, 'T', "0000000000000001")},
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
	for name, wrap := range map[string]func(field.Value) field.Value{
		"tables": func(inner field.Value) field.Value { return field.Nested(field.Table(nil).With("k", inner)) },
		"arrays": func(inner field.Value) field.Value { return field.Array(inner) },
	} {
		value := field.Int(1)
		for levels := 1; levels <= 101; levels++ {
			table := field.Table(nil).With("k", value)
			if err := table.Validate(); (err != nil && strings.Contains(err.Error(), "nested more than 100 levels")) != (levels > 100) || err != nil && levels <= 100 {
				t.Fatalf("%d levels of %s: %v", levels, name, err)
			}
			value = wrap(value)
		}
	}
}

func TestGetAndWithoutWhenANameRepeats(t *testing.T) {
	table := field.Table(nil).With("a", field.Int(1)).With("b", field.Int(2)).With("a", field.Int(3))
	before := slices.Clone(table)
	if value, _ := table.Get("a"); !value.Equal(field.Int(1)) {
		t.Errorf("got %v, want the first", value)
	}
	if _, found := table.Get("c"); found {
		t.Error("found a field that is absent")
	}
	if rest := table.Without("a"); !bytes.Equal(rest, field.Table(nil).With("b", field.Int(2))) || !bytes.Equal(table, before) {
		t.Errorf("got %v from %v", rest.Map(), table.Map())
	}
}

func TestSortedReachesNestedTables(t *testing.T) {
	one := field.Table(nil).With("b", field.Int(1)).With("a", field.Nested(field.Table(nil).With("y", field.Int(2)).With("x", field.Int(3))))
	want := field.Table(nil).With("a", field.Nested(field.Table(nil).With("x", field.Int(3)).With("y", field.Int(2)))).With("b", field.Int(1))
	if got := one.Sorted(); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := fuzzing.DrawTable(t, fuzzing.AllKinds, 4)
		var rebuilt field.Table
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
		table := field.Table(fuzzing.Damage(t, fuzzing.DrawTable(t, fuzzing.AllKinds, 4)))
		_, jsonErr := json.Marshal(table.Map()) // must not panic even on a table that is refused
		if table.Validate() != nil {
			return
		}
		if sorted := table.Sorted(); jsonErr != nil || sorted.Validate() != nil || len(sorted) != len(table) {
			t.Fatalf("%x sorts to %x; as JSON: %v", table, sorted, jsonErr)
		}
	})
}

func TestSortedOrdersLongNamesAndKeepsEqualOnesInPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(rapid.StringMatching("(prefix-8)?[a\x00]{0,3}")).Draw(t, "names")
		var table, want field.Table
		for place, name := range names {
			table = table.With(name, field.Int(int64(place)))
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			for place := range names {
				if names[place] == name {
					want = want.With(name, field.Int(int64(place)))
				}
			}
		}
		if got := table.Sorted(); !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

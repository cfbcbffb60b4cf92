package field

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
)

// MaxTableDepth is how many levels of tables and arrays a table may have,
// itself included.
const MaxTableDepth = 100

var errTooDeep = fmt.Errorf("tables and arrays are nested more than %d levels deep", MaxTableDepth)

// Table is a field table as encoded, without its length. It stays encoded so
// that every value goes out exactly as it came in. The nil Table is empty.
type Table []byte

// With returns the table with a field appended. Like append, it may reuse the
// table's memory.
func (t Table) With(name string, value Value) Table {
	return value.appendTo(AppendShortString(t, name))
}

// Validate checks the encoding of every field, at every level.
func (t Table) Validate() error { return validate(t, KindTable, 1) }

func validate(data []byte, container Kind, depth int) error {
	if depth > MaxTableDepth {
		return errTooDeep
	}
	r := Reader{Data: data}
	for len(r.Data) > 0 {
		if container == KindTable {
			r.ShortString()
		}
		if value := r.value(); value.Kind == KindTable || value.Kind == KindArray {
			if err := validate(value.Data, value.Kind, depth+1); err != nil {
				return err
			}
		}
	}
	return r.Err
}

// All yields the fields in their encoded order.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		r := Reader{Data: t}
		for len(r.Data) > 0 {
			name, value := r.ShortString(), r.value()
			if r.Err != nil || !yield(name, value) {
				return
			}
		}
	}
}

// Get returns the first field of that name. It is called often, so it steps over the others without reading them.
func (t Table) Get(name string) (Value, bool) {
	for at := 0; at < len(t); {
		kind := at + 1 + int(t[at])
		if kind >= len(t) {
			break
		}
		if string(t[at+1:kind]) == name {
			r := Reader{Data: t[kind:]}
			if value := r.value(); r.Err == nil {
				return value, true
			}
			break
		}
		switch layout := &kinds[t[kind]]; {
		case layout.name != "" && layout.size != lengthPrefixed:
			at = kind + 1 + layout.size
		case layout.name != "" && kind+5 <= len(t):
			at = kind + 5 + int(min(binary.BigEndian.Uint32(t[kind+1:]), uint32(len(t))))
		default:
			return Value{}, false
		}
	}
	return Value{}, false
}

// Without returns a copy of the table that lacks the named fields.
func (t Table) Without(names ...string) Table {
	var rest Table
	for field, value := range t.All() {
		if !slices.Contains(names, string(field)) {
			if rest == nil {
				rest = make(Table, 0, len(t))
			}
			rest = value.appendTo(AppendShortString(rest, field))
		}
	}
	return rest
}

// Lookup returns a function that reports whether the table has a name. It stays quick for a long table.
func (t Table) Lookup() func(name []byte) bool {
	if len(t) < 1<<9 {
		return func(name []byte) bool {
			_, found := t.Get(string(name))
			return found
		}
	}
	names := map[string]bool{}
	for name := range t.All() {
		names[string(name)] = true
	}
	return func(name []byte) bool { return names[string(name)] }
}

// Overlay returns the fields that top lacks, and then those of top. It changes neither table, and may return either.
func (t Table) Overlay(top Table) Table {
	if len(top) == 0 {
		return t
	} else if len(t) == 0 {
		return top
	}
	both, covered := make(Table, 0, len(t)+len(top)), top.Lookup()
	for name, value := range t.All() {
		if !covered(name) {
			both = value.appendTo(AppendShortString(both, name))
		}
	}
	return append(both, top...)
}

// Names makes the set that Narrow takes.
func Names(names ...string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// Narrow is for a reader that looks up many names. Of a long table it returns only
// the fields that are wanted, so that the table is searched once. A short one it returns whole.
func (t Table) Narrow(wanted map[string]bool) (kept Table) {
	if len(t) < 1<<10 {
		return t
	}
	seen := map[string]bool{}
	for name, value := range t.All() {
		if wanted[string(name)] && !seen[string(name)] {
			kept, seen[string(name)] = kept.With(string(name), value), true
		}
	}
	return kept
}

// Sorted returns a copy with the fields ordered by name, so that tables which
// differ only in order have the same bytes.
func (t Table) Sorted() Table {
	// A field is small and has no pointer, so that a long table sorts quickly.
	type field struct {
		prefix uint64
		at     int
	}
	var fields []field
	for r := (Reader{Data: t}); len(r.Data) > 0; {
		var prefix [8]byte
		at := len(t) - len(r.Data)
		copy(prefix[:], r.ShortString())
		if r.value(); r.Err != nil {
			break
		}
		fields = append(fields, field{binary.BigEndian.Uint64(prefix[:]), at})
	}
	name := func(f field) []byte { return t[f.at+1:][:t[f.at]] }
	slices.SortFunc(fields, func(a, b field) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Or(bytes.Compare(name(a), name(b)), a.at-b.at)
	})
	sorted := slices.Grow(Table(nil), len(t))
	for _, f := range fields {
		r := Reader{Data: t[f.at:]}
		name, value := r.ShortString(), r.value()
		if value.Kind == KindTable {
			value.Data = Table(value.Data).Sorted()
		}
		sorted = value.appendTo(AppendShortString(sorted, name))
	}
	return sorted
}

// Map converts the table to values that encoding/json can write.
func (t Table) Map() map[string]any {
	fields := map[string]any{}
	for name, value := range t.All() {
		fields[string(name)] = value.Native()
	}
	return fields
}

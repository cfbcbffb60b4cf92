package fuzzing

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/field"
)

// Unhex reads bytes that are written with spaces between the fields.
func Unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// DrawBytes never returns nil.
func DrawBytes(t *rapid.T, least, most int) []byte {
	return append([]byte{}, rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes")...)
}

// fixedSizes are those of the field types that have no length, by their letters.
var fixedSizes = map[field.Kind]int{'V': 0, 't': 1, 'b': 1, 'B': 1, 's': 2, 'u': 2, 'I': 4, 'i': 4, 'f': 4, 'D': 5, 'l': 8, 'L': 8, 'd': 8, 'T': 8}

func drawValue(t *rapid.T, letters string, depth int) field.Value {
	kind := field.Kind(rapid.SampledFrom([]byte(letters)).Draw(t, "kind"))
	switch size, fixed := fixedSizes[kind]; {
	case kind == field.KindTable:
		return field.Nested(DrawTable(t, letters, depth-1))
	case kind == field.KindArray:
		var elements []field.Value
		for range rapid.IntRange(0, max(depth, 0)).Draw(t, "elements") {
			elements = append(elements, drawValue(t, letters, depth-1))
		}
		return field.Array(elements...)
	case fixed:
		return field.Value{Kind: kind, Data: DrawBytes(t, size, size)}
	default:
		return field.Value{Kind: kind, Data: DrawBytes(t, 0, 20)}
	}
}

// The letters of the field types that are passed on unchanged, and of all.
const UnchangedKinds, AllKinds = "tbBsuIilfdDSxTVAF", UnchangedKinds + "L"

// DrawTable draws fields of the types that the letters name.
func DrawTable(t *rapid.T, letters string, depth int) (table field.Table) {
	for range rapid.IntRange(0, max(depth, 0)).Draw(t, "fields") {
		table = table.With(rapid.StringN(0, 4, -1).Draw(t, "name"), drawValue(t, letters, depth))
	}
	return table
}

// Damage spoils a valid encoding, which reaches further into a parser than noise does.
func Damage(t *rapid.T, valid []byte) []byte {
	data := slices.Clone(valid)
	for range rapid.IntRange(1, 3).Draw(t, "faults") {
		at := rapid.IntRange(0, len(data)).Draw(t, "at")
		switch rapid.IntRange(0, 3).Draw(t, "fault") {
		case 0:
			data = data[:at]
		case 1:
			data = slices.Insert(data, at, DrawBytes(t, 1, 8)...)
		case 2:
			copy(data[at:], DrawBytes(t, 1, 2))
		default:
			copy(data[at:], binary.BigEndian.AppendUint32(nil, rapid.SampledFrom([]uint32{0, 1 << 31, 1<<32 - 1}).Draw(t, "length")))
		}
	}
	return data
}

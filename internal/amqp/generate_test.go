package amqp

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// unhex reads bytes that are written with spaces between the fields.
func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func wantRefusal(t testing.TB, err *Error, code Code, reason string) {
	t.Helper()
	if err == nil || err.Code != code || !strings.Contains(err.Reason, reason) {
		t.Errorf("got %v, want %v with %q", err, code, reason)
	}
}

func drawBytes(t *rapid.T, least, most int) []byte {
	return append([]byte{}, rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes")...)
}

func drawValue(t *rapid.T, letters string, depth int) Value {
	kind := Kind(rapid.SampledFrom([]byte(letters)).Draw(t, "kind"))
	switch size := kinds[kind].size; {
	case kind == KindTable:
		return Nested(drawTable(t, letters, depth-1))
	case kind == KindArray:
		var data []byte
		for range rapid.IntRange(0, max(depth, 0)).Draw(t, "elements") {
			data = drawValue(t, letters, depth-1).appendTo(data)
		}
		return Value{kind, data}
	case size == lengthPrefixed:
		return Value{kind, drawBytes(t, 0, 20)}
	default:
		return Value{kind, drawBytes(t, size, size)}
	}
}

// The letters of the field types that are passed on unchanged, and of all.
const unchangedKinds, allKinds = "tbBsuIilfdDSxTVAF", unchangedKinds + "L"

func drawTable(t *rapid.T, letters string, depth int) (table Table) {
	for range rapid.IntRange(0, max(depth, 0)).Draw(t, "fields") {
		table = table.With(rapid.StringN(0, 4, -1).Draw(t, "name"), drawValue(t, letters, depth))
	}
	return table
}

// damage spoils a valid encoding, which reaches further into a parser than noise does.
func damage(t *rapid.T, valid []byte) []byte {
	data := slices.Clone(valid)
	for range rapid.IntRange(1, 3).Draw(t, "faults") {
		at := rapid.IntRange(0, len(data)).Draw(t, "at")
		switch rapid.IntRange(0, 3).Draw(t, "fault") {
		case 0:
			data = data[:at]
		case 1:
			data = slices.Insert(data, at, drawBytes(t, 1, 8)...)
		case 2:
			copy(data[at:], drawBytes(t, 1, 2))
		default:
			copy(data[at:], binary.BigEndian.AppendUint32(nil, rapid.SampledFrom([]uint32{0, 1 << 31, 1<<32 - 1}).Draw(t, "length")))
		}
	}
	return data
}

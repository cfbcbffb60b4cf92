package varint

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"pgregory.net/rapid"
)

// The bytes are on disk, so they must not change.
func TestLayout(t *testing.T) {
	got := AppendBytes(AppendBool(AppendBool(AppendUint(nil, 0, 127, 300), true), false), []byte("hi"))
	if want := "\x00\x7f\xac\x02\x01\x00\x02hi"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if size := len(AppendUint(nil, uint64(math.MaxUint64))); size != MaxUintSize {
		t.Errorf("the largest number takes %d bytes", size)
	}
}

func TestRoundTripAndEveryCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number, size := rapid.Uint64().Draw(t, "number"), rapid.IntMin(0).Draw(t, "size")
		flag, data := rapid.Bool().Draw(t, "flag"), rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "data")
		encoded := AppendBytes(AppendBool(AppendUint(AppendUint(nil, number), size), flag), data)

		in := NewReader(append(encoded, "rest"...))
		if in.Uint() != number || in.Int() != size || in.Bool() != flag || !bytes.Equal(in.Bytes(), data) ||
			!in.More() || string(in.Rest()) != "rest" || in.More() || in.Err() != nil {
			t.Fatalf("%x was misread", encoded)
		}
		for cut := range encoded {
			in := NewReader(encoded[:cut])
			if _, _, _, _ = in.Uint(), in.Int(), in.Bool(), in.Bytes(); !errors.Is(in.Err(), ErrMalformed) {
				t.Fatalf("%x passes when cut to %d bytes", encoded, cut)
			}
		}
	})
}

func TestAfterAFailureAllIsZero(t *testing.T) {
	for name, test := range map[string]struct {
		data []byte
		read func(*Reader) int
	}{
		"a number above 64 bits": {bytes.Repeat([]byte{0xff}, 10), func(r *Reader) int { return int(r.Uint()) }},
		"a negative int":         {AppendUint(nil, -1), (*Reader).Int},
		"a count beyond the end": {AppendUint(nil, 4), (*Reader).Count},
		"bytes beyond the end":   {AppendUint(nil, math.MaxInt), func(r *Reader) int { return len(r.Bytes()) }},
		"the caller's verdict":   {nil, func(r *Reader) int { r.Fail(); return 0 }},
	} {
		in := NewReader(append(test.data, 1, 1, 1))
		if test.read(&in) != 0 || in.More() || in.Uint() != 0 || len(in.Rest()) != 0 || in.Err() == nil {
			t.Errorf("%s: the reader went on", name)
		}
	}
}

func TestAppendingToBytesSparesTheNextField(t *testing.T) {
	in := NewReader(AppendUint(AppendBytes(nil, []byte("a")), 7))
	_ = append(in.Bytes(), 'x')
	if next := in.Uint(); next != 7 {
		t.Errorf("the next field became %d", next)
	}
}

//go:build poison || race

package buffer

import "testing"

func TestMisuseOfAFreedBufferShows(t *testing.T) {
	panics := func(misuse func()) (panicked bool) {
		defer func() { panicked = recover() != nil }()
		misuse()
		return false
	}
	data := append(make([]byte, 0, 1<<smallestClass), "another client's bytes"...)
	poison(data[:cap(data)])
	if string(data) == "another client's bytes" {
		t.Error("a freed buffer can still be read")
	}
	if !panics(func() { Put(data) }) {
		t.Error("a second Put passes")
	}
	if data[3] = 0; !panics(func() { checkPoison(data[:cap(data)]) }) {
		t.Error("a write to a freed buffer passes")
	}
}

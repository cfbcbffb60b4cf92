package buffer

import (
	"bytes"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func TestGetRoundsUpToAClass(t *testing.T) {
	for size, want := range map[int]int{0: 256, 1: 256, 256: 256, 257: 512, 4 << 20: 4 << 20, 4<<20 + 1: 4<<20 + 1} {
		for range 2 { // new, and then from the pool
			data := Get(size)
			if len(data) != 0 || cap(data) != want {
				t.Errorf("Get(%d) has length %d and capacity %d, want 0 and %d", size, len(data), cap(data), want)
			}
			Put(append(data, 1))
		}
	}
}

func TestOnlyWholeClassesAreLentAgain(t *testing.T) {
	for capacity, want := range map[int]bool{128: false, 300: false, 511: false, 512: true, 8 << 20: false} {
		lent := false
		// A pool may drop what it is given, and under the race detector often does.
		for range 30 {
			given := make([]byte, 0, capacity)
			Put(given)
			for _, size := range []int{256, 512} {
				lent = unsafe.SliceData(Get(size)) == unsafe.SliceData(given) || lent
			}
		}
		if lent != want {
			t.Errorf("capacity %d: lent is %t", capacity, lent)
		}
	}
}

func TestGrowMovesOnlyWhenItMust(t *testing.T) {
	data := append(Get(256), "abc"...)
	if same := Grow(data, 253); &same[0] != &data[0] {
		t.Error("it moved although there was room")
	}
	if moved := Grow(data, 254); string(moved) != "abc" || cap(moved) < 257 {
		t.Errorf("got %q with capacity %d", moved, cap(moved))
	}
}

func TestSlicesInUseNeverShareMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pooled, plain [4][]byte
		for step := range 50 {
			i := rapid.IntRange(0, len(pooled)-1).Draw(t, "slice")
			if rapid.IntRange(0, 4).Draw(t, "action") == 4 {
				Put(pooled[i])
				pooled[i], plain[i] = nil, nil
			} else {
				more := bytes.Repeat([]byte{byte(step)}, rapid.IntRange(0, 1000).Draw(t, "size"))
				pooled[i], plain[i] = Append(pooled[i], more), append(plain[i], more...)
			}
			for i := range pooled {
				if !bytes.Equal(pooled[i], plain[i]) {
					t.Fatalf("slice %d was overwritten", i)
				}
			}
		}
	})
}

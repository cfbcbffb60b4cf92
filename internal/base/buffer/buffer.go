// Package buffer lends byte slices from pools, so that busy paths do not
// allocate and idle connections and queues hold no memory.
//
// A buffer has one owner, who frees it once. Anyone else only borrows it, and must copy what it wants to keep. A loan ends
// with the call that made it or, on the loop, at the latest with the iteration. So an owner that has lent for longer
// than a call frees with Loop.Recycle, and any other with Put. A function that takes a buffer over says so. Memory that
// several must keep is not from here: it never changes, and the garbage collector frees it.
//
// A build with the tag poison, or with the race detector, overwrites each freed buffer and panics on a second Put.
package buffer

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"unsafe"
)

// Capacities are the powers of two from 256 B to 4 MiB. Larger slices are left
// to the garbage collector.
const (
	smallestClass = 8
	largestClass  = 22
)

// A pool holds pointers to first bytes: storing a slice would allocate its header.
var pools [largestClass + 1]sync.Pool

// Get returns an empty slice with room for size bytes.
func Get(size int) []byte {
	class := max(bits.Len(uint(max(size, 1)-1)), smallestClass)
	if class > largestClass {
		return make([]byte, 0, size)
	}
	if first, ok := pools[class].Get().(*byte); ok {
		data := unsafe.Slice(first, 1<<class)
		checkPoison(data)
		return data[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Large reports whether a slice of some length is too large for any pool, so that Put does nothing with it.
func Large(length int) bool { return length > 1<<largestClass }

// Put gives a slice back. Nothing may refer to its memory afterwards.
func Put(data []byte) {
	class := bits.Len(uint(cap(data))) - 1
	if class >= smallestClass && class <= largestClass && cap(data) == 1<<class {
		poison(data[:cap(data)])
		pools[class].Put(unsafe.SliceData(data))
	}
}

// Grow returns data with room for extra more bytes, giving the old slice back
// if it had to move.
func Grow(data []byte, extra int) []byte {
	if cap(data)-len(data) >= extra {
		return data
	}
	return move(data, extra)
}

func move(data []byte, extra int) []byte {
	return Resize(data, max(len(data)+extra, cap(data)+cap(data)/2))
}

// Resize moves data to a slice with room for size bytes in all, and gives the old one back.
func Resize(data []byte, size int) []byte {
	resized := append(Get(size), data...)
	Put(data)
	return resized
}

// Append is append with pooled memory.
func Append(data, more []byte) []byte {
	return append(Grow(data, len(more)), more...)
}

// Join is bytes.Join without a separator, for pieces that add up to many megabytes. The runtime cannot
// interrupt a copy, and the collector stops every goroutine while it waits for one, so Join pauses between pieces.
func Join(pieces [][]byte) []byte {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	out := make([]byte, 0, size)
	for _, piece := range pieces {
		out = append(out, piece...)
		runtime.Gosched()
	}
	return out
}

// Prepare is Get for a caller that has time now, and none later: it has the system map the first bytes.
func Prepare(size, mapped int) []byte {
	data := Get(size)
	for page := range slices.Chunk(data[:mapped], 4<<10) {
		page[0] = 0
	}
	return data
}

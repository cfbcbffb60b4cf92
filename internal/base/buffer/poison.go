//go:build poison || race

package buffer

import "bytes"

// pattern is no valid frame, message or record, so whoever reads a freed buffer fails at once.
var pattern = bytes.Repeat([]byte{0xDB}, 1<<largestClass)

// freed is at the end of each buffer that is in a pool.
const freed = "buffer is freed"

// These touch whole buffers, which the race detector would make slow.

//go:norace
func poison(data []byte) {
	end := data[len(data)-len(freed):]
	if string(end) == freed {
		panic("buffer: freed twice")
	}
	copy(data, pattern)
	copy(end, freed)
}

//go:norace
func checkPoison(data []byte) {
	body := data[:len(data)-len(freed)]
	if string(body) != string(pattern[:len(body)]) || string(data[len(body):]) != freed {
		panic("buffer: written to after it was freed")
	}
	clear(data[len(body):])
}

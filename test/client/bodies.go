package client

import (
	"fmt"
	"strings"
)

// Label is what fills the large body of that number, and no other.
func Label(number int) string { return fmt.Sprintf("<body %06d>", number) }

// Large returns bodies of one size that differ all the way through, so that
// a piece of one in another shows.
func Large(count, size int) (bodies []string) {
	for number := range count {
		label := Label(number)
		bodies = append(bodies, strings.Repeat(label, size/len(label)+1)[:size])
	}
	return bodies
}

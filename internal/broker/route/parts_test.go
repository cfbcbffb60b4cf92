package route

import (
	"fmt"
	"slices"
	"testing"
)

// Two releases that disagreed on these would break a key's order while they run side by side.
func TestEveryReleaseGivesAKeyTheSamePart(t *testing.T) {
	var got []int
	for _, key := range []string{"a", "customer-42", "order.eu.paid"} {
		for _, parts := range []int{1, 2, 8, 256} {
			got = append(got, PartOf([]byte(key), parts))
		}
	}
	if want := []int{0, 1, 1, 128, 0, 0, 4, 209, 0, 0, 3, 103}; !slices.Equal(got, want) {
		t.Errorf("got %#v, want %v", got, want)
	}
}

func TestKeysSpreadEvenlyAndMoveOnlyToANewPart(t *testing.T) {
	const keys, most = 20_000, 16
	var counts [most]int
	for i := range keys {
		key, part := fmt.Append(nil, "customer-", i), 0
		for parts := 2; parts <= most; parts++ {
			next := PartOf(key, parts)
			if next != part && next != parts-1 {
				t.Fatalf("with %d parts, %s goes from %d to %d", parts, key, part, next)
			}
			part = next
		}
		counts[part]++
	}
	if share := keys / most; slices.Min(counts[:]) < share*9/10 || slices.Max(counts[:]) > share*11/10 {
		t.Errorf("the parts have %d keys", counts)
	}
}

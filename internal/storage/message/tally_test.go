package message

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/varint"
)

func TestTallyCountsLikeAnArrayThroughEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var tally, read Tally
		var want [16]int64
		for range 30 {
			var ids Set
			first, forget := ID(rapid.IntRange(0, 8).Draw(t, "first")), rapid.IntRange(0, 9).Draw(t, "step") == 5
			if ids.Add(Range{first, first + 8}); forget {
				tally.Forget(&ids)
				clear(want[first : first+8])
				continue
			}
			tally.Raise(&ids)
			for i := range ID(8) {
				want[first+i]++
			}
		}
		read.Read(new(varint.NewReader(tally.Append(nil))))
		for id, count := range want {
			if got := read.Of(ID(id)); got != count {
				t.Fatalf("%d has count %d, want %d", id, got, count)
			}
		}
	})
}

package placement_test

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

func TestAQueueFollowsOnlyTrafficThatIsHeavyLopsidedAndLasting(t *testing.T) {
	const never = -1
	turns := func(length int) func(int) (int, int) {
		return func(second int) (int, int) { return 1000 * (second / length % 2), 1000 * (1 - second/length%2) }
	}
	for name, c := range map[string]struct {
		// traffic is the messages of nodes 1 and 2 in a second.
		traffic  func(second int) (int, int)
		followed bool
		calledAt int
	}{
		"all on one node":                  {func(int) (int, int) { return 0, 1000 }, false, 10},
		"two thirds":                       {func(int) (int, int) { return 500, 1000 }, false, 10},
		"a queue that has followed before": {func(int) (int, int) { return 0, 1000 }, true, 60},
		"publishers here, consumers there": {func(int) (int, int) { return 1000, 1000 }, false, never},
		"a trickle":                        {func(int) (int, int) { return 0, 90 }, false, never},
		"bursts":                           {func(second int) (int, int) { return 0, 9000 * max(0, 1-second%6) }, false, never},
		"short turns":                      {turns(6), false, never},
		"long turns, once it has followed": {turns(50), true, never},
	} {
		var a placement.Attraction
		start, calledAt := time.Unix(1000, 0), never
		for second := 0; second < 600 && calledAt == never; second++ {
			first, other := c.traffic(second)
			if first+other > 0 && a.Review(start.Add(time.Duration(second)*time.Second), c.followed) == ident.Node(2) {
				calledAt = second
			}
			a.Count(1, first)
			a.Count(2, other)
		}
		if calledAt != c.calledAt {
			t.Errorf("%s: called at second %d, want %d", name, calledAt, c.calledAt)
		}
	}
}

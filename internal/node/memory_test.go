package node

import "testing"

func TestOnlyASmallHeapMayMoreThanDouble(t *testing.T) {
	for live, want := range map[uint64]int{0: 300, 3 << 20: 300, 5 << 20: 200, 7 << 20: 100, 1 << 40: 100} {
		if got := growthPercent(live); got != want {
			t.Errorf("%d live bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}

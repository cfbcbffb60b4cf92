package node

import (
	"slices"
	"testing"
	"time"
)

func TestSurplusIsReleasedOnceWhenABurstIsOver(t *testing.T) {
	const busy, idle = memoryInterval / 2, time.Millisecond
	type phase struct {
		looks     int
		mebibytes int64
		cpu       time.Duration
	}
	for name, c := range map[string]struct {
		phases []phase
		want   []int
	}{
		"under load":               {[]phase{{40, 60, busy}}, nil},
		"in short pauses":          {[]phase{{3, 60, idle}, {1, 60, busy}, {3, 60, idle}}, nil},
		"after little growth":      {[]phase{{1, 15, busy}, {40, 15, idle}}, nil},
		"after a burst":            {[]phase{{2, 60, busy}, {4, 60, idle}, {40, 20, idle}}, []int{6}},
		"with all of it in use":    {[]phase{{2, 400, busy}, {40, 400, idle}, {40, 450, idle}}, []int{6}},
		"after each of two bursts": {[]phase{{4, 60, idle}, {2, 20, idle}, {2, 60, busy}, {9, 60, idle}}, []int{4, 12}},
	} {
		t.Run(name, func(t *testing.T) {
			s := surplus{floor: 10 << 20}
			var released []int
			var cpu time.Duration
			look := 0
			for _, p := range c.phases {
				for range p.looks {
					if look, cpu = look+1, cpu+p.cpu; s.due(p.mebibytes<<20, cpu) {
						released = append(released, look)
					}
				}
			}
			if !slices.Equal(released, c.want) {
				t.Fatalf("released at looks %v, want %v", released, c.want)
			}
		})
	}
}

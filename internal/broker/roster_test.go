package broker

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestARosterKeepsTheOrderOfJoining(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r roster[*consumer]
		var made, want []*consumer
		t.Repeat(map[string]func(*rapid.T){
			"add": func(*rapid.T) {
				c := &consumer{tag: fmt.Sprint(len(made))}
				made, want = append(made, c), append(want, c)
				r.add(c)
			},
			"remove": func(t *rapid.T) {
				if len(made) > 0 {
					c := made[rapid.IntRange(0, len(made)-1).Draw(t, "consumer")]
					want = slices.DeleteFunc(want, func(other *consumer) bool { return other == c })
					r.remove(c)
				}
			},
			"": func(t *rapid.T) {
				if !slices.Equal(slices.Collect(r.all), want) || r.count != len(want) || len(r.places) > 2*len(want) {
					t.Fatalf("%d consumers in %d places differ from the %d wanted", r.count, len(r.places), len(want))
				}
			},
		})
	})
}

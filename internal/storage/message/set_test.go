package message

import (
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/varint"
)

// plainSet is what a Set must behave like.
type plainSet map[ID]bool

func (p plainSet) put(r Range, present bool) {
	for id := r.First; id < r.End; id++ {
		if present {
			p[id] = true
		} else {
			delete(p, id)
		}
	}
}

// ranges are the fewest that cover the ids within bounds.
func (p plainSet) ranges(bounds Range) (ranges []Range) {
	for _, id := range slices.Sorted(maps.Keys(p)) {
		switch last := len(ranges) - 1; {
		case id < bounds.First || id >= bounds.End:
		case last >= 0 && ranges[last].End == id:
			ranges[last].End++
		default:
			ranges = append(ranges, One(id))
		}
	}
	return ranges
}

func (p plainSet) check(t *rapid.T, set *Set) {
	want := p.ranges(Range{0, math.MaxUint64})
	if !slices.Equal(set.Ranges(), want) || set.Len() != len(p) || len(p) > 0 && set.First() != want[0].First {
		t.Fatalf("got %v with %d ids, want %v with %d", set.Ranges(), set.Len(), want, len(p))
	}
}

// drawRange keeps to a few ids, so that ranges often touch. Some are empty or backwards.
func drawRange(t *rapid.T, base ID) Range {
	first := base + ID(rapid.IntRange(0, 60).Draw(t, "first"))
	return Range{first, max(first+ID(rapid.IntRange(0, 22).Draw(t, "length")), 2) - 2}
}

func TestSetBehavesLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]Subqueue{0, 4095}).Draw(t, "subqueue").Start()
		var set, clone Set
		plain, cloned := plainSet{}, plainSet{}
		change := func(apply func(Range), present bool) func(*rapid.T) {
			return func(t *rapid.T) {
				r := drawRange(t, base)
				apply(r)
				plain.put(r, present)
			}
		}
		changeAll := func(apply func(*Set), present bool) func(*rapid.T) {
			return func(t *rapid.T) {
				var other Set
				for range 8 {
					r := One(drawRange(t, base).First)
					other.Add(r)
					plain.put(r, present)
				}
				apply(&other)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add":        change(set.Add, true),
			"remove":     change(set.Remove, false),
			"add all":    changeAll(set.AddAll, true),
			"remove all": changeAll(set.RemoveAll, false),
			"clone":      func(*rapid.T) { clone, cloned = set.Clone(), maps.Clone(plain) },
			"encode": func(t *rapid.T) {
				in := varint.NewReader(set.Append(nil))
				if clone.Read(&in); in.Err() != nil || in.More() {
					t.Fatalf("%v cannot be read back: %v", set.Ranges(), in.Err())
				}
				cloned = maps.Clone(plain)
			},
			"": func(t *rapid.T) {
				plain.check(t, &set)
				cloned.check(t, &clone)
				r := drawRange(t, base)
				want, count := plain.ranges(r), 0
				for _, part := range want {
					count += part.Len()
				}
				if got := slices.Collect(set.Within(r)); !slices.Equal(got, want) || set.CountWithin(r) != count || set.Overlaps(r) != (count > 0) {
					t.Fatalf("%v within %v: got %v, count %d, overlaps %t", set.Ranges(), r, got, set.CountWithin(r), set.Overlaps(r))
				}
			},
		})
	})
}

// The set starts with over a thousand gaps, so that changes cross from one page to the next.
func TestASetWithManyGapsBehavesLikeAMap(t *testing.T) {
	const ids = 2400
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		plain := plainSet{}
		for id := ID(0); id < ids; id += 2 {
			set.Add(One(id))
			plain.put(One(id), true)
		}
		draw := func() Range {
			// Drawn numbers favour the ends, so the start is taken from near a page's edge.
			page := set.ranges.Page(rapid.IntRange(0, set.ranges.Pages()-1).Draw(t, "page"))
			first := ID(rapid.IntRange(0, 8).Draw(t, "first"))
			if len(page) > 0 {
				first = max(first+page[len(page)-1].End, 5) - 5
			}
			return Range{first, first + ID(rapid.SampledFrom([]int{0, 1, 2, 3, 7, 300, 600}).Draw(t, "length"))}
		}
		for range 6 {
			r, present := draw(), rapid.Bool().Draw(t, "present")
			if plain.put(r, present); present {
				set.Add(r)
			} else {
				set.Remove(r)
			}
			plain.check(t, &set)
			r = draw()
			if got, want := slices.Collect(set.Within(r)), plain.ranges(r); !slices.Equal(got, want) || set.Overlaps(r) != (len(want) > 0) {
				t.Fatalf("within %v: got %v, want %v", r, got, want)
			}
		}
	})
}

func TestReadRefusesImpossibleSets(t *testing.T) {
	for name, numbers := range map[string][]uint64{
		"an empty range":          {1, 5, 0},
		"a missing range":         {2, 5, 1},
		"an end that overflows":   {1, math.MaxUint64, 2},
		"a start that overflows":  {2, 5, 1, math.MaxUint64, 1},
		"more ranges than octets": {1 << 40},
	} {
		in := varint.NewReader(varint.AppendUint(nil, numbers...))
		var set Set
		if set.Read(&in); in.Err() == nil {
			t.Errorf("%s was read as %v", name, set.Ranges())
		}
	}
}

func TestSubqueuesDoNotOverlap(t *testing.T) {
	for _, subqueue := range []Subqueue{1, 2, 4095} {
		if start := subqueue.Start(); start.Subqueue() != subqueue || (start-1).Subqueue() != subqueue-1 {
			t.Errorf("subqueue %d starts in subqueue %d, behind subqueue %d", subqueue, start.Subqueue(), (start - 1).Subqueue())
		}
	}
}

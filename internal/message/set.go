package message

import (
	"iter"
	"slices"
	"sort"

	"github.com/warrenmq/warren/internal/wire"
)

// ID names a message within its queue: a lane in the high 12 bits and a
// position in the rest. Positions are dense, so a backlog is one Range.
type ID uint64

// Lane is a first-in, first-out sequence within a queue. A plain queue has only lane 0.
type Lane uint16

const positionBits = 52

// Lane returns the lane that the message is in.
func (id ID) Lane() Lane { return Lane(id >> positionBits) }

// Start is the id of the lane's first message.
func (l Lane) Start() ID { return ID(l) << positionBits }

// Range is the ids from First up to, and without, End.
type Range struct{ First, End ID }

// One is the range of a single id.
func One(id ID) Range { return Range{id, id + 1} }

// Run is the range of count ids from first on, as read from some input. That is malformed if they leave their lane.
func Run(in *wire.Reader, first ID, count int) Range {
	ids := Range{first, first + ID(count)}
	if ids.End < first || ids.End.Lane() != first.Lane() {
		in.Fail()
		return Range{}
	}
	return ids
}

// Len is the number of ids in the range.
func (r Range) Len() int { return int(r.End - r.First) }

// Set is a set of ids. It takes memory for each gap, not for each id. The zero Set is empty.
type Set struct {
	ranges []Range // ascending, neither empty nor touching
	count  int
}

// Len is the number of ids in the set.
func (s *Set) Len() int { return s.count }

// First is the lowest id of a set that is not empty.
func (s *Set) First() ID { return s.ranges[0].First }

// Ranges returns the set's contents in order, valid until it changes.
func (s *Set) Ranges() []Range { return s.ranges }

// Clone returns an independent copy.
func (s *Set) Clone() Set { return Set{slices.Clone(s.ranges), s.count} }

// Clear empties the set, and keeps its memory if that is small.
func (s *Set) Clear() {
	if s.ranges, s.count = s.ranges[:0], 0; cap(s.ranges) > 256 {
		s.ranges = nil
	}
}

// after returns the index of the first range that ends above id.
func (s *Set) after(id ID) int {
	if len(s.ranges) == 0 || s.ranges[0].End > id {
		return 0
	}
	return sort.Search(len(s.ranges), func(i int) bool { return s.ranges[i].End > id })
}

// Add puts a range into the set.
func (s *Set) Add(r Range) {
	if r.First >= r.End {
		return
	}
	if last := len(s.ranges) - 1; last >= 0 && s.ranges[last].End == r.First {
		s.ranges[last].End = r.End
		s.count += r.Len()
		return
	}
	from := s.after(r.First)
	if from > 0 && s.ranges[from-1].End == r.First {
		from--
	}
	to := from
	for ; to < len(s.ranges) && s.ranges[to].First <= r.End; to++ {
		s.count -= s.ranges[to].Len()
		r = Range{min(r.First, s.ranges[to].First), max(r.End, s.ranges[to].End)}
	}
	s.count += r.Len()
	s.ranges = slices.Replace(s.ranges, from, to, r)
}

// Remove takes a range out of the set.
func (s *Set) Remove(r Range) {
	from := s.after(r.First)
	if r.First >= r.End || from == len(s.ranges) {
		return
	}
	if hit := &s.ranges[from]; hit.First < r.First {
		end := hit.End
		hit.End = r.First
		s.count -= int(min(end, r.End) - r.First)
		if from++; end > r.End {
			s.ranges = slices.Insert(s.ranges, from, Range{r.End, end})
			return
		}
	}
	to := from
	for ; to < len(s.ranges) && s.ranges[to].End <= r.End; to++ {
		s.count -= s.ranges[to].Len()
	}
	if to < len(s.ranges) && s.ranges[to].First < r.End {
		s.count -= int(r.End - s.ranges[to].First)
		s.ranges[to].First = r.End
	}
	switch {
	case s.count == 0:
		s.Clear()
	case from == 0:
		s.ranges = s.ranges[to:] // queues shrink at the head: do not move the rest
	default:
		s.ranges = slices.Delete(s.ranges, from, to)
	}
}

// AddAll adds every id of other.
func (s *Set) AddAll(other *Set) {
	for _, r := range other.ranges {
		s.Add(r)
	}
}

// RemoveAll removes every id of other.
func (s *Set) RemoveAll(other *Set) {
	for _, r := range other.ranges {
		s.Remove(r)
	}
}

// Overlaps reports whether the set has any id of r.
func (s *Set) Overlaps(r Range) bool {
	i := s.after(r.First)
	return r.First < r.End && i < len(s.ranges) && s.ranges[i].First < r.End
}

// Within yields the parts of r that are in the set, which must not change meanwhile.
func (s *Set) Within(r Range) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for _, part := range s.ranges[s.after(r.First):] {
			if part = (Range{max(part.First, r.First), min(part.End, r.End)}); part.First >= part.End || !yield(part) {
				return
			}
		}
	}
}

// Common returns the ids of other that are in the set.
func (s *Set) Common(other *Set) Set {
	var common Set
	for _, r := range other.ranges {
		for part := range s.Within(r) {
			common.Add(part)
		}
	}
	return common
}

// CountWithin is the number of ids of r that are in the set.
func (s *Set) CountWithin(r Range) int {
	count := 0
	for part := range s.Within(r) {
		count += part.Len()
	}
	return count
}

// Append appends the encoded set.
func (s *Set) Append(out []byte) []byte {
	out = wire.AppendUint(out, len(s.ranges))
	var previous ID
	for _, r := range s.ranges {
		out = wire.AppendUint(out, r.First-previous, r.End-r.First)
		previous = r.End
	}
	return out
}

// Read replaces the set with an encoded one.
func (s *Set) Read(in *wire.Reader) {
	s.Clear()
	var previous ID
	for range in.Count() {
		first := previous + ID(in.Uint())
		end := first + ID(in.Int())
		if first < previous || end <= first || s.count+int(end-first) < 0 {
			in.Fail()
			return
		}
		s.Add(Range{first, end})
		previous = end
	}
}

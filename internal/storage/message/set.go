package message

import (
	"iter"
	"slices"
	"sort"

	"github.com/warrenmq/warren/internal/base/paged"
	"github.com/warrenmq/warren/internal/base/varint"
)

// ID names a message within its queue: a subqueue in the high 12 bits and a
// position in the rest. Positions are dense, so a backlog is one Range.
type ID uint64

// Subqueue is a first-in, first-out sequence within a queue. A plain queue has only subqueue 0.
type Subqueue uint16

const positionBits = 52

// Subqueue returns the subqueue that the message is in.
func (id ID) Subqueue() Subqueue { return Subqueue(id >> positionBits) }

// Start is the id of the subqueue's first message.
func (l Subqueue) Start() ID { return ID(l) << positionBits }

// Range is the ids from First up to, and without, End.
type Range struct {
	First ID `json:"first"`
	End   ID `json:"end"`
}

// One is the range of a single id.
func One(id ID) Range { return Range{id, id + 1} }

// Run is the range of count ids from first on, as read from some input. That is malformed if they leave their subqueue.
func Run(in *varint.Reader, first ID, count int) Range {
	ids := Range{first, first + ID(count)}
	if ids.End < first || ids.End.Subqueue() != first.Subqueue() {
		in.Fail()
		return Range{}
	}
	return ids
}

// Len is the number of ids in the range.
func (r Range) Len() int { return int(r.End - r.First) }

// Set is a set of ids. It takes memory for each gap, not for each id. The zero Set is empty.
type Set struct {
	ranges paged.List[Range] // ascending, neither empty nor touching
	count  int
}

// SetOf makes a set of some ranges.
func SetOf(ranges ...Range) (s Set) {
	for _, r := range ranges {
		s.Add(r)
	}
	return s
}

// Len is the number of ids in the set.
func (s *Set) Len() int { return s.count }

// Runs is the number of ranges that the set consists of.
func (s *Set) Runs() (count int) {
	for number := range s.ranges.Pages() {
		count += len(s.ranges.Page(number))
	}
	return count
}

// First is the lowest id of a set that is not empty.
func (s *Set) First() ID { return s.ranges.Page(0)[0].First }

// Ranges returns the set's contents in order, valid until it changes.
func (s *Set) Ranges() []Range { return s.ranges.Flat() }

// Clone returns an independent copy.
func (s *Set) Clone() Set { return Set{s.ranges.Clone(), s.count} }

// Clear empties the set, and keeps a little of its memory.
func (s *Set) Clear() {
	s.ranges.Clear()
	s.count = 0
}

// after returns the place of the first range that ends above id, or else the end of the last page.
func (s *Set) after(id ID) (number, index int) {
	if first := s.ranges.Page(0); len(first) == 0 || first[0].End > id {
		return 0, 0
	}
	number = s.ranges.Find(func(last *Range) bool { return last.End > id })
	page := s.ranges.Page(number)
	return number, sort.Search(len(page), func(i int) bool { return page[i].End > id })
}

// Add puts a range into the set.
func (s *Set) Add(r Range) {
	if r.First >= r.End {
		return
	}
	if page := s.ranges.Page(s.ranges.Pages() - 1); len(page) > 0 && page[len(page)-1].End == r.First {
		page[len(page)-1].End = r.End
		s.count += r.Len()
		return
	}
	for {
		number, from := s.after(max(r.First, 1) - 1)
		page, to := s.ranges.Page(number), from
		for ; to < len(page) && page[to].First <= r.End; to++ {
			s.count -= page[to].Len()
			r = Range{min(r.First, page[to].First), max(r.End, page[to].End)}
		}
		if to < len(page) || number+1 == s.ranges.Pages() || s.ranges.Page(number + 1)[0].First > r.End {
			s.count += r.Len()
			s.ranges.Put(number, slices.Replace(page, from, to, r))
			return
		}
		s.ranges.Put(number, page[:from]) // it goes on in the next page
	}
}

// Remove takes a range out of the set.
func (s *Set) Remove(r Range) {
	if page := s.ranges.Page(0); len(page) > 0 && page[0].First == r.First && r.First < r.End && r.End < page[0].End {
		page[0].First = r.End
		s.count -= r.Len()
		return
	}
	for more := r.First < r.End; more; {
		number, from := s.after(r.First)
		page := s.ranges.Page(number)
		if from == len(page) {
			return
		}
		more = page[len(page)-1].End < r.End
		if hit := &page[from]; hit.First < r.First {
			end := hit.End
			hit.End = r.First
			s.count -= int(min(end, r.End) - r.First)
			if from++; end > r.End {
				s.ranges.Put(number, slices.Insert(page, from, Range{r.End, end}))
				return
			}
		}
		to := from
		for ; to < len(page) && page[to].End <= r.End; to++ {
			s.count -= page[to].Len()
		}
		if to < len(page) && page[to].First < r.End {
			s.count -= int(r.End - page[to].First)
			page[to].First = r.End
		}
		if from == 0 && to < len(page) {
			s.ranges.Put(number, page[to:]) // queues shrink at the head: do not move the rest
		} else if to > from {
			s.ranges.Put(number, slices.Delete(page, from, to))
		}
	}
}

// AddAll adds every id of other.
func (s *Set) AddAll(other *Set) {
	for r := range other.ranges.All {
		s.Add(*r)
	}
}

// RemoveAll removes every id of other.
func (s *Set) RemoveAll(other *Set) {
	for r := range other.ranges.All {
		s.Remove(*r)
	}
}

// Overlaps reports whether the set has any id of r.
func (s *Set) Overlaps(r Range) bool {
	number, i := s.after(r.First)
	page := s.ranges.Page(number)
	return r.First < r.End && i < len(page) && page[i].First < r.End
}

// Within yields the parts of r that are in the set, which must not change meanwhile.
func (s *Set) Within(r Range) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for number, from := s.after(r.First); number < s.ranges.Pages(); number, from = number+1, 0 {
			for _, part := range s.ranges.Page(number)[from:] {
				if part = (Range{max(part.First, r.First), min(part.End, r.End)}); part.First >= part.End || !yield(part) {
					return
				}
			}
		}
	}
}

// Common returns the ids of other that are in the set.
func (s *Set) Common(other *Set) Set {
	var common Set
	for r := range other.ranges.All {
		for part := range s.Within(*r) {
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
	ranges := s.Ranges()
	out = varint.AppendUint(out, len(ranges))
	var previous ID
	for _, r := range ranges {
		out = varint.AppendUint(out, r.First-previous, r.End-r.First)
		previous = r.End
	}
	return out
}

// Read replaces the set with an encoded one.
func (s *Set) Read(in *varint.Reader) {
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

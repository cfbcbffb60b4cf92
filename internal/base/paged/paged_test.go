package paged

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestListBehavesLikeASortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var list, clone List[int]
		var plain, cloned []int
		find := func(value int) int { return list.Find(func(last *int) bool { return *last >= value }) }
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				value, count := rapid.IntRange(0, 50).Draw(t, "value"), rapid.IntRange(1, 3*maxPage).Draw(t, "count")
				insert := func(into []int) []int {
					at, _ := slices.BinarySearch(into, value)
					return slices.Insert(into, at, slices.Repeat([]int{value}, count)...)
				}
				number := find(value)
				list.Put(number, insert(list.Page(number)))
				plain = insert(plain)
			},
			"delete": func(t *rapid.T) {
				value := rapid.IntRange(0, 50).Draw(t, "value")
				equal := func(other int) bool { return other == value }
				for number := find(value); slices.Contains(list.Page(number), value); number = find(value) {
					list.Put(number, slices.DeleteFunc(list.Page(number), equal))
				}
				plain = slices.DeleteFunc(plain, equal)
			},
			"clone": func(*rapid.T) { clone, cloned = list.Clone(), slices.Clone(plain) },
			"clear": func(*rapid.T) {
				list.Clear()
				plain = nil
			},
			"": func(t *rapid.T) {
				var yielded []int
				for value := range list.All {
					yielded = append(yielded, *value)
				}
				if !slices.Equal(list.Flat(), plain) || !slices.Equal(yielded, plain) || !slices.Equal(clone.Flat(), cloned) {
					t.Fatalf("holds %v, yields %v, want %v", list.Flat(), yielded, plain)
				}
				for number := range list.Pages() {
					if length := len(list.Page(number)); length > maxPage || length == 0 && list.Pages() > 1 {
						t.Fatalf("page %d of %d has %d elements", number, list.Pages(), length)
					}
				}
			},
		})
	})
}

func TestAPageThatShrinksGivesUpItsMemory(t *testing.T) {
	for name, shrink := range map[string]func([]int) []int{
		"at its head": func(page []int) []int { return page[1:] },
		"at its tail": func(page []int) []int { return page[:len(page)-1] },
	} {
		var list List[int]
		list.Put(0, make([]int, 2*maxPage))
		full := list.Page(1)
		for len(list.Page(1)) > 1 {
			list.Put(1, shrink(list.Page(1)))
		}
		if list.Page(1)[0] = 1; slices.Contains(full, 1) || cap(list.Page(1)) > 2 {
			t.Errorf("%s: one element keeps the array of many", name)
		}
	}
}

// Package paged keeps a long, ordered list in pages, so that a change in its middle moves one page and not the whole.
package paged

import (
	"math/bits"
	"slices"
	"sort"
)

// maxPage is the most elements that a page keeps.
const maxPage = 256

// List has at least one page, and only a sole page may be empty. With one, it costs what a slice does. The zero List is empty.
type List[T any] struct {
	first []T
	rest  [][]T
}

// Pages is the number of pages.
func (l *List[T]) Pages() int { return 1 + len(l.rest) }

// Page returns a page. Its elements may be changed in place, and any other change ends with Put.
func (l *List[T]) Page(number int) []T {
	if number == 0 {
		return l.first
	}
	return l.rest[number-1]
}

// Find returns the first page whose last element has reached some point, or else the last page.
func (l *List[T]) Find(reached func(last *T) bool) int {
	return sort.Search(len(l.rest), func(number int) bool {
		page := l.Page(number)
		return reached(&page[len(page)-1])
	})
}

// Put replaces a page. An empty one goes and a long one is split, which renumbers those behind it.
func (l *List[T]) Put(number int, page []T) {
	switch {
	case len(page) > maxPage:
		l.rest = slices.Insert(l.rest, number, nil)
		l.Put(number+1, slices.Clone(page[len(page)/2:]))
		l.Put(number, slices.Clone(page[:len(page)/2]))
	case number == 0 && (len(page) > 0 || len(l.rest) == 0):
		l.first = page
	case len(page) > 0:
		if bits.Len(uint(len(page))) < bits.Len(uint(len(l.rest[number-1]))) {
			page = slices.Clone(page) // or a few elements would keep a full page's memory
		}
		l.rest[number-1] = page
	case number == 0:
		l.first, l.rest[0], l.rest = l.rest[0], nil, l.rest[1:]
	default:
		l.rest = slices.Delete(l.rest, number-1, number)
	}
}

// All yields the elements in order.
func (l *List[T]) All(yield func(*T) bool) {
	for number := range l.Pages() {
		page := l.Page(number)
		for i := range page {
			if !yield(&page[i]) {
				return
			}
		}
	}
}

// Flat returns the elements in one slice, which is valid until the list changes.
func (l *List[T]) Flat() []T {
	if len(l.rest) == 0 {
		return l.first
	}
	return slices.Concat(slices.Insert(slices.Clone(l.rest), 0, l.first)...)
}

// Clone returns an independent copy.
func (l *List[T]) Clone() List[T] {
	clone := List[T]{first: slices.Clone(l.first)}
	for _, page := range l.rest {
		clone.rest = append(clone.rest, slices.Clone(page))
	}
	return clone
}

// Clear empties the list, and keeps a page's memory.
func (l *List[T]) Clear() {
	clear(l.first)
	l.first, l.rest = l.first[:0], nil
}

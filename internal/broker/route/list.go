package route

import (
	"slices"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// maxSearched is the longest list that costs less to search than to index.
const maxSearched = 64

// A list is bindings in no order, of which any can go at a cost that does not grow with their number.
type list struct {
	all    []*catalog.Binding
	places map[*catalog.Binding]int
}

func (l *list) add(binding *catalog.Binding) {
	if l.places == nil && len(l.all) >= maxSearched {
		l.places = map[*catalog.Binding]int{}
		for place, each := range l.all {
			l.places[each] = place
		}
	}
	if l.places != nil {
		l.places[binding] = len(l.all)
	}
	l.all = append(l.all, binding)
}

// take removes a binding, and returns its place, which the last one has filled.
func (l *list) take(binding *catalog.Binding) int {
	place, indexed := l.places[binding]
	last := len(l.all) - 1
	if indexed {
		l.places[l.all[last]] = place
		delete(l.places, binding)
	} else {
		place = slices.Index(l.all, binding)
	}
	l.all[place] = l.all[last]
	l.all = slices.Delete(l.all, last, last+1)
	return place
}

// lists are bindings by a key. None is empty.
type lists[K comparable] map[K]list

func (l lists[K]) put(key K, binding *catalog.Binding) {
	bindings := l[key]
	bindings.add(binding)
	l[key] = bindings
}

func (l lists[K]) take(key K, binding *catalog.Binding) {
	bindings := l[key]
	bindings.take(binding)
	if l[key] = bindings; len(bindings.all) == 0 {
		delete(l, key)
	}
}

package broker

import "slices"

// A seat is a member's place in its roster.
type seat struct{ place int }

func (s *seat) position() *int { return &s.place }

type member interface {
	comparable
	position() *int
}

// A roster is a set that keeps the order of joining. Adding or removing a member costs the same however many there are.
type roster[T member] struct {
	// places are nil where a member has gone.
	places []T
	count  int
}

func (r *roster[T]) add(m T) {
	*m.position(), r.places, r.count = len(r.places), append(r.places, m), r.count+1
}

func (r *roster[T]) has(m T) bool {
	return *m.position() < len(r.places) && r.places[*m.position()] == m
}

// all yields the members, of which none may be removed meanwhile.
func (r *roster[T]) all(yield func(T) bool) {
	var gone T
	for _, m := range r.places {
		if m != gone && !yield(m) {
			return
		}
	}
}

// list is for those who may remove some.
func (r *roster[T]) list() []T { return slices.AppendSeq(make([]T, 0, r.count), r.all) }

func (r *roster[T]) remove(m T) {
	if !r.has(m) {
		return
	}
	var gone T
	if r.places[*m.position()], r.count = gone, r.count-1; r.count <= len(r.places)/2 {
		r.places = r.list()
		for place, kept := range r.places {
			*kept.position() = place
		}
	}
}

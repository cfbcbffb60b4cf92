package gateway

import "slices"

// A roster is a channel's consumers. Finding, adding or removing one costs the same however many there are.
type roster struct {
	// places are in order of subscription, as a queue's turns are: a shared prefetch that went round in
	// another order would starve some. They are nil where a consumer has gone.
	places []*consumer
	count  int
	// byTag and forReplies leave out those whose cancel is under way.
	byTag      map[string]*consumer
	forReplies *consumer
}

func (r *roster) add(c *consumer) {
	if r.byTag == nil {
		r.byTag = map[string]*consumer{}
	}
	c.place, r.places, r.byTag[c.tag] = len(r.places), append(r.places, c), c
	if r.count++; c.replyTo != nil {
		r.forReplies = c
	}
}

func (r *roster) has(c *consumer) bool { return c.place < len(r.places) && r.places[c.place] == c }

// all yields the consumers, of which none may be removed meanwhile.
func (r *roster) all(yield func(*consumer) bool) {
	for _, c := range r.places {
		if c != nil && !yield(c) {
			return
		}
	}
}

// freeTag lets a new consumer take the place of one that is on its way out.
func (r *roster) freeTag(c *consumer) {
	if r.byTag[c.tag] == c {
		delete(r.byTag, c.tag)
	}
	if r.forReplies == c {
		r.forReplies = nil
	}
}

func (r *roster) remove(c *consumer) {
	if !r.has(c) {
		return
	}
	r.freeTag(c)
	if r.places[c.place], r.count = nil, r.count-1; r.count <= len(r.places)/2 {
		r.places = slices.Collect(r.all)
		for place, kept := range r.places {
			kept.place = place
		}
	}
}

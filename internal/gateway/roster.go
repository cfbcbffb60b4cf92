package gateway

import "slices"

// A roster is a channel's consumers. Finding, adding or removing one costs the same however many there are.
type roster struct {
	// all are in no order, and include those whose cancel is under way.
	all []*consumer
	// byTag and forReplies leave those out.
	byTag      map[string]*consumer
	forReplies *consumer
}

func (r *roster) add(c *consumer) {
	if r.byTag == nil {
		r.byTag = map[string]*consumer{}
	}
	c.place, r.all, r.byTag[c.tag] = len(r.all), append(r.all, c), c
	if c.replyTo != nil {
		r.forReplies = c
	}
}

func (r *roster) has(c *consumer) bool { return c.place < len(r.all) && r.all[c.place] == c }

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
	last := len(r.all) - 1
	r.all[c.place], r.all[last].place = r.all[last], c.place
	r.all = slices.Delete(r.all, last, last+1)
}

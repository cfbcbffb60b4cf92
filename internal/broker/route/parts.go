package route

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A Spreader chooses the part for a message that has no key.
type Spreader interface {
	Spread(parts []ident.Queue) ident.Queue
}

// PartOf returns the index of a key's part. With more parts, a key either stays or goes to one of the new ones.
// Keys' order rests on every release giving the same result. The method is Lamping and Veach's jump consistent hash.
func PartOf(key []byte, parts int) int {
	const multiplier, scale = 2862933555777941757, 1 << 31
	state, part := mix(hashOf(key)), uint64(0)
	for next := uint64(0); next < uint64(parts); next = (part + 1) * scale / (state>>33 + 1) {
		part, state = next, state*multiplier+1
	}
	return int(part)
}

// RouteTo is Route for a message that goes to one queue whatever the bindings. ByName says that it came through the default exchange.
func (r *Router) RouteTo(queue ident.Queue, byName bool, m *Message) ident.Queue {
	r.search.begin(nil, nil, m)
	return r.choosePart(queue, byName, m)
}

// choosePart returns the queue itself unless it is partitioned. If the message has headers or sections, the search has begun with it.
func (r *Router) choosePart(queue ident.Queue, byName bool, m *Message) ident.Queue {
	p := r.catalog.Partitioning(queue)
	if p == nil {
		return queue
	}
	key := r.keyOf(p, byName, m)
	if len(key) > 0 {
		r.search.steps += lookupSteps + len(key)/keyBytesPerStep
		return p.Parts[PartOf(key, len(p.Parts))]
	} else if m.Spreader != nil {
		return m.Spreader.Spread(p.Parts)
	}
	return queue
}

func (r *Router) keyOf(p *catalog.Partitioning, byName bool, m *Message) []byte {
	if key := r.headerKey(p.Header, m); key != nil {
		return key
	} else if !byName && len(m.Key) > 0 {
		return m.Key
	}
	return r.headerKey(p.Duplicates, m)
}

func (r *Router) headerKey(name []byte, m *Message) []byte {
	if name == nil || len(m.Headers) == 0 && m.Sections == nil {
		return nil
	} else if value, set := r.search.header(name); set {
		return value.Canonical()
	}
	return nil
}

// Package route finds the queues that a message goes to. It keeps an index of
// each exchange's bindings, which follows the catalog change by change.
package route

import (
	"fmt"
	"iter"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// MaxSteps bounds the work on one message. With one key, each binding and exchange on its way takes a few steps.
// So it takes many keys times many wildcards or hashes to get there, or hundreds of thousands of bindings.
const MaxSteps = 2_000_000

// ErrTooCostly is for a message that takes more than MaxSteps.
var ErrTooCostly = fmt.Errorf("routing the message takes more than %d steps; give it fewer CC and BCC keys, or its exchanges fewer bindings", MaxSteps)

// Copies yields the routing keys that the CC and BCC headers add.
func Copies(headers field.Table) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for header, value := range headers.All() {
			if !message.AddsKeys(header) {
				continue
			}
			for element := range value.Elements() {
				if element.Kind == field.KindString && !yield(element.Data) {
					return
				}
			}
		}
	}
}

// Message is what routing looks at. Headers may have a BCC that Properties lack.
type Message struct {
	Key []byte
	// SoleKey leaves the keys in CC out.
	SoleKey    bool
	Headers    field.Table
	Properties []byte
	// Sections is nil unless the message is one of AMQP 1.0. Its Properties and Headers then lack those that only users name.
	Sections []byte
	// Without a Spreader, a message that has no key goes to a partitioned queue's first part.
	Spreader Spreader
}

// An index holds the bindings of one exchange.
type index interface {
	add(*catalog.Binding)
	remove(*catalog.Binding)
	// match tells a search of the bindings that its message matches. It leaves the index as it is.
	match(*search)
}

type name struct{ vhost, exchange string }

type source struct {
	index
	bindings int
}

// Router is the routing view of a catalog.
type Router struct {
	catalog *catalog.Catalog
	sources map[name]*source

	search search
	work   int
	// last spares a stream of messages to one queue their lookups, while the catalog stays at an index.
	last struct {
		queue *catalog.Queue
		vhost *catalog.Vhost
		at    catalog.Index
	}
}

// New makes the Router of a catalog whose every change it will be given.
func New(c *catalog.Catalog) *Router { return &Router{catalog: c, sources: map[name]*source{}} }

// Share returns a Router with the same index and scratch memory of its own, for a shard. Update is for only one of them.
func (r *Router) Share() *Router { return &Router{catalog: r.catalog, sources: r.sources} }

// Update follows the catalog.
func (r *Router) Update(changes []catalog.BindingChange) {
	// An index that loses all its bindings goes at once. The removals before checked leave some.
	for i, checked := 0, 0; i < len(changes); i++ {
		change := changes[i]
		key := name{change.Vhost, change.Source}
		if change.All {
			delete(r.sources, key)
			continue
		}
		s := r.sources[key]
		if s == nil {
			s = &source{index: newIndex(change.Type)}
			r.sources[key] = s
		}
		if change.Added {
			s.add(change.Binding)
			s.bindings++
			continue
		}
		if i >= checked {
			if checked = i + removals(changes[i:], key); checked-i == s.bindings {
				delete(r.sources, key)
				i = checked - 1
				continue
			}
		}
		s.remove(change.Binding)
		s.bindings--
	}
}

// removals counts the first changes that take bindings from one exchange.
func removals(changes []catalog.BindingChange, from name) (count int) {
	for count < len(changes) && !changes[count].Added && (name{changes[count].Vhost, changes[count].Source}) == from {
		count++
	}
	return count
}

func newIndex(kind catalog.ExchangeType) index {
	switch kind {
	case catalog.Fanout:
		return &fanout{}
	case catalog.Topic:
		return &topic{}
	case catalog.ConsistentHash:
		return &consistentHash{}
	case catalog.Headers:
		return newHeaders()
	default:
		return direct{lists[string]{}}
	}
}

// Route returns the queues that a message goes to, each once, in a slice that the next call reuses.
// Of a partitioned queue that is one part. A nil exchange is the default one. The only error is ErrTooCostly.
func (r *Router) Route(vhost *catalog.Vhost, exchange *catalog.Exchange, m *Message) ([]ident.Queue, error) {
	s := &r.search
	if exchange == nil && len(m.Headers) == 0 { // the commonest message needs none of the rest
		s.queues, r.work = s.queues[:0], r.work+1
		if last := &r.last; last.queue == nil || last.queue.Name != string(m.Key) || last.vhost != vhost || last.at != r.catalog.Index() {
			last.queue, last.vhost, last.at = named(vhost, m.Key), vhost, r.catalog.Index()
		}
		if r.last.queue != nil && m.Sections != nil && r.last.queue.Part != nil {
			s.begin(vhost, nil, m)
		}
		if r.last.queue != nil {
			s.queues = append(s.queues, r.choosePart(r.last.queue.ID, true, m))
		}
		return s.queues, nil
	}
	s.begin(vhost, exchange, m)
	for i := 0; i < len(s.exchanges.all) && !s.spent(); i++ {
		switch s.exchange = s.exchanges.all[i]; {
		case s.exchange == nil:
			s.matchNames()
		case s.exchange.Queue != 0 && s.delayed():
			s.addQueue(s.exchange.Queue)
		default:
			r.matchBindings(s)
		}
	}
	s.compact()
	for i := 0; i < len(s.queues) && !s.spent(); i++ {
		s.queues[i] = r.choosePart(s.queues[i], exchange == nil, m)
	}
	if r.work += s.steps; s.spent() {
		return nil, ErrTooCostly
	}
	return s.queues, nil
}

// Work is a running count of the steps that routing has taken, of some 10 to 50 ns each.
func (r *Router) Work() int { return r.work }

// Charge adds steps to Work that a caller has spent on a client's request.
func (r *Router) Charge(steps int) { r.work += steps }

func (r *Router) matchBindings(s *search) {
	s.matched = false
	s.steps += exchangeSteps
	if bindings := r.sources[name{s.exchange.Vhost, s.exchange.Name}]; bindings != nil {
		bindings.match(s)
	}
	if s.matched {
		return
	}
	s.scan(s.exchange.Arguments)
	if alternate, ok := s.exchange.Alternate(); ok {
		s.visit(string(alternate))
	}
}

// Package route finds the queues that a message goes to. It keeps an index of
// each exchange's bindings, which follows the catalog change by change.
package route

import (
	"math"
	"slices"
	"strconv"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/ident"
)

// DelayHeader has the milliseconds for which a delayed exchange holds a message back.
const DelayHeader = "x-delay"

// Delay reads DelayHeader. Some clients can send only a string or a float.
func Delay(headers amqp.Table) int64 {
	value, _ := headers.Get(DelayHeader)
	var delay float64
	switch number := value.Native().(type) {
	case int64:
		delay = float64(number)
	case float64:
		delay = math.Ceil(number)
	case string:
		whole, _ := strconv.ParseInt(number, 10, 64) // anything else is no delay
		delay = float64(whole)
	}
	return int64(min(max(delay, 0), catalog.MaxMilliseconds))
}

// Message is what routing looks at. Headers may have a BCC that Properties lack.
type Message struct {
	Key []byte
	// SoleKey leaves the keys in CC out.
	SoleKey    bool
	Headers    amqp.Table
	Properties []byte
}

// An index holds the bindings of one exchange.
type index interface {
	add(*catalog.Binding)
	remove(*catalog.Binding)
	// match adds where the bindings lead that a message matches, possibly more than once.
	match(found *destinations, key []byte, headers amqp.Table)
}

type destinations struct {
	queues    []ident.Queue
	exchanges []string
}

func (d *destinations) add(bindings ...*catalog.Binding) {
	for _, binding := range bindings {
		if binding.Queue != 0 {
			d.queues = append(d.queues, binding.Queue)
		} else {
			d.exchanges = append(d.exchanges, binding.Exchange)
		}
	}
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

	// Scratch for Route.
	destinations
	visited []*catalog.Exchange
	// seen is visited as a set, once that is too long to search.
	seen map[*catalog.Exchange]struct{}
	keys [][]byte
}

// New makes the Router of a catalog whose every change it will be given.
func New(c *catalog.Catalog) *Router { return &Router{catalog: c, sources: map[name]*source{}} }

// Update follows the catalog.
func (r *Router) Update(changes []catalog.BindingChange) {
	for _, change := range changes {
		key := name{change.Vhost, change.Source}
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
		s.remove(change.Binding)
		if s.bindings--; s.bindings == 0 {
			delete(r.sources, key)
		}
	}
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
		return &headers{}
	default:
		return direct{}
	}
}

// Route returns the queues that a message goes to, each once, in a slice that
// the next call reuses. A nil exchange is the default one.
func (r *Router) Route(vhost *catalog.Vhost, exchange *catalog.Exchange, m *Message) []ident.Queue {
	r.queues, r.keys = r.queues[:0], append(r.keys[:0], m.Key)
	if len(m.Headers) > 0 && !m.SoleKey {
		r.addKeys(m.Headers)
	}
	r.visited, r.seen = append(r.visited[:0], exchange), nil
	for i := 0; i < len(r.visited); i++ {
		switch exchange := r.visited[i]; {
		case exchange == nil:
			r.matchNames(vhost)
		case exchange.Queue != 0 && Delay(m.Headers) > 0:
			r.queues = append(r.queues, exchange.Queue)
		default:
			r.matchBindings(vhost, exchange, m)
		}
	}
	if len(r.queues) > 1 {
		slices.Sort(r.queues)
		r.queues = slices.Compact(r.queues)
	}
	return r.queues
}

func (r *Router) addKeys(headers amqp.Table) {
	for field, value := range headers.All() {
		if string(field) != "CC" && string(field) != "BCC" {
			continue
		}
		for element := range value.Elements() {
			if element.Kind == amqp.KindString {
				r.keys = append(r.keys, element.Data)
			}
		}
	}
}

func (r *Router) matchNames(vhost *catalog.Vhost) {
	for _, key := range r.keys {
		if queue := vhost.Queue(string(key)); queue != nil && queue.Delays == "" {
			r.queues = append(r.queues, queue.ID)
		}
	}
}

func (r *Router) matchBindings(vhost *catalog.Vhost, exchange *catalog.Exchange, m *Message) {
	before := len(r.queues)
	r.exchanges = r.exchanges[:0]
	if s := r.sources[name{exchange.Vhost, exchange.Name}]; s != nil {
		keys := r.keys
		if _, hashes := s.index.(*consistentHash); hashes {
			if part, instead := hashedPart(exchange, m); instead {
				keys = [][]byte{part}
			}
		}
		for _, key := range keys {
			s.match(&r.destinations, key, m.Headers)
		}
	}
	for _, name := range r.exchanges {
		r.visit(vhost, name)
	}
	if len(r.queues) == before && len(r.exchanges) == 0 {
		if alternate, ok := exchange.Alternate(); ok {
			r.visit(vhost, string(alternate))
		}
	}
}

func (r *Router) visit(vhost *catalog.Vhost, name string) {
	if exchange := vhost.Exchange(name); (exchange != nil || name == "") && !r.hasVisited(exchange) {
		r.visited = append(r.visited, exchange)
	}
}

func (r *Router) hasVisited(exchange *catalog.Exchange) bool {
	if len(r.visited) <= maxSearched {
		return slices.Contains(r.visited, exchange)
	}
	if r.seen == nil {
		r.seen = map[*catalog.Exchange]struct{}{}
	}
	for _, visited := range r.visited[len(r.seen):] {
		r.seen[visited] = struct{}{}
	}
	_, seen := r.seen[exchange]
	return seen
}

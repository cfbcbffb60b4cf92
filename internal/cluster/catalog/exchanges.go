package catalog

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/base/ident"
)

type destination struct {
	queue    ident.Queue
	exchange string
}

// bindingKey is a binding's identity within its vhost.
type bindingKey struct {
	source string
	destination
	key, arguments string
}

// A vhost finds a binding among those of its source. Most destinations have few, so their sets are kept small.
type (
	bindingsFrom map[bindingKey]*Binding
	bindingsTo   map[*Binding]struct{}
)

func (b *Binding) identity() bindingKey {
	return bindingKey{b.Source, destination{b.Queue, b.Exchange}, b.Key, string(b.Arguments)}
}

func compareBindings(a, b *Binding) int {
	switch {
	case a.Created != b.Created:
		return cmp.Compare(a.Created, b.Created)
	case a.Vhost != b.Vhost || a.Source != b.Source:
		return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(a.Source, b.Source))
	case a.Queue != b.Queue:
		return cmp.Compare(a.Queue, b.Queue)
	default:
		return cmp.Or(strings.Compare(a.Exchange, b.Exchange), strings.Compare(a.Key, b.Key), bytes.Compare(a.Arguments, b.Arguments))
	}
}

// sortBindings keeps each binding's age beside it, since most of a large sort would otherwise go on cache misses.
func sortBindings(bindings iter.Seq[*Binding], count int) (sorted []*Binding) {
	type aged struct {
		created Index
		*Binding
	}
	all := make([]aged, 0, count)
	for binding := range bindings {
		all = append(all, aged{binding.Created, binding})
	}
	slices.SortFunc(all, func(a, b aged) int {
		if a.created != b.created {
			return cmp.Compare(a.created, b.created)
		}
		return compareBindings(a.Binding, b.Binding)
	})
	sorted = slices.Grow(sorted, count)
	for _, each := range all {
		sorted = append(sorted, each.Binding)
	}
	return sorted
}

// Binding returns the record of an equal binding, or nil.
func (v *Vhost) Binding(binding *Binding) *Binding { return v.from[binding.Source][binding.identity()] }

// Bindings lists the vhost's bindings in no order.
func (v *Vhost) Bindings() (all []*Binding) {
	for _, set := range v.from {
		all = slices.AppendSeq(all, maps.Values(set))
	}
	return all
}

// BindingsFrom lists the bindings from an exchange, oldest first.
func (v *Vhost) BindingsFrom(source string) []*Binding {
	return sortBindings(maps.Values(v.from[source]), len(v.from[source]))
}

// BindingsTo lists the bindings to a queue or, if that is 0, to an exchange, oldest first.
func (v *Vhost) BindingsTo(queue ident.Queue, exchange string) []*Binding {
	to := v.to[destination{queue, exchange}]
	return sortBindings(maps.Keys(to), len(to))
}

func (c *Catalog) declareExchange(exchange Exchange) Outcome {
	vhost := c.vhosts[exchange.Vhost]
	if vhost == nil || vhost.exchanges[exchange.Name] != nil {
		return Outdated
	}
	if exchange.Created, exchange.Queue, exchange.Applied = c.index, 0, vhost.match(exchangeSubject(exchange.Name)); exchange.Type == Delayed {
		definition := Definition{
			Vhost: exchange.Vhost, Name: DelayPrefix + exchange.Name, Durable: true,
			Delays: exchange.Name, Factor: exchange.Factor, MinCopies: exchange.MinCopies,
		}
		if outcome := c.declareQueue(0, &DeclareQueue{Definition: definition}); outcome != Done {
			return outcome
		}
		exchange.Queue = c.lastQueue
	}
	vhost.exchanges[exchange.Name] = &exchange
	return Done
}

func (c *Catalog) deleteExchange(command *DeleteExchange) Outcome {
	vhost := c.vhosts[command.Vhost]
	if vhost == nil || vhost.exchanges[command.Name] == nil {
		return Done
	}
	if command.IfUnused && len(vhost.from[command.Name]) > 0 {
		return InUse
	}
	for key, binding := range vhost.from[command.Name] {
		remove(vhost.to, key.destination, binding)
	}
	if len(vhost.from[command.Name]) > 0 {
		c.changes.Bindings = append(c.changes.Bindings, allBindings(command.Vhost, command.Name))
	}
	delete(vhost.from, command.Name)
	if queue := c.queues[vhost.exchanges[command.Name].Queue]; queue != nil {
		c.removeQueue(queue, true)
	}
	delete(vhost.exchanges, command.Name)
	c.removeBindings(vhost.BindingsTo(0, command.Name)...)
	return Done
}

func (c *Catalog) bind(binding Binding) Outcome {
	vhost := c.vhosts[binding.Vhost]
	if vhost == nil || vhost.exchanges[binding.Source] == nil || !c.leadsSomewhere(&binding) {
		return Outdated
	}
	if vhost.Binding(&binding) == nil {
		binding.Created = c.index
		c.addBinding(&binding)
	}
	return Done
}

// leadsSomewhere reports whether a binding names one destination, which its vhost has.
func (c *Catalog) leadsSomewhere(binding *Binding) bool {
	if binding.Queue == 0 {
		return c.vhosts[binding.Vhost].exchanges[binding.Exchange] != nil
	}
	queue := c.queues[binding.Queue]
	return queue != nil && queue.Vhost == binding.Vhost && binding.Exchange == ""
}

func (c *Catalog) unbind(binding *Binding) Outcome {
	if vhost := c.vhosts[binding.Vhost]; vhost != nil && vhost.Binding(binding) != nil {
		c.removeBindings(vhost.Binding(binding))
	}
	return Done
}

func (c *Catalog) addBinding(binding *Binding) {
	vhost, key := c.vhosts[binding.Vhost], binding.identity()
	insert(vhost.from, key.source, key, binding)
	insert(vhost.to, key.destination, binding, struct{}{})
	c.changes.Bindings = append(c.changes.Bindings, BindingChange{Binding: binding, Type: vhost.exchanges[binding.Source].Matching(), Added: true})
}

func (c *Catalog) removeBinding(binding *Binding) {
	vhost, key := c.vhosts[binding.Vhost], binding.identity()
	remove(vhost.from, key.source, key)
	remove(vhost.to, key.destination, binding)
	c.changes.Bindings = append(c.changes.Bindings, BindingChange{Binding: binding, Type: vhost.exchanges[binding.Source].Matching()})
}

// removeBindings also deletes the auto-delete exchanges that lose their last binding.
func (c *Catalog) removeBindings(bindings ...*Binding) {
	for _, binding := range bindings {
		c.removeBinding(binding)
	}
	for _, binding := range bindings {
		if source := c.vhosts[binding.Vhost].exchanges[binding.Source]; source != nil && source.AutoDelete {
			c.deleteExchange(&DeleteExchange{Vhost: source.Vhost, Name: source.Name, IfUnused: true})
		}
	}
}

// insert and remove keep a map of maps, none of which is empty.
func insert[Inner ~map[K]V, Name, K comparable, V any](outer map[Name]Inner, name Name, key K, value V) {
	if outer[name] == nil {
		outer[name] = Inner{}
	}
	outer[name][key] = value
}

func remove[Inner ~map[K]V, Name, K comparable, V any](outer map[Name]Inner, name Name, key K) {
	inner := outer[name]
	if delete(inner, key); len(inner) == 0 {
		delete(outer, name)
	}
}

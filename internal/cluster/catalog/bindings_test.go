package catalog_test

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// An edge is what tells one binding from another.
type edge struct {
	source, exchange string
	queue            ident.Queue
	key, arguments   string
}

func edgeOf(b *catalog.Binding) edge {
	return edge{b.Source, b.Exchange, b.Queue, b.Key, string(b.Arguments)}
}

var (
	exchangeNames = []string{"x", "y", "z"}
	anyExchange   = rapid.SampledFrom(exchangeNames)
	anyArguments  = rapid.SampledFrom([]field.Table{nil, field.Table{}.With("k", field.Int(-1))})
	anyDefinition = rapid.Custom(func(t *rapid.T) *catalog.Exchange {
		return &catalog.Exchange{
			Vhost: vhost, Name: anyExchange.Draw(t, "name"), Type: rapid.SampledFrom([]catalog.ExchangeType{catalog.Direct, catalog.Topic}).Draw(t, "type"),
			AutoDelete: rapid.Bool().Draw(t, "auto-delete"), Internal: rapid.Bool().Draw(t, "internal"), Arguments: anyArguments.Draw(t, "arguments"),
		}
	})
	anyBinding = rapid.Custom(func(t *rapid.T) *catalog.Binding {
		b := &catalog.Binding{
			Vhost: vhost, Source: anyExchange.Draw(t, "source"), Queue: ident.Queue(rapid.IntRange(0, 3).Draw(t, "queue")),
			Key: rapid.SampledFrom([]string{"", "<é\x00>"}).Draw(t, "key"), Arguments: anyArguments.Draw(t, "arguments"),
		}
		if b.Queue == 0 {
			b.Exchange = anyExchange.Draw(t, "destination")
		}
		return b
	})
)

// bindingsMachine holds a catalog against plain maps.
type bindingsMachine struct {
	cluster
	exchanges map[string]*catalog.Exchange
	queues    map[ident.Queue]bool
	edges     map[edge]catalog.ExchangeType
	// followed is what a reader of the changes believes.
	followed map[edge]catalog.ExchangeType
	tried    []*catalog.Binding
}

func (m *bindingsMachine) used(name string) bool {
	for e := range m.edges {
		if e.source == name {
			return true
		}
	}
	return false
}

// cut removes bindings, and the auto-delete exchanges that they were the last of.
func (m *bindingsMachine) cut(matches func(edge) bool) {
	for e := range m.edges {
		if !matches(e) {
			continue
		}
		delete(m.edges, e)
		if source := m.exchanges[e.source]; source != nil && source.AutoDelete && !m.used(e.source) {
			m.drop(e.source)
		}
	}
}

func (m *bindingsMachine) drop(name string) {
	delete(m.exchanges, name)
	m.cut(func(e edge) bool { return e.source == name || e.exchange == name })
}

func (m *bindingsMachine) declare(t *rapid.T) {
	exchange, want := anyDefinition.Draw(t, "exchange"), catalog.Outdated
	if m.exchanges[exchange.Name] == nil {
		m.exchanges[exchange.Name], want = exchange, catalog.Done
	}
	m.expect(want, catalog.Command{DeclareExchange: exchange})
}

func (m *bindingsMachine) deleteExchange(t *rapid.T) {
	command, want := &catalog.DeleteExchange{Vhost: vhost, Name: anyExchange.Draw(t, "name"), IfUnused: rapid.Bool().Draw(t, "if unused")}, catalog.InUse
	if !command.IfUnused || !m.used(command.Name) {
		m.drop(command.Name)
		want = catalog.Done
	}
	m.expect(want, catalog.Command{DeleteExchange: command})
}

func (m *bindingsMachine) bind(t *rapid.T) {
	for _, b := range rapid.SliceOfN(anyBinding, 1, 4).Draw(t, "bindings") {
		want := catalog.Outdated
		if source := m.exchanges[b.Source]; source != nil && (m.queues[b.Queue] || m.exchanges[b.Exchange] != nil) {
			m.edges[edgeOf(b)], want = source.Type, catalog.Done
		}
		m.expect(want, catalog.Command{Bind: b})
		m.tried = append(m.tried, b)
	}
}

func (m *bindingsMachine) unbind(t *rapid.T) {
	b := rapid.SampledFrom(m.tried).Draw(t, "binding")
	m.cut(func(e edge) bool { return e == edgeOf(b) })
	m.expect(catalog.Done, catalog.Command{Unbind: b})
}

func (m *bindingsMachine) deleteQueue(t *rapid.T) {
	id := ident.Queue(rapid.IntRange(2, 3).Draw(t, "queue"))
	delete(m.queues, id)
	m.cut(func(e edge) bool { return e.queue == id })
	m.expect(catalog.Done, catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: id}})
}

func (m *bindingsMachine) check(t *rapid.T) {
	for _, name := range exchangeNames {
		got, want := m.Vhost(vhost).Exchange(name), m.exchanges[name]
		if (got == nil) != (want == nil) || got != nil && (got.Type != want.Type || got.AutoDelete != want.AutoDelete) {
			t.Fatalf("exchange %s is %+v, want %+v", name, got, want)
		}
	}
	for _, b := range m.tried {
		if _, want := m.edges[edgeOf(b)]; (m.Vhost(vhost).Binding(b) != nil) != want {
			t.Fatalf("binding %+v: want it present: %v", b, want)
		}
	}
	followBindings(t, m.followed, m.TakeChanges())
	if !maps.Equal(m.followed, m.edges) {
		t.Fatalf("the changes add up to %v, want %v", m.followed, m.edges)
	}
}

// followBindings is as strict as the router, which cannot add a binding twice or remove one that it lacks.
func followBindings(t *rapid.T, edges map[edge]catalog.ExchangeType, changes catalog.Changes) {
	for _, change := range changes.Bindings {
		e := edgeOf(change.Binding)
		switch kind, present := edges[e]; {
		case change.All:
			maps.DeleteFunc(edges, func(other edge, _ catalog.ExchangeType) bool { return other.source == e.source })
		case change.Added && !present:
			edges[e] = change.Type
		case !change.Added && kind == change.Type:
			delete(edges, e)
		default:
			t.Fatalf("the change of %+v (%s, added %v) does not fit %v", e, change.Type, change.Added, edges)
		}
	}
}

func TestExchangesAndBindingsBehaveLikePlainMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &bindingsMachine{
			cluster: newCluster(t), exchanges: map[string]*catalog.Exchange{}, queues: map[ident.Queue]bool{1: true, 2: true, 3: true},
			edges: map[edge]catalog.ExchangeType{}, followed: map[edge]catalog.ExchangeType{},
		}
		for _, name := range []string{"a", "b", "c"} {
			m.expect(catalog.Done, declareQueue(name, catalog.Connection{}))
			m.declare(t)
		}
		m.bind(t)
		t.Repeat(map[string]func(*rapid.T){
			"declare": m.declare, "delete exchange": m.deleteExchange, "bind": m.bind, "unbind": m.unbind, "delete queue": m.deleteQueue, "": m.check,
		})
	})
}

func TestAutoDeleteRunsUpAChainOfExchanges(t *testing.T) {
	c := newCluster(t)
	c.expect(catalog.Done, declareQueue("q", catalog.Connection{}))
	before := 1 + c.Vhost(vhost).ExchangeCount()
	for _, b := range []catalog.Binding{{Source: "z", Queue: 1}, {Source: "y", Exchange: "z"}, {Source: "x", Exchange: "y"}} {
		b.Vhost = vhost
		c.expect(catalog.Done, catalog.Command{DeclareExchange: &catalog.Exchange{Vhost: vhost, Name: b.Source, Type: catalog.Fanout, AutoDelete: true}})
		c.expect(catalog.Done, catalog.Command{Bind: &b})
	}
	c.expect(catalog.Done, catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: 1}})
	if left := 1 + c.Vhost(vhost).ExchangeCount() - before; left != 0 {
		t.Errorf("%d of the three exchanges are left", left)
	}
}

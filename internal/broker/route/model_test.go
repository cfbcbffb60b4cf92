package route

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func naiveTopic(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naiveTopic(pattern[1:], key) || len(key) > 0 && naiveTopic(pattern, key[1:])
	default:
		return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naiveTopic(pattern[1:], key[1:])
	}
}

func naiveHeaders(wanted, fields map[string]any) bool {
	mode, compared, matched := wanted["x-match"], 0, 0
	for name, want := range wanted {
		if name == "x-match" || strings.HasPrefix(name, "x-") && mode != "all-with-x" && mode != "any-with-x" {
			continue
		}
		compared++
		if value, present := fields[name]; present && (want == nil || want == value) {
			matched++
		}
	}
	if mode == "any" || mode == "any-with-x" {
		return matched > 0
	}
	return matched == compared
}

func naiveMatch(kind catalog.ExchangeType, binding *catalog.Binding, key string, headers field.Table) bool {
	split := func(text string) []string {
		if text == "" {
			return nil
		}
		return strings.Split(text, ".")
	}
	switch kind {
	case catalog.Direct:
		return binding.Key == key
	case catalog.Topic:
		return naiveTopic(split(binding.Key), split(key))
	case catalog.Headers:
		return naiveHeaders(binding.Arguments.Map(), headers.Map())
	default:
		return true
	}
}

// naiveRoute searches the catalog's records, and keeps no index.
func naiveRoute(state *catalog.Snapshot, start string, keys []string, headers field.Table) []ident.Queue {
	queues, seen := map[ident.Queue]bool{}, map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		for _, queue := range state.Queues {
			if name == "" && slices.Contains(keys, queue.Name) {
				queues[queue.ID] = true
			}
		}
		i := slices.IndexFunc(state.Exchanges, func(e *catalog.Exchange) bool { return e.Name == name })
		if i < 0 || seen[name] {
			return
		}
		seen[name] = true
		exchange, matched := state.Exchanges[i], false
		for _, b := range state.Bindings {
			if b.Source != name || !slices.ContainsFunc(keys, func(key string) bool { return naiveMatch(exchange.Type, b, key, headers) }) {
				continue
			}
			if matched = true; b.Queue != 0 {
				queues[b.Queue] = true
			} else {
				visit(b.Exchange)
			}
		}
		if other, set := exchange.Arguments.Map()["alternate-exchange"].(string); set && !matched {
			visit(other)
		}
	}
	visit(start)
	return slices.Sorted(maps.Keys(queues))
}

var (
	anyExchange = rapid.SampledFrom([]string{"x", "y", "z"})
	anyKey      = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "#", "*", "b", ""}), 0, 4), func(words []string) string { return strings.Join(words, ".") })
	anyValue    = rapid.SampledFrom([]field.Value{field.Int(1), {Kind: field.KindInt8, Data: []byte{1}}, field.String("1"), field.Int(2), {Kind: field.KindVoid}})
	anyFields   = rapid.Custom(func(t *rapid.T) (fields field.Table) {
		for _, name := range []string{"p", "q", "x-r"} {
			if rapid.Bool().Draw(t, name) {
				fields = fields.With(name, anyValue.Draw(t, "value"))
			}
		}
		return fields
	})
)

type routingMachine struct {
	*topology
	kinds []catalog.ExchangeType
	saved [][]byte
}

func (m *routingMachine) declareExchange(t *rapid.T, name string) {
	exchange := &catalog.Exchange{Vhost: vhost, Name: name, Type: rapid.SampledFrom(m.kinds).Draw(t, "type"), AutoDelete: rapid.Bool().Draw(t, "auto-delete")}
	if rapid.Bool().Draw(t, "has alternate") {
		exchange.Arguments = alternate(rapid.SampledFrom([]string{"x", "y", "z", ""}).Draw(t, "alternate"))
	}
	m.apply(catalog.Command{DeclareExchange: exchange})
}

// state is sorted, so that a seed always draws the same records from it.
func (m *routingMachine) state() *catalog.Snapshot {
	state := m.catalog.Snapshot()
	state.Encode()
	return state
}

func (m *routingMachine) bindSome(t *rapid.T) {
	for range rapid.IntRange(1, 4).Draw(t, "bindings") {
		binding := catalog.Binding{Source: anyExchange.Draw(t, "source"), Key: anyKey.Draw(t, "key"), Arguments: anyFields.Draw(t, "arguments")}
		if mode := rapid.SampledFrom([]string{"", "all", "any", "all-with-x", "any-with-x"}).Draw(t, "mode"); mode != "" {
			binding.Arguments = binding.Arguments.With(Match, field.String(mode)).Sorted()
		}
		queues := m.catalog.Queues()
		if i := rapid.IntRange(0, len(queues)).Draw(t, "destination"); i < len(queues) {
			binding.Queue = queues[i].ID
		} else {
			binding.Exchange = anyExchange.Draw(t, "exchange")
		}
		m.bind(binding)
	}
}

func (m *routingMachine) unbind(t *rapid.T) {
	bindings := m.state().Bindings
	if len(bindings) == 0 {
		t.Skip("nothing is bound")
	}
	binding := *rapid.SampledFrom(bindings).Draw(t, "binding")
	m.apply(catalog.Command{Unbind: &binding})
}

// replaceExchange may give an old name a new type.
func (m *routingMachine) replaceExchange(t *rapid.T) {
	name := anyExchange.Draw(t, "name")
	m.apply(catalog.Command{DeleteExchange: &catalog.DeleteExchange{Vhost: vhost, Name: name, IfUnused: rapid.Bool().Draw(t, "if unused")}})
	m.declareExchange(t, name)
}

func (m *routingMachine) replaceQueue(t *rapid.T) {
	queue := rapid.SampledFrom(m.catalog.Queues()).Draw(t, "queue")
	m.apply(catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: queue.ID}})
	m.declareQueue(queue.Name)
}

// restore jumps to this state or an earlier one, whose records are all new to the router.
func (m *routingMachine) restore(t *rapid.T) {
	m.saved = append(m.saved, m.catalog.Snapshot().Encode())
	state, err := catalog.Decode[catalog.Snapshot](m.saved[len(m.saved)-1-rapid.IntRange(0, len(m.saved)-1).Draw(t, "age")])
	if err != nil {
		t.Fatal(err)
	}
	m.catalog.Restore(state)
}

func (m *routingMachine) publish(t *rapid.T) {
	state := m.catalog.Snapshot()
	for range 4 {
		keys, headers := rapid.SliceOfN(anyKey, 1, 3).Draw(t, "keys"), anyFields.Draw(t, "headers")
		for i, key := range keys[1:] {
			headers = headers.With([]string{"CC", "BCC"}[i], array(field.String(key)))
		}
		for _, name := range []string{"", "x", "y", "z"} {
			if name != "" && m.catalog.Vhost(vhost).Exchange(name) == nil {
				continue
			}
			if got, want := m.route(name, keys[0], headers), naiveRoute(state, name, keys, headers); !slices.Equal(got, want) {
				t.Fatalf("exchange %q: got queues %v, want %v in %s", name, got, want, state.Encode())
			}
		}
	}
}

func TestRoutingAgreesWithANaiveSearch(t *testing.T) {
	for name, kinds := range map[string][]catalog.ExchangeType{
		"direct": {catalog.Direct}, "fanout": {catalog.Fanout}, "topic": {catalog.Topic}, "headers": {catalog.Headers},
		"mixed": {catalog.Direct, catalog.Fanout, catalog.Topic, catalog.Headers},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			m := &routingMachine{topology: newTopology(), kinds: kinds}
			for _, name := range []string{"x", "y", "z"} {
				m.declareExchange(t, name)
			}
			t.Repeat(map[string]func(*rapid.T){
				"bind": m.bindSome, "unbind": m.unbind, "replace exchange": m.replaceExchange, "replace queue": m.replaceQueue,
				"restore": m.restore, "publish": m.publish,
			})
			m.publish(t)

			for _, binding := range m.state().Bindings {
				m.apply(catalog.Command{Unbind: binding})
			}
			if m.publish(t); len(m.router.sources) != 0 {
				t.Fatalf("%d indexes outlive their bindings", len(m.router.sources))
			}
		}))
	}
}

func TestIndexesShrinkAsBindingsGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		trie, byKey := &topic{}, newIndex(catalog.Direct).(direct)
		var bindings []*catalog.Binding
		for i, key := range rapid.SliceOfN(anyKey, 1, 10).Draw(t, "keys") {
			bindings = append(bindings, &catalog.Binding{Key: key})
			trie.add(bindings[i])
			byKey.add(bindings[i])
		}
		for _, binding := range rapid.Permutation(bindings).Draw(t, "order") {
			trie.remove(binding)
			byKey.remove(binding)
		}
		if root := trie.root; !root.empty() || len(byKey.lists) > 0 {
			t.Fatalf("left over: %+v and %v", root, byKey)
		}
	})
}

package route

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const vhost = catalog.DefaultVhost

// A topology is a real catalog and its router. Queues 1 to 4 are named a to d.
type topology struct {
	catalog *catalog.Catalog
	router  *Router
}

func newTopology() *topology {
	c := catalog.New()
	p := &topology{c, New(c)}
	c.Restore(catalog.Found(catalog.Member{ID: 1, Name: "n1"}, catalog.DefaultVhost))
	p.apply(catalog.Command{Register: &catalog.Register{Token: 1}})
	for _, name := range []string{"a", "b", "c", "d"} {
		p.declareQueue(name)
	}
	return p
}

func (p *topology) apply(command catalog.Command) {
	p.catalog.Apply(p.catalog.Index()+1, &catalog.Batch{Node: 1, Commands: []catalog.Command{command}}, func(uint64, catalog.Outcome) {})
}

func (p *topology) declareQueue(name string) {
	p.apply(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: catalog.Definition{Vhost: vhost, Name: name}}})
}

func (p *topology) declare(name string, kind catalog.ExchangeType, arguments field.Table) {
	p.apply(catalog.Command{DeclareExchange: &catalog.Exchange{Vhost: vhost, Name: name, Type: kind, Arguments: arguments}})
}

func (p *topology) bind(bindings ...catalog.Binding) {
	for _, binding := range bindings {
		binding.Vhost = vhost
		p.apply(catalog.Command{Bind: &binding})
	}
}

// try first hands over the changes so far, so the router gets them in batches as in a node.
func (p *topology) try(exchange, key string, headers field.Table) ([]ident.Queue, error) {
	p.router.Update(p.catalog.TakeChanges().Bindings)
	v := p.catalog.Vhost(vhost)
	return p.router.Route(v, v.Exchange(exchange), &Message{Key: []byte(key), Headers: headers})
}

func (p *topology) route(exchange, key string, headers field.Table) []ident.Queue {
	queues, err := p.try(exchange, key, headers)
	if err != nil {
		panic(err)
	}
	return queues
}

func (p *topology) expect(t *testing.T, exchange, key string, headers field.Table, want ...ident.Queue) {
	t.Helper()
	if got := p.route(exchange, key, headers); !slices.Equal(got, want) {
		t.Errorf("exchange %q, key %q, headers %v: got queues %v, want %v", exchange, key, headers.Map(), got, want)
	}
}

func alternate(name string) field.Table {
	return field.Table{}.With(catalog.AlternateExchange, field.String(name))
}

func array(values ...field.Value) field.Value {
	list := field.Value{Kind: field.KindArray}
	for _, value := range values {
		list.Data = append(list.Data, field.Table{}.With("", value)[1:]...) // a field without its name
	}
	return list
}

func TestTopicPatterns(t *testing.T) {
	for pattern, keys := range map[string]struct{ match, miss []string }{
		"":      {[]string{""}, []string{"a", "."}},
		"#":     {[]string{"", "a", "a.b", "."}, nil},
		"*":     {[]string{"a", "#", "*"}, []string{"", "a.b", "."}},
		"a.*":   {[]string{"a.b", "a."}, []string{"a", "a.b.c"}},
		"a.#.b": {[]string{"a.b", "a.x.y.b", "a.b.b"}, []string{"a", "a.b.c"}},
		"a*.b#": {[]string{"a*.b#"}, []string{"ab.b", "a.b"}},
		"a":     {[]string{"a"}, []string{"*", "#", "A", "a."}},
	} {
		t.Run(pattern, func(t *testing.T) {
			p := newTopology()
			p.bind(catalog.Binding{Source: "amq.topic", Queue: 1, Key: pattern})
			for _, key := range keys.match {
				p.expect(t, "amq.topic", key, nil, 1)
			}
			for _, key := range keys.miss {
				p.expect(t, "amq.topic", key, nil)
			}
		})
	}
}

// A matcher that backtracks would never finish this.
func TestAPatternOfManyHashes(t *testing.T) {
	p := newTopology()
	p.bind(
		catalog.Binding{Source: "amq.topic", Queue: 1, Key: strings.Repeat("#.", 127) + "b"},
		catalog.Binding{Source: "amq.topic", Queue: 2, Key: strings.Repeat("#.a.", 63) + "b"},
	)
	p.expect(t, "amq.topic", strings.Repeat("a.", 127)+"c", nil)
	p.expect(t, "amq.topic", strings.Repeat("a.", 127)+"b", nil, 1, 2)
	p.expect(t, "amq.topic", strings.Repeat("a.", 62)+"b", nil, 1)
}

func TestWildcardsFindEveryPlaceInTheLongestKey(t *testing.T) {
	p := newTopology()
	for i, pattern := range []string{"#.a.*.b.#", "#.b", "#.a.#.a.#", "*.#.a.*.*"} {
		p.bind(catalog.Binding{Source: "amq.topic", Queue: ident.Queue(i + 1), Key: pattern})
	}
	for place := range maxWords - 2 {
		words, want := make([]string, maxWords), []ident.Queue{1}
		if words[place], words[place+2] = "a", "b"; place+2 == maxWords-1 {
			want = append(want, 2, 4)
		}
		p.expect(t, "amq.topic", strings.Join(words, "."), nil, want...)
	}
}

func TestHeadersCompareValuesNotEncodings(t *testing.T) {
	float := func(data ...byte) field.Value { return field.Value{Kind: field.KindFloat, Data: data} }
	double := func(top ...byte) field.Value {
		return field.Value{Kind: field.KindDouble, Data: append(top, 0, 0, 0, 0, 0, 0)}
	}
	p := newTopology()
	for i, value := range []field.Value{double(0x40, 0), double(0, 0), field.String("a")} {
		p.bind(catalog.Binding{Source: "amq.headers", Queue: ident.Queue(i + 1), Arguments: field.Table{}.With("h", value)})
	}
	p.bind(catalog.Binding{Source: "amq.headers", Queue: 4, Arguments: numberedFields(maxTerms+1).With(Match, field.String("any"))})
	p.expect(t, "amq.headers", "", field.Table{}.With("h", float(0x40, 0, 0, 0)), 1)
	p.expect(t, "amq.headers", "", field.Table{}.With("h", float(0x80, 0, 0, 0)), 2)
	p.expect(t, "amq.headers", "", field.Table{}.With("h", field.Value{Kind: field.KindBytes, Data: []byte("a")}), 3)
	p.expect(t, "amq.headers", "", field.Table{}.With("h", float(0xC0, 0, 0, 0)))
	p.expect(t, "amq.headers", "", field.Table{}.With("h", field.Int(2)).With("h", field.String("a")))
	p.expect(t, "amq.headers", "", field.Table{}.With("9", field.Bool(true)), 4)
}

func TestACycleOfExchangesReachesEachQueueOnce(t *testing.T) {
	p := newTopology()
	for _, name := range []string{"x", "y", "z"} {
		p.declare(name, catalog.Fanout, nil)
	}
	p.bind(
		catalog.Binding{Source: "x", Exchange: "x"}, catalog.Binding{Source: "x", Exchange: "y"},
		catalog.Binding{Source: "y", Exchange: "z"}, catalog.Binding{Source: "z", Exchange: "x"},
		catalog.Binding{Source: "x", Queue: 1}, catalog.Binding{Source: "y", Queue: 1}, catalog.Binding{Source: "z", Queue: 2},
	)
	for _, name := range []string{"x", "y", "z"} {
		p.expect(t, name, "", nil, 1, 2)
	}
}

func TestALongCycleOfExchangesIsFollowedOnce(t *testing.T) {
	const length = 3 * maxSearched
	p := newTopology()
	for i := range length {
		p.declare(strconv.Itoa(i), catalog.Fanout, nil)
	}
	for i := range length {
		p.bind(catalog.Binding{Source: strconv.Itoa(i), Exchange: strconv.Itoa((i + 1) % length)}, catalog.Binding{Source: strconv.Itoa(i), Exchange: strconv.Itoa(i / 2)})
	}
	p.bind(catalog.Binding{Source: strconv.Itoa(length - 1), Queue: 1})
	for range 2 {
		if p.expect(t, "0", "", nil, 1); len(p.router.search.exchanges.all) != length {
			t.Errorf("%d exchanges were visited, want %d", len(p.router.search.exchanges.all), length)
		}
	}
}

func TestAlternateExchangesTakeWhatMatchedNoBinding(t *testing.T) {
	p := newTopology()
	p.declare("first", catalog.Direct, alternate("second"))
	p.declare("second", catalog.Direct, alternate("first"))
	p.declare("to-missing", catalog.Direct, alternate("missing"))
	p.declare("to-default", catalog.Direct, alternate(""))
	p.bind(
		catalog.Binding{Source: "first", Queue: 1, Key: "both"}, catalog.Binding{Source: "second", Queue: 2, Key: "both"},
		catalog.Binding{Source: "second", Queue: 3, Key: "late"},
		catalog.Binding{Source: "first", Exchange: "amq.fanout", Key: "dead end"}, catalog.Binding{Source: "second", Queue: 4, Key: "dead end"},
	)
	p.expect(t, "first", "both", nil, 1)
	p.expect(t, "first", "late", nil, 3)
	p.expect(t, "first", "neither", nil)
	p.expect(t, "first", "dead end", nil)
	p.expect(t, "to-missing", "d", nil)
	p.expect(t, "to-default", "d", nil, 4)
}

func TestCCAndBCCAddRoutingKeys(t *testing.T) {
	p := newTopology()
	for i, key := range []string{"a", "b", "c", "d"} {
		p.bind(catalog.Binding{Source: "amq.direct", Queue: ident.Queue(i + 1), Key: key}, catalog.Binding{Source: "amq.topic", Queue: ident.Queue(i + 1), Key: key + ".#"})
	}
	// Neither the bytes nor the lower-case header count.
	headers := field.Table{}.With("CC", array(field.String("a"), field.Value{Kind: field.KindBytes, Data: []byte("d")}, field.String("b"))).
		With("cc", array(field.String("d"))).With("BCC", array(field.String("c")))
	for _, exchange := range []string{"", "amq.direct", "amq.topic"} {
		p.expect(t, exchange, "a", headers, 1, 2, 3)
		p.expect(t, exchange, "d", nil, 4)
	}
}

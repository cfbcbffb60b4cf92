package route

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func copies(count int, key func(int) string) field.Table {
	keys := make([]field.Value, count)
	for i := range keys {
		keys[i] = field.String(key(i))
	}
	return field.Table{}.With("CC", field.Array(keys...))
}

func numberedFields(count int) (fields field.Table) {
	for i := range count {
		fields = fields.With(strconv.Itoa(i), field.Bool(true))
	}
	return fields
}

// bindMany binds queue 1 to x.
func (p *topology) bindMany(kind catalog.ExchangeType, count int, binding func(int) (string, field.Table)) {
	p.declare("x", kind, nil)
	for i := range count {
		key, arguments := binding(i)
		p.bind(catalog.Binding{Source: "x", Queue: 1, Key: key, Arguments: arguments})
	}
}

// chain leads from x to queue 1.
func (p *topology) chain(kind catalog.ExchangeType, arguments field.Table, link catalog.Binding) {
	link.Queue = 1
	for i := 1999; i >= 0; i-- {
		if link.Source = fmt.Sprint("x", i); i == 0 {
			link.Source = "x"
		}
		p.declare(link.Source, kind, arguments)
		p.bind(link)
		link.Queue, link.Exchange = 0, link.Source
	}
}

func numberedKey(i int) (string, field.Table) { return strconv.Itoa(i), nil }

func wildcards(i int) (string, field.Table) { return fmt.Sprintf("#.%d.#.%d.#", i/60, i%60), nil }

func sixtyWords() string {
	var words []string
	for i := range 60 {
		words = append(words, strconv.Itoa(i))
	}
	return strings.Join(words, ".")
}

// In each, the message has thousands of something and so has the topology. Without steps, it is refused.
var products = []struct {
	name    string
	build   func(*topology)
	key     string
	headers field.Table
	steps   int
}{
	{"equal keys to a fanout", func(p *topology) { p.bindMany(catalog.Fanout, 3000, numberedKey) }, "", copies(26_000, func(int) string { return "" }), 300_000},
	{"equal keys to one key's bindings", func(p *topology) {
		p.bindMany(catalog.Direct, 3000, func(i int) (string, field.Table) { return "", field.Table{}.With("n", field.Int(int64(i))) })
	}, "", copies(26_000, func(int) string { return "" }), 300_000},
	{"keys to one pattern's bindings", func(p *topology) {
		p.bindMany(catalog.Topic, 3000, func(i int) (string, field.Table) { return "#", field.Table{}.With("n", field.Int(int64(i))) })
	}, "", copies(13_000, strconv.Itoa), 300_000},
	{"keys through direct exchanges", func(p *topology) { p.chain(catalog.Direct, nil, catalog.Binding{Key: "7"}) }, "", copies(13_000, strconv.Itoa), 200_000},
	{"headers through headers exchanges", func(p *topology) {
		p.chain(catalog.Headers, nil, catalog.Binding{Arguments: field.Table{}.With("9999", field.Bool(true))})
	}, "", numberedFields(15_000), 700_000},
	{"headers through delayed exchanges", func(p *topology) {
		p.chain(catalog.Delayed, field.Table{}.With(catalog.DelayedType, field.String("fanout")), catalog.Binding{})
	}, "", numberedFields(15_000), 100_000},
	{"headers through hashing exchanges", func(p *topology) {
		p.chain(catalog.ConsistentHash, field.Table{}.With(HashHeader, field.String("9999")), catalog.Binding{Key: "1"})
	}, "", numberedFields(15_000), 400_000},
	{"headers to a binding with as many", func(p *topology) {
		p.bindMany(catalog.Headers, 1, func(int) (string, field.Table) { return "", numberedFields(15_000) })
	}, "", numberedFields(15_000), 700_000},
	{"two headers to many bindings", func(p *topology) {
		p.bindMany(catalog.Headers, 10_000, func(i int) (string, field.Table) {
			return "", field.Table{}.With("kind", field.String("order")).With("customer", field.Int(int64(i)))
		})
	}, "", field.Table{}.With("kind", field.String("order")).With("customer", field.Int(77)), 100},
	{"words to wildcards", func(p *topology) { p.bindMany(catalog.Topic, 2000, wildcards) }, sixtyWords(), nil, 20_000},
	{"keys to wildcards", func(p *topology) { p.bindMany(catalog.Topic, 2000, wildcards) }, "", copies(700, func(i int) string { return fmt.Sprint(sixtyWords(), ".", i) }), 0},
	{"keys through topic exchanges", func(p *topology) { p.chain(catalog.Topic, nil, catalog.Binding{Key: "#"}) }, "", copies(13_000, strconv.Itoa), 0},
	{"keys to shares of a hash", func(p *topology) {
		p.bindMany(catalog.ConsistentHash, 3000, func(i int) (string, field.Table) { return strconv.Itoa(i + 1), nil })
	}, "", copies(13_000, strconv.Itoa), 0},
	{"a copy's key with more words than a routing key can have", func(p *topology) { p.bindMany(catalog.Topic, 1, wildcards) }, "", copies(1, func(int) string { return strings.Repeat(".", maxWords) }), 0},
}

func TestWorkIsASumOrIsRefused(t *testing.T) {
	for _, product := range products {
		t.Run(product.name, func(t *testing.T) {
			p := newTopology()
			product.build(p)
			queues, err := p.try("x", product.key, product.headers)
			switch work := p.router.Work(); {
			case product.steps == 0 && (!errors.Is(err, ErrTooCostly) || work > MaxSteps+10_000):
				t.Errorf("got %v after %d steps, want a refusal at the limit", err, work)
			case product.steps > 0 && (err != nil || !slices.Equal(queues, []ident.Queue{1}) || work == 0 || work > product.steps):
				t.Errorf("got %v, %v after %d steps, want queue 1 within %d", queues, err, work, product.steps)
			}
			if room := cap(p.router.search.queues); room > 2048 {
				t.Errorf("one destination took room for %d", room)
			}
			p.expect(t, "", "b", nil, 2)
		})
	}
}

// The time of a step is what MaxSteps rests on.
func BenchmarkProducts(b *testing.B) {
	for _, product := range products {
		b.Run(product.name, func(b *testing.B) {
			p := newTopology()
			product.build(p)
			p.route("", "", nil)
			for b.Loop() {
				_, _ = p.try("x", product.key, product.headers) // the test checks the results
			}
			b.ReportMetric(float64(b.Elapsed())/float64(p.router.Work()), "ns/step")
		})
	}
}

func TestHashingPicksTheHighestScore(t *testing.T) {
	p := newTopology()
	p.declare("x", catalog.ConsistentHash, nil)
	for i := range 200 {
		p.declareQueue(strconv.Itoa(i))
		p.bind(catalog.Binding{Source: "x", Queue: ident.Queue(i + 1), Key: strconv.Itoa(1 + i*i%37)})
	}
	for key := range 2000 {
		got := p.route("x", strconv.Itoa(key), nil)
		index, want, highest := p.router.sources[name{vhost, "x"}].index.(*consistentHash), ident.Queue(0), 0.0
		for place, each := range index.shares {
			uniform := (float64(mix(hashOf([]byte(strconv.Itoa(key)))^each.seed)>>12) + 0.5) / (1 << 52)
			if score := -each.weight / math.Log(uniform); score > highest {
				want, highest = index.bindings.all[place].Queue, score
			}
		}
		if got[0] != want {
			t.Fatalf("key %d went to %d, want %d", key, got[0], want)
		}
	}
}

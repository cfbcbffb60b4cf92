package route

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

var removalExchanges = []string{"amq.direct", "amq.topic", "amq.fanout", "amq.headers"}

// withManyBindings gives queue 1 that many bindings to an exchange, and queue 2 one.
func withManyBindings(exchange string, count int) *topology {
	p := newTopology()
	for i := range count {
		key := fmt.Sprint("order.", i)
		p.bind(catalog.Binding{Source: exchange, Queue: 1, Key: key, Arguments: field.Table{}.With("key", field.String(key))})
	}
	p.bind(catalog.Binding{Source: exchange, Queue: 2, Key: "order.0"})
	p.route(exchange, "", nil)
	return p
}

func (p *topology) deleteFirstQueue() {
	p.apply(catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: 1}})
	p.router.Update(p.catalog.TakeChanges().Bindings)
}

// Other queues wait only for this one command, and the benchmark below says for how long.
func TestOneCommandDeletesAQueueWithThousandsOfBindings(t *testing.T) {
	for _, exchange := range removalExchanges {
		p, headers := withManyBindings(exchange, 3000), field.Table{}.With("key", field.String("order.0"))
		p.expect(t, exchange, "order.0", headers, 1, 2)
		p.deleteFirstQueue()
		p.expect(t, exchange, "order.0", headers, 2)
	}
}

func BenchmarkDeletingAQueueWithBindings(b *testing.B) {
	for _, exchange := range removalExchanges {
		for _, count := range []int{3000, 30_000} {
			b.Run(fmt.Sprint(exchange, "/", count), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					p := withManyBindings(exchange, count)
					b.StartTimer()
					p.deleteFirstQueue()
				}
			})
		}
	}
}

func matchOne(bindings index) []ident.Queue {
	s := search{exchange: &catalog.Exchange{}}
	s.begin(nil, s.exchange, &Message{Key: []byte("1"), Headers: numberedFields(1)})
	bindings.match(&s)
	s.compact()
	return s.queues
}

func TestBindingsGoInAnyOrderFromALongList(t *testing.T) {
	for _, kind := range []catalog.ExchangeType{catalog.Direct, catalog.Topic, catalog.Fanout, catalog.Headers, catalog.ConsistentHash} {
		random, changed := rand.New(rand.NewPCG(1, 1)), newIndex(kind)
		var left []*catalog.Binding
		for id := range ident.Queue(6 * maxSearched) {
			left = append(left, &catalog.Binding{Queue: id + 1, Key: "1", Arguments: numberedFields(int(id % 2))})
			changed.add(left[len(left)-1])
			// At first more come than go, and in the end all go.
			for len(left) > 0 && (random.IntN(3) == 0 || id+1 == 6*maxSearched) {
				i := random.IntN(len(left))
				changed.remove(left[i])
				left = slices.Delete(left, i, i+1)
				fresh := newIndex(kind)
				for _, binding := range left {
					fresh.add(binding)
				}
				if got, want := matchOne(changed), matchOne(fresh); !slices.Equal(got, want) {
					t.Fatalf("%s leads to %v, want %v", kind, got, want)
				}
			}
		}
	}
}

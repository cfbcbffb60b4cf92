package route

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

var removalExchanges = []string{"amq.direct", "amq.topic", "amq.fanout", "amq.headers"}

// withManyBindings gives queue 1 that many bindings to an exchange, and queue 2 one.
func withManyBindings(exchange string, count int) *topology {
	p := newTopology()
	for i := range count {
		key := fmt.Sprint("order.", i)
		p.bind(catalog.Binding{Source: exchange, Queue: 1, Key: key, Arguments: amqp.Table{}.With("key", amqp.String(key))})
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
		p, headers := withManyBindings(exchange, 3000), amqp.Table{}.With("key", amqp.String("order.0"))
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

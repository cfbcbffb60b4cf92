package outbox

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/ident"
)

const (
	// window is the bytes that may be on their way to one target, and nodeWindow those from all outboxes to one node.
	// Sick queues may use only half of that.
	window     = 1 << 20
	nodeWindow = 8 * window
	// maxWoken is how many outboxes get to try for the room that one answer makes.
	maxWoken = 16
)

// Totals has the bytes that are on their way to each node, from all shards.
type Totals struct{ byNode sync.Map }

// A flight is a shard's letters that are on their way to one node.
type flight struct {
	bytes int
	total *atomic.Int64
	// waiting targets have found no room, and are in order.
	waiting []*target
}

func (office *Office) flightTo(node ident.Node) *flight {
	if office.flights == nil {
		office.flights = map[ident.Node]*flight{}
	}
	if office.flights[node] == nil {
		total, _ := office.Totals.byNode.LoadOrStore(node, &atomic.Int64{})
		office.flights[node] = &flight{total: total.(*atomic.Int64)}
	}
	return office.flights[node]
}

// hasRoom puts the target in line if it reports false for the sake of others. Its queue must exist.
func (t *target) hasRoom() bool {
	office := t.outbox.office
	if t.bytes == 0 {
		t.flight = office.flightTo(office.Catalog.Queue(t.queue).Owner)
	}
	// A shard may always use a small share, so that an answer of its own ends each wait.
	f, total := t.flight, t.flight.total.Load()
	if f.bytes < nodeWindow/2/len(office.Loop.Shards()) || total < nodeWindow/2 || total < nodeWindow && !office.Courier.Sick(t.queue) {
		return true
	}
	if !t.waiting {
		t.waiting, f.waiting = true, append(f.waiting, t)
	}
	return false
}

func (t *target) count(bytes int) {
	t.bytes, t.outbox.bytes = t.bytes+bytes, t.outbox.bytes+bytes
	f := t.flight
	f.total.Add(int64(bytes))
	if f.bytes += bytes; bytes > 0 {
		return
	}
	woken := min(len(f.waiting), maxWoken)
	for _, next := range f.waiting[:woken] {
		next.waiting = false
		next.outbox.source.Wake()
	}
	f.waiting = slices.Delete(f.waiting, 0, woken)
}

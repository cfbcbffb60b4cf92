package outbox

import (
	"slices"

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

// A flight is the letters that are on their way to one node.
type flight struct {
	bytes int
	// waiting targets have found no room, and are in order.
	waiting []*target
}

func (office *Office) flightTo(node ident.Node) *flight {
	if office.flights == nil {
		office.flights = map[ident.Node]*flight{}
	}
	if office.flights[node] == nil {
		office.flights[node] = &flight{}
	}
	return office.flights[node]
}

// hasRoom puts the target in line if it reports false for the sake of others. Its queue must exist.
func (t *target) hasRoom() bool {
	office := t.outbox.office
	if t.bytes == 0 {
		t.flight = office.flightTo(office.Catalog.Queue(t.queue).Owner)
	}
	f := t.flight
	if f.bytes < nodeWindow/2 || f.bytes < nodeWindow && !office.Courier.Sick(t.queue) {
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

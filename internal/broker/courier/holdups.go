package courier

import (
	"sync"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/ident"
)

// A holdup is what ports know of a line whose publishes wait.
type holdup struct{ sick, behind bool }

// holdups has those of all lines, for any shard. Mostly there is none, and then nobody locks.
type holdups struct {
	mutex sync.Mutex
	all   map[ident.Queue]holdup
	count atomic.Int64
}

func (h *holdups) of(id ident.Queue) holdup {
	if h.count.Load() == 0 {
		return holdup{}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.all[id]
}

func (h *holdups) set(id ident.Queue, state holdup) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if state == (holdup{}) {
		delete(h.all, id)
	} else if h.all == nil {
		h.all = map[ident.Queue]holdup{id: state}
	} else {
		h.all[id] = state
	}
	h.count.Store(int64(len(h.all)))
}

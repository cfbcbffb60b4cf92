package loop

import (
	"sync"
	"sync/atomic"
)

// A Mailer sends items from one loop to the shards. Those of one iteration go to each shard in one post, in their order.
// The loop's own are received before the iteration ends.
type Mailer[T any] struct {
	from    *Loop
	receive func(shard int, item *T)
	// Sealed, unless nil, is called before items leave. They may be changed until then.
	Sealed func()
	// staged has a parcel for each of the shards in addressed.
	staged    []*parcel[T]
	addressed []int
	flush     *Task
	spare     sync.Pool
	underWay  atomic.Int64
}

type parcel[T any] struct {
	shard int
	items []T
	open  func()
}

// NewMailer makes a Mailer whose items are lent to receive, on their shard.
func NewMailer[T any](from *Loop, receive func(shard int, item *T)) *Mailer[T] {
	m := &Mailer[T]{from: from, receive: receive, staged: make([]*parcel[T], len(from.Shards()))}
	m.flush = from.NewTask(m.send)
	return m
}

// Send adds an item for a shard.
func (m *Mailer[T]) Send(shard int, item T) {
	p := m.staged[shard]
	if p == nil {
		p = m.newParcel()
		p.shard, m.staged[shard], m.addressed = shard, p, append(m.addressed, shard)
		m.flush.Schedule()
	}
	p.items = append(p.items, item)
}

// Last returns the last item for a shard if that has yet to leave, or else nil.
func (m *Mailer[T]) Last(shard int) *T {
	if p := m.staged[shard]; p != nil {
		return &p.items[len(p.items)-1]
	}
	return nil
}

// Idle reports whether every item has been received. It belongs on the main loop.
func (m *Mailer[T]) Idle() bool { return len(m.addressed) == 0 && m.underWay.Load() == 0 }

func (m *Mailer[T]) newParcel() *parcel[T] {
	if p, reused := m.spare.Get().(*parcel[T]); reused {
		return p
	}
	p := &parcel[T]{}
	p.open = func() {
		m.deliver(p)
		m.underWay.Add(-1)
	}
	return p
}

func (m *Mailer[T]) deliver(p *parcel[T]) {
	for i := range p.items {
		m.receive(p.shard, &p.items[i])
	}
	clear(p.items)
	p.items = p.items[:0]
	m.spare.Put(p)
}

func (m *Mailer[T]) send() {
	if m.Sealed != nil {
		m.Sealed()
	}
	var own *parcel[T]
	for _, shard := range m.addressed {
		p, to := m.staged[shard], m.from.Shards()[shard]
		if m.staged[shard] = nil; to == m.from {
			own = p
		} else {
			m.underWay.Add(1)
			m.from.Post(to, p.open)
		}
	}
	if m.addressed = m.addressed[:0]; own != nil {
		m.deliver(own)
	}
}

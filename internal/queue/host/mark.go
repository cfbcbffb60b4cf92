package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// The delivery mark runs ahead of the deliveries by a lead that grows while
// they have to wait for it. A crash flags at most that many messages of a subqueue needlessly.
const (
	minMarkLead = 64
	maxMarkLead = 8192
)

// A mark is one subqueue's delivery mark.
type mark struct {
	committed, logged, wanted message.ID
	lead                      message.ID
	// overtaken is set once the deliveries have had to wait for the logged mark.
	overtaken bool
}

// marks are those of a queue's subqueues.
type marks struct {
	owner *owner
	all   []mark
}

func (ms *marks) of(subqueue message.Subqueue) *mark {
	for i := range ms.all {
		if ms.all[i].logged.Subqueue() == subqueue {
			return &ms.all[i]
		}
	}
	at := ms.owner.copy.Mark(subqueue)
	ms.all = append(ms.all, mark{committed: at, logged: at, lead: minMarkLead})
	return &ms.all[len(ms.all)-1]
}

// allow reports whether a safe message lies below its committed mark, and has the mark move ahead of need.
func (ms *marks) allow(id message.ID) bool {
	m := ms.of(id.Subqueue())
	if id >= m.committed && id >= id.Subqueue().Start()+minMarkLead && !m.overtaken {
		m.lead, m.overtaken = min(2*m.lead, maxMarkLead), true
	}
	if id+m.lead/2 >= max(m.logged, m.wanted) {
		m.wanted = id + m.lead
	}
	return id < m.committed
}

func (ms *marks) log() {
	o := ms.owner
	for i := range ms.all {
		if m := &ms.all[i]; m.wanted > m.logged {
			m.logged, m.overtaken = m.wanted, false
			o.append(&queuelog.Entry{Kind: queuelog.Mark, Safe: true, Mark: m.logged})
			o.await(waiter{number: uint64(m.logged)})
		}
	}
}

// lower lowers the marks to what was delivered.
func (ms *marks) lower() {
	o := ms.owner
	for i := range ms.all {
		m := &ms.all[i]
		subqueue := m.logged.Subqueue()
		if cursor := o.queue.Cursor(subqueue); cursor < m.logged {
			o.waiters = slices.DeleteFunc(o.waiters, func(w waiter) bool { return w.attachment == nil && message.ID(w.number).Subqueue() == subqueue })
			*m = mark{committed: min(m.committed, cursor), logged: cursor, lead: m.lead}
			o.append(&queuelog.Entry{Kind: queuelog.Mark, Safe: true, Mark: cursor})
		}
	}
}

// raise raises the marks over the transient messages that went out without one.
func (ms *marks) raise() {
	o := ms.owner
	extent := o.copy.Extent()
	for _, ids := range extent.Ranges() {
		m := ms.of(ids.End.Subqueue())
		m.wanted = max(m.wanted, o.queue.Cursor(ids.End.Subqueue()))
	}
	ms.log()
}

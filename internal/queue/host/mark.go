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

func (o *owner) markOf(subqueue message.Subqueue) *mark {
	for i := range o.marks {
		if o.marks[i].logged.Subqueue() == subqueue {
			return &o.marks[i]
		}
	}
	at := o.copy.Mark(subqueue)
	o.marks = append(o.marks, mark{committed: at, logged: at, lead: minMarkLead})
	return &o.marks[len(o.marks)-1]
}

// Deliverable implements queue.Output.
func (o *owner) Deliverable(id message.ID, delivered message.Message) bool {
	if !o.safe(delivered.Persistent()) && !o.copy.Journaled(id) {
		return true
	}
	m := o.markOf(id.Subqueue())
	if id >= m.committed && id >= id.Subqueue().Start()+minMarkLead && !m.overtaken {
		m.lead, m.overtaken = min(2*m.lead, maxMarkLead), true
	}
	if id+m.lead/2 >= max(m.logged, m.wanted) {
		m.wanted = id + m.lead
	}
	return id < m.committed
}

func (o *owner) logMarks() {
	for i := range o.marks {
		if m := &o.marks[i]; m.wanted > m.logged {
			m.logged, m.overtaken = m.wanted, false
			o.append(&queuelog.Entry{Kind: queuelog.Mark, Safe: true, Mark: m.logged})
			o.await(waiter{number: uint64(m.logged)})
		}
	}
}

// markExactly lowers the marks to what was delivered.
func (o *owner) markExactly() {
	for i := range o.marks {
		m := &o.marks[i]
		subqueue := m.logged.Subqueue()
		if cursor := o.queue.Cursor(subqueue); cursor < m.logged {
			o.waiters = slices.DeleteFunc(o.waiters, func(w waiter) bool { return w.attachment == nil && message.ID(w.number).Subqueue() == subqueue })
			*m = mark{committed: min(m.committed, cursor), logged: cursor, lead: m.lead}
			o.append(&queuelog.Entry{Kind: queuelog.Mark, Safe: true, Mark: cursor})
		}
	}
}

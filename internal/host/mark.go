package host

import (
	"slices"

	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/replica"
)

// The delivery mark runs ahead of the deliveries by a lead that grows while
// they have to wait for it. A crash flags at most that many messages of a lane needlessly.
const (
	minMarkLead = 64
	maxMarkLead = 8192
)

// A mark is one lane's delivery mark.
type mark struct {
	committed, logged, wanted message.ID
	lead                      message.ID
	// overtaken is set once the deliveries have had to wait for the logged mark.
	overtaken bool
}

func (o *owner) markOf(lane message.Lane) *mark {
	for i := range o.marks {
		if o.marks[i].logged.Lane() == lane {
			return &o.marks[i]
		}
	}
	at := o.copy.Mark(lane)
	o.marks = append(o.marks, mark{committed: at, logged: at, lead: minMarkLead})
	return &o.marks[len(o.marks)-1]
}

// Deliverable implements queue.Output.
func (o *owner) Deliverable(id message.ID, delivered message.Message) bool {
	if !o.safe(delivered.Persistent()) && !o.copy.Journaled(id) {
		return true
	}
	m := o.markOf(id.Lane())
	if id >= m.committed && id >= id.Lane().Start()+minMarkLead && !m.overtaken {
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
			o.append(&replica.Entry{Kind: replica.Mark, Safe: true, Mark: m.logged})
			o.await(waiter{number: uint64(m.logged)})
		}
	}
}

// markExactly lowers the marks to what was delivered.
func (o *owner) markExactly() {
	for i := range o.marks {
		m := &o.marks[i]
		lane := m.logged.Lane()
		if cursor := o.queue.Cursor(lane); cursor < m.logged {
			o.waiters = slices.DeleteFunc(o.waiters, func(w waiter) bool { return w.attachment == nil && message.ID(w.number).Lane() == lane })
			*m = mark{committed: min(m.committed, cursor), logged: cursor, lead: m.lead}
			o.append(&replica.Entry{Kind: replica.Mark, Safe: true, Mark: cursor})
		}
	}
}

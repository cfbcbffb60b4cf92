package broker

import (
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A Change is what a consumer wants to be different about the messages that it requeues or rejects. The zero Change is none.
type Change struct {
	// Headers must never change.
	Headers field.Table
	// Failed counts the delivery as that.
	Failed bool
}

// SettleRange settles those of the tags from first up to end that are unsettled, and counts them. It is for a link.
func (d *Deliveries) SettleRange(first, end uint64, how Settlement, change Change) (count int) {
	d.unacked.takeRange(first, end, func(taken delivery) {
		count += taken.ids.Len()
		change.apply(taken)
		d.settle(taken, how)
	})
	d.charge()
	return count
}

// CountFailures counts each unsettled delivery as failed.
func (d *Deliveries) CountFailures() {
	for held := range d.unacked.All {
		Change{Failed: true}.apply(*held)
	}
}

func (c Change) apply(to delivery) {
	if to.line == nil || !c.Failed && len(c.Headers) == 0 {
		return
	}
	for id := to.ids.First; id < to.ids.End; id += message.MaxModifiedAtOnce {
		ids := message.Range{First: id, End: min(id+message.MaxModifiedAtOnce, to.ids.End)}
		to.line.Modify(&message.Modification{IDs: ids, Headers: c.Headers, Failed: c.Failed})
	}
}

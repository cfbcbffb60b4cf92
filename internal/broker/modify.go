package broker

import (
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
)

// MaxModification bounds the headers of a Change.
const MaxModification = 64 << 10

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
		if count += taken.ids.Len(); taken.line != nil && (change.Failed || len(change.Headers) > 0) {
			for id := taken.ids.First; id < taken.ids.End; id += message.MaxModifiedAtOnce {
				ids := message.Range{First: id, End: min(id+message.MaxModifiedAtOnce, taken.ids.End)}
				taken.line.Modify(&message.Modification{IDs: ids, Headers: change.Headers, Failed: change.Failed})
			}
		}
		d.settle(taken, how)
	})
	d.charge()
	return count
}

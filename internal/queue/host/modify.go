package host

import (
	"time"

	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// modify logs a modification of the messages that are still in the queue. It does not ask who holds them,
// since one that is sent again after a failover may come when they have been requeued.
func (o *owner) modify(m *message.Modification) {
	if now := o.host.loop.Now(); !o.modifications.Fits(m) {
		if now.Sub(o.warnedOfModifications) >= time.Minute {
			o.warnedOfModifications = now
			o.log().Warn("messages go on without the annotations that a consumer gave them, since the queue has too many of those", "limit", queuelog.MaxModified)
		}
		return
	}
	var present message.Set
	for id := m.IDs.First; id < m.IDs.End; id++ {
		if !o.queue.Left(id) {
			present.Add(message.One(id))
		}
	}
	for _, ids := range present.Ranges() {
		part := &message.Modification{IDs: ids, Headers: m.Headers, Failed: m.Failed}
		o.append(&queuelog.Entry{Kind: queuelog.Publish, Safe: o.safe(true), Extension: &queuelog.Extension{Modification: part}})
	}
}

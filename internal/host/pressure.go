package host

import (
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/store"
)

// maxLightBytes is how much a disk that is behind is still given from publishers who have little under way.
const maxLightBytes = 4 << 20

// refusal says why the queue takes no publishes now. Light ones have not put a disk behind, and need not wait for it.
func (o *owner) refusal(light bool) protocol.Outcome {
	reason := o.obstacle(light)
	if reason == protocol.OK && (!o.enoughCopies() || o.inheritance.raising() || o.rejects() && !o.queue.Measured()) {
		return protocol.Busy
	}
	return reason
}

// canAppend reports whether the log has room for messages that the queue has confirmed before.
func (o *owner) canAppend() bool { return o.obstacle(false) == protocol.OK }

// obstacle says why the log takes no messages now.
func (o *owner) obstacle(light bool) protocol.Outcome {
	h := o.host
	pressure, outrun := h.Store.Pressure(), false
	if pressure == store.Behind && light && h.lightBytes[h.Node] < maxLightBytes {
		pressure = store.Relaxed
	}
	for _, b := range o.backups {
		switch {
		case b.inSync && b.member().DiskFull:
			pressure = store.DiskLow
		case b.lags() && (!light || h.lightBytes[b.node] >= maxLightBytes):
			pressure = max(pressure, store.Behind)
		}
		outrun = outrun || b.chasing && b.allowance < 0
	}
	switch {
	case o.dying:
		return protocol.Dying
	case pressure == store.DiskLow:
		return protocol.DiskLow
	case pressure == store.Behind:
		return protocol.DiskBehind
	case outrun || o.copy.PendingBytes() > maxPending || o.handover.tail != 0:
		return protocol.Busy
	default:
		return protocol.OK
	}
}

// lags reports whether the copy's disk or its link is behind.
func (b *backup) lags() bool {
	return b.phase == streaming && (b.behind || b.owner.host.backupLinks[b.node].Backlog() > maxBackupBacklog)
}

// countLight charges a light batch to each node that is behind.
func (o *owner) countLight(size int) {
	h := o.host
	if h.Store.Pressure() == store.Behind {
		h.lightBytes[h.Node] += size
	}
	for _, b := range o.backups {
		if b.lags() {
			h.lightBytes[b.node] += size
		} else if len(h.lightBytes) > 0 {
			delete(h.lightBytes, b.node)
		}
	}
}

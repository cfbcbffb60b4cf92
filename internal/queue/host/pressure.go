package host

import (
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/store"
)

// maxLightBytes is how much a disk that is behind is still given from publishers who have little under way.
const maxLightBytes = 4 << 20

// refusal says why the queue takes no publishes now. Light ones have not put a disk behind, and need not wait for it.
func (o *owner) refusal(light bool) rpc.Outcome {
	reason := o.obstacle(light)
	if reason == rpc.OK && (!o.replication.enoughCopies() || o.inheritance.raising() || o.part.pauses() || o.intake.Rejects() && !o.queue.Measured()) {
		return rpc.Busy
	}
	return reason
}

// canAppend reports whether the log has room for messages that the queue has confirmed before.
func (o *owner) canAppend() bool { return o.obstacle(false) == rpc.OK }

// obstacle says why the log takes no messages now.
func (o *owner) obstacle(light bool) rpc.Outcome {
	h := o.host
	pressure, outrun := h.Store.Pressure(), false
	if pressure == store.Behind && light && h.own.lightBytes.Load() < maxLightBytes {
		pressure = store.Relaxed
	}
	for _, b := range o.replication.backups {
		switch {
		case b.inSync && b.member().DiskFull:
			pressure = store.DiskLow
		case b.lags() && (!light || h.loads[b.node].lightBytes.Load() >= maxLightBytes):
			pressure = max(pressure, store.Behind)
		}
		outrun = outrun || b.chasing && b.allowance < 0
	}
	switch {
	case o.state == dying:
		return rpc.Dying
	case pressure == store.DiskLow:
		return rpc.DiskLow
	case pressure == store.Behind:
		return rpc.DiskBehind
	case outrun || o.copy.PendingBytes() > maxPending || o.handover.tail != 0:
		return rpc.Busy
	default:
		return rpc.OK
	}
}

// lags reports whether the copy's disk or its link is behind.
func (b *backup) lags() bool {
	return b.phase == streaming && (b.behind || b.owner.host.backupLinks[b.node].Backlog() > b.owner.host.LinkBacklog)
}

// countLight charges a light batch to each node that is behind.
func (o *owner) countLight(size int) {
	h := o.host
	if h.Store.Pressure() == store.Behind {
		h.own.lightBytes.Add(int64(size))
	}
	for _, b := range o.replication.backups {
		if given := h.loads[b.node]; b.lags() {
			given.lightBytes.Add(int64(size))
		} else if given != nil && given.lightBytes.Load() > 0 {
			given.lightBytes.Store(0)
		}
	}
}

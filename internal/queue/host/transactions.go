package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

const (
	// A transaction whose node has sent nothing more for stagingPatience is aborted. Its own abort has then been lost.
	stagingPatience = time.Hour
	stagingInterval = time.Second
)

// transactions aborts those that will never end.
type transactions struct {
	owner *owner
	// heardAt has some of the open ones. The others were staged since the last look.
	heardAt map[queuelog.Transaction]time.Time
	timer   *loop.Timer
	lookAt  time.Time
}

// open comes at the start of an epoch. A new timeline may have lost any part of what was staged.
func (t *transactions) open() {
	for o := t.owner; o.record.Timeline == o.record.Epoch && len(o.intake.Staging()) > 0; {
		t.abort(o.intake.Staging()[0].Transaction)
	}
}

func (t *transactions) abort(transaction queuelog.Transaction) {
	o := t.owner
	x := &queuelog.Extension{Step: queuelog.Abort, Transaction: transaction}
	o.intake.End(&queuelog.Entry{Kind: queuelog.Publish, Safe: o.safe(true), Extension: x}, 0, &message.Set{})
	o.flush.Schedule()
}

func (t *transactions) abortAbandoned() {
	o := t.owner
	h, now := o.host, o.host.loop.Now()
	if len(o.intake.Staging()) == 0 {
		return
	}
	if t.timer == nil {
		t.timer = h.loop.NewTimer(o.flush.Schedule)
	}
	if t.timer.Start(stagingInterval); now.Before(t.lookAt) || o.handover.begun() {
		return
	}
	earlier, paused := t.heardAt, o.refusal(false) != rpc.OK
	t.heardAt, t.lookAt = map[queuelog.Transaction]time.Time{}, now.Add(stagingInterval)
	for _, staged := range slices.Clone(o.intake.Staging()) {
		heardAt, known := earlier[staged.Transaction]
		if !known || paused {
			heardAt = now
		}
		if t.heardAt[staged.Transaction] = heardAt; !h.Catalog.Lives(staged.Node, staged.Boot) || now.Sub(heardAt) > stagingPatience {
			t.abort(staged.Transaction)
		}
	}
}

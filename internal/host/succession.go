package host

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/protocol"
	"github.com/warrenmq/warren/internal/replica"
)

const (
	// echoTimeout is how long a handover waits for a node to have its last deliveries.
	echoTimeout = 500 * time.Millisecond
	// handoverTimeout is how long a queue pauses for a handover that does not come about.
	handoverTimeout = 3 * time.Second
)

// gather ends a new epoch's wait, once every running node has had its say or the grace is over.
func (o *owner) gather() {
	h := o.host
	if o.gatherUntil.IsZero() || h.loop.Now().Before(o.gatherUntil) && slices.ContainsFunc(h.Catalog.Members(), func(member *catalog.Member) bool {
		s := h.sessions[member.ID]
		return member.Health == catalog.Running && (s == nil || s.seen < o.record.Granted)
	}) {
		return
	}
	o.gatherUntil = time.Time{}
	for _, member := range h.Catalog.Members() {
		if member.Health == catalog.Suspect {
			o.lapsed = append(o.lapsed, member.ID)
		}
	}
	o.deleteIfAbandoned()
}

// A handover passes a queue on with nothing flagged needlessly. To the
// catalog it is a failover like any other, so it may be given up at any point.
type handover struct {
	began    time.Time
	tail     replica.Index
	proposed bool
}

func (h *handover) begun() bool { return !h.began.IsZero() }

func (o *owner) handOver() {
	h, state := o.host, &o.handover
	switch waited := h.loop.Now().Sub(state.began); {
	case o.record.Successor == 0 || !h.Consensus.InTouch() || o.dying || state.begun() && waited > handoverTimeout:
		if state.begun() {
			*state = handover{}
			o.flush.Schedule()
		}
	case !state.begun():
		o.markExactly()
		*state = handover{began: h.loop.Now(), tail: o.copy.Last().Index}
		for _, a := range o.attachments {
			a.probed = a.attached
			a.reply(protocol.Reply{Kind: protocol.Probe})
		}
		o.flush.Schedule()
	case !state.proposed && o.replica.Committed() >= state.tail &&
		(waited > echoTimeout || o.quiet()):
		state.proposed = true
		h.Consensus.Insist(catalog.Command{HandOver: o.claim()}, nil)
	}
}

// quiet reports whether all that the owner has sent has arrived, and is on record.
func (o *owner) quiet() bool {
	return !slices.ContainsFunc(o.attachments, func(a *attachment) bool { return a.probed }) &&
		(o.outbox == nil || !o.outbox.Flying() && o.replica.Committed() == o.copy.Last().Index)
}

func (o *owner) claim() *catalog.Claim {
	return &catalog.Claim{Queue: o.record.ID, Epoch: o.record.Epoch}
}

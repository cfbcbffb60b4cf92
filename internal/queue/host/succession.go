package host

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

const (
	// echoTimeout is how long a handover waits for a node to have its last deliveries.
	echoTimeout = 500 * time.Millisecond
	// handoverTimeout is how long a queue pauses for a handover that does not come about.
	handoverTimeout = 3 * time.Second
	// letterTime is how long dead letters may still set out. The next owner flags those that are left.
	letterTime = 50 * time.Millisecond
	// While a target is slow to take letters, a handover is tried every handoverRest, and forced after letterDeadline.
	handoverRest, letterDeadline = 2 * time.Second, 30 * time.Second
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

// A handover passes a queue on with nothing repeated, and nothing flagged needlessly. Deliveries
// stop first, and then publishes, since the queue's own dead letters may be among those.
// To the catalog it is a failover like any other, so it may be given up at any point.
type handover struct {
	began time.Time
	// tail is 0 until publishes stop.
	tail     queuelog.Index
	proposed bool
	// firstTry and restUntil outlast an attempt that was given up for dead letters.
	firstTry, restUntil time.Time
}

func (h *handover) begun() bool { return !h.began.IsZero() }

// holdsLetters reports whether no more dead letters may set out.
func (h *handover) holdsLetters(now time.Time) bool {
	return h.tail != 0 || h.begun() && now.Sub(h.began) > letterTime
}

func (o *owner) handOver() {
	h, state, now := o.host, &o.handover, o.host.loop.Now()
	switch waited := now.Sub(state.began); {
	case o.record.Successor == 0 || !h.Consensus.InTouch() || o.dying || state.begun() && waited > handoverTimeout:
		o.endHandover(handover{})
	case now.Before(state.restUntil):
	case !state.begun():
		o.markExactly()
		state.began, state.firstTry = now, cmp.Or(state.firstTry, now)
		for _, a := range o.attachments {
			a.probed = a.attached
			a.reply(rpc.Reply{Kind: rpc.Probe})
		}
		o.flush.Schedule()
	case state.tail != 0:
		if !state.proposed && o.replica.Committed() >= state.tail {
			state.proposed = true
			h.Consensus.Insist(catalog.Command{HandOver: o.claim()}, nil)
		}
	case waited <= echoTimeout && !o.quiet():
	case o.outbox != nil && o.outbox.Flying() && !h.Catalog.Member(h.Node).Leaving && now.Sub(state.firstTry) < letterDeadline:
		o.log().Info("a handover waits for dead letters that the next owner would send again")
		o.endHandover(handover{firstTry: state.firstTry, restUntil: now.Add(handoverRest)})
	default:
		state.tail = o.copy.Last().Index
		o.flush.Schedule()
	}
}

func (o *owner) endHandover(next handover) {
	if o.handover.begun() {
		for _, a := range o.attachments {
			a.reply(rpc.Reply{Kind: rpc.Resumed})
		}
		o.flush.Schedule()
	}
	o.handover = next
}

// quiet reports whether all that the owner has sent has arrived, and nothing more is about to go.
func (o *owner) quiet() bool {
	return !slices.ContainsFunc(o.attachments, func(a *attachment) bool { return a.probed }) &&
		(!o.lettersUnderWay() || o.handover.holdsLetters(o.host.loop.Now()) && !o.outbox.Flying())
}

func (o *owner) claim() *catalog.Claim {
	return &catalog.Claim{Queue: o.record.ID, Epoch: o.record.Epoch}
}

// HandingOver reports whether a queue that this node leads has a running copy to move to, now or once that has caught up.
// On a node that is leaving every such queue needs care, so its owner is at work.
func (h *Host) HandingOver() bool {
	return len(h.idle) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(h.owners)), func(o *owner) bool {
		record := o.record
		return slices.ContainsFunc(record.Copies, func(node ident.Node) bool {
			member := h.Catalog.Member(node)
			return node != h.Node && member.Health == catalog.Running && !member.Leaving && (!member.DiskFull || slices.Contains(record.InSync, node))
		})
	})
}

// LastCopies counts the queues of several copies that have only this one in sync.
func (h *Host) LastCopies() (count int) {
	for _, record := range h.Catalog.ReplicatedQueues() {
		if len(record.Copies) > 1 && slices.Equal(record.InSync, []ident.Node{h.Node}) {
			count++
		}
	}
	return count
}

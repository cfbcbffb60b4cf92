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

// A handover passes a queue on with nothing repeated, and nothing flagged needlessly. Deliveries
// stop first, and then publishes, since the queue's own dead letters may be among those.
// To the catalog it is a failover like any other, so it may be given up at any point.
type handover struct {
	owner *owner
	began time.Time
	// tail is 0 until publishes stop.
	tail     queuelog.Index
	proposed bool
	// firstTry and restUntil outlast an attempt that was given up for dead letters.
	firstTry, restUntil time.Time
}

func (v *handover) begun() bool { return !v.began.IsZero() }

// holdsLetters reports whether no more dead letters may set out.
func (v *handover) holdsLetters(now time.Time) bool {
	return v.tail != 0 || v.begun() && now.Sub(v.began) > letterTime
}

func (v *handover) work() {
	o := v.owner
	h, now := o.host, o.host.loop.Now()
	switch waited := now.Sub(v.began); {
	case o.record.Successor == 0 || !h.Consensus.InTouch() || o.state == dying || v.begun() && waited > handoverTimeout:
		v.end(handover{owner: o})
	case now.Before(v.restUntil):
	case !v.begun():
		o.marks.lower()
		v.began, v.firstTry = now, cmp.Or(v.firstTry, now)
		for _, a := range o.attachments {
			a.probed = a.attached
			a.reply(rpc.Reply{Kind: rpc.Probe})
		}
		o.flush.Schedule()
	case v.tail != 0:
		if !v.proposed && o.replica.Committed() >= v.tail {
			v.proposed = true
			h.Consensus.Insist(catalog.Command{HandOver: o.claim()}, nil)
		}
	case waited <= echoTimeout && !v.quiet():
	case o.letters.outbox != nil && o.letters.outbox.Flying() && !h.Catalog.Member(h.Node).Leaving && now.Sub(v.firstTry) < letterDeadline:
		o.log().Info("a handover waits for dead letters that the next owner would send again")
		v.end(handover{owner: o, firstTry: v.firstTry, restUntil: now.Add(handoverRest)})
	default:
		v.tail = o.copy.Last().Index
		o.flush.Schedule()
	}
}

func (v *handover) end(next handover) {
	o := v.owner
	if v.begun() {
		for _, a := range o.attachments {
			a.reply(rpc.Reply{Kind: rpc.Resumed})
		}
		o.flush.Schedule()
	}
	*v = next
}

// quiet reports whether all that the owner has sent has arrived, and nothing more is about to go.
func (v *handover) quiet() bool {
	o := v.owner
	return !slices.ContainsFunc(o.attachments, func(a *attachment) bool { return a.probed }) &&
		(!o.letters.underWay() || v.holdsLetters(o.host.loop.Now()) && !o.letters.outbox.Flying())
}

// HandingOver reports whether a queue that this node leads has a running copy to move to, now or once that has caught up.
// On a node that is leaving every such queue needs care, so its owner is at work.
func (h *Host) HandingOver() bool { return slices.ContainsFunc(h.shards, (*shard).handingOver) }

func (h *shard) handingOver() bool {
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

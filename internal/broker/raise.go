package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

const (
	// raiseInterval is how often a node looks at the raises that wait for it, and maxRaises how many it works on at once.
	raiseInterval = 50 * time.Millisecond
	maxRaises     = 64
)

// raises is this node's step in giving queues more parts: it tells the catalog when all that
// it has routed by their old number of parts has arrived. It belongs to the main loop.
type raises struct {
	broker   *Broker
	timer    *loop.Timer
	underWay map[ident.Queue]bool
}

// update has the consumers of queues that have got more parts subscribe to those.
func (r *raises) update(changes []catalog.QueueChange) {
	raised := map[ident.Queue]bool{}
	for _, change := range changes {
		if q := change.New; q != nil && q.Part != nil && q.Part.Raising {
			r.timer.Start(raiseInterval)
		}
		if old, q := change.Old, change.New; old != nil && q != nil && q.Part != nil && (old.Part == nil || len(old.Part.All) < len(q.Part.All)) {
			raised[q.ID] = true
		}
	}
	if len(raised) == 0 {
		return
	}
	for _, client := range r.broker.allClients() {
		for s := range client.sessions.all {
			for c := range s.Deliveries.consumers.all {
				if raised[c.queue] && c.state == consumerActive && c.followParts() {
					c.merge.timer.Reset(0)
				}
			}
		}
	}
}

func (r *raises) review() {
	b := r.broker
	for _, first := range b.Catalog.RaisingQueues() {
		if b.boot == 0 || slices.Contains(first.Part.Switched, b.Node) {
			continue
		}
		if r.timer.Start(raiseInterval); len(r.underWay) == maxRaises {
			return
		}
		parts := b.Catalog.Parts(first)
		raise, at := catalog.Raise{Queue: first.ID, Parts: len(parts)}, parts[len(parts)-1].Created
		old := slices.DeleteFunc(parts, func(p *catalog.Queue) bool { return p.Part.Cleared == raise.Parts })
		if !r.underWay[first.ID] && r.clearWay(old) {
			r.flush(raise, at, old)
		}
	}
}

// clearWay reports whether some parts all answer, and this node holds no publishes for them.
func (r *raises) clearWay(parts []*catalog.Queue) bool {
	b := r.broker
	return !slices.ContainsFunc(parts, func(p *catalog.Queue) bool {
		return !b.Shards[0].Courier.Answers(b.Catalog.Queue(p.ID)) || b.Courier.Holder.Holds(p.ID)
	})
}

// flush has every shard wait for what it has sent to the old parts. If that fails anywhere, the next review tries again.
func (r *raises) flush(raise catalog.Raise, at catalog.Index, old []*catalog.Queue) {
	b, boot, failed := r.broker, r.broker.boot, false
	r.underWay[raise.Queue] = true
	flushed := afterAll(len(b.Shards), func() {
		if b.boot != boot {
			return
		} else if failed || !r.clearWay(old) {
			delete(r.underWay, raise.Queue)
			return
		}
		b.Consensus.Insist(catalog.Command{Since: catalog.PartsProtocol, Switched: &raise}, func(catalog.Outcome) { delete(r.underWay, raise.Queue) })
	})
	for number, s := range b.Shards {
		b.main.Post(s.loop, func() {
			owes := b.Offices[number].Owes(old, at)
			s.flushParts(at, old, func(ok bool) {
				s.loop.OnMain(func() {
					failed = failed || !ok || owes
					flushed()
				})
			})
		})
	}
}

// flushParts says whether all has arrived at some parts that this shard routed there before a catalog index.
func (b *Shard) flushParts(before catalog.Index, parts []*catalog.Queue, done func(ok bool)) {
	ok := true
	for f := range b.fanouts {
		ok = ok && f.routedAt >= before
	}
	answered := afterAll(len(parts)+1, func() { done(ok) })
	for _, p := range parts {
		line := b.Courier.Handle(p.ID)
		if ok = ok && line != nil; !ok {
			answered()
			continue
		}
		line.Status(courier.AfterPublishes, func(answer courier.Answer) {
			ok = ok && answer.Outcome == rpc.OK
			answered()
		})
	}
	answered()
}

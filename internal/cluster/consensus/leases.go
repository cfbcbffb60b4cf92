package consensus

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	// LeaseTime is how long a node stays in touch after the leader last vouched for it.
	LeaseTime = 2 * time.Second
	// catchUpTime is how long answers wait for a node that is about to get its lease.
	catchUpTime = 4 * Tick
	// paceTicks is how often the leader notes the index that lease holders must have reached.
	paceTicks = 10
)

// A stamp is a reading of one process's clock, which means nothing to another.
type stamp uint64

// progress goes from every node to the voters.
type progress struct {
	term    uint64
	applied catalog.Index
	stamp   stamp
	// echo is the leader's latest stamp.
	echo            stamp
	diskFull, unfit bool
	// lastRun is an entry that the receiver's disk has held.
	lastRun catalog.Index
}

// grant goes from the leader to every node.
type grant struct {
	term    uint64
	settled catalog.Index
	stamp   stamp
	// The node is in touch for duration from the time at which it made echo.
	echo     stamp
	duration time.Duration
}

// leases is the state machine behind promise 5. An index is settled once every
// node that may hold a lease has applied it, and only a node that has applied
// all that is settled gets one. It compares no two nodes' clocks.
type leases struct {
	epoch   time.Time
	base    stamp
	expiry  time.Time
	settled catalog.Index
	echo    stamp

	// The rest is the leader's. The last leader's leases may run until inherited.
	inherited time.Time
	// floor is this term's first index, once applied.
	floor catalog.Index
	// pace is what the leader had applied a moment ago, and nextPace since.
	pace, nextPace catalog.Index
	holders        map[ident.Node]*holder
}

type holder struct {
	progress
	expiry time.Time
}

func newLeases(now time.Time, random uint64) leases {
	return leases{epoch: now, base: stamp(random>>2) + 1}
}

func (l *leases) stamp(now time.Time) stamp { return l.base + stamp(now.Sub(l.epoch)) }

// time reads one of this process's stamps. Any other gives the zero time.
func (l *leases) time(s stamp, now time.Time) time.Time {
	if s < l.base || s > l.stamp(now) {
		return time.Time{}
	}
	return l.epoch.Add(time.Duration(s - l.base))
}

func (l *leases) newTerm(now time.Time, leading bool) {
	l.echo, l.floor, l.holders = 0, 0, nil
	if leading {
		l.inherited, l.holders = now.Add(LeaseTime), map[ident.Node]*holder{}
	}
}

func (l *leases) established(index catalog.Index) {
	if l.floor == 0 {
		l.floor, l.pace, l.nextPace = index, index, index
	}
}

func (l *leases) holder(node ident.Node) *holder {
	if l.holders[node] == nil {
		l.holders[node] = &holder{expiry: l.inherited}
	}
	return l.holders[node]
}

// renewOwn extends the leader's lease from the latest time at which a majority
// still followed it: no other leader was elected before then.
func (l *leases) renewOwn(now time.Time, self ident.Node, voters []uint64) {
	followed := make([]time.Time, len(voters))
	for i, voter := range voters {
		if followed[i] = now; ident.Node(voter) != self {
			followed[i] = l.time(l.holder(ident.Node(voter)).echo, now)
		}
	}
	slices.SortFunc(followed, time.Time.Compare)
	l.expiry = later(l.expiry, followed[(len(voters)-1)/2].Add(LeaseTime))
}

// grant is what the leader tells a node now. A node that does not keep up gets
// no more time, so it delays answers once.
func (l *leases) grant(now time.Time, node ident.Node, term uint64) grant {
	h := l.holder(node)
	g := grant{term: term, settled: l.settled, stamp: l.stamp(now), echo: h.stamp}
	switch {
	case l.floor == 0 || h.applied < l.pace || h.stamp == 0:
	case h.applied < l.settled:
		h.expiry = later(h.expiry, now.Add(catchUpTime))
	default:
		g.duration = max(l.expiry.Sub(now), 0)
		h.expiry = later(h.expiry, now.Add(g.duration))
	}
	h.stamp = 0 // each report earns one grant
	return g
}

// settle reports whether the settled index has risen.
func (l *leases) settle(now time.Time, applied catalog.Index, others []ident.Node) bool {
	for _, node := range others {
		if h := l.holder(node); h.expiry.After(now) {
			applied = min(applied, h.applied)
		}
	}
	if l.floor == 0 || applied <= l.settled {
		return false
	}
	l.settled = applied
	return true
}

func (l *leases) accept(now time.Time, g grant) {
	l.echo, l.settled = g.stamp, max(l.settled, g.settled)
	if g.duration > 0 {
		l.expiry = later(l.expiry, l.time(g.echo, now).Add(g.duration))
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

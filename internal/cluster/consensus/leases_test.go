package consensus

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

var leaseEpoch = time.Unix(1_000_000, 0)

// newLeader is node 1, elected at leaseEpoch, with its term's first entry at index 10.
func newLeader() *leases {
	l := new(newLeases(leaseEpoch, 1<<40))
	l.newTerm(leaseEpoch, true)
	l.established(10)
	return l
}

// report has a node tell the leader what it has applied, and returns the answer.
func report(l *leases, now time.Time, node ident.Node, applied catalog.Index) grant {
	l.holder(node).progress = progress{applied: applied, stamp: 1, echo: l.stamp(now)}
	l.renewOwn(now, 1, []uint64{1})
	return l.grant(now, node, 1)
}

func TestTheLeadersLeaseRestsOnAMajority(t *testing.T) {
	now := leaseEpoch.Add(time.Minute)
	for voters, age := range map[int]time.Duration{1: 0, 2: 100, 3: 100, 4: 200, 5: 200} {
		l, ids := newLeader(), []uint64{1}
		for i := 1; i < voters; i++ {
			ids = append(ids, uint64(i+1))
			l.holder(ident.Node(i + 1)).echo = l.stamp(now.Add(-time.Duration(i) * 100 * time.Millisecond))
		}
		if l.renewOwn(now, 1, ids); l.expiry.Sub(now) != LeaseTime-age*time.Millisecond {
			t.Errorf("%d voters: the lease lasts %v, want %v", voters, l.expiry.Sub(now), LeaseTime-age*time.Millisecond)
		}
	}
}

func TestALeaseRunsFromTheReportThatEarnedIt(t *testing.T) {
	l := newLeases(leaseEpoch, 1<<50)
	asked, now := leaseEpoch.Add(time.Second), leaseEpoch.Add(time.Minute)
	// These are stamps of other processes, such as this node's last.
	for _, foreign := range []stamp{0, l.base - 1, l.stamp(now) + 1} {
		if l.accept(now, grant{echo: foreign, duration: LeaseTime}); l.expiry.After(leaseEpoch) {
			t.Fatalf("stamp %d gave a lease until %v", foreign, l.expiry)
		}
	}
	if l.accept(now, grant{echo: l.stamp(asked), duration: LeaseTime}); !l.expiry.Equal(asked.Add(LeaseTime)) {
		t.Errorf("the lease ends %v after the report, want %v", l.expiry.Sub(asked), LeaseTime)
	}
}

func TestANewLeaderWaitsOutTheLeasesOfTheLast(t *testing.T) {
	l, others := newLeader(), []ident.Node{2}
	if l.settle(leaseEpoch.Add(LeaseTime-1), 10, others) {
		t.Error("settled while a silent node may hold a lease")
	}
	if !l.settle(leaseEpoch.Add(LeaseTime), 10, others) || l.settled != 10 {
		t.Errorf("settled is %d once that lease is over, want 10", l.settled)
	}
}

func TestAFrozenNodeDelaysAnswersOnce(t *testing.T) {
	l, others, froze := newLeader(), []ident.Node{2}, leaseEpoch.Add(time.Minute)
	if g := report(l, froze, 2, 10); g.duration != LeaseTime {
		t.Fatalf("got a lease of %v, want %v", g.duration, LeaseTime)
	}
	for since := Tick; since < 2*LeaseTime; since += Tick {
		now, applied := froze.Add(since), 10+catalog.Index(since/Tick)
		l.renewOwn(now, 1, []uint64{1})
		if g := l.grant(now, 2, 1); g.duration != 0 {
			t.Fatalf("a lease of %v without a report", g.duration)
		}
		if l.settle(now, applied, others); (l.settled == applied) != (since >= LeaseTime) {
			t.Fatalf("after %v, %d of %d is settled", since, l.settled, applied)
		}
	}
}

func TestANodeThatIsBehindGetsNoLease(t *testing.T) {
	l, others, now := newLeader(), []ident.Node{2}, leaseEpoch.Add(time.Minute)
	l.pace = 15
	l.settle(now, 20, others)
	if g := report(l, now, 2, 14); g.duration != 0 || !l.settle(now, 21, others) {
		t.Fatalf("far behind, it got %v, and settled is %d; want no lease and no waiting", g.duration, l.settled)
	}
	// Unless answers waited now, a busy cluster would always be a step ahead of it.
	if g := report(l, now, 2, 20); g.duration != 0 || l.settle(now, 22, others) {
		t.Fatalf("just behind, it got %v, and settled is %d; want no lease, and answers to wait", g.duration, l.settled)
	}
	if !l.settle(now.Add(catchUpTime), 22, others) {
		t.Fatal("answers wait beyond the time to catch up")
	}
	if g := report(l, now.Add(catchUpTime), 2, 22); g.duration != LeaseTime {
		t.Errorf("caught up, it got %v, want %v", g.duration, LeaseTime)
	}
}

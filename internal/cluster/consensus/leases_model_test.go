package consensus

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A leaseNode drives leases as Consensus does, on a clock that is set differently from all others.
type leaseNode struct {
	id, leader ident.Node
	skew       time.Duration
	term       uint64
	applied    catalog.Index
	// side says whom it can reach.
	side   int
	leases leases
}

// A leaseTerm stands in for Raft: only the latest commits, and its first entry follows all that earlier ones did.
type leaseTerm struct {
	leader        ident.Node
	first, commit catalog.Index
}

type leaseWorld struct {
	random   *rand.Rand
	elapsed  time.Duration
	nodes    []*leaseNode
	voters   []uint64
	terms    []leaseTerm
	inFlight []func()
}

func (w *leaseWorld) now(n *leaseNode) time.Time { return leaseEpoch.Add(w.elapsed + n.skew) }

func (w *leaseWorld) send(from, to *leaseNode, receive func()) {
	if from.side == to.side {
		w.inFlight = append(w.inFlight, receive)
	}
}

func (w *leaseWorld) follow(n *leaseNode, term uint64) {
	if term > n.term {
		n.term, n.leader = term, w.terms[term].leader
		n.leases.newTerm(w.now(n), n.leader == n.id)
	}
}

func (w *leaseWorld) majorityWith(n *leaseNode) []*leaseNode {
	voters := slices.DeleteFunc(slices.Clone(w.nodes[:len(w.voters)]), func(other *leaseNode) bool { return other.side != n.side })
	if 2*len(voters) <= len(w.voters) || !slices.Contains(voters, n) {
		return nil
	}
	return voters
}

func (w *leaseWorld) elect(n *leaseNode) {
	if voters := w.majorityWith(n); voters != nil {
		first := w.terms[len(w.terms)-1].commit + 1
		w.terms = append(w.terms, leaseTerm{n.id, first, first})
		for _, voter := range voters {
			w.follow(voter, uint64(len(w.terms)-1))
		}
	}
}

func (w *leaseWorld) apply(n *leaseNode) {
	term := &w.terms[n.term]
	if n.leader == n.id && n.term == uint64(len(w.terms)-1) && w.majorityWith(n) != nil {
		term.commit++
	}
	if n.leader != 0 && w.nodes[n.leader-1].side == n.side {
		if n.applied = term.commit; n.leader == n.id {
			n.leases.established(term.first)
		}
	}
}

func (w *leaseWorld) settle(n *leaseNode) {
	if n.leases.floor == 0 {
		return
	}
	var others []ident.Node
	for _, other := range w.nodes {
		if other != n {
			others = append(others, other.id)
		}
	}
	n.leases.renewOwn(w.now(n), n.id, w.voters)
	n.leases.settle(w.now(n), n.applied, others)
}

func (w *leaseWorld) lead(n *leaseNode) {
	w.settle(n)
	if w.random.IntN(5) == 0 && n.leases.floor != 0 {
		n.leases.pace, n.leases.nextPace = n.leases.nextPace, n.applied
	}
	for _, to := range w.nodes {
		if to == n {
			continue
		}
		g := n.leases.grant(w.now(n), to.id, n.term)
		w.send(n, to, func() {
			if w.follow(to, g.term); to.term == g.term {
				to.leases.accept(w.now(to), g)
			}
		})
	}
}

func (w *leaseWorld) report(n *leaseNode) {
	to, p := w.nodes[n.leader-1], progress{term: n.term, applied: n.applied, stamp: n.leases.stamp(w.now(n)), echo: n.leases.echo}
	w.send(n, to, func() {
		if to.leader == to.id && to.term == p.term {
			to.leases.holder(n.id).progress = p
			w.settle(to)
		}
	})
}

func (w *leaseWorld) step() {
	n := w.nodes[w.random.IntN(len(w.nodes))]
	switch dice := w.random.IntN(1000); {
	case dice < 6:
		w.elect(n)
	case dice < 16:
		n.side = w.random.IntN(3) / 2
	case dice < 18: // a restart, after which the node no longer leads
		if n.leases = newLeases(w.now(n), w.random.Uint64()); n.leader == n.id {
			n.leader = 0
		}
	case dice < 150:
		w.elapsed += time.Duration(w.random.Int64N(int64(4 * Tick)))
	case dice < 300:
		w.apply(n)
	case dice < 550 && n.leader == n.id:
		w.lead(n)
	case dice < 550 && n.leader != 0:
		w.report(n)
	case len(w.inFlight) > 0:
		i := w.random.IntN(len(w.inFlight))
		w.inFlight[i]()
		w.inFlight = slices.Delete(w.inFlight, i, i+1)
	}
}

// This is promise 5, under partitions, elections, restarts and late frames.
func TestANodeInTouchHasAppliedAllThatIsSettled(t *testing.T) {
	const seeds, steps = 100, 3000
	tested := 0
	for seed := range uint64(seeds) {
		w := &leaseWorld{random: rand.New(rand.NewPCG(seed, 0)), voters: []uint64{1, 2, 3, 4}[:3+seed%2], terms: []leaseTerm{{}}}
		for id := range ident.Node(5) {
			n := &leaseNode{id: id + 1, skew: time.Duration(w.random.Int64N(int64(time.Hour)))}
			n.leases, w.nodes = newLeases(w.now(n), w.random.Uint64()), append(w.nodes, n)
		}
		w.elect(w.nodes[0])
		var settled catalog.Index
		for step := range steps {
			w.step()
			for _, n := range w.nodes {
				settled = max(settled, n.leases.settled)
			}
			for _, n := range w.nodes {
				if !w.now(n).Before(n.leases.expiry) {
					continue
				}
				if n.applied < settled {
					t.Fatalf("seed %d, step %d: node %d is in touch at index %d, and %d is settled", seed, step, n.id, n.applied, settled)
				}
				if n.leader != n.id && settled > 0 {
					tested++
				}
			}
		}
	}
	if tested < seeds*steps {
		t.Errorf("followers were in touch only %d times, which proves little", tested)
	}
}

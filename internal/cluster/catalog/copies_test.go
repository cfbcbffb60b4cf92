package catalog_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
)

// A replicaSet is a cluster of nodes 1 to 4 with one queue, which node 1 owns at first.
type replicaSet struct{ cluster }

func newReplicaSet(t *testing.T, definition catalog.Definition) replicaSet {
	r := replicaSet{newCluster(t)}
	for node := ident.Node(3); node <= 4; node++ {
		r.expect(catalog.Done, join(node, fmt.Sprintf("n%d", uint64(node))))
		r.register(node)
	}
	r.declare("orders", definition)
	return r
}

func durable(factor int) catalog.Definition { return catalog.Definition{Durable: true, Factor: factor} }

func (r replicaSet) declare(name string, definition catalog.Definition) {
	definition.Vhost, definition.Name = vhost, name
	r.expect(catalog.Done, catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition, Locator: placement.ClientLocal}})
}

func (r replicaSet) record() *catalog.Queue { return r.Queue(1) }

func (r replicaSet) change(nodes ...ident.Node) *catalog.Change {
	return &catalog.Change{Queue: 1, Version: r.record().Version, Nodes: nodes}
}

func (r replicaSet) claim() *catalog.Claim { return &catalog.Claim{Queue: 1, Epoch: r.record().Epoch} }

func (r replicaSet) done(command catalog.Command) {
	r.t.Helper()
	r.expect(catalog.Done, command)
}

// refuse also requires that the record is untouched.
func (r replicaSet) refuse(outcome catalog.Outcome, command catalog.Command) {
	r.t.Helper()
	before := r.record()
	if r.expect(outcome, command); r.record() != before {
		r.t.Fatalf("a refused command made %+v of %+v", r.record(), before)
	}
}

func (r replicaSet) restartInDoubt(node ident.Node, all bool, doubtful ...ident.Queue) {
	command := r.registration(node)
	command.Register.AllDoubtful, command.Register.Doubtful = all, doubtful
	r.expectFrom(node, catalog.Done, command)
}

func (r replicaSet) expectRecord(want string) {
	r.t.Helper()
	q := r.record()
	got := fmt.Sprintf("owner %d, epoch %d, in sync %d of %d", q.Owner, q.Epoch, q.InSync, q.Copies)
	if q.Successor != 0 {
		got += fmt.Sprintf(", successor %d", q.Successor)
	}
	if q.Timeline != 0 {
		got += fmt.Sprintf(", timeline %d", q.Timeline)
	}
	if r.Down(q) {
		got += ", down"
	}
	if got != want {
		r.t.Fatalf("\n got: %s\nwant: %s", got, want)
	}
}

func TestChangesApplyOnlyToTheVersionThatTheyName(t *testing.T) {
	r := newReplicaSet(t, durable(2))
	stale := r.change(1)
	// The unchanged set is how an owner cancels a proposal.
	r.done(catalog.Command{SetInSync: r.change(1, 2)})
	for _, change := range []*catalog.Change{stale, r.change(), {Queue: 9, Version: 1, Nodes: stale.Nodes}} {
		for _, command := range []catalog.Command{{SetInSync: change}, {Assign: change}, {Appoint: change}} {
			r.refuse(catalog.Outdated, command)
		}
	}
	r.done(catalog.Command{SetInSync: r.change(1)})
	r.expectRecord("owner 1, epoch 1, in sync [1] of [1 2]")
}

func TestClaimsApplyOnlyInTheirEpochAndWhileItsOwnerLives(t *testing.T) {
	r := newReplicaSet(t, durable(3))
	deposed := r.claim()
	r.done(r.verdict(1, catalog.Suspect))
	r.done(catalog.Command{Appoint: r.change(3)})
	for _, command := range []catalog.Command{{HandOver: deposed}, {Disown: deposed}, {Consumed: deposed}} {
		r.refuse(catalog.Outdated, command)
	}
	if r.done(catalog.Command{Consumed: r.claim()}); !r.record().Consumed {
		t.Fatal("the consumer was not noted")
	}
	r.done(r.verdict(3, catalog.Lost))
	r.done(r.verdict(2, catalog.Lost))
	r.refuse(catalog.Outdated, catalog.Command{Disown: r.claim()})
}

func TestAssignKeepsTheOwnerAndPutsNobodyInSync(t *testing.T) {
	r := newReplicaSet(t, durable(2))
	r.refuse(catalog.Outdated, catalog.Command{Assign: r.change(2, 3)})
	r.done(catalog.Command{Assign: r.change(1, 2, 3)})
	r.expectRecord("owner 1, epoch 1, in sync [1 2] of [1 2 3]")
	r.done(catalog.Command{Assign: r.change(1, 3)})
	r.expectRecord("owner 1, epoch 1, in sync [1] of [1 3]")
	r.done(r.verdict(1, catalog.Lost))
	r.refuse(catalog.Outdated, catalog.Command{Assign: r.change(1, 4)})
}

func TestOnlyAnInSyncCopyTakesOverAndUnderANewEpoch(t *testing.T) {
	for health, ending := range map[catalog.Health]string{catalog.Suspect: "", catalog.Lost: ", down"} {
		r := newReplicaSet(t, durable(3))
		r.done(catalog.Command{SetInSync: r.change(1, 3)})
		r.done(r.verdict(1, health))
		r.expectRecord("owner 3, epoch 2, in sync [1 3] of [1 2 3]")
		if q := r.record(); q.Granted != r.Index() || q.Pinned {
			t.Fatalf("want a queue granted at %d and free to move: %+v", r.Index(), q)
		}
		r.done(r.verdict(3, health))
		r.expectRecord("owner 3, epoch 2, in sync [1 3] of [1 2 3]" + ending)
		// The first owner was never dropped, so it has all that was committed.
		r.register(1)
		r.expectRecord("owner 1, epoch 3, in sync [1 3] of [1 2 3]")
	}
}

func TestRestartedOwnerMakesWayOrGetsANewEpoch(t *testing.T) {
	r := newReplicaSet(t, durable(2))
	r.register(1)
	r.expectRecord("owner 2, epoch 2, in sync [1 2] of [1 2]")
	r.done(catalog.Command{SetInSync: r.change(2)})
	r.register(2)
	r.expectRecord("owner 2, epoch 3, in sync [2] of [1 2]")

	// One copy delivers ahead of its disk, so every restart begins a timeline.
	single := newReplicaSet(t, durable(0))
	single.register(1)
	single.expectRecord("owner 1, epoch 2, in sync [1] of [1], timeline 2")
}

func TestFailoverSpreadsANodesQueues(t *testing.T) {
	r := newReplicaSet(t, durable(4))
	for i := range 5 {
		r.declare(fmt.Sprint(i), durable(4))
	}
	r.done(r.verdict(1, catalog.Lost))
	if owned := [...]int{r.Owned(1), r.Owned(2), r.Owned(3), r.Owned(4)}; owned != [...]int{0, 2, 2, 2} {
		t.Fatalf("the nodes own %v", owned)
	}
}

func TestHandoverNeedsASuccessorThatIsStillFit(t *testing.T) {
	const unchanged = "owner 1, epoch 1, in sync [1 2] of [1 2]"
	r := newReplicaSet(t, durable(2))
	for _, unfit := range []ident.Node{1, 3} {
		r.done(catalog.Command{Appoint: r.change(unfit)})
		r.expectRecord(unchanged)
	}
	r.done(catalog.Command{Appoint: r.change(2)})
	r.expectRecord(unchanged + ", successor 2")
	r.done(r.verdict(2, catalog.Suspect))
	r.refuse(catalog.Outdated, catalog.Command{HandOver: r.claim()})

	r.done(r.verdict(2, catalog.Running))
	r.done(catalog.Command{Appoint: r.change(2)})
	r.done(catalog.Command{SetInSync: r.change(1)})
	r.refuse(catalog.Outdated, catalog.Command{HandOver: r.claim()})
}

func TestLeavingOwnerHandsOverToACopyThatStays(t *testing.T) {
	r := newReplicaSet(t, durable(3))
	r.expectFrom(2, catalog.Done, catalog.Command{Leave: true})
	r.expectFrom(1, catalog.Done, catalog.Command{Leave: true})
	r.expectRecord("owner 1, epoch 1, in sync [1 2 3] of [1 2 3], successor 3")
	r.done(catalog.Command{HandOver: r.claim()})
	r.expectRecord("owner 3, epoch 2, in sync [1 2 3] of [1 2 3]")
}

func TestPromoteNeedsAQueueThatIsDownAndALiveCopy(t *testing.T) {
	r := newReplicaSet(t, durable(3))
	r.done(catalog.Command{SetInSync: r.change(1)})
	r.refuse(catalog.Outdated, catalog.Command{Promote: r.change(2)})
	stale := r.change(2)
	r.register(1)
	r.done(r.verdict(3, catalog.Lost))
	r.done(r.verdict(1, catalog.Lost))
	for _, change := range []*catalog.Change{stale, r.change(3), r.change(4)} {
		r.refuse(catalog.Outdated, catalog.Command{Promote: change})
	}
	r.done(catalog.Command{Promote: r.change(2)})
	r.register(1)
	r.expectRecord("owner 2, epoch 3, in sync [2] of [1 2 3], timeline 3")
}

func TestDamagedOwnerMakesWayUnlessItIsTheLast(t *testing.T) {
	r := newReplicaSet(t, durable(2))
	r.done(catalog.Command{Disown: r.claim()})
	r.expectRecord("owner 2, epoch 2, in sync [2] of [1 2]")
	r.refuse(catalog.InUse, catalog.Command{Disown: r.claim()})

	// It would rather wait for a healthy copy than serve.
	r = newReplicaSet(t, durable(2))
	r.done(r.verdict(2, catalog.Lost))
	r.done(catalog.Command{Disown: r.claim()})
	r.register(1)
	r.expectRecord("owner 1, epoch 1, in sync [2] of [1 2], down")
	r.register(2)
	r.expectRecord("owner 2, epoch 2, in sync [2] of [1 2]")
}

func TestDoubtfulCopyLeavesTheSet(t *testing.T) {
	r := newReplicaSet(t, durable(3))
	r.restartInDoubt(3, false, 7)
	r.expectRecord("owner 1, epoch 1, in sync [1 2 3] of [1 2 3]")
	r.restartInDoubt(3, false, 1, 7)
	r.expectRecord("owner 1, epoch 1, in sync [1 2] of [1 2 3]")

	onItsWay := r.change(1, 2, 3)
	r.restartInDoubt(3, true)
	r.refuse(catalog.Outdated, catalog.Command{SetInSync: onItsWay})

	r.restartInDoubt(1, true)
	r.expectRecord("owner 2, epoch 2, in sync [2] of [1 2 3]")
	r.restartInDoubt(2, true)
	r.expectRecord("owner 2, epoch 2, in sync [] of [1 2 3], down")
}

func TestBestCopyIsSalvagedUnlessAWholeOneMayHaveMore(t *testing.T) {
	const down = "owner 1, epoch 1, in sync [] of [1 2], down"
	for name, test := range map[string]struct {
		damaged, other catalog.Offer
		want           string
	}{
		"the other has it all":    {catalog.Offer{Reach: 30, Messages: 24}, catalog.Offer{Reach: 30, Messages: 30, Whole: true}, "owner 2, epoch 2, in sync [2] of [1 2], timeline 2"},
		"the other is far behind": {catalog.Offer{Reach: 30, Messages: 24}, catalog.Offer{Reach: 5, Messages: 5, Whole: true}, "owner 1, epoch 2, in sync [1] of [1 2], timeline 2"},
		"each has its own":        {catalog.Offer{Reach: 31, Messages: 25}, catalog.Offer{Reach: 30, Messages: 30, Whole: true}, down},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplicaSet(t, durable(2))
			r.done(catalog.Command{SetInSync: r.change(1)})
			r.restartInDoubt(1, true)
			for i, offer := range []catalog.Offer{test.damaged, test.other} {
				r.expectRecord(down)
				offer.Queue, offer.Epoch, offer.Node = 1, 1, ident.Node(i+1)
				r.done(catalog.Command{Offer: &offer})
			}
			r.expectRecord(test.want)
		})
	}
}

func TestTransientQueueLivesOnlyInProcessesThatHaveNotRestarted(t *testing.T) {
	r := newReplicaSet(t, catalog.Definition{Factor: 2})
	r.register(1)
	r.expectRecord("owner 2, epoch 2, in sync [2] of [1 2]")
	if r.register(2); r.record() != nil || len(r.ReplicatedQueues()) != 0 {
		t.Fatalf("the queue is still there: %+v", r.record())
	}
}

func TestCopiesWantedAndNeeded(t *testing.T) {
	// Three members hold queues: a lost one counts, but not a witness or one that never ran.
	r := newReplicaSet(t, durable(0))
	witness := r.registration(4)
	witness.Register.Witness = true
	r.expectFrom(4, catalog.Done, witness)
	r.done(r.verdict(3, catalog.Lost))
	r.done(join(5, "n5"))
	for _, c := range []struct{ factor, minimum, wanted, needed int }{{0, 0, 1, 1}, {2, 0, 2, 1}, {2, 2, 2, 2}, {3, 0, 3, 2}, {9, 0, 3, 2}, {9, 4, 3, 4}} {
		queue := &catalog.Queue{Definition: catalog.Definition{Factor: c.factor, MinCopies: c.minimum}}
		if wanted, needed := r.WantedCopies(queue), r.MinCopies(queue); wanted != c.wanted || needed != c.needed {
			t.Errorf("%+v: got %d wanted and %d needed", c, wanted, needed)
		}
	}
}

package replica_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/replica"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// Node 1 leads this epoch in this boot, with a log that ended at 10. So the marker is entry 11.
const (
	epoch ident.Epoch = 3
	boot  ident.Boot  = 7
)

func at(epoch ident.Epoch, index queuelog.Index) queuelog.Position {
	return queuelog.Position{Epoch: epoch, Index: index}
}

type owner struct {
	*replica.Owner
	t *testing.T
}

// lead returns an owner that has numbered the entries up to 20.
func lead(t *testing.T, replicated bool, inSync ...ident.Node) owner {
	t.Helper()
	rules, ok := replica.Lead(catalog.Grant{Owner: 1, Boot: boot, Epoch: epoch, InSync: inSync}, 1, boot, at(epoch-1, 10), replicated)
	if !ok {
		t.Fatal("the grant was refused")
	}
	for index := queuelog.Index(11); index <= 20; index++ {
		if got := rules.Next(); got != at(epoch, index) {
			t.Fatalf("the next entry is %v, want %v", got, at(epoch, index))
		}
	}
	return owner{rules, t}
}

// ack has a copy acknowledge, and requires the commit index that follows.
func (o owner) ack(node ident.Node, synced, committed queuelog.Index) {
	o.t.Helper()
	o.Acknowledge(node, at(epoch, synced))
	o.expectCommitted(committed)
}

func (o owner) expectCommitted(want queuelog.Index) {
	o.t.Helper()
	if got := o.Committed(); got != want {
		o.t.Fatalf("committed up to %d, want %d", got, want)
	}
}

// expectProposal takes the failed node or 0, and no nodes for no proposal.
func (o owner) expectProposal(failed ident.Node, want ...ident.Node) {
	o.t.Helper()
	if got, ok := o.Propose(func(node ident.Node) bool { return node == failed }); ok != (want != nil) || !slices.Equal(got, want) {
		o.t.Fatalf("proposed %d (%v), want %d", got, ok, want)
	}
}

func TestCommitWaitsForEveryInSyncCopyAndTheOwnersOwnDisk(t *testing.T) {
	o := lead(t, true, 1, 2, 3)
	o.ack(2, 20, 0)
	o.ack(3, 15, 0)
	o.ack(1, 13, 13)
	o.ack(1, 20, 15)
	o.ack(3, 20, 20)
}

func TestNothingCommitsBeforeTheMarker(t *testing.T) {
	o := lead(t, true, 1, 2)
	o.ack(1, 20, 0)
	o.ack(2, 10, 0)
	o.ack(2, 11, 11)
}

func TestStrayAcknowledgementsCountForNothing(t *testing.T) {
	o := lead(t, true, 1, 2)
	o.ack(1, 15, 0)
	o.Acknowledge(2, at(epoch-1, 20))
	o.Acknowledge(2, at(epoch+1, 20))
	o.ack(9, 20, 0)
	o.ack(2, 18, 15)
	// Neither a late one nor the outsider's holds the commit back.
	o.ack(2, 12, 15)
	o.ack(9, 11, 15)
	o.ack(1, 20, 18)
}

func TestDroppedCopyIsAwaitedUntilTheCatalogAgrees(t *testing.T) {
	o := lead(t, true, 1, 2)
	o.expectProposal(0)
	o.ack(2, 12, 0)
	o.expectProposal(2, 1)
	o.ack(1, 20, 12)
	o.expectProposal(2)

	// The record moved for another reason, so the proposal is void and is made again.
	o.Follow([]ident.Node{1, 2})
	o.expectCommitted(12)
	o.expectProposal(2, 1)
	o.Follow([]ident.Node{1})
	o.expectCommitted(20)
}

func TestCopyIsAwaitedBeforeItIsProposedAndProposedOnlyWithAllThatIsCommitted(t *testing.T) {
	o := lead(t, true, 1)
	o.ack(1, 15, 15)
	o.Join(2)
	o.ack(1, 20, 15)
	o.ack(2, 14, 15)
	o.expectProposal(0)
	o.ack(2, 15, 15)
	o.expectProposal(2)
	o.expectProposal(0, 1, 2)

	o.Follow([]ident.Node{1, 2})
	o.expectProposal(0)
	o.ack(2, 17, 17)
}

func TestCopyIsNotProposedWithoutTheMarker(t *testing.T) {
	o := lead(t, true, 1)
	o.Join(2)
	o.ack(2, 10, 0)
	o.expectProposal(0)
	o.ack(2, 11, 0)
	o.expectProposal(0, 1, 2)
}

func TestJoiningAgainForgetsWhatTheCopyHad(t *testing.T) {
	o := lead(t, true, 1)
	o.Join(2)
	o.ack(2, 20, 0)
	o.Join(2)
	o.ack(1, 20, 0)
	o.expectProposal(0)
}

func TestAbandonedCopyIsAwaitedOnlyWhileTheCatalogMayAddIt(t *testing.T) {
	o := lead(t, true, 1)
	o.Join(2)
	o.ack(1, 12, 0)
	o.Abandon(2)
	o.expectCommitted(12)

	o.Join(2)
	o.ack(2, 12, 12)
	o.expectProposal(0, 1, 2)
	o.Abandon(2)
	o.ack(1, 20, 12)
	o.Follow([]ident.Node{1})
	o.expectCommitted(20)
}

func TestOneProposalDropsAndAdds(t *testing.T) {
	o := lead(t, true, 1, 2)
	o.Join(3)
	o.ack(3, 11, 0)
	o.expectProposal(2, 1, 3)
}

func TestOnlyANewEpochOfThisBootIsLed(t *testing.T) {
	for name, grant := range map[string]catalog.Grant{
		"another node's":         {Owner: 2, Boot: boot, Epoch: epoch + 1},
		"an earlier boot's":      {Owner: 1, Boot: boot - 1, Epoch: epoch + 1},
		"one that the log has":   {Owner: 1, Boot: boot, Epoch: epoch},
		"one older than the log": {Owner: 1, Boot: boot, Epoch: epoch - 1},
	} {
		if _, ok := replica.Lead(grant, 1, boot, at(epoch, 10), true); ok {
			t.Errorf("led an epoch that is %s", name)
		}
	}
}

func TestEntriesTakeEffectEarlyOnlyInAQueueThatNeverHasASecondCopy(t *testing.T) {
	for replicated, want := range map[bool]queuelog.Index{false: 20, true: 12} {
		o := lead(t, replicated, 1)
		if o.ack(1, 12, 12); o.Final() != want {
			t.Errorf("replicated %v: final up to %d, want %d", replicated, o.Final(), want)
		}
	}
}

package host

import (
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

const (
	// restTime is how long a copy that has failed waits for its next attempt.
	restTime = 500 * time.Millisecond
	// maxPending bounds what a queue takes while it cannot commit.
	maxPending = 16 << 20
)

type phase uint8

const (
	resting phase = iota
	asking
	surveyed
	// verifying is for a copy that is to start from nothing, while the owner makes sure that it can read its own.
	verifying
	filling
	streaming
)

// A backup is the owner's end of one other assigned copy.
type backup struct {
	owner   *owner
	node    ident.Node
	inSync  bool
	phase   phase
	attempt uint64
	// starting is set until the attempt's first frame is sent.
	starting  bool
	restUntil time.Time

	acked, toldCommit queuelog.Index
	// last is where a surveyed copy's log ends.
	last   queuelog.Position
	behind bool
	// stalled is how long, in this node's ticks, the copy has owed an answer.
	stalled time.Duration
	refused bool
	catchUp
}

type backups struct{ *shard }

func (h backups) Opened(node ident.Node, link peer.Link) {
	h.backupLinks[node] = link
	h.loadsOf(node)
	h.wake.Schedule()
}

func (h backups) Closed(node ident.Node) {
	delete(h.backupLinks, node)
	h.abandonFetches(node)
	for _, id := range keys(h.owners) {
		if b := h.owners[id].replication.backup(node); b != nil {
			b.rest(0)
		}
	}
}

func (h backups) Received(node ident.Node, frame []byte) error {
	t, err := rpc.ReadTransfer(frame)
	if err == nil && t.Kind == rpc.Fetched {
		return h.receiveFetched(node, &t)
	}
	if o := h.owners[t.Queue]; o != nil && err == nil && t.Epoch == o.record.Epoch {
		if b := o.replication.backup(node); b != nil && b.attempt == t.Attempt && b.phase != resting {
			o.flush.Schedule()
			b.receive(&t)
		}
	}
	return err
}

func (b *backup) follow(inSync bool) {
	h := b.owner.host
	was := b.inSync
	switch b.inSync = inSync; {
	case was && !inSync:
		b.owner.log().Warn("a queue's copy is out of sync", "copy", h.Catalog.Name(b.node), "copies_in_sync", len(b.owner.record.InSync))
		b.rest(restTime)
	case !was && inSync:
		b.owner.log().Info("a queue's copy is repaired", "copy", h.Catalog.Name(b.node), "copies_in_sync", len(b.owner.record.InSync),
			"messages_copied", b.copied, "took", h.loop.Now().Sub(b.began).Round(time.Millisecond))
		b.leaveSlot()
		b.catchUp = catchUp{}
	case !inSync:
		// It may have been unassigned and deleted meanwhile, so what it said under the old version does not count.
		b.rest(0)
	}
}

// rest ends the attempt.
func (b *backup) rest(pause time.Duration) {
	o := b.owner
	b.leaveSlot()
	b.phase, b.behind, b.chasing = resting, false, false
	if until := o.host.loop.Now().Add(pause); until.After(b.restUntil) {
		b.restUntil = until
	}
	if !b.inSync {
		b.stalled, b.refused = 0, false
	}
	o.replica.Abandon(b.node)
	o.flush.Schedule()
}

func (b *backup) begin(phase phase) {
	h := b.owner.host
	h.attempts++
	b.phase, b.attempt, b.starting, b.acked, b.toldCommit = phase, h.attempts, true, 0, 0
}

func (b *backup) send(t rpc.Transfer, entry *queuelog.Entry) {
	o, h := b.owner, b.owner.host
	if t.Queue, t.Epoch, t.Attempt = o.record.ID, o.record.Epoch, b.attempt; b.starting {
		t.Version, b.starting = o.record.Version, false
	}
	if h.head = t.AppendHead(h.head[:0]); entry != nil {
		h.head, t.Payload = entry.AppendHead(h.head), entry.Messages
	}
	h.backupLinks[b.node].Send(h.head, t.Payload)
}

func (b *backup) sendAppend(previous queuelog.Position, entry *queuelog.Entry) {
	b.toldCommit = b.owner.replica.Committed()
	b.send(rpc.Transfer{Kind: rpc.Append, Position: previous, Commit: b.toldCommit}, entry)
}

// sendPending sends all that is not committed. A copy in sync has the rest.
func (b *backup) sendPending() {
	log := b.owner.copy.Log()
	b.sendAppend(log.Base(), nil)
	for entry := range b.owner.copy.Pending() {
		b.sendAppend(log.At(entry.Index-1), entry)
	}
}

func (b *backup) receive(t *rpc.Transfer) {
	b.stalled = 0
	switch t.Kind {
	case rpc.Ack:
		b.behind, b.acked, b.fillSynced = t.Behind, t.Position.Index, t.Filled
		b.owner.replica.Acknowledge(b.node, t.Position)
	case rpc.Holding:
		b.holding(t)
	case rpc.Again:
		b.rest(0)
	default:
		b.refused = true
		b.rest(restTime)
	}
}

func (b *backup) member() *catalog.Member { return b.owner.host.Catalog.Member(b.node) }

// failed reports whether the owner should stop waiting for the copy.
func (b *backup) failed() bool {
	h := b.owner.host
	return (b.refused || b.stalled >= h.DropAfter || b.member().Health != catalog.Running || h.Consensus.Contact(b.node).Refused) && !b.awaitsStart()
}

// owes reports whether the copy has something to answer.
func (b *backup) owes() bool {
	switch {
	case b.inSync && b.owner.state == surveying:
		return b.phase != surveyed
	case b.inSync || b.phase == streaming:
		return b.acked < b.owner.copy.Last().Index
	case b.phase == filling:
		return b.fillSynced < b.filled
	default:
		return b.phase == asking
	}
}

// reachable reports whether an attempt is worth making. A copy in sync gets one
// whatever the verdict, since without a majority it cannot be dropped.
func (b *backup) reachable() bool {
	return b.owner.host.backupLinks[b.node] != nil && !b.refused && (b.inSync || !b.failed() && !b.member().DiskFull && !b.owner.record.Awaits(b.node))
}

// work takes the copy's next step.
func (b *backup) work() {
	o := b.owner
	switch {
	case !b.inSync && b.phase != resting && (b.failed() || b.member().DiskFull):
		b.rest(restTime)
	case b.phase == verifying:
		b.startAfresh()
	case b.phase == filling:
		b.fill()
	case b.phase == streaming:
		if last := o.copy.Last(); b.toldCommit < last.Index && o.replica.Committed() == last.Index {
			b.sendAppend(last, nil)
		}
	case b.phase != resting || !b.reachable():
	case b.inSync && o.state == surveying:
		b.askLast()
	case b.inSync:
		b.begin(streaming)
		b.sendPending()
	case o.queue != nil && !o.proposing && !o.host.loop.Now().Before(b.restUntil):
		b.ask()
	}
}

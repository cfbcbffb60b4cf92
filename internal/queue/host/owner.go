package host

import (
	"log/slog"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/outbox"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/queue/replica"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

// An owner leads one epoch of one queue.
type owner struct {
	host     *Host
	record   *catalog.Queue
	settings *catalog.Settings
	copy     *store.Copy
	replica  *replica.Owner
	backups  []*backup
	// queue is nil until the epoch's marker is final, and with it all that earlier epochs left.
	queue  *queue.Queue
	flush  *loop.Task
	expiry *loop.Timer

	attachments []*attachment
	waiters     []waiter
	calls       []pendingCall
	// removed has left the queue, and has yet to be logged.
	removed  message.Set
	arriving arriving
	marks    []mark
	keys     queuelog.Keys
	// outbox is nil unless the queue has had somewhere to send dead messages in this epoch.
	outbox   *outbox.Outbox
	deaths   []death
	lastRank uint64

	// gatherUntil is set while other nodes may still claim what the last owner gave them.
	gatherUntil time.Time
	handover    handover
	abandonment
	// withheld messages are live and cannot be read. They are in neither the queue nor the outbox.
	withheld   message.Set
	retrievals []*retrieval
	// purgedAt is the version of the record at the last purge, which ends the gaps that it had.
	purgedAt uint64
	// inSyncAtStart has the other copies that a survey began with. With flagsAll, it has ended without them, and any message may have been delivered.
	inSyncAtStart []ident.Node
	flagsAll      bool
	// madeGood counts the messages that retrievals have found.
	madeGood int
	// verified is how far the copy has been read whole, before another is wiped.
	verified verification
	// inheritance is nil but for a delayed exchange's queue.
	inheritance *inheritance
	persisting  persisting
	// ready and held follow the queue's depth, for its rate of change.
	ready, held meter.Counter

	proposing       bool // a change that names the record's version
	surveying       bool
	disowning       bool
	dying           bool
	deposed         bool
	watched         bool
	openingSetAside bool
	// awaitsRoom has the sessions whose line it stands in.
	awaitsRoom []*session
}

// A waiter is something to do once an index is committed: a reply, or else moving the mark.
type waiter struct {
	index      queuelog.Index
	attachment *attachment
	kind       rpc.ReplyKind
	number     uint64
	count      int
}

// lead returns the owner of a queue that the catalog has granted to this boot, opening its epoch on first use.
func (h *Host) lead(record *catalog.Queue) *owner {
	if o := h.owners[record.ID]; o != nil {
		return o
	}
	stored := h.Store.Copy(record.ID)
	if record.Persisted && record.Timeline > stored.Last().Epoch {
		stored.Distrust() // nothing says how far the lost copies had delivered
	}
	last := stored.Last()
	rules, ok := replica.Lead(record.Grant, h.Node, h.boot, last, record.Replicated())
	if !ok {
		h.logAbout(record).Error("a queue's files are newer than the catalog, so it is not served; restore both from the same backup",
			"catalog_epoch", uint64(record.Epoch), "stored_epoch", uint64(last.Epoch))
		return nil
	}
	settings := record.Settings()
	o := &owner{host: h, record: record, copy: stored, replica: rules, settings: &settings, abandonment: abandonment{consumed: record.Consumed}}
	o.flush, h.owners[record.ID] = h.loop.NewTask(o.work), o
	if record.Granted != 0 {
		o.gatherUntil = h.loop.Now().Add(grace)
	}
	if record.Delays != "" {
		o.inheritance, h.delaying = &inheritance{wanted: record.Inherited}, append(h.delaying, o)
		h.delaysDue.Schedule()
	}
	o.follow(record)
	if o.surveying = h.mayHaveGoneBack(record); o.surveying {
		o.inSyncAtStart = slices.DeleteFunc(slices.Clone(record.InSync), func(node ident.Node) bool { return node == h.Node })
		return o
	}
	// With no history there is no mark for the marker to lower, and nothing to sync.
	o.append(&queuelog.Entry{Kind: queuelog.Marker, Safe: last.Index > 0 || stored.Log().Partial})
	o.open()
	return o
}

// open begins to serve, once the marker is final.
func (o *owner) open() bool {
	if o.queue != nil || o.replica.Final() == 0 {
		return false
	}
	ready := o.copy.Live().Clone()
	annotations := o.copy.Annotations().Common(&ready)
	o.resumeDeaths(&ready)
	o.queue, o.keys, o.usedAt = queue.New(&ready), annotations.Keys, o.host.loop.Now()
	extent := o.copy.Extent()
	for _, ids := range extent.Ranges() {
		if mark := o.copy.Mark(ids.End.Subqueue()); o.flagsAll {
			o.queue.OpenSubqueue(ids.End, ids.End)
		} else {
			o.queue.OpenSubqueue(mark, ids.End)
		}
	}
	if o.flagsAll {
		o.markDelivered()
	}
	o.queue.SetReturns(annotations.Returns)
	o.queue.SetRules(o.rules())
	o.deleteIfAbandoned()
	return true
}

func (o *owner) stepDown() {
	o.deposed = true
	o.expiry.Stop()
	o.reprieve.Stop()
	if o.outbox != nil {
		o.outbox.Close()
	}
	for len(o.attachments) > 0 {
		o.remove(o.attachments[0])
	}
	for _, b := range o.backups {
		b.rest(0)
	}
	delete(o.host.owners, o.record.ID)
	if o.inheritance != nil {
		o.host.delaying = slices.DeleteFunc(o.host.delaying, func(other *owner) bool { return other == o })
	}
}

func (o *owner) log() *slog.Logger { return o.host.logAbout(o.record) }

// safe reports whether messages of a kind must survive a crash.
func (o *owner) safe(persistent bool) bool {
	return o.record.Replicated() || (persistent || o.settings.Quorum) && o.record.Survives()
}

// append sends an entry to the other copies while this one syncs it.
func (o *owner) append(entry *queuelog.Entry) {
	previous := o.copy.Last()
	entry.Position, entry.Safe = o.replica.Next(), entry.Safe || o.record.Replicated()
	for _, b := range o.backups {
		if b.phase == streaming {
			b.sendAppend(previous, entry)
		} else if b.chasing {
			b.allowance -= len(entry.Messages)
		}
	}
	o.copy.Append(entry, o.replica.Final())
}

// await has a waiter wait for all that is in the log now.
func (o *owner) await(w waiter) {
	w.index = o.copy.Last().Index
	o.waiters = append(o.waiters, w)
	o.flush.Schedule()
}

// work does all that has become possible.
func (o *owner) work() {
	if o.deposed {
		return
	}
	if o.surveying {
		o.survey()
	}
	o.replica.Acknowledge(o.host.Node, queuelog.Position{Epoch: o.record.Epoch, Index: o.copy.Synced()})
	o.copy.Finalize(o.replica.Final())
	if o.open() {
		o.host.attachEarly(o.record.ID)
	}
	if o.queue != nil {
		o.serve()
		if o.persist(); o.inheritance != nil {
			o.inherit()
		}
		o.ready.Set(o.host.loop.Now(), o.queue.Ready())
		o.held.Set(o.host.loop.Now(), o.queue.Unacknowledged())
	}
	if len(o.backups) > 0 {
		for _, b := range o.backups {
			b.work()
		}
		o.proposeInSync()
	}
	for _, a := range o.attachments {
		if a.pausedFor != rpc.OK {
			a.resume()
		}
	}
	o.watch()
}

func (o *owner) serve() {
	if o.admit(); o.withheld.Len() > 0 || len(o.host.menders) > 0 {
		o.handleDamage()
	}
	if len(o.record.Gaps) > 0 || o.record.LossAccepted {
		o.closeGaps()
	}
	if o.outbox != nil {
		o.sendLetters()
	}
	o.answerCommitted()
	o.gather()
	o.handOver()
	if o.gatherUntil.IsZero() && !o.handover.begun() && !o.disowning {
		o.deliver()
	}
}

func (o *owner) answerCommitted() {
	done := 0
	for ; done < len(o.waiters) && o.waiters[done].index <= o.replica.Committed(); done++ {
		switch w := &o.waiters[done]; w.kind {
		case rpc.Stored:
			w.attachment.stored = w.number
		case rpc.Settled:
			w.attachment.settled = w.number
		case rpc.Answer:
			w.attachment.reply(rpc.Reply{Kind: rpc.Answer, Number: w.number, Count: int64(w.count)})
		default:
			o.markOf(message.ID(w.number).Subqueue()).committed = message.ID(w.number)
		}
	}
	o.waiters = slices.Delete(o.waiters, 0, done)
	for _, a := range o.attachments {
		// What was committed on too few copies is confirmed once another has caught up.
		if a.stored != 0 && o.enoughCopies() {
			a.reply(rpc.Reply{Kind: rpc.Stored, Number: a.stored})
			a.stored = 0
		}
		if a.settled != 0 {
			a.reply(rpc.Reply{Kind: rpc.Settled, Number: a.settled})
			a.settled = 0
		}
	}
}

func (o *owner) enoughCopies() bool {
	return o.record.Factor <= 1 || len(o.record.InSync) >= o.host.Catalog.MinCopies(o.record)
}

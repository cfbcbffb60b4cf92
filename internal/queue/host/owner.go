package host

import (
	"log/slog"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/placement"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/queue/replica"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

// An ownerState is how far an owner has got with its epoch. It only moves down this list.
type ownerState uint8

const (
	// surveying: the copy may have gone back in time, and compares its log with the others first.
	surveying ownerState = iota
	// opening: the epoch's marker is not final yet, so what earlier epochs left is not known.
	opening
	// gathering: it takes publishes, but delivers nothing while other nodes may claim what the last owner gave them.
	gathering
	serving
	// dying: the queue is closed, so that what was checked stays true until the catalog deletes it.
	dying
	deposed
)

// An owner leads one epoch of one queue. It keeps the log, and has its parts do their work in order.
type owner struct {
	host     *shard
	state    ownerState
	record   *catalog.Queue
	settings *catalog.Settings
	copy     *store.Copy
	replica  *replica.Owner
	// queue and intake are nil until the opening has ended.
	queue       *queue.Queue
	intake      *queue.Intake
	flush       *loop.Task
	gatherUntil time.Time
	// proposing is set while a change is under way that names the record's version.
	proposing bool
	watched   bool

	// These parts serve clients.
	attachments  []*attachment
	waiters      []waiter
	calls        calls
	delivery     delivery
	marks        marks
	letters      letters
	abandonment  abandonment
	forwards     forwards
	transactions transactions
	// modifications has those of the entries that are not final too.
	modifications         queuelog.Modifications
	warnedOfModifications time.Time
	// part and stream are nil unless the queue is one, and its opening has ended.
	part   *part
	stream *stream
	// ready and held follow the queue's depth, for its rate of change.
	ready, held meter.Counter

	// These keep its copies.
	replication replication
	survey      survey
	persistence persistence
	handover    handover
	damage      damageControl
	gaps        gapFiller
	// inheritance is nil but for a delayed exchange's queue.
	inheritance *inheritance
	// attraction is nil until a queue that could change hands has traffic.
	attraction *placement.Attraction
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
func (h *shard) lead(record *catalog.Queue) *owner {
	if o := h.owners[record.ID]; o != nil {
		return o
	}
	stored := h.Store.Copy(record.ID)
	if record.Persisted && record.Timeline > stored.Last().Epoch {
		stored.Distrust() // nothing says how far the lost copies had delivered
	}
	last := stored.Last()
	rules, ok := replica.Lead(record.Grant, h.Node, h.boot, last, awaitsCommits(record))
	if !ok {
		h.logAbout(record).Error("a queue's files are newer than the catalog, so it is not served; restore both from the same backup",
			"catalog_epoch", uint64(record.Epoch), "stored_epoch", uint64(last.Epoch))
		return nil
	}
	settings := record.Settings()
	o := &owner{host: h, state: opening, record: record, copy: stored, replica: rules, settings: &settings}
	o.calls.owner, o.delivery.owner, o.marks.owner, o.letters.owner, o.abandonment.owner = o, o, o, o, o
	o.replication.owner, o.survey.owner, o.persistence.owner, o.handover.owner, o.damage.owner, o.gaps.owner = o, o, o, o, o, o
	o.forwards.owner, o.transactions.owner, o.abandonment.consumed = o, o, record.Consumed
	o.flush, h.owners[record.ID] = h.loop.NewTask(o.work), o
	if record.Granted != 0 {
		o.gatherUntil = h.loop.Now().Add(grace)
	}
	if record.Delays != "" {
		o.inheritance, h.delaying = &inheritance{owner: o, wanted: record.Inherited}, append(h.delaying, o)
		h.delaysDue.Schedule()
	}
	o.follow(record)
	if h.mayHaveGoneBack(record) {
		o.state = surveying
		o.survey.inSyncAtStart = slices.DeleteFunc(slices.Clone(record.InSync), func(node ident.Node) bool { return node == h.Node })
		return o
	}
	// With no history there is no mark for the marker to lower, and nothing to sync.
	o.append(&queuelog.Entry{Kind: queuelog.Marker, Safe: last.Index > 0 || stored.Log().Partial})
	o.open()
	return o
}

// awaitsCommits reports whether entries take effect only once they are committed. A stream's do even
// with one copy, since after a crash its readers would otherwise find other messages at the same offsets.
func awaitsCommits(record *catalog.Queue) bool { return record.Replicated() || record.IsStream() }

// open begins to serve, once the marker is final.
func (o *owner) open() bool {
	if o.state != opening || o.replica.Final() == 0 {
		return false
	}
	ready := o.copy.Live().Clone()
	annotations := o.copy.Annotations().Common(&ready)
	staged := annotations.Staged()
	ready.RemoveAll(&staged)
	o.letters.resumeDeaths(&ready)
	o.queue, o.abandonment.usedAt = queue.New(&ready), o.host.loop.Now()
	o.intake = queue.NewIntake(o.queue, ownLog{o}, annotations, o.record.Delays != "")
	if o.state = serving; !o.gatherUntil.IsZero() {
		o.state = gathering
	}
	extent := o.copy.Extent()
	for _, ids := range extent.Ranges() {
		if mark := o.copy.Mark(ids.End.Subqueue()); o.survey.flagsAll {
			o.queue.OpenSubqueue(ids.End, ids.End)
		} else {
			o.queue.OpenSubqueue(mark, ids.End)
		}
	}
	if o.survey.flagsAll {
		o.marks.raise()
	}
	o.queue.SetReturns(annotations.Returns)
	o.modifications = annotations.Modifications
	if o.intake.Follow(o.settings); o.settings.Stream != nil {
		o.stream = newStream(o)
		o.flush.Schedule()
	}
	o.followPart()
	o.transactions.open()
	o.abandonment.check()
	return true
}

// follow takes a new version of the record, within the epoch.
func (o *owner) follow(record *catalog.Queue) {
	applied := o.record.Applied
	if o.record, o.proposing = record, false; record.Applied != applied {
		o.followPolicy()
	}
	o.followPart()
	o.persistence.follow()
	o.replication.follow()
	o.flush.Schedule()
}

func (o *owner) followPolicy() {
	old, settings := o.settings, o.record.Settings()
	if o.settings = &settings; o.queue == nil {
		return
	}
	if o.letters.outbox != nil {
		o.letters.outbox.Redirect(o.settings)
	}
	if o.intake.Follow(o.settings); o.stream != nil {
		o.stream.followPolicy()
	}
	if settings.Expires != old.Expires {
		o.abandonment.usedAt = o.host.loop.Now()
		o.abandonment.check()
	}
}

func (o *owner) stepDown() {
	o.state = deposed
	o.delivery.expiry.Stop()
	o.abandonment.reprieve.Stop()
	if o.transactions.timer.Stop(); o.stream != nil {
		o.stream.ageTimer.Stop()
		o.host.wakeReads(o.record.ID)
	}
	if o.letters.outbox != nil {
		o.letters.outbox.Close()
	}
	for len(o.attachments) > 0 {
		o.remove(o.attachments[0])
	}
	for _, b := range o.replication.backups {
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
	return o.record.Replicated() || (persistent || o.settings.Quorum || o.settings.Stream != nil) && o.record.Survives()
}

// append sends an entry to the other copies while this one syncs it.
func (o *owner) append(entry *queuelog.Entry) {
	previous := o.copy.Last()
	entry.Position, entry.Safe = o.replica.Next(), entry.Safe || o.record.Replicated()
	for _, b := range o.replication.backups {
		if b.phase == streaming {
			b.sendAppend(previous, entry)
		} else if b.chasing {
			b.allowance -= len(entry.Messages)
		}
	}
	o.modifications.Apply(entry, nil)
	if o.copy.Append(entry, o.replica.Final()); o.stream != nil {
		o.stream.appended(entry)
	}
}

// ownLog is the owner as its intake sees it.
type ownLog struct{ owner *owner }

func (l ownLog) NextID(subqueue message.Subqueue) message.ID { return l.owner.copy.NextID(subqueue) }
func (l ownLog) Append(entry *queuelog.Entry)                { l.owner.append(entry) }
func (l ownLog) Read(id message.ID) (message.Message, bool)  { return l.owner.copy.Read(id) }
func (l ownLog) Safe(persistent bool) bool                   { return l.owner.safe(persistent) }

// await has a waiter wait for all that is in the log now.
func (o *owner) await(w waiter) {
	w.index = o.copy.Last().Index
	o.waiters = append(o.waiters, w)
	o.flush.Schedule()
}

// work does all that has become possible.
func (o *owner) work() {
	if o.state == deposed {
		return
	}
	if o.state == surveying {
		o.survey.compare()
	}
	o.replica.Acknowledge(o.host.Node, queuelog.Position{Epoch: o.record.Epoch, Index: o.copy.Synced()})
	o.copy.Finalize(o.replica.Final())
	if o.open() {
		o.host.attachEarly(o.record.ID)
	}
	if o.queue != nil {
		o.serve()
		if o.persistence.work(); o.inheritance != nil {
			o.inheritance.work()
		}
		o.ready.Set(o.host.loop.Now(), o.queue.Ready())
		o.held.Set(o.host.loop.Now(), o.queue.Unacknowledged())
	}
	if len(o.replication.backups) > 0 {
		for _, b := range o.replication.backups {
			b.work()
		}
		o.replication.proposeInSync()
	}
	for _, a := range o.attachments {
		if a.pausedFor != rpc.OK {
			a.resume()
		}
	}
	o.watch()
}

func (o *owner) serve() {
	if o.intake.Admit(o.replica.Final(), o.replica.Committed()); o.damage.withheld.Len() > 0 || len(o.host.menders) > 0 {
		o.damage.work()
	}
	if len(o.record.Gaps) > 0 || o.record.LossAccepted {
		o.gaps.work()
	}
	if o.letters.outbox != nil {
		o.letters.send()
	}
	if o.answerCommitted(); o.stream != nil {
		o.host.wakeReads(o.record.ID)
	}
	o.forwards.answer()
	o.transactions.abortAbandoned()
	o.gather()
	o.handover.work()
	if o.state != gathering && !o.handover.begun() && !o.damage.disowning {
		if o.delivery.deliver(); o.part != nil {
			o.part.work()
		}
	}
}

// gather ends a new epoch's wait, once every running node has had its say or the grace is over.
func (o *owner) gather() {
	h := o.host
	if o.state != gathering || h.loop.Now().Before(o.gatherUntil) && slices.ContainsFunc(h.Catalog.Members(), func(member *catalog.Member) bool {
		s := h.sessions[member.ID]
		return member.Health == catalog.Running && (s == nil || s.seen < o.record.Granted)
	}) {
		return
	}
	o.state = serving
	for _, member := range h.Catalog.Members() {
		if member.Health == catalog.Suspect {
			o.abandonment.lapsed = append(o.abandonment.lapsed, member.ID)
		}
	}
	o.abandonment.check()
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
			o.marks.of(message.ID(w.number).Subqueue()).committed = message.ID(w.number)
		}
	}
	o.waiters = slices.Delete(o.waiters, 0, done)
	for _, a := range o.attachments {
		// What was committed on too few copies is confirmed once another has caught up.
		if a.stored != 0 && o.replication.enoughCopies() {
			a.reply(rpc.Reply{Kind: rpc.Stored, Number: a.stored})
			a.stored = 0
		}
		if a.settled != 0 {
			a.reply(rpc.Reply{Kind: rpc.Settled, Number: a.settled})
			a.settled = 0
		}
	}
}

// propose insists on a command that ends the record's version, unless another does so first.
func (o *owner) propose(command catalog.Command) {
	o.proposing = true
	o.host.Consensus.Insist(command, nil)
}

func (o *owner) claim() *catalog.Claim {
	return &catalog.Claim{Queue: o.record.ID, Epoch: o.record.Epoch}
}

package holding

import (
	"cmp"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

const (
	// checkInterval is how often a spool looks at deadlines, and tells publishers that they are blocked. For a busy disk it waits only behindPause.
	checkInterval, behindPause = 250 * time.Millisecond, 2 * time.Millisecond
	// stallAfter is how long a queue may take no held message, and still count as taking them.
	stallAfter = 2 * time.Second
	maxCredit  = 4 << 20
	// randomSource sets the producers of spools apart from queues.
	randomSource = 1 << 63
)

// A spool is what this node holds for one queue: its own clients' publishes, and copies of other nodes'.
type spool struct {
	shard  *Shard
	target ident.Queue
	copy   *store.Copy
	bytes  int64
	flush  *loop.Task
	timer  *loop.Timer
	wakeAt time.Time
	// next is the stamp of this node's next publish. Its producer is new with each spool and each process.
	next message.Stamp
	// waiting batches have found no room yet. They were last told so at toldAt.
	waiting []*Batch
	toldAt  time.Time
	// unconfirmed batches are written here, and their publishers await the outcome.
	unconfirmed []*written
	// lastFrom has the number of each node's last Hold, if that was taken.
	lastFrom map[ident.Node]uint64
	// unreadable messages wait for the device. The rest go on meanwhile.
	unreadable message.Set

	// forward is nil while the queue is down.
	forward *feed
	backups []*feed
	// The messages below copiedEnd are wanted on copies disks.
	copies    int
	copiedEnd message.ID
	// passedOn says that this node is drained, and others have all messages. They stay here too, ahead of the publishes that follow a resume.
	passedOn bool
	// credit is how many bytes may join a spool that is flowing.
	credit         int
	inLine, closed bool
}

// A written batch ends below an id.
type written struct {
	*Batch
	end    message.ID
	synced bool
}

func (s *Shard) open(target ident.Queue) *spool {
	if s.spools[target] == nil {
		sp := &spool{shard: s, target: target, copy: s.Store.Copy(target.Spool()), lastFrom: map[ident.Node]uint64{}}
		sp.flush = s.loop.NewTask(sp.work)
		sp.timer, sp.next.Source, s.spools[target] = s.loop.NewTimer(sp.flush.Schedule), s.random.Uint64()|randomSource, sp
		sp.count(sp.copy.Size() + 1) // even an empty one has Holder.Update look
		s.lostMessages += s.Store.TakeLoss(target.Spool())
		s.changed.Schedule()
	}
	return s.spools[target]
}

func (sp *spool) count(bytes int64) {
	bytes = max(bytes, 1-sp.bytes)
	sp.bytes += bytes
	sp.shard.bytes.Add(bytes)
}

func (sp *spool) producers() *queuelog.Producers {
	return &cmp.Or(sp.copy.Annotations(), &queuelog.Annotations{}).Producers
}

func (sp *spool) feeds() []*feed {
	if sp.forward == nil {
		return sp.backups
	}
	return append(slices.Clip(sp.backups), sp.forward)
}

func (sp *spool) readable() int { return sp.copy.Live().Len() - sp.unreadable.Len() }

func (sp *spool) state() State {
	switch f := sp.forward; {
	case sp.readable() <= 0 && len(sp.waiting) == 0:
		return Clear
	case f == nil:
		return Stalled
	case f.refusal == rpc.Full:
		return QueueFull
	case f.refusal == rpc.DiskLow:
		return DiskFull
	case f.refusal == rpc.DiskBehind || sp.shard.loop.Now().Sub(f.takenAt) < stallAfter:
		return Flowing
	default:
		return Stalled
	}
}

// log takes over the entry's messages. A spool has one owner for good, so each entry is final at once.
func (sp *spool) log(entry *queuelog.Entry, count int, receipts queuelog.Receipts) {
	first := sp.copy.NextID(0)
	entry.Position, entry.Kind, entry.Safe = queuelog.Position{Epoch: 1, Index: sp.copy.Last().Index + 1}, queuelog.Publish, true
	entry.IDs, entry.Extension = message.Range{First: first, End: first + message.ID(count)}, &queuelog.Extension{Receipts: receipts}
	entry.Constant = buffer.Large(len(entry.Messages))
	sp.copy.Append(entry, entry.Index)
	sp.count(int64(len(entry.Messages)))
	buffer.Put(entry.Messages)
	sp.flush.Schedule()
}

// admit writes the waiting batches as far as there is room. If the queue is back, they only pass through.
func (sp *spool) admit(all bool) {
	for len(sp.waiting) > 0 && (all || sp.shard.room() == rpc.OK || sp.forward != nil && sp.readable() <= 0 && sp.forward.refusal == rpc.OK) {
		b := sp.waiting[0]
		sp.waiting[0], sp.waiting = nil, sp.waiting[1:]
		sp.write(b)
	}
}

func (sp *spool) write(b *Batch) {
	const stampSize = 48
	stamp, first := &sp.next, sp.next.Sequence
	stamp.Since, stamp.Attempt = b.Since, b.Attempt
	count, _ := message.Count(b.Messages)
	entry := queuelog.Entry{Messages: buffer.Get(len(b.Messages) + count*stampSize)}
	for rest := b.Messages; len(rest) > 0; stamp.Sequence++ {
		m := message.First(rest)
		entry.Messages, rest = message.AppendStamped(entry.Messages, stamp, m), rest[len(m):]
	}
	sp.log(&entry, count, queuelog.Receipts{{Producer: stamp.Producer, Taken: message.SetOf(message.Range{First: first, End: stamp.Sequence})}})
	if b.Deadline.IsZero() {
		sp.copy.AfterSync(func() { b.Done(true) })
		return
	}
	w := &written{Batch: b, end: entry.IDs.End}
	sp.unconfirmed, sp.copies, sp.copiedEnd = append(sp.unconfirmed, w), b.Copies, w.end
	sp.copy.AfterSync(func() {
		w.synced = true
		sp.flush.Schedule()
	})
}

// takeStamped writes those of another node's messages that the spool lacks.
func (sp *spool) takeStamped(messages []byte) error {
	entry, count, known := queuelog.Entry{Messages: buffer.Get(len(messages))}, 0, sp.producers()
	var receipts queuelog.Receipts
	var stamp message.Stamp
	for rest := messages; len(rest) > 0; {
		m := message.First(rest)
		if _, wellFormed := m.Unstamp(&stamp); !wellFormed {
			sp.flush.Schedule()
			return varint.ErrMalformed
		}
		if rest = rest[len(m):]; !known.Has(&stamp) {
			entry.Messages, count = append(entry.Messages, m...), count+1
			receipts.Note(&stamp, true)
		}
	}
	sp.log(&entry, count, receipts)
	return nil
}

// remove takes out messages that the queue has committed.
func (sp *spool) remove(runs []run) {
	var entry queuelog.Entry
	var receipts queuelog.Receipts
	for _, r := range runs {
		i := slices.IndexFunc(receipts, func(receipt queuelog.Receipt) bool { return receipt.Producer == r.producer })
		if i < 0 {
			i, receipts = len(receipts), append(receipts, queuelog.Receipt{Producer: r.producer, Open: new(sp.producers().Taken(r.producer))})
		}
		receipts[i].Open.Remove(message.Range{First: r.sequence, End: r.sequence + message.ID(r.ids.Len())})
		entry.Subjects.Add(r.ids)
		sp.count(-int64(r.bytes))
		sp.credit = min(max(sp.credit, -maxCredit)+r.bytes/2, maxCredit)
	}
	sp.log(&entry, 0, receipts)
}

// work does all that has become possible.
func (sp *spool) work() {
	s := sp.shard
	if sp.closed {
		return
	}
	record := s.Catalog.Queue(sp.target)
	if s.running && record == nil {
		sp.close()
		return
	} else if s.running {
		sp.reviewDamage(record)
		sp.followOwner(record)
		sp.admit(false)
		if sp.forward != nil {
			sp.forward.send(sp.copy.NextID(0))
		}
		if passedOn := sp.backUp(record); passedOn != sp.passedOn {
			sp.passedOn = passedOn
			s.changed.Schedule()
		}
		if sp.copy.Live().Len()+len(sp.waiting) == 0 {
			sp.close()
			return
		}
	}
	sp.confirm()
	sp.watch()
}

func (sp *spool) followOwner(record *catalog.Queue) {
	if s := sp.shard; s.Courier.Down(record) || s.Courier.Link(record.Owner) == nil {
		sp.forward = nil
	} else if sp.forward == nil || sp.forward.epoch != record.Epoch {
		sp.forward = &feed{spool: sp, kind: rpc.Forward, node: record.Owner, epoch: record.Epoch}
	}
}

// reviewDamage gives up what no later read can bring back. Any other node that holds those messages still forwards them.
func (sp *spool) reviewDamage(record *catalog.Queue) {
	damage := sp.copy.Damage()
	sp.unreadable = damage.Passing
	if damage.IDs.RemoveAll(&damage.Passing); damage.IDs.Len() > 0 {
		sp.shard.lostMessages += damage.IDs.Len()
		sp.shard.Log.Error("held messages are damaged, and lost unless another node holds them too",
			"vhost", record.Vhost, "queue", record.Name, "messages", damage.IDs.Len(), "error", damage.Err)
		sp.log(&queuelog.Entry{Subjects: damage.IDs}, 0, nil)
	}
}

// confirm answers the batches that are on enough disks, or with their queue, or overdue.
func (sp *spool) confirm() {
	for len(sp.unconfirmed) > 0 {
		w, disks := sp.unconfirmed[0], 1
		for _, f := range sp.backups {
			if f.has(w.end) {
				disks++
			}
		}
		held := w.synced && disks >= w.Copies || !sp.copy.Live().Overlaps(message.Range{End: w.end})
		if !held && sp.shard.loop.Now().Before(w.Deadline) {
			return
		}
		sp.unconfirmed[0], sp.unconfirmed = nil, sp.unconfirmed[1:]
		w.Done(held)
	}
}

// watch keeps the timer running for as long as time matters.
func (sp *spool) watch() {
	s, now := sp.shard, sp.shard.loop.Now()
	blocked := len(sp.waiting) > 0 && s.room() == rpc.DiskLow
	if blocked && now.Sub(sp.toldAt) >= checkInterval {
		sp.toldAt = now
		for _, b := range sp.waiting {
			if b.Blocked(); !b.Deadline.IsZero() {
				b.Deadline = b.Deadline.Add(checkInterval)
			}
		}
	}
	if len(sp.waiting) > 0 && !blocked {
		sp.wakeAfter(behindPause)
	} else if len(sp.waiting)+len(sp.unconfirmed) > 0 {
		sp.wakeAfter(checkInterval)
	}
	s.Courier.Follow(sp.target, blocked)
}

// wakeAfter leaves an earlier time as it is.
func (sp *spool) wakeAfter(delay time.Duration) {
	if now := sp.shard.loop.Now(); !sp.wakeAt.After(now) || now.Add(delay).Before(sp.wakeAt) {
		sp.wakeAt = now.Add(delay)
		sp.timer.Reset(delay)
	}
}

// close comes once the queue has all messages, or is deleted.
func (sp *spool) close() {
	s := sp.shard
	sp.closed = true
	sp.timer.Stop()
	delete(s.spools, sp.target)
	s.Store.Drop(sp.target.Spool())
	s.bytes.Add(-sp.bytes)
	for _, w := range sp.unconfirmed {
		w.Done(true)
	}
	for _, b := range sp.waiting {
		b.Done(true)
	}
	s.changed.Schedule()
	s.Courier.Follow(sp.target, false)
}

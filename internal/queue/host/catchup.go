package host

import (
	"math"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// maxCatchUps is how many copies a node fills at one time.
	maxCatchUps = 4
	// fillWindow is the bytes that may be on their way to one copy's disk.
	fillWindow = 2 << 20
)

// catchUp is the progress of a copy that is not in sync.
//
// The owner sends the live messages that the copy lacks, oldest first, while
// the queue serves. When none is left it sends its image, and waits for the
// copy from then on. If publishers outrun that, they get half of its speed.
type catchUp struct {
	began time.Time
	// have is the ids that need no sending, and goal the queue's extent when the attempt began.
	have message.Set
	goal message.Set
	// wipe is the frame that has the copy start from nothing, if it must.
	wipe               rpc.TransferKind
	copied             int
	filled, fillSynced uint64
	// While chasing messages newer than goal, allowance is the bytes that may be published.
	chasing   bool
	allowance int
	// hasSlot and queued are its place among the node's catch-ups, as far as its shard has heard.
	hasSlot, queued bool
}

func (b *backup) ask() {
	h := b.owner.host
	if !b.hasSlot {
		b.hasSlot = h.catchUps.enter(b, b.queued)
		b.queued = !b.hasSlot
	}
	if !b.hasSlot {
		return
	}
	if b.began.IsZero() {
		b.began = h.loop.Now()
	}
	b.askLast()
}

// leaveSlot passes the copy's slot to the next in line.
func (b *backup) leaveSlot() {
	if !b.hasSlot && !b.queued {
		return
	}
	h := b.owner.host
	b.hasSlot, b.queued = false, false
	if next := h.catchUps.leave(b); next != nil {
		h.loop.Post(next.owner.host.loop, next.takeSlot)
	}
}

func (b *backup) takeSlot() {
	if !b.queued || !b.owner.host.catchUps.has(b) {
		return // it has left meanwhile, and passed the slot on
	}
	b.hasSlot, b.queued = true, false
	if b.owner.work(); b.phase == resting {
		b.leaveSlot() // it has no use for it after all
	}
}

// holding keeps what the copy has only if its state is a part of this log's past.
func (b *backup) holding(t *rpc.Transfer) {
	o := b.owner
	if o.state == surveying && t.Last.Index == 0 && t.Extent.Len() > 0 {
		b.refused = true // it is distrusted, and may have anything
		b.rest(restTime)
		return
	} else if o.state == surveying {
		b.phase, b.last = surveyed, t.Last
		return
	}
	b.phase, b.have, b.goal = filling, t.Extent, o.copy.Extent()
	b.filled, b.fillSynced, b.allowance = 0, 0, fillWindow
	kind, log := rpc.Reset, o.copy.Log()
	switch base := t.Position; {
	case base.Index == 0 || base.Epoch < o.record.Timeline:
	case log.Holds(base):
		return
	case base.Epoch < o.record.Surveyed:
	case log.At(min(base.Index, log.Last.Index)).Epoch != 0:
		kind = rpc.SetAside // it is not just too old: this log has lost what it applied
	}
	b.phase, b.wipe = verifying, kind
	if t.Extent.Len() == 0 {
		b.sendWipe()
	}
}

type verification uint8

const (
	unverified verification = iota
	beingVerified
	verified
)

// startAfresh wipes the other copy only once the owner has read all of its own, since the other may have what is damaged here.
func (b *backup) startAfresh() {
	o := b.owner
	switch damage := o.copy.Damage(); {
	case o.replication.verified == unverified:
		o.replication.verified = beingVerified
		o.copy.Verify(func() {
			o.replication.verified = verified
			o.flush.Schedule()
		})
	case o.replication.verified == verified && damage.IDs.Len() == 0:
		o.replication.verified = unverified
		b.sendWipe()
		b.fill()
	}
}

func (b *backup) sendWipe() {
	b.phase, b.have = filling, message.Set{}
	b.send(rpc.Transfer{Kind: b.wipe}, nil)
}

// missing yields the live ids that the copy lacks.
func (b *backup) missing(yield func(message.Range) bool) {
	var from message.ID
	for _, have := range append(slices.Clip(b.have.Ranges()), message.Range{First: math.MaxUint64}) {
		for ids := range b.owner.copy.Live().Within(message.Range{First: from, End: have.First}) {
			if !yield(ids) {
				return
			}
		}
		from = have.End
	}
}

func (b *backup) fill() {
	o := b.owner
	for b.filled-b.fillSynced < fillWindow && !b.behind && !o.damage.disowning && !b.yields() {
		var ids message.Range
		for ids = range b.missing {
			break
		}
		if ids.Len() == 0 {
			b.install()
			return
		}
		if !b.sendFill(ids) {
			return
		}
	}
}

// sendFill sends the start of a range, and reports false if that must be read from disk first.
func (b *backup) sendFill(ids message.Range) bool {
	o := b.owner
	data, end := buffer.Get(maxRunSize), ids.First
	defer func() { buffer.Put(data) }()
	for ; end < ids.End; end++ {
		m, ok := o.copy.Read(end)
		if !ok || len(data) > 0 && len(data)+len(m) > maxRunSize {
			break
		}
		data = buffer.Append(data, m)
	}
	if end == ids.First {
		return false
	}
	b.send(rpc.Transfer{Kind: rpc.Fill, Position: o.copy.Log().Base(), First: ids.First, Payload: data}, nil)
	b.charge(len(data))
	b.have.Add(message.Range{First: ids.First.Subqueue().Start(), End: end})
	b.filled, b.copied = b.filled+uint64(len(data)), b.copied+int(end-ids.First)
	if b.chasing = b.chasing || !b.goal.Overlaps(message.One(end-1)); b.chasing {
		b.allowance += len(data) / 2
	}
	return true
}

func (b *backup) install() {
	o := b.owner
	b.send(rpc.Transfer{Kind: rpc.Install, Payload: o.copy.AppendImage(nil)}, nil)
	o.replica.Join(b.node)
	b.phase, b.chasing, b.have = streaming, false, message.Set{}
	b.sendPending()
	b.leaveSlot()
}

package outbox

import (
	"cmp"
	"math"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// letterCost is what a letter counts beside its bytes.
	letterCost = 256
	lightSize  = 16 << 10
	firstRest  = 2 * time.Millisecond
)

// A target is a queue that has yet to commit some messages.
type target struct {
	outbox *Outbox
	queue  ident.Queue
	// instead is set for the queue of the messages that are set aside, and addresses them.
	instead      *catalog.DeadLetters
	owed, flying message.Set
	bytes        int
	// flight counts those bytes. Waiting is set while the target stands in a flight's line.
	flight  *flight
	waiting bool
	// After a failure, letters go one at a time and then more, so that they keep their order.
	limit     int
	rest      time.Duration
	restUntil time.Time
	// earlier is what the target awaited when it was first asked about the raise at raisedAt.
	earlier  message.Set
	raisedAt catalog.Index
}

func (t *target) awaitsEarlier(raisedAt catalog.Index) bool {
	awaited := t.owed.Clone()
	if awaited.AddAll(&t.flying); t.raisedAt == raisedAt {
		awaited = awaited.Common(&t.earlier)
	}
	t.earlier, t.raisedAt = awaited, raisedAt
	return awaited.Len() > 0
}

func (t *target) open() bool {
	office := t.outbox.office
	return t.bytes < window && t.flying.Len() < t.limit && !office.Loop.Now().Before(t.restUntil) && office.Courier.Reaches(t.queue) && t.hasRoom()
}

func (t *target) resend() {
	o := t.outbox
	if o.office.Catalog.Queue(t.queue) == nil {
		owed := t.owed
		t.owed = message.Set{}
		for _, ids := range owed.Ranges() {
			o.finish(ids)
		}
	}
	for t.owed.Len() > 0 && t.open() && o.hasBudget() {
		id := t.owed.First()
		m, ok := o.source.Read(id)
		if !ok {
			return
		}
		l := o.write(id, m, cmp.Or(t.instead, o.to))
		t.owed.Remove(message.One(id))
		o.spend(len(m) + letterCost)
		t.send(id, &l)
	}
}

// send uses the id as the tag, one up, since tag 0 means none.
func (t *target) send(id message.ID, l *letter) {
	office := t.outbox.office
	encoded := append(message.Begin(office.scratch[:0], &l.envelope, len(l.body)), l.body...)
	if cap(encoded) <= 64<<10 {
		office.scratch = encoded
	}
	if stamp := t.outbox.stamp(id, t.queue); stamp.Epoch != 0 {
		if encoded = message.AppendStamped(office.stamped[:0], &stamp, encoded); cap(encoded) <= 64<<10 {
			office.stamped = encoded
		}
	}
	t.flying.Add(message.One(id))
	t.count(len(encoded) + letterCost)
	office.Courier.Publish([]ident.Queue{t.queue}, encoded, t, uint64(id)+1)
}

func (t *target) land(first uint64, count, size int) message.Range {
	ids := message.Range{First: message.ID(first - 1), End: message.ID(first - 1 + uint64(count))}
	t.flying.Remove(ids)
	t.count(-size - count*letterCost)
	t.outbox.source.Wake()
	return ids
}

// Stored implements courier.Publisher.
func (t *target) Stored(first uint64, count, size int) {
	if ids := t.land(first, count, size); !t.outbox.closed {
		t.limit, t.rest = min(t.limit+count, math.MaxInt32), 0
		t.outbox.finish(ids)
	}
}

// Failed implements courier.Publisher.
func (t *target) Failed(tag uint64, m message.Message, why courier.Failure) {
	o, rejected := t.outbox, why == courier.Full
	ids := t.land(tag, 1, len(m))
	if o.closed {
		return
	}
	if rejected && (o.to == nil || !o.to.AtLeastOnce || t.buriesOverflow()) || o.reason(ids.First) < 0 {
		if o.maySetAside(ids.First) && !t.buriesOverflow() {
			o.aside.Add(ids)
			o.unrouted.Add(ids)
		}
		o.finish(ids)
		return
	}
	if !rejected {
		o.doubtful.Add(ids)
	}
	t.owed.Add(ids)
	t.limit, t.rest = 1, min(max(2*t.rest, firstRest), retryAfter)
	t.restUntil = o.office.Loop.Now().Add(t.rest)
	o.timer.Reset(t.rest)
}

// buriesOverflow reports whether the target dead-letters what it rejects. Each retry would then make another letter.
func (t *target) buriesOverflow() bool {
	record := t.outbox.office.Catalog.Queue(t.queue)
	if record == nil {
		return false
	}
	settings := record.Settings()
	return settings.Overflow == catalog.RejectPublishDLX && settings.DeadLetters != nil
}

// Held implements courier.Publisher. The window already bounds what waits.
func (t *target) Held(ident.Queue, rpc.Outcome) {}

// Terms implements courier.Publisher.
func (t *target) Terms() courier.Terms { return courier.Terms{Light: t.outbox.bytes <= lightSize} }

package host

import (
	"time"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// maxHopBytes is how much of its delayed messages a queue moves on in one iteration.
const maxHopBytes = 256 << 10

// setAsidePause follows a failure to make the queue for messages that are set aside.
const setAsidePause = 30 * time.Second

// A death is messages that go to the outbox once it is committed. Then a new
// owner knows that they may have been sent, and never delivers them here again.
type death struct {
	index  queuelog.Index
	reason message.Reason
	ids    message.Set
}

// logDead logs what has died in the queue, or left it in another way.
func (o *owner) logDead() {
	if dead := o.queue.TakeDead(); dead != nil {
		for reason := range message.ReasonCount {
			o.logDeaths(reason, &dead[reason])
		}
	}
	if o.removed.Len() > 0 {
		o.append(&queuelog.Entry{Kind: queuelog.Settle, Subjects: o.removed})
		o.removed.Clear()
	}
}

func (o *owner) logDeaths(reason message.Reason, ids *message.Set) {
	switch {
	case ids.Len() == 0:
	case !o.sendsLetters(reason):
		o.removed.AddAll(ids)
	default:
		o.append(&queuelog.Entry{Kind: queuelog.Die, Reason: reason, Subjects: *ids})
		o.awaitDeath(death{o.copy.Last().Index, reason, *ids})
	}
}

func (o *owner) awaitDeath(d death) {
	o.letters()
	o.deaths = append(o.deaths, d)
	o.flush.Schedule()
}

// resumeDeaths takes out of some live messages those that have died, and gives them to the outbox.
func (o *owner) resumeDeaths(ids *message.Set) {
	annotations := o.copy.Annotations()
	if annotations == nil {
		return
	}
	for reason := range message.ReasonCount {
		switch dying := ids.Common(&annotations.Dying[reason]); {
		case dying.Len() == 0:
			continue
		case o.sendsLetters(reason) || reason == message.OverLimit:
			o.letters().Add(reason, &dying, true)
		default:
			o.removed.AddAll(&dying) // a policy has taken their exchange away
		}
		ids.RemoveAll(&annotations.Dying[reason])
	}
}

func (o *owner) sendLetters() {
	for ; len(o.deaths) > 0 && o.deaths[0].index <= o.replica.Committed(); o.deaths = o.deaths[1:] {
		o.outbox.Add(o.deaths[0].reason, &o.deaths[0].ids, false)
	}
	if !o.handover.holdsLetters(o.host.loop.Now()) && !o.disowning {
		o.outbox.Work()
	}
	o.logDead()
}

// lettersUnderWay reports whether dead letters are about to reach queues that are up.
func (o *owner) lettersUnderWay() bool {
	return o.outbox != nil && (len(o.deaths) > 0 || o.outbox.Busy())
}

// Sent implements outbox.Source.
func (o *owner) Sent(ids message.Range) { o.removed.Add(ids) }

// OpenSetAside implements outbox.Source.
func (o *owner) OpenSetAside() {
	if o.openingSetAside {
		return
	}
	o.openingSetAside = true
	h, definition := o.host, o.record.SetAside()
	h.Consensus.Insist(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}}, func(outcome catalog.Outcome) {
		if outcome == catalog.Done || outcome == catalog.Outdated {
			o.openingSetAside = false
			h.strengthen(&definition)
			o.log().Warn("messages have passed a delivery limit that was not chosen for this queue, and are set aside", "into", definition.Name)
			return
		}
		o.log().Error("messages have passed a delivery limit, and stay stored, since no queue can be made to set them aside; the vhost may be at its max-queues", "into", definition.Name)
		h.loop.After(setAsidePause, func() {
			if o.openingSetAside = false; !o.deposed {
				o.OpenSetAside()
			}
		})
	})
}

// strengthen gives a set-aside queue that an earlier, weaker source has left behind the copies of its definition.
func (h *Host) strengthen(definition *catalog.Definition) {
	if vhost := h.Catalog.Vhost(definition.Vhost); vhost != nil && h.Catalog.Spoken() >= inheritProtocol {
		if record := vhost.Queue(definition.Name); record != nil && definition.Safety().Exceeds(record.Safety()) {
			h.Consensus.Insist(catalog.Command{Since: inheritProtocol, Inherit: &catalog.Inherit{Queue: record.ID, Version: record.Version, Safety: definition.Safety()}}, nil)
		}
	}
}

// Unroutable implements outbox.Source.
func (o *owner) Unroutable(err error) {
	o.log().Warn("a dead letter or a delayed message cannot be routed, and stays stored until bindings change", "error", err)
}

// Wake implements outbox.Source.
func (o *owner) Wake() { o.flush.Schedule() }

// advanceDelays moves the delayed messages whose stage is over to their next
// subqueues, in one entry that also removes them from the last, or else to the outbox.
func (o *owner) advanceDelays() {
	now, s := o.host.loop.Now(), sorter{owner: o}
	entry := queuelog.Entry{Kind: queuelog.Publish}
	for budget := maxHopBytes; ; {
		id, m, ok := o.queue.NextDue(now, o)
		if !ok {
			break
		}
		if envelope, _ := m.Unpack(); envelope.Due.After(envelope.Deadline) {
			s.hop(m, envelope.Deadline, envelope.Due)
			entry.Subjects.Add(message.One(id))
			entry.Safe = entry.Safe || o.safe(m.Persistent())
		} else {
			o.queue.Finish(id)
		}
		if budget -= len(m); budget <= 0 {
			o.ExpiresAt(time.Time{})
			break
		}
	}
	if entry.Subjects.Len() > 0 {
		s.log(&entry)
		o.flush.Schedule()
	}
}

package host

import (
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// setAsidePause follows a failure to make the queue for messages that are set aside.
const setAsidePause = 30 * time.Second

// A death is messages that go to the outbox once it is committed. Then a new
// owner knows that they may have been sent, and never delivers them here again.
type death struct {
	index  queuelog.Index
	reason message.Reason
	ids    message.Set
}

type removal struct {
	index queuelog.Index
	ids   message.Set
}

// letters logs what leaves a queue, and has the dead go on through an outbox, whose Source it is.
type letters struct {
	owner *owner
	// removed has left the queue, and has yet to be logged.
	removed message.Set
	deaths  []death
	// sent is the part of removed that the outbox has passed on. Once logged, it waits in removals to be committed.
	sent     message.Set
	removals []removal
	// stamps is set once the log says that letters are stamped.
	stamps bool
	// outbox is nil unless the queue has had somewhere to send dead messages in this epoch.
	outbox          Outbox
	openingSetAside bool
}

// logDead logs what has died in the queue, or left it in another way.
func (l *letters) logDead() {
	o := l.owner
	if dead := o.queue.TakeDead(); dead != nil {
		for reason := range message.ReasonCount {
			l.logDeaths(reason, &dead[reason])
		}
	}
	if l.removed.Len() > 0 {
		o.append(&queuelog.Entry{Kind: queuelog.Settle, Subjects: l.removed})
		l.removed.Clear()
	}
	if l.sent.Len() > 0 {
		l.removals, l.sent = append(l.removals, removal{o.copy.Last().Index, l.sent}), message.Set{}
	}
}

func (l *letters) logDeaths(reason message.Reason, ids *message.Set) {
	o := l.owner
	switch {
	case ids.Len() == 0:
	case !l.goAnywhere(reason):
		l.removed.AddAll(ids)
	default:
		o.append(&queuelog.Entry{Kind: queuelog.Die, Reason: reason, Subjects: *ids})
		l.awaitDeath(death{o.copy.Last().Index, reason, *ids})
	}
}

func (l *letters) awaitDeath(d death) {
	o := l.owner
	if l.openOutbox(); !l.stamps && o.host.Catalog.Spoken() >= rpc.ExtendedProtocol {
		if l.stamps = true; l.DeathEpoch(0) == 0 {
			o.append(&queuelog.Entry{Kind: queuelog.Publish, Safe: o.safe(true), Extension: &queuelog.Extension{StampsLetters: true}})
			d.index = o.copy.Last().Index
		}
	}
	l.deaths = append(l.deaths, d)
	o.flush.Schedule()
}

// resumeDeaths takes out of some live messages those that have died, and gives them to the outbox.
func (l *letters) resumeDeaths(ids *message.Set) {
	annotations := l.owner.copy.Annotations()
	if annotations == nil {
		return
	}
	for reason := range message.ReasonCount {
		switch dying := ids.Common(&annotations.Dying[reason]); {
		case dying.Len() == 0:
			continue
		case l.goAnywhere(reason) || reason == message.OverLimit:
			l.openOutbox().Add(reason, &dying, true)
		default:
			l.removed.AddAll(&dying) // a policy has taken their exchange away
		}
		ids.RemoveAll(&annotations.Dying[reason])
	}
}

func (l *letters) send() {
	o := l.owner
	for ; len(l.deaths) > 0 && l.deaths[0].index <= o.replica.Committed(); l.deaths = l.deaths[1:] {
		l.outbox.Add(l.deaths[0].reason, &l.deaths[0].ids, false)
	}
	for ; len(l.removals) > 0 && l.removals[0].index <= o.replica.Committed(); l.removals = l.removals[1:] {
		l.outbox.Forget(&l.removals[0].ids)
	}
	if !o.handover.holdsLetters(o.host.loop.Now()) && !o.damage.disowning {
		l.outbox.Work()
	}
	l.logDead()
}

// underWay reports whether dead letters are about to reach queues that are up.
func (l *letters) underWay() bool {
	return l.outbox != nil && (len(l.deaths) > 0 || l.outbox.Busy())
}

// Sent implements Source.
func (l *letters) Sent(ids message.Range) {
	l.removed.Add(ids)
	l.sent.Add(ids)
}

// DeathEpoch implements Source.
func (l *letters) DeathEpoch(id message.ID) ident.Epoch {
	return l.owner.copy.Annotations().DeathEpoch(id)
}

// OpenSetAside implements Source.
func (l *letters) OpenSetAside() {
	o := l.owner
	if l.openingSetAside {
		return
	}
	l.openingSetAside = true
	h, definition := o.host, o.record.SetAside()
	h.Consensus.Insist(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}}, func(outcome catalog.Outcome) {
		if outcome == catalog.Done || outcome == catalog.Outdated {
			l.openingSetAside = false
			h.strengthen(&definition)
			o.log().Warn("messages have passed a delivery limit that was not chosen for this queue, and are set aside", "into", definition.Name)
			return
		}
		o.log().Error("messages have passed a delivery limit, and stay stored, since no queue can be made to set them aside; the vhost may be at its max-queues", "into", definition.Name)
		h.loop.After(setAsidePause, func() {
			if l.openingSetAside = false; o.state != deposed {
				l.OpenSetAside()
			}
		})
	})
}

// strengthen gives a set-aside queue that an earlier, weaker source has left behind the copies of its definition.
func (h *shard) strengthen(definition *catalog.Definition) {
	if vhost := h.Catalog.Vhost(definition.Vhost); vhost != nil && h.Catalog.Spoken() >= inheritProtocol {
		if record := vhost.Queue(definition.Name); record != nil && definition.Safety().Exceeds(record.Safety()) {
			h.Consensus.Insist(catalog.Command{Since: inheritProtocol, Inherit: &catalog.Inherit{Queue: record.ID, Version: record.Version, Safety: definition.Safety()}}, nil)
		}
	}
}

// Unroutable implements Source.
func (l *letters) Unroutable(err error) {
	l.owner.log().Warn("a dead letter or a delayed message cannot be routed, and stays stored until bindings change", "error", err)
}

// Wake implements Source.
func (l *letters) Wake() { l.owner.flush.Schedule() }

// goAnywhere reports whether the messages that die for a reason go anywhere.
func (l *letters) goAnywhere(reason message.Reason) bool {
	o := l.owner
	return o.settings.DeadLetters != nil || o.record.Delays != "" || reason == message.OverLimit && o.settings.SetsAside
}

// openOutbox returns the outbox, which is made at its first use.
func (l *letters) openOutbox() Outbox {
	o := l.owner
	if l.outbox == nil {
		l.outbox = o.host.newOutbox(o.record, l)
		l.outbox.Redirect(o.settings)
	}
	return l.outbox
}

// Read implements Source.
func (l *letters) Read(id message.ID) (message.Message, bool) {
	m, loaded := l.owner.copy.Read(id)
	if !loaded {
		return nil, false
	}
	return m.Modified(l.owner.modifications.Of(id)), true
}

package simulation_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

type audience uint8

const (
	everyNode audience = iota
	firstNode
	// A queue with nobody builds a backlog until the end.
	nobody
)

// A ledger is all that clients have seen of one queue.
type ledger struct {
	world             *world
	id                ident.Queue
	name              string
	factor, minCopies int
	feature           feature
	rejects, holdsAll bool
	// Only a queue that is not durable may be gone.
	durable, gone bool
	// source is the queue that a sink gets its messages from.
	source   *ledger
	audience audience
	holdTime time.Duration
	// Persistent messages keep a delivery mark ahead of all, which would hide a missing one.
	allTransient bool
	// The operator changes managed queues, so factor and minCopies are only how they began.
	managed bool
	// exposed is set while a gentle world's fault has met the queue's only copy in sync.
	exposed bool
	// seen is the newest record that follow has looked at.
	seen *catalog.Queue
	// trap, unless nil, springs when the record reaches trapVersion.
	trap        func()
	trapVersion uint64

	entries    []*entry
	byBody     map[string]*entry
	byID       map[message.ID]*entry
	deliveries int
	committed  queuelog.Position
	// hadGap says that messages may have come back from a copy that was away, without the acks that it had.
	hadGap bool
	// held counts the messages that were published while their node held some for the queue.
	held int
	// commits has the publishes of each transaction. PassedOn are the messages that one has acked, together with a new publish.
	commits  [][]*entry
	passedOn []*entry
}

type entry struct {
	queue      *ledger
	body       string
	publisher  *publisher
	persistent bool
	priority   uint8
	delay      time.Duration
	due        time.Time
	sentAt     time.Time
	pausedFor  time.Duration
	// version is that of the record which the owner had when the message was sent.
	version uint64
	// minimum is the queue's at that time. A node's resume raises it with no new version.
	minimum int

	// A safe message must come through crashes. Any other may go, but only with the timeline that confirmed it.
	safe                     bool
	confirmedIn, deliveredIn ident.Epoch

	confirmed, delivered, unflagged, acked bool
	rejected, returned, unflaggedInSink    bool
	id                                     message.ID
	// These say where a sink has last delivered it.
	inSink       bool
	sinkID       message.ID
	sinkTimeline ident.Epoch
	// successors were each published in a transaction that acked this message. AckedAlone is set by any other ack.
	successors            []*entry
	ackedAlone, retrieved bool
	// An excused message may be lost, since no disk had it, or the operator gave it up.
	excused bool
}

func (l *ledger) wantsConsumerOn(m *machine) bool {
	return l.feature != delaying && (l.audience == everyNode || m.id == 1 && (l.audience == firstNode || l.world.draining))
}

func (l *ledger) add(p *publisher) *entry {
	e := &entry{queue: l, body: fmt.Sprintf("<%s-%d>", l.name, len(l.entries)), publisher: p}
	l.entries, l.byBody[e.body] = append(l.entries, e), e
	return e
}

// recordOn is empty if the machine has yet to hear of the queue.
func (l *ledger) recordOn(m *machine) *catalog.Queue {
	if record := m.core.Catalog.Queue(l.id); record != nil {
		return record
	}
	return &catalog.Queue{}
}

// follow draws the consequences of the queue's newest record, and returns it.
func (l *ledger) follow() *catalog.Queue {
	w, old := l.world, l.seen
	record := w.newest().Queue(l.id)
	if record == nil {
		if !l.gone {
			l.exposed = l.exposed || w.harmed != nil && slices.Equal(old.InSync, []ident.Node{w.harmed.id})
			l.vanish()
		}
		return old
	}
	if w.harmed != nil {
		l.exposed = l.exposed || len(record.InSync) == 1 && record.InSync[0] == w.harmed.id
	} else if l.exposed && l.recordOn(w.machines[0]).Version == record.Version {
		l.exposed = false
	}
	l.hadGap = l.hadGap || record.Surveyed != 0 || len(record.Gaps) > 0
	if l.seen = record; record.Version == old.Version {
		return record
	}
	if l.managed {
		w.note("%s has factor %d, epoch %d of timeline %d, owner %d, %d in sync of %d; persisted: %v; moves: %v",
			l.name, record.Factor, record.Epoch, record.Timeline, record.Owner, record.InSync, record.Copies, record.Persisted, record.Moves)
	}
	if l.trap != nil && record.Version >= l.trapVersion {
		w.After(w.anyScale(10*time.Millisecond), l.trap)
		l.trap = nil
	}
	switch {
	case !record.Persisted && len(record.Copies) > 1:
		w.fail("%s has copies on %d, and is not persisted", l.name, record.Copies)
	case record.Timeline != old.Timeline && record.Persisted && !persistedAnew(old, record) && !w.amnesic:
		w.fail("%s is persisted, and began a new timeline", l.name)
	case record.Timeline != old.Timeline:
		if l.committed = (queuelog.Position{}); record.Persisted {
			l.persisted(record)
		}
	case record.Persisted && !old.Persisted:
		l.persisted(record)
	}
	return record
}

// persistedAnew reports whether there were changes enough between two looks to begin a timeline unpersisted, and then persist it.
func persistedAnew(old, record *catalog.Queue) bool {
	if old.Persisted {
		return record.Version >= old.Version+3
	}
	return record.Version >= old.Version+2
}

// persisted makes all of the timeline's messages safe. They stay so, since relaxing takes nothing off the disk.
func (l *ledger) persisted(record *catalog.Queue) {
	owner := l.world.machine(record.Owner)
	for _, e := range l.entries {
		if e.safe || !e.confirmed || e.confirmedIn != record.Timeline {
			continue
		}
		if e.safe = true; !e.acked && !l.world.badDisks && !owner.messages.Keeps([]byte(e.body)) {
			l.world.fail("%s is persisted, and %s is not synced on %s", l.name, e.body, owner.name)
		}
	}
}

// confirmed checks promise 1 on the disks themselves.
func (l *ledger) confirmed(e *entry) {
	w, record := l.world, l.follow()
	// Whatever has changed since the message was sent, the owner may not have known of.
	steady := e.version == record.Version
	e.confirmed, e.confirmedIn = true, l.recordOn(e.publisher.client.machine).Timeline
	e.safe = e.persistent && l.durable || record.Persisted && record.Timeline == e.confirmedIn || steady && record.Spreads()
	if !e.safe || e.acked || l.gone || w.badDisks || l.feature == mortal || l.feature == delaying || !w.chance(1, 2) {
		return
	}
	inSync, keepers, minimum := record.InSync, 0, l.minCopies
	if l.holdsAll && l.heldSafely(e) {
		return
	}
	if l.managed && steady {
		minimum = min(e.minimum, w.newest().MinCopies(record))
	} else if l.managed {
		minimum = 1
	}
	for _, m := range w.machines {
		switch synced := slices.Contains(inSync, m.id); {
		case !synced && minimum <= len(inSync):
		case m.messages.Keeps([]byte(e.body)):
			keepers++
		case synced:
			w.fail("promise 1: %s is confirmed, and not synced on %s, which is in sync", e.body, m.name)
		}
	}
	if keepers < minimum {
		w.fail("promise 1: %s is confirmed on %d disks, below the minimum of %d", e.body, keepers, minimum)
	}
}

// checkLogs is what all the rules are for: every in-sync copy holds every committed entry.
func (l *ledger) checkLogs() {
	w, record := l.world, l.follow()
	if !record.Persisted || l.gone || w.amnesic {
		return
	}
	logs := map[ident.Node]*queuelog.Log{}
	for _, m := range w.machines {
		if logs[m.id] = (&queuelog.Log{}); m.store != nil && m.store.Has(l.id) {
			logs[m.id] = m.store.Copy(l.id).Log()
		}
		if base := logs[m.id].Base(); base.Epoch >= record.Timeline && base.Index > l.committed.Index {
			l.committed = base
		}
	}
	for _, node := range record.InSync {
		if log := logs[node]; log.Partial || !log.Holds(l.committed) {
			w.fail("%s is in sync for %s with a log that ends at %v, and lacks the committed entry %v", w.machine(node).name, l.name, log.Last, l.committed)
		}
	}
}

func (l *ledger) delivered(body string, id message.ID, redelivered, retrieved bool, timeline ident.Epoch) *entry {
	w, e := l.world, l.byBody[body]
	if redelivered {
		l.follow()
	}
	l.deliveries++
	_, _ = fmt.Fprint(w.trace, body, id, redelivered)
	switch {
	case l.feature == sink:
		return l.arrived(body, id, redelivered, timeline)
	case e == nil:
		w.fail("%s delivered %q, which nobody published", l.name, body)
		return nil
	case retrieved && !redelivered:
		w.fail("%s came back from a copy that was not in sync, and is not flagged", body)
	case retrieved && !w.badDisks && !l.hadGap && (!e.delivered || e.deliveredIn != timeline):
		e.delivered = false // it was held after an attempt of which the last timeline has left no trace
	case retrieved && (w.badDisks || l.hadGap) || w.amnesic:
		e.retrieved = true
		return e
	case e.delivered && e.id != id:
		w.fail("%s is stored twice, as %d and %d", body, e.id, id)
	case l.byID[id] != nil && l.byID[id] != e && l.byID[id].id == id && l.byID[id].deliveredIn == timeline:
		w.fail("%s and %s are both message %d", l.byID[id].body, body, id)
	case e.unflagged && !redelivered:
		w.fail("promise 2: %s was delivered twice without the flag", body)
	case !e.delivered && l.audience != everyNode && !w.badDisks:
		l.checkFirstDelivery(e)
	}
	l.checkCalmDelivery(e, redelivered)
	e.deliveredIn = timeline
	e.delivered, e.unflagged, e.id, l.byID[id] = true, e.unflagged || !redelivered, id, e
	return e
}

// checkFirstDelivery is promise 3 where one node consumes, so that arrivals have one order.
func (l *ledger) checkFirstDelivery(e *entry) {
	sent := e.publisher.sent
	for _, later := range sent[slices.Index(sent, e)+1:] {
		if later.delivered && later.priority == e.priority {
			l.world.fail("promise 3: %s was first delivered after %s", e.body, later.body)
			return
		}
	}
}

// audit checks a drained queue.
func (l *ledger) audit() {
	type stream struct {
		*publisher
		priority uint8
	}
	last, timeline := map[stream]*entry{}, l.follow().Timeline
	for _, e := range l.entries {
		if e.confirmed && !e.acked && !e.excused && (e.safe || e.confirmedIn == timeline) {
			l.world.fail("promise 2: %s was confirmed, and is lost", e.body)
		}
		if e.rejected && e.delivered {
			l.world.fail("%s was rejected, and delivered", e.body)
		}
		// A queue with one copy may give an id again that a crash has freed, but not a safe message's.
		if !e.delivered || !e.safe && e.deliveredIn != timeline {
			continue
		}
		if before := last[stream{e.publisher, e.priority}]; before != nil && before.id >= e.id {
			l.world.fail("promise 3: %s is stored behind %s", before.body, e.body)
		}
		last[stream{e.publisher, e.priority}] = e
	}
}

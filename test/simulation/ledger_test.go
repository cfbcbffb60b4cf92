package simulation_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/replica"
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
	rejects           bool
	// source is the queue that a sink gets its messages from.
	source   *ledger
	audience audience
	holdTime time.Duration

	entries    []*entry
	byBody     map[string]*entry
	byID       map[message.ID]*entry
	deliveries int
	committed  replica.Position
}

type entry struct {
	body       string
	publisher  *publisher
	persistent bool
	priority   uint8
	delay      time.Duration
	due        time.Time
	sentAt     time.Time
	pausedFor  time.Duration

	confirmed, delivered, unflagged, acked bool
	rejected, unflaggedInSink              bool
	id                                     message.ID
}

func (l *ledger) wantsConsumerOn(m *machine) bool {
	return l.feature != delaying && (l.audience == everyNode || m.id == 1 && (l.audience == firstNode || l.world.draining))
}

func (l *ledger) add(p *publisher) *entry {
	e := &entry{body: fmt.Sprintf("<%s-%d>", l.name, len(l.entries)), publisher: p}
	l.entries, l.byBody[e.body] = append(l.entries, e), e
	return e
}

// confirmed checks promise 1 on the disks themselves.
func (l *ledger) confirmed(e *entry) {
	w := l.world
	if e.confirmed = true; e.acked || l.feature == mortal || l.feature == delaying || !w.chance(1, 2) {
		return
	}
	inSync, keepers := w.newest().Queue(l.id).InSync, 0
	for _, m := range w.machines {
		switch synced := slices.Contains(inSync, m.id); {
		case !synced && l.minCopies <= len(inSync):
		case m.messages.Keeps([]byte(e.body)):
			keepers++
		case synced:
			w.fail("promise 1: %s is confirmed, and not synced on %s, which is in sync", e.body, m.name)
		}
	}
	if keepers < l.minCopies {
		w.fail("promise 1: %s is confirmed on %d disks, below the minimum of %d", e.body, keepers, l.minCopies)
	}
}

// checkLogs is what all the rules are for: every in-sync copy holds every committed entry.
func (l *ledger) checkLogs() {
	w := l.world
	if l.factor == 1 {
		return
	}
	logs := map[ident.Node]*replica.Log{}
	for _, m := range w.machines {
		if logs[m.id] = (&replica.Log{}); m.store != nil && m.store.Has(l.id) {
			logs[m.id] = m.store.Copy(l.id).Log()
		}
		if base := logs[m.id].Base(); base.Index > l.committed.Index {
			l.committed = base
		}
	}
	for _, node := range w.newest().Queue(l.id).InSync {
		if log := logs[node]; log.Partial || !log.Holds(l.committed) {
			w.fail("%s is in sync for %s with a log that ends at %v, and lacks the committed entry %v", w.machine(node).name, l.name, log.Last, l.committed)
		}
	}
}

func (l *ledger) delivered(body string, id message.ID, redelivered bool) *entry {
	w, e := l.world, l.byBody[body]
	l.deliveries++
	_, _ = fmt.Fprint(w.trace, body, id, redelivered)
	switch {
	case l.feature == sink:
		return l.arrived(body, redelivered)
	case e == nil:
		w.fail("%s delivered %q, which nobody published", l.name, body)
		return nil
	case e.delivered && e.id != id:
		w.fail("%s is stored twice, as %d and %d", body, e.id, id)
	case l.factor > 1 && l.byID[id] != nil && l.byID[id] != e:
		w.fail("%s and %s are both message %d", l.byID[id].body, body, id)
	case e.unflagged && !redelivered:
		w.fail("promise 2: %s was delivered twice without the flag", body)
	case !e.delivered && l.audience != everyNode:
		l.checkFirstDelivery(e)
	}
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
	last := map[stream]*entry{}
	for _, e := range l.entries {
		if e.confirmed && !e.acked {
			l.world.fail("promise 2: %s was confirmed, and is lost", e.body)
		}
		if e.rejected && e.delivered {
			l.world.fail("%s was rejected, and delivered", e.body)
		}
		// A queue with one copy may give an id again that a crash has freed, but not a confirmed message's.
		if !e.delivered || !e.confirmed && l.factor == 1 {
			continue
		}
		if before := last[stream{e.publisher, e.priority}]; before != nil && before.id >= e.id {
			l.world.fail("promise 3: %s is stored behind %s", before.body, e.body)
		}
		last[stream{e.publisher, e.priority}] = e
	}
}

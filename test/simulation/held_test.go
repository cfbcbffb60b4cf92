package simulation_test

import (
	"slices"
)

// takesUntold is false where a message may be lost or dropped by right, which its publisher would not hear of.
func (l *ledger) takesUntold() bool {
	return l.durable && !l.world.badDisks && (l.feature <= priorities || l.feature == mortal && !l.rejects)
}

func (p *publisher) mayBeHeld() bool { return p.untold || p.queue.holdsAll }

// followDrain closes the publishers whose messages the machine may pass to another. A real node closes all of its clients.
func (m *machine) followDrain() {
	if m.client == nil || !m.core.Broker.Draining() {
		return
	}
	for _, queue := range m.world.queues {
		for _, key := range []sender{{queue, false}, {queue, true}} {
			if p := m.client.publishers[key]; p != nil && p.mayBeHeld() {
				if delete(m.client.publishers, key); p.connection != nil && !p.ended {
					p.close()
				}
			}
		}
	}
}

func everything(*entry) bool { return true }

// onDisk reports whether the machine must have held a message, since it has it and no copy of its queue.
func (m *machine) onDisk(e *entry) bool {
	return !e.queue.managed && e.queue.factor == 1 && !slices.Contains(e.queue.follow().Copies, m.id) && m.messages.Keeps([]byte(e.body))
}

// vouch counts some of the process's untold messages as confirmed: they must all arrive, once and in order.
func (m *machine) vouch(safe func(*entry) bool) {
	for _, e := range m.untold {
		if safe(e) {
			e.confirmed, e.safe = true, true
		}
	}
	m.untold = nil
}

// heldSafely reports whether a confirmed message is on as many disks as its queue asks for.
func (l *ledger) heldSafely(e *entry) bool {
	w, disks := l.world, 0
	for _, m := range w.machines {
		if m.messages.Keeps([]byte(e.body)) {
			disks++
		}
	}
	return disks >= w.newest().WantedCopies(l.follow()) || l.managed && disks > 0
}

// passOn may publish a successor in the transaction that acks a message, and reports whether it has.
func (k *consumer) passOn(e *entry) bool {
	l, w := k.queue, k.client.world
	if l.feature != plain || !l.durable || !w.publishing || w.badDisks || !e.persistent {
		return false
	}
	p := &publisher{connection: k.connection, client: k.client, queue: l, transactional: true}
	next := l.add(p)
	next.persistent, p.sent = w.chance(1, 2), []*entry{next}
	if e.successors = append(e.successors, next); len(e.successors) == 1 {
		l.passedOn = append(l.passedOn, e)
	}
	k.returned = func() {} // its commit fails too
	p.publish(next, false)
	return true
}

// auditCommits checks that each transaction has held whole, or not at all.
func (l *ledger) auditCommits() {
	delivered := func(entries []*entry) (count int) {
		for _, e := range entries {
			if e.delivered || e.retrieved {
				count++
			}
		}
		return count
	}
	for _, commit := range l.commits {
		safe := l.durable && slices.ContainsFunc(commit, func(e *entry) bool { return e.persistent })
		if count := delivered(commit); safe && count > 0 && count < len(commit) {
			l.world.fail("only %d of the %d messages in the commit of %s were delivered", count, len(commit), commit[0].body)
		}
	}
	for _, e := range l.passedOn {
		if count := delivered(e.successors); count > 1 && !l.hadGap {
			l.world.fail("%d commits that acked %s have held", count, e.body)
		} else if count == 0 && !e.ackedAlone && e.safe {
			l.world.fail("the ack of %s has held, and the publish in its commit has not", e.body)
		}
	}
}

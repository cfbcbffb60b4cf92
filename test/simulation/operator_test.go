package simulation_test

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// operate does what an operator might, amid whatever faults are under way, and
// often before the last thing is finished. An action is one line of its list.
func (w *world) operate() {
	w.After(pick(w, w.upTo(3*time.Second), w.anyScale(time.Second), w.anyScale(50*time.Millisecond)), w.operate)
	if !w.publishing || w.healing {
		return
	}
	pick(w,
		w.changeFactor,
		w.flickerFactor,
		w.moveQueue,
		w.drainNode,
	)()
}

// order proposes a command through any node, and does not care what becomes of it.
func (w *world) order(command catalog.Command) {
	m := pick(w, w.machines...)
	if m.client == nil || m.paused {
		return
	}
	gradual := w.chance(1, 2) // the leader then has to take a policy to its queue
	m.loop.Do(func() {
		if gradual {
			command = m.core.Catalog.Gradually(command)
		}
		m.core.Consensus.Propose(command, func(catalog.Outcome) {})
	})
}

// chooseManaged leaves most queues as they were declared, since the checks are strictest for those.
func (w *world) chooseManaged() {
	// A delayed message may be transient, and then only a sink that stays replicated must keep it.
	fixed := func(queue *ledger) bool { return queue.source != nil && queue.source.feature == delaying }
	// A drain may change any queue.
	if w.chance(1, 4) && !slices.ContainsFunc(w.queues, fixed) {
		w.drainable = pick(w, w.machines...)
	}
	for _, queue := range w.queues {
		queue.managed = w.drainable != nil || w.chance(1, 6) && !fixed(queue)
	}
	// Wild faults soon take a queue that is not durable.
	if w.chance(1, 6) || w.gentle && w.chance(1, 2) {
		w.declareAs(catalog.Definition{}, plain, pick(w, 1, 1, 2), 0).managed = true
	}
	kind, arguments := plain, field.Table(nil)
	if w.chance(1, 4) {
		kind, arguments = priorities, arguments.With("x-max-priority", field.Int(3))
	}
	queue := w.declare(kind, pick(w, 1, 1, 1, 2), 0, arguments)
	queue.managed, queue.allTransient, queue.holdTime = true, w.chance(2, 3), pick(w, queue.holdTime, 5*time.Second)
}

func (w *world) managedQueue() *ledger {
	return pick(w, slices.DeleteFunc(slices.Clone(w.queues), func(queue *ledger) bool { return !queue.managed })...)
}

func (w *world) changeFactor() {
	queue := w.managedQueue()
	w.order(queue.setFactor(pick(w, 0, 1, 1, 2, 3)))
	w.ambush(queue)
}

// flickerFactor takes a raise back while the owner is still at work on it.
func (w *world) flickerFactor() {
	queue := w.managedQueue()
	w.order(queue.setFactor(pick(w, 2, 3)))
	w.After(w.anyScale(300*time.Millisecond), func() { w.order(queue.setFactor(1)) })
	w.ambush(queue)
}

// ambush sometimes crashes a queue's owner in the middle of a change, where chance alone seldom would.
func (w *world) ambush(queue *ledger) {
	if w.gentle || !w.chance(1, 6) {
		return
	}
	owner := w.machine(queue.follow().Owner)
	owner.loop.WorkTime = max(owner.loop.WorkTime, pick(w, 0, 50*time.Millisecond))
	w.After(w.anyScale(time.Second), func() { w.strike(owner) })
}

// strike crashes a machine of a wild world, now and then for longer than a move waits for it.
func (w *world) strike(m *machine) {
	if w.publishing && !w.healing && !w.gentle {
		m.crash(pick(w, killed, off))
		w.After(pick(w, w.anyScale(2*time.Second), w.anyScale(8*time.Second)), m.revive)
	}
}

// setFactor deletes the queue's policy for a factor of 0.
func (l *ledger) setFactor(factor int) catalog.Command {
	l.world.note("the operator asks for factor %d for %s", factor, l.name)
	name := catalog.PolicyName{Vhost: catalog.DefaultVhost, Name: l.name}
	if factor == 0 {
		return catalog.Command{DeletePolicy: &name}
	}
	exactly, err := pattern.Compile("^" + l.name + "$")
	if err != nil {
		panic(err)
	}
	return catalog.Command{PutPolicy: &catalog.Policy{
		PolicyName: name, Pattern: exactly, ApplyTo: catalog.ToAll, Definition: field.Table{}.With("replication-factor", field.Int(int64(factor))),
	}}
}

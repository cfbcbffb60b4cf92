package catalog_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A movesMachine plays the operator, the controller and the owners in any order. Its twin goes through snapshots.
type movesMachine struct{ c, twin cluster }

func (m *movesMachine) node(t *rapid.T) ident.Node { return oneOf(t, "member", m.c.Members()...).ID }

func (m *movesMachine) queue(t *rapid.T) *catalog.Queue {
	if m.c.QueueCount() == 0 {
		t.Skip()
	}
	return oneOf(t, "queue", m.c.Queues()...)
}

func (m *movesMachine) doFrom(t *rapid.T, node ident.Node, command catalog.Command) catalog.Outcome {
	batch := catalog.Batch{Node: node, Commands: []catalog.Command{command}}
	outcome, twinOutcome := m.c.apply(batch)[0].outcome, m.twin.apply(batch)[0].outcome
	changes := m.c.TakeChanges()
	if twinChanges := m.twin.TakeChanges(); outcome != twinOutcome || len(changes.Queues) != len(twinChanges.Queues) {
		t.Fatalf("%s: outcome %d and %+v, and after a restore %d and %+v", batch.Encode(), outcome, changes, twinOutcome, twinChanges)
	}
	if outcome != catalog.Done && len(changes.Queues)+len(changes.Members) > 0 {
		t.Fatalf("%s was refused, and made %+v", batch.Encode(), changes)
	}
	for _, change := range changes.Queues {
		if fault := faultOf(change, &command); fault != "" {
			t.Fatalf("%s: %s\n%+v\n%+v", batch.Encode(), fault, change.Old, change.New)
		}
	}
	return outcome
}

func (m *movesMachine) do(t *rapid.T, command catalog.Command) catalog.Outcome {
	return m.doFrom(t, 1, command)
}

func within(some, all []ident.Node) bool {
	return !slices.ContainsFunc(some, func(node ident.Node) bool { return !slices.Contains(all, node) })
}

func faultOf(change catalog.QueueChange, command *catalog.Command) string {
	old, queue := change.Old, change.New
	switch {
	case old == nil:
	case queue == nil && old.Durable:
		return "a durable queue is gone"
	case queue == nil:
	case queue.Version <= old.Version || queue.Owner != old.Owner && queue.Epoch <= old.Epoch:
		return "the version or the epoch has not risen"
	case command.Forget != nil && command.Forget.AcceptLoss:
	case queue.Owner != old.Owner && !slices.Contains(old.InSync, queue.Owner):
		return "the new owner was not in sync"
	case queue.Timeline != old.Timeline && (old.Persisted || queue.Owner != old.Owner):
		return "the timeline has ended"
	case command.SetInSync == nil && !within(queue.InSync, old.InSync):
		return "a copy is in sync without its owner's word"
	case old.Durable && len(old.InSync) > 0 && len(queue.InSync) == 0:
		return "the last copy in sync is gone"
	case command.FinishMove == nil && command.Forget == nil && !within(old.Copies, queue.Copies):
		return "a copy went before the move's end"
	case command.FinishMove != nil:
		if move := old.Moves[0]; !slices.Contains(queue.InSync, move.To) || slices.Contains(queue.Copies, move.From) || move.Lead && queue.Owner != move.To {
			return "the move has ended short of its goal"
		}
	}
	return ""
}

func (m *movesMachine) declare(t *rapid.T) {
	definition := catalog.Definition{Vhost: vhost, Name: fmt.Sprint(m.c.Index()), Durable: oneOf(t, "durable", true, true, false), Factor: oneOf(t, "factor", 0, 2, 3)}
	if m.c.QueueCount() >= 3 || m.do(t, catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}}) != catalog.Done {
		return
	}
	fit := slices.ContainsFunc(m.c.Members(), func(member *catalog.Member) bool { return member.Holds() && member.Health == catalog.Running })
	for _, node := range m.c.Vhost(vhost).Queue(definition.Name).Copies {
		if fit && !m.c.Member(node).Holds() {
			t.Fatalf("a new queue went to %+v", m.c.Member(node))
		}
	}
}

func (m *movesMachine) move(t *rapid.T) {
	queue, want := m.queue(t), catalog.Done
	move := catalog.Move{From: oneOf(t, "from", append(slices.Clone(queue.Copies), 0)...), To: m.node(t), Lead: rapid.Bool().Draw(t, "lead"), Started: oneOf(t, "started", true, true, false)}
	if !m.c.Member(move.To).Holds() || move.From == move.To {
		want = catalog.Outdated
	}
	if got := m.do(t, catalog.Command{SetMoves: &catalog.SetMoves{Queue: queue.ID, Version: queue.Version, Moves: []catalog.Move{move}}}); got != want {
		t.Fatalf("%+v has outcome %d, want %d", move, got, want)
	}
}

func (m *movesMachine) cancel(t *rapid.T) {
	old := m.queue(t)
	m.do(t, catalog.Command{SetMoves: &catalog.SetMoves{Queue: old.ID}})
	if queue := m.c.Queue(old.ID); len(queue.Moves) > 0 || queue.Owner != old.Owner || old.Moving() != nil && queue.Successor == old.Moving().To {
		t.Fatalf("a cancel made %+v of %+v", queue, old)
	}
}

// serve takes a few of an owner's steps, due or not.
func (m *movesMachine) serve(t *rapid.T) {
	id := m.queue(t).ID
	for range 4 {
		queue := m.c.Queue(id)
		change := &catalog.Change{Queue: id, Version: queue.Version, Nodes: queue.Copies}
		steps := []catalog.Command{{FinishMove: change}, {HandOver: &catalog.Claim{Queue: id, Epoch: queue.Epoch}}, {Persist: change}}
		if !m.c.Down(queue) {
			if steps = append(steps, catalog.Command{SetInSync: change}); !queue.Spreads() {
				steps = append(steps, catalog.Command{Relax: change})
			}
		}
		m.do(t, oneOf(t, "step", steps...))
	}
}

func (m *movesMachine) drain(t *rapid.T) {
	command, holders := &catalog.Drain{Node: m.node(t), Draining: rapid.Bool().Draw(t, "draining")}, m.c.Holders()
	was := m.c.Member(command.Node).Draining
	if m.do(t, catalog.Command{Drain: command}) != catalog.Done {
		return
	}
	if m.c.Member(command.Node).Draining != command.Draining || holders > 0 && m.c.Holders() == 0 {
		t.Fatalf("%+v left %+v and %d holders", command, m.c.Member(command.Node), m.c.Holders())
	}
	for _, queue := range m.c.MovingQueues() {
		if move := queue.Moves[0]; was && !command.Draining && move.From == command.Node && !move.Lead {
			t.Fatalf("node %d is resumed, and %+v goes on", command.Node, move)
		}
	}
}

func (m *movesMachine) forget(t *rapid.T) {
	command := &catalog.Forget{Node: m.node(t), AcceptLoss: rapid.Bool().Draw(t, "accept loss")}
	if m.c.Holders() > 2 && m.do(t, catalog.Command{Forget: command}) == catalog.Done && m.doFrom(t, command.Node, m.c.registration(command.Node)) == catalog.Done {
		t.Fatalf("node %d is forgotten, and has come back", command.Node)
	}
}

func (m *movesMachine) check(t *rapid.T) {
	if got, want := m.twin.Snapshot().Encode(), m.c.Snapshot().Encode(); !bytes.Equal(got, want) {
		t.Fatalf("got %s, want %s", got, want)
	}
	if !reflect.DeepEqual(m.twin.Candidates(), m.c.Candidates()) || m.twin.Holders() != m.c.Holders() ||
		len(m.twin.MovingQueues()) != len(m.c.MovingQueues()) || len(m.twin.ReplicatedQueues()) != len(m.c.ReplicatedQueues()) {
		t.Fatalf("what is derived differs after a restore of %s", m.c.Snapshot().Encode())
	}
	forgotten := func(node ident.Node) bool { return m.c.Member(node).Health == catalog.Removed }
	for _, queue := range m.c.Queues() {
		if len(slices.Compact(slices.Sorted(slices.Values(queue.Copies)))) != len(queue.Copies) || !within(queue.InSync, queue.Copies) ||
			!m.c.Down(queue) && !slices.Contains(queue.InSync, queue.Owner) || queue.Successor != 0 && !slices.Contains(queue.InSync, queue.Successor) ||
			!queue.Persisted && len(queue.Copies) > 1 || slices.Contains(m.c.MovingQueues(), queue) != (len(queue.Moves) > 0) ||
			slices.ContainsFunc(queue.Copies, forgotten) || slices.ContainsFunc(queue.Moves, func(move catalog.Move) bool { return forgotten(move.To) }) {
			t.Fatalf("the record is not sound: %+v", queue)
		}
	}
}

func TestMovesDrainsAndForgettingKeepEveryRecordSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &movesMachine{newCluster(t), newCluster(t)}
		for node := ident.Node(3); node <= 5; node++ {
			m.do(t, join(node, fmt.Sprintf("n%d", uint64(node))))
			m.doFrom(t, node, m.c.registration(node))
		}
		m.declare(t)
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "declare": m.declare, "move": m.move, "cancel": m.cancel, "serve": m.serve, "drain": m.drain, "forget": m.forget,
			"judge": func(t *rapid.T) {
				m.do(t, m.c.verdict(m.node(t), oneOf(t, "health", catalog.Running, catalog.Suspect, catalog.Lost)))
			},
			"restart": func(t *rapid.T) {
				node := m.node(t)
				m.doFrom(t, node, m.c.registration(node))
			},
			"restore": func(*rapid.T) {
				m.twin.Catalog = catalog.New()
				m.twin.restore(m.c.Snapshot().Encode())
				m.twin.TakeChanges()
			},
		})
	})
}

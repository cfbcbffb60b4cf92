package queue

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

// subqueueOutput holds messages of any subqueues, of which some have yet to be fetched.
type subqueueOutput struct {
	messages  map[message.ID]message.Message
	unfetched map[message.ID]bool
	next      map[message.Subqueue]message.ID
	wakeAt    time.Time
}

func newSubqueueOutput() *subqueueOutput {
	return &subqueueOutput{messages: map[message.ID]message.Message{}, unfetched: map[message.ID]bool{}, next: map[message.Subqueue]message.ID{}}
}

func (o *subqueueOutput) admit(q *Queue, subqueue message.Subqueue, deadline time.Time) message.ID {
	id := subqueue.Start() + o.next[subqueue]
	o.next[subqueue]++
	o.messages[id] = message.Begin(nil, &message.Envelope{Deadline: deadline}, 0)
	q.Admit(message.One(id))
	return id
}

func (o *subqueueOutput) Read(id message.ID) (message.Message, bool) {
	return o.messages[id], !o.unfetched[id]
}
func (o *subqueueOutput) Deliverable(message.ID, message.Message) bool { return true }
func (o *subqueueOutput) Fits(ident.Node, message.Message) bool        { return true }
func (o *subqueueOutput) Deliver(*Consumer, *Delivery)                 {}
func (o *subqueueOutput) Wanted(*Consumer)                             {}
func (o *subqueueOutput) ExpiresAt(at time.Time)                       { o.wakeAt = at }

func TestLowerSubqueuesGoFirstAndEachFlagsItsOwnRepeats(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, out := New(&message.Set{}), newSubqueueOutput()
		var ready, held []message.ID
		seen := map[message.ID]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				ready = append(ready, out.admit(q, message.Subqueue(rapid.IntRange(0, 3).Draw(t, "subqueue")), time.Time{}))
			},
			"get": func(t *rapid.T) {
				delivery, ok := q.Get(1, time.Time{}, out)
				if slices.Sort(ready); ok != (len(ready) > 0) || ok && (delivery.ID != ready[0] || delivery.Redelivered != seen[ready[0]]) {
					t.Fatalf("got %+v (%v) of %x", delivery, ok, ready)
				}
				if ok {
					ready, held, seen[delivery.ID] = ready[1:], append(held, delivery.ID), true
				}
			},
			"lose the node": func(*rapid.T) {
				q.Release(1)
				ready, held = append(ready, held...), nil
			},
		})
	})
}

func TestDelayedMessagesLeaveInOrderOfDeadlineAndNeverEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, out, now := New(&message.Set{}), newSubqueueOutput(), time.UnixMilli(1)
		var waiting []time.Time
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				stage, subqueue := Hop(rapid.Int64Range(1, 200).Draw(t, "delay"))
				waiting = append(waiting, now.Add(time.Duration(stage)*time.Millisecond))
				out.unfetched[out.admit(q, subqueue, waiting[len(waiting)-1])] = rapid.Bool().Draw(t, "on disk")
			},
			"wait": func(t *rapid.T) {
				now = now.Add(time.Duration(rapid.IntRange(0, 60).Draw(t, "milliseconds")) * time.Millisecond)
				slices.SortFunc(waiting, time.Time.Compare)
				for range 2 { // before and after the disk has answered
					for _, m, ok := q.NextDue(now, out); ok; _, m, ok = q.NextDue(now, out) {
						if deadline, _ := m.Deadline(); !deadline.Equal(waiting[0]) || deadline.After(now) {
							t.Fatalf("at %v, one for %v left, and the first is for %v", now, deadline, waiting[0])
						}
						waiting = waiting[1:]
					}
					clear(out.unfetched)
				}
				if len(waiting) > 0 && (!waiting[0].After(now) || !out.wakeAt.Equal(waiting[0])) {
					t.Fatalf("at %v, the first is for %v, and the queue wakes at %v", now, waiting[0], out.wakeAt)
				}
			},
		})
	})
}

func TestOnlyTheLowestRankIsActive(t *testing.T) {
	q, out := New(&message.Set{}), newSubqueueOutput()
	q.SetRules(Rules{MaxLength: Unlimited, MaxBytes: Unlimited, DeliveryLimit: Unlimited, SingleActive: true})
	consumers := []*Consumer{{Rank: 7}, {Rank: 3}, {Rank: 5}}
	for _, consumer := range consumers {
		consumer.Count, consumer.Bytes = 2, 1000
		q.Subscribe(consumer)
	}
	for range 6 {
		out.admit(q, 0, time.Time{})
	}
	slices.SortFunc(consumers, func(a, b *Consumer) int { return cmp.Compare(a.Rank, b.Rank) })
	for i, active := range consumers {
		if q.Dispatch(time.Time{}, out); active.Count != 0 || q.Ready() != 4-2*i {
			t.Fatalf("rank %d has credit for %d, and %d are ready", active.Rank, active.Count, q.Ready())
		}
		q.Unsubscribe(active)
	}
}

// crowdedOutput has no room on one node.
type crowdedOutput struct {
	*subqueueOutput
	crowded ident.Node
	went    []ident.Node
}

func (o *crowdedOutput) Fits(node ident.Node, _ message.Message) bool { return node != o.crowded }
func (o *crowdedOutput) Deliver(c *Consumer, _ *Delivery)             { o.went = append(o.went, c.Node) }

func TestNodeWithoutRoomHoldsUpNoConsumerElsewhere(t *testing.T) {
	q, out := New(&message.Set{}), &crowdedOutput{subqueueOutput: newSubqueueOutput(), crowded: 1}
	q.Subscribe(&Consumer{Node: 1, ID: 1, Count: 9, Bytes: 999})
	q.Subscribe(&Consumer{Node: 2, ID: 2, Count: 2, Bytes: 999})
	for range 3 {
		out.admit(q, 0, time.Time{})
	}
	q.Dispatch(time.Time{}, out)
	out.crowded = 0
	q.Dispatch(time.Time{}, out)
	if !slices.Equal(out.went, []ident.Node{2, 2, 1}) {
		t.Fatalf("the messages went to %v", out.went)
	}
}

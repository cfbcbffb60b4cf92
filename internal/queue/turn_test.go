package queue

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/storage/message"
)

// subscribeSome numbers its consumers from 1.
func subscribeSome(q *Queue, count int, credit int64) (consumers []*Consumer) {
	for id := range uint64(count) {
		consumers = append(consumers, &Consumer{Node: 1, ID: id + 1, Count: credit, Bytes: 1 << 40})
		q.Subscribe(consumers[id])
	}
	return consumers
}

func TestTheTurnOfAConsumerThatGoesPassesToTheNext(t *testing.T) {
	m := message.Begin(nil, &message.Envelope{}, 0)
	out := &recorder{plain: &plainQueue{messages: []*plainMessage{{encoded: m}, {encoded: m}}}}
	q := New(&message.Set{})
	consumers := subscribeSome(q, 3, 9)
	q.Admit(message.One(0))
	q.Dispatch(time.Time{}, out)
	q.Unsubscribe(consumers[1])
	q.Admit(message.One(1))
	q.Dispatch(time.Time{}, out)
	if out.events[1] != deliveredEvent(3, Delivery{ID: 1, Message: m}) {
		t.Errorf("consumer 3 was passed over: %q", out.events)
	}
}

func TestBusyConsumersAreNotLookedAtAgain(t *testing.T) {
	q, out := New(&message.Set{}), newSubqueueOutput()
	consumers := subscribeSome(q, 100, 1)
	for range 200 {
		out.admit(q, 0, time.Time{})
	}
	q.Dispatch(time.Time{}, out)
	for _, i := range []int{70, 20, 70} {
		consumers[i].Count++
		consumers[i].Wake()
	}
	if waiting := slices.Collect(q.eligible); !slices.Equal(waiting, []*Consumer{consumers[70], consumers[20]}) {
		t.Errorf("%d consumers wait for a turn, want the two that got credit, in that order", len(waiting))
	}
	if q.Dispatch(time.Time{}, out); q.Ready() != 97 {
		t.Errorf("%d messages are left, want 97", q.Ready())
	}
}

func TestALongBacklogIsDroppedInParts(t *testing.T) {
	q, out, now := New(&message.Set{}), newSubqueueOutput(), time.UnixMilli(1000)
	for range 2*maxSteps + 1 {
		out.admit(q, 0, time.Time{})
	}
	q.SetRules(Rules{MaxLength: 0, MaxBytes: Unlimited, DeliveryLimit: Unlimited})
	for _, left := range []int{maxSteps + 1, 1, 0} {
		for range 2 { // a second call in the same iteration gets no further
			if q.Dispatch(now, out); q.Ready() != left {
				t.Fatalf("%d messages are left, want %d", q.Ready(), left)
			}
		}
		now = now.Add(time.Millisecond)
	}
}

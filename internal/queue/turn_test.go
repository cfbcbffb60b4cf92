package queue

import (
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/message"
)

func TestTheTurnOfAConsumerThatGoesPassesToTheNext(t *testing.T) {
	m := message.Begin(nil, &message.Envelope{}, 0)
	out := &recorder{plain: &plainQueue{messages: []*plainMessage{{encoded: m}, {encoded: m}}}}
	q := New(&message.Set{})
	for id := range uint64(3) {
		q.Subscribe(&Consumer{Node: 1, ID: id + 1, Count: 9, Bytes: 999})
	}
	q.Admit(message.One(0))
	q.Dispatch(time.Time{}, out)
	q.Unsubscribe(func(c *Consumer) bool { return c.ID == 2 })
	q.Admit(message.One(1))
	q.Dispatch(time.Time{}, out)
	if out.events[1] != deliveredEvent(3, Delivery{ID: 1, Message: m}) {
		t.Errorf("consumer 3 was passed over: %q", out.events)
	}
}

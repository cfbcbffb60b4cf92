package queue

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/message"
)

func TestStagesAddUpToTheDelay(t *testing.T) {
	stages := map[message.Lane]int64{}
	rapid.Check(t, func(t *rapid.T) {
		for rest := rapid.Int64Range(1, 315_360_000_000).Draw(t, "delay"); rest > 0; {
			stage, lane := Hop(rest)
			if stage > rest || (rest-stage)*16 >= rest || lane >= 1<<12 || stages[lane] != 0 && stages[lane] != stage {
				t.Fatalf("%d begins with %d in lane %d, which had %d", rest, stage, lane, stages[lane])
			}
			stages[lane], rest = stage, rest-stage
		}
	})
}

// A slow consumer has plenty of count, and runs out of bytes.
func TestGateKeepsTheLimitWhenAConsumerRunsOutOfBytes(t *testing.T) {
	q, plain := New(&message.Set{}), &plainQueue{}
	q.SetRules(Rules{MaxLength: 2, MaxBytes: Unlimited, DeliveryLimit: Unlimited, Rejects: true}, message.Tally{})
	q.Subscribe(&Consumer{Node: 1, ID: 1, Count: 1000, Bytes: 1})
	m := append(message.Begin(nil, &message.Envelope{}, 10), make([]byte, 10)...)
	gate := q.Gate(0, 0)
	for id := message.ID(0); id < 100 && gate.Takes(10); id++ {
		plain.messages = append(plain.messages, &plainMessage{encoded: m})
		q.Admit(message.One(id))
	}
	if q.Dispatch(time.Time{}, &recorder{plain: plain}); q.Ready() != 2 {
		t.Errorf("%d are ready in a queue of at most 2", q.Ready())
	}
}

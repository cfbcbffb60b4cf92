package queue

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/storage/message"
)

func TestStagesAddUpToTheDelay(t *testing.T) {
	stages := map[message.Subqueue]int64{}
	rapid.Check(t, func(t *rapid.T) {
		for rest := rapid.Int64Range(1, 315_360_000_000).Draw(t, "delay"); rest > 0; {
			stage, subqueue := Hop(rest)
			if stage > rest || (rest-stage)*16 >= rest || subqueue >= 1<<12 || stages[subqueue] != 0 && stages[subqueue] != stage {
				t.Fatalf("%d begins with %d in subqueue %d, which had %d", rest, stage, subqueue, stages[subqueue])
			}
			stages[subqueue], rest = stage, rest-stage
		}
	})
}

// A slow consumer has plenty of count, and runs out of bytes.
func TestGateKeepsTheLimitWhenAConsumerRunsOutOfBytes(t *testing.T) {
	q, plain := New(&message.Set{}), &plainQueue{}
	q.SetRules(Rules{MaxLength: 2, MaxBytes: Unlimited, DeliveryLimit: Unlimited, Rejects: true})
	q.Subscribe(&Consumer{Node: 1, ID: 1, Count: 1000, Bytes: 1})
	m := append(message.Begin(nil, &message.Envelope{}, 10), make([]byte, 10)...)
	gate := q.Gate(0, 0)
	for id := message.ID(0); id < 100 && gate.Takes(m); id++ {
		plain.messages = append(plain.messages, &plainMessage{encoded: m})
		q.Admit(message.One(id))
	}
	if q.Dispatch(time.Time{}, &recorder{plain: plain}); q.Ready() != 2 {
		t.Errorf("%d are ready in a queue of at most 2", q.Ready())
	}
}

func (m *machine) refuse(t *rapid.T) {
	node, ids, named := m.drawIDs(t)
	again := rapid.Bool().Draw(t, "again")
	if again {
		m.queue.Return(node, ids)
	} else {
		m.queue.Reject(node, ids)
	}
	for _, stored := range named {
		if stored.holder != node {
			continue
		}
		if stored.holder, stored.returns = 0, stored.returns+1; !again {
			m.plain.kill(stored, message.Rejected)
		} else if stored.returns > m.plain.rules.DeliveryLimit {
			m.plain.kill(stored, message.OverLimit)
		}
	}
}

func TestLimitsBehaveLikeThePlainModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		m.plain.rules = Rules{
			MaxLength: rapid.Int64Range(0, 12).Draw(t, "length"), MaxBytes: rapid.Int64Range(0, 150).Draw(t, "bytes"),
			CountsReturns: true, DeliveryLimit: rapid.Int64Range(0, 2).Draw(t, "returns"),
		}
		m.queue.SetRules(m.plain.rules)
		t.Repeat(map[string]func(*rapid.T){
			"publish": m.publish, "subscribe": m.subscribe, "credit": m.credit, "get": m.get, "refuse": m.refuse,
			"settle": m.settle, "release": m.release, "claim": m.claim, "purge": m.purge, "": m.step,
		})
	})
}

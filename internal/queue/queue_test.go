package queue

import (
	"cmp"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

var anyNode = rapid.SampledFrom([]ident.Node{1, 2, 3})

// A machine does everything to both a Queue and a plainQueue.
type machine struct {
	queue        *Queue
	plain        *plainQueue
	out          *recorder
	now          time.Time
	lastConsumer uint64
	// consumers are the real queue's, gone ones too.
	consumers []*Consumer
}

// newMachine starts as an owner does after a restart: with gaps, and a mark that may be past the end.
func newMachine(t *rapid.T) *machine {
	plain := &plainQueue{}
	m := &machine{plain: plain, out: &recorder{plain: plain}, now: time.UnixMilli(1000)}
	end, mark := message.ID(rapid.IntRange(0, 8).Draw(t, "end")), message.ID(rapid.IntRange(0, 12).Draw(t, "mark"))
	for id := range end {
		stored := m.newMessage(t)
		stored.gone, stored.delivered, stored.waited = rapid.Bool().Draw(t, "gone"), id < mark, true
	}
	m.queue = New(new(plain.ids((*plainMessage).ready)))
	m.queue.OpenSubqueue(mark, end)
	return m
}

func (m *machine) newMessage(t *rapid.T) *plainMessage {
	stored := &plainMessage{id: message.ID(len(m.plain.messages))}
	if rapid.Bool().Draw(t, "expires") {
		stored.deadline = m.now.Add(time.Duration(rapid.IntRange(0, 4).Draw(t, "ttl")) * time.Millisecond)
	}
	body := make([]byte, rapid.IntRange(0, 20).Draw(t, "size"))
	stored.encoded = append(message.Begin(nil, &message.Envelope{Deadline: stored.deadline}, len(body)), body...)
	m.plain.messages = append(m.plain.messages, stored)
	return stored
}

func (m *machine) publish(t *rapid.T) {
	first := message.ID(len(m.plain.messages))
	for range rapid.IntRange(1, 6).Draw(t, "count") {
		m.newMessage(t)
	}
	m.queue.Admit(message.Range{First: first, End: message.ID(len(m.plain.messages))})
}

// obstruct makes one message wait for the disk or the mark, or none.
func (m *machine) obstruct(t *rapid.T) {
	id, unread := message.ID(rapid.IntRange(0, 2*len(m.plain.messages)).Draw(t, "id")), rapid.Bool().Draw(t, "unread")
	for _, stored := range m.plain.messages {
		stored.unread, stored.unmarked = stored.id == id && unread, stored.id == id && !unread
	}
}

func (m *machine) subscribe(t *rapid.T) {
	m.lastConsumer++
	c := Consumer{
		ID: m.lastConsumer, Node: anyNode.Draw(t, "node"), Priority: rapid.Int64Range(lowestPriority, highestPriority).Draw(t, "priority"),
		Exclusive: rapid.IntRange(0, 15).Draw(t, "exclusive") == 7, Count: rapid.Int64Range(0, 4).Draw(t, "count"), Bytes: 60,
	}
	want := !slices.ContainsFunc(m.plain.consumers, func(other *Consumer) bool { return c.Exclusive || other.Exclusive })
	m.consumers = append(m.consumers, new(c))
	if got := m.queue.Subscribe(m.consumers[c.ID-1]); got != want {
		t.Fatalf("subscribed is %v, want %v", got, want)
	}
	if want {
		m.plain.consumers = append(m.plain.consumers, &c)
		m.plain.wake(&c)
	}
}

func (m *machine) unsubscribe(t *rapid.T) {
	id, node := rapid.Uint64Range(0, m.lastConsumer).Draw(t, "id"), anyNode.Draw(t, "node")
	matches := func(c *Consumer) bool { return c.ID == id || id == 0 && c.Node == node }
	for _, c := range m.consumers {
		if matches(c) {
			m.queue.Unsubscribe(c)
		}
	}
	m.plain.consumers, m.plain.line = slices.DeleteFunc(m.plain.consumers, matches), slices.DeleteFunc(m.plain.line, matches)
}

func (m *machine) credit(t *rapid.T) {
	id, count, bytes := rapid.Uint64Range(0, m.lastConsumer).Draw(t, "id"), rapid.Int64Range(0, 3).Draw(t, "count"), rapid.Int64Range(0, 200).Draw(t, "bytes")
	asks := rapid.Bool().Draw(t, "asks")
	grant := func(consumers []*Consumer, wake func(*Consumer)) {
		for _, c := range consumers {
			if c.ID == id || id == 0 {
				c.Count, c.Bytes, c.Asks = c.Count+count, c.Bytes+bytes, asks
				wake(c)
			}
		}
	}
	grant(m.consumers, (*Consumer).Wake)
	grant(m.plain.consumers, m.plain.wake)
}

func (m *machine) get(t *rapid.T) {
	node := anyNode.Draw(t, "node")
	got, found := m.queue.Get(node, m.now, m.out)
	if want, ok := m.plain.take(node, m.now); found != ok || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v (%v), want %+v (%v)", got, found, want, ok)
	}
}

// drawIDs also names messages that are another node's, gone, or yet to come.
func (m *machine) drawIDs(t *rapid.T) (node ident.Node, ids *message.Set, named []*plainMessage) {
	ids = &message.Set{}
	for range rapid.IntRange(0, 3).Draw(t, "ranges") {
		first := message.ID(rapid.IntRange(0, len(m.plain.messages)).Draw(t, "first"))
		ids.Add(message.Range{First: first, End: first + message.ID(rapid.IntRange(1, 10).Draw(t, "length"))})
	}
	named = slices.DeleteFunc(slices.Clone(m.plain.messages), func(stored *plainMessage) bool { return !ids.Overlaps(message.One(stored.id)) })
	return anyNode.Draw(t, "node"), ids, named
}

func sameIDs(t *rapid.T, what string, got, want message.Set) {
	if !slices.Equal(got.Ranges(), want.Ranges()) {
		t.Fatalf("%s %v, want %v", what, got.Ranges(), want.Ranges())
	}
}

func letGo(node ident.Node, messages []*plainMessage) {
	for _, stored := range messages {
		if stored.holder == node {
			stored.holder = 0
		}
	}
}

func (m *machine) settle(t *rapid.T) {
	node, ids, named := m.drawIDs(t)
	var got, want message.Set
	m.queue.Settle(node, ids, &got)
	for _, stored := range named {
		if stored.holder == node {
			stored.holder, stored.gone = 0, true
			want.Add(message.One(stored.id))
		}
	}
	sameIDs(t, "settled", got, want)
}

func (m *machine) requeue(t *rapid.T) {
	node, ids, named := m.drawIDs(t)
	m.queue.Requeue(node, ids)
	letGo(node, named)
}

func (m *machine) release(t *rapid.T) {
	node := anyNode.Draw(t, "node")
	m.queue.Release(node)
	letGo(node, m.plain.messages)
}

func (m *machine) claim(t *rapid.T) {
	node, ids, named := m.drawIDs(t)
	m.queue.Claim(node, ids)
	letGo(node, m.plain.messages)
	for _, stored := range named {
		if stored.ready() && stored.delivered {
			stored.holder = node
		}
	}
}

func (m *machine) purge(t *rapid.T) {
	sameIDs(t, "purged", m.queue.Purge(), m.plain.ids((*plainMessage).ready))
	for _, stored := range m.plain.messages {
		stored.gone = stored.holder == 0
	}
}

func (m *machine) check(t *rapid.T) {
	if !slices.Equal(m.out.events, m.plain.events) {
		t.Fatalf("got %q, want %q", m.out.events, m.plain.events)
	}
	dead := cmp.Or(m.queue.TakeDead(), &Dead{})
	for reason, want := range m.plain.dead {
		sameIDs(t, message.Reason(reason).String(), dead[reason], want)
	}
	m.out.events, m.plain.events, m.plain.dead = nil, nil, Dead{}
	ready, held := m.plain.ids((*plainMessage).ready), m.plain.ids(func(stored *plainMessage) bool { return stored.holder != 0 })
	if m.queue.Ready() != ready.Len() || m.queue.Unacknowledged() != held.Len() {
		t.Fatalf("%d are ready and %d held, want %d and %d", m.queue.Ready(), m.queue.Unacknowledged(), ready.Len(), held.Len())
	}
	if m.queue.Consumers() != len(m.plain.consumers) {
		t.Fatalf("there are %d consumers, want %d", m.queue.Consumers(), len(m.plain.consumers))
	}
	var cursor message.ID
	for _, stored := range m.plain.messages {
		if stored.delivered {
			cursor = stored.id + 1
		}
	}
	if m.queue.Cursor(0) != cursor {
		t.Fatalf("the cursor is %d, want %d", m.queue.Cursor(0), cursor)
	}
}

// step usually dispatches, as a host does once for each batch of changes.
func (m *machine) step(t *rapid.T) {
	if pause := rapid.IntRange(0, 3).Draw(t, "pause"); pause < 3 {
		m.now = m.now.Add(time.Duration(pause) * time.Millisecond)
		m.queue.Dispatch(m.now, m.out)
		m.plain.dispatch(m.now)
	}
	m.check(t)
}

func TestQueueBehavesLikeAPlainModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		t.Repeat(map[string]func(*rapid.T){
			"publish": m.publish, "obstruct": m.obstruct, "subscribe": m.subscribe, "unsubscribe": m.unsubscribe, "credit": m.credit,
			"get": m.get, "settle": m.settle, "requeue": m.requeue, "release": m.release, "claim": m.claim, "purge": m.purge, "": m.step,
		})
	})
}

// With few kinds of step, there are enough consumers and messages for turns to matter.
func TestConsumersTakeTurnsWithinTheirPriority(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		for range 6 {
			m.subscribe(t)
		}
		t.Repeat(map[string]func(*rapid.T){"publish": m.publish, "subscribe": m.subscribe, "unsubscribe": m.unsubscribe, "credit": m.credit, "": m.step})
	})
}

// With few kinds of step, most messages are held, and nodes contend for them.
func TestMessagesReturnToTheirOldPlaces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		getSome := func(t *rapid.T) {
			for range 4 {
				m.get(t)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"publish": m.publish, "get": getSome, "settle": m.settle, "requeue": m.requeue, "release": m.release, "claim": m.claim, "": m.step,
		})
	})
}

package queue

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// memoryLog is a Log beside the intake that writes it.
type memoryLog struct {
	*Intake
	last     queuelog.Index
	messages map[message.ID]message.Message
	now      time.Time
	verdict  Verdict
}

func newMemoryLog(t *testing.T, arguments field.Table) *memoryLog {
	t.Helper()
	settings, err := (&catalog.Definition{Arguments: arguments}).Settings()
	if err != nil {
		t.Fatal(err)
	}
	l := &memoryLog{messages: map[message.ID]message.Message{}, now: time.UnixMilli(1e12)}
	l.Intake = NewIntake(New(&message.Set{}), l, &queuelog.Annotations{}, false)
	l.Follow(&settings)
	return l
}

func (l *memoryLog) NextID(subqueue message.Subqueue) message.ID {
	id := subqueue.Start()
	for l.messages[id] != nil {
		id++
	}
	return id
}

func (l *memoryLog) Append(entry *queuelog.Entry) {
	l.last++
	entry.Index = l.last
	rest := entry.Messages
	for ids := range entry.Ranges() {
		for id := ids.First; id < ids.End; id++ {
			l.messages[id] = slices.Clone(message.First(rest))
			rest = rest[len(l.messages[id]):]
		}
	}
}

func (l *memoryLog) Read(id message.ID) (message.Message, bool) { return l.messages[id], true }
func (*memoryLog) Safe(persistent bool) bool                    { return persistent }

func (l *memoryLog) Judge(*message.Attempt) Verdict { return l.verdict }

func (l *memoryLog) take(messages ...message.Message) (rejected message.Set) {
	return l.Take(&queuelog.Entry{Kind: queuelog.Publish, Messages: slices.Concat(messages...)}, len(messages), l.now)
}

// ready admits all, and returns the ready messages in their order.
func (l *memoryLog) ready() (bodies string, all []message.Message) {
	l.Admit(l.last, l.last)
	for id, _, found := l.queue.NextReady(0); found; id, _, found = l.queue.NextReady(id + 1) {
		_, body := l.messages[id].Unpack()
		bodies, all = bodies+string(body), append(all, l.messages[id])
	}
	return bodies, all
}

func build(body string, properties message.Properties, deadline time.Time) message.Message {
	return append(message.Begin(nil, &message.Envelope{Properties: properties.Append(nil), Deadline: deadline}, len(body)), body...)
}

func TestMessagesJoinTheQueueOnlyOnceTheirEntryIsFinal(t *testing.T) {
	l, m := newMemoryLog(t, nil), build("a", message.Properties{}, time.Time{})
	l.take(m, m)
	l.take(m)
	if l.Admit(1, 1); l.queue.Ready() != 2 || l.Arriving() != 1 {
		t.Errorf("%d are ready and %d arriving, want 2 and 1", l.queue.Ready(), l.Arriving())
	}
}

func TestHigherPrioritiesComeFirstUpToTheMaximum(t *testing.T) {
	l := newMemoryLog(t, field.Table{}.With("x-max-priority", field.Int(5)))
	var batch []message.Message
	for i, priority := range []uint8{0, 5, 2, 200, 2} {
		batch = append(batch, build(string(rune('a'+i)), message.Properties{Priority: priority}, time.Time{}))
	}
	l.take(batch...)
	if got, _ := l.ready(); got != "bdcea" {
		t.Errorf("got %s, want bdcea", got)
	}
}

func TestTheEarlierOfTwoDeadlinesHolds(t *testing.T) {
	l := newMemoryLog(t, field.Table{}.With("x-message-ttl", field.Int(1000)))
	l.take(build("none", message.Properties{}, time.Time{}), build("early", message.Properties{}, l.now.Add(time.Millisecond)), build("late", message.Properties{}, l.now.Add(time.Hour)))
	_, all := l.ready()
	for i, want := range []time.Duration{time.Second, time.Millisecond, time.Second} {
		if deadline, _ := all[i].Deadline(); deadline.Sub(l.now) != want {
			t.Errorf("message %d expires after %v, want %v", i, deadline.Sub(l.now), want)
		}
	}
}

func TestADuplicateIsDroppedUntilItsKeyExpires(t *testing.T) {
	l := newMemoryLog(t, field.Table{}.With("x-message-deduplication", field.Bool(true)))
	keyed := func(body, key string) message.Message {
		headers := field.Table{}.With("x-deduplication-header", field.String(key)).With("x-cache-ttl", field.Int(50))
		return build(body, message.Properties{Headers: headers}, time.Time{})
	}
	bare := build("-", message.Properties{}, time.Time{})
	rejected := l.take(keyed("a", "1"), keyed("b", "1"), bare, bare, keyed("c", "2"))
	l.now = l.now.Add(49 * time.Millisecond)
	l.take(keyed("d", "2"))
	l.now = l.now.Add(time.Millisecond)
	l.take(keyed("e", "2"))
	if got, _ := l.ready(); got != "a--ce" || rejected.Len() > 0 {
		t.Errorf("got %s with %d rejected, want a--ce with none", got, rejected.Len())
	}
}

func TestAFullQueueCountsWhatHasYetToJoinIt(t *testing.T) {
	l := newMemoryLog(t, field.Table{}.With("x-max-length", field.Int(3)).With("x-overflow", field.String("reject-publish")))
	m := build("a", message.Properties{}, time.Time{})
	l.take(m, m)
	if rejected := l.take(m, m, m); !slices.Equal(rejected.Ranges(), []message.Range{{First: 1, End: 3}}) {
		t.Errorf("the places %v are rejected, want 1 and 2", rejected.Ranges())
	}
}

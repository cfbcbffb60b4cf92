package broker

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// resequencer is how amqp091-go orders confirms for its listeners. A multiple
// confirm overwrites the single ones below it that still wait for their turn.
type resequencer struct {
	outcomes []bool
	early    map[uint64]bool
}

func (r *resequencer) next() uint64 { return uint64(len(r.outcomes)) + 1 }

func (r *resequencer) receive(sequence uint64, multiple, acked bool) {
	r.early[sequence] = acked
	for multiple && r.next() <= sequence {
		r.outcomes = append(r.outcomes, acked)
	}
	for acked, ok := r.early[r.next()]; ok; acked, ok = r.early[r.next()] {
		r.outcomes = append(r.outcomes, acked)
	}
}

// A plainPublish has no sequence number if it came before confirm mode.
type plainPublish struct {
	sequence                uint64
	queues                  int
	mandatory, failed, told bool
}

type confirmsMachine struct {
	confirms  confirms
	enabled   bool
	tags      []*plainPublish
	sequenced []*plainPublish
	forgotten int
	client    resequencer
}

func (m *confirmsMachine) enable(*rapid.T) {
	m.confirms.enable()
	m.enabled = true
}

func (m *confirmsMachine) publish(t *rapid.T) {
	for range rapid.IntRange(1, 5).Draw(t, "publishes") {
		p := &plainPublish{queues: rapid.IntRange(1, 3).Draw(t, "queues"), mandatory: !m.enabled || rapid.Bool().Draw(t, "mandatory")}
		if m.tags = append(m.tags, p); m.enabled {
			m.sequenced = append(m.sequenced, p)
			p.sequence = uint64(len(m.sequenced))
		}
		if tag := m.confirms.track(p.queues, p.mandatory); tag != uint64(len(m.tags)) {
			t.Fatalf("got tag %d, want %d", tag, len(m.tags))
		}
	}
}

func (m *confirmsMachine) open() (tags []uint64) {
	for i, p := range m.tags {
		if p.queues > 0 {
			tags = append(tags, uint64(i+1))
		}
	}
	return tags
}

// answer has one queue fail a publish, or store a run of them.
func (m *confirmsMachine) answer(t *rapid.T) {
	if len(m.open()) == 0 {
		t.Skip("nothing is awaited")
	}
	first, limit := rapid.SampledFrom(m.open()).Draw(t, "tag"), rapid.IntRange(0, 4).Draw(t, "run")
	if p := m.tags[first-1]; limit == 0 {
		if got, want := m.confirms.fail(first, rapid.SampledFrom([]Outcome{Full, Unavailable}).Draw(t, "cause")), p.mandatory && !p.failed; got != want {
			t.Fatalf("tag %d: returned is %v, want %v", first, got, want)
		}
		p.failed, limit = true, 1
	}
	count := 0
	for _, p := range m.tags[first-1:] {
		if count == limit || p.queues == 0 {
			break
		}
		p.queues--
		count++
	}
	m.confirms.answer(first, count)
}

// tell reads a confirm as the specification does: a multiple one covers all that is outstanding below it.
func (m *confirmsMachine) tell(t *rapid.T, sequence uint64, count int, acked bool) {
	if sequence == 0 || sequence > uint64(len(m.sequenced)) || m.sequenced[sequence-1].told {
		t.Fatalf("sequence number %d is not outstanding", sequence)
	}
	covered := 0
	for _, p := range m.sequenced[:sequence] {
		if p.told || count == 1 && p.sequence != sequence {
			continue
		}
		if p.queues > 0 || p.failed == acked {
			t.Fatalf("confirm %d (count %d, acked %v) covers %+v", sequence, count, acked, *p)
		}
		p.told = true
		covered++
	}
	if covered != count {
		t.Fatalf("confirm %d covers %d publishes, and counts %d", sequence, covered, count)
	}
	m.client.receive(sequence, count > 1, acked)
}

func (m *confirmsMachine) flush(t *rapid.T) {
	m.forgotten += m.confirms.flush(func(sequence uint64, count int, outcome Outcome) { m.tell(t, sequence, count, outcome.Taken()) })
	finished := int(append(m.open(), uint64(len(m.tags)+1))[0]) - 1
	if m.forgotten != finished {
		t.Fatalf("%d tags are forgotten, want %d", m.forgotten, finished)
	}
	var want []bool
	for i, p := range m.sequenced {
		if p.queues == 0 && !p.told {
			t.Fatalf("the outcome of %d is known and was held back", p.sequence)
		}
		if p.queues == 0 && len(want) == i {
			want = append(want, !p.failed)
		}
	}
	if !slices.Equal(m.client.outcomes, want) {
		t.Fatalf("amqp091-go would report %v, want %v", m.client.outcomes, want)
	}
}

func TestEveryPublishGetsItsTrueOutcomeOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &confirmsMachine{client: resequencer{early: map[uint64]bool{}}}
		if rapid.Bool().Draw(t, "confirms from the start") {
			m.enable(t)
		}
		t.Repeat(map[string]func(*rapid.T){"enable": m.enable, "publish": m.publish, "answer": m.answer, "flush": m.flush})
		for len(m.open()) > 0 {
			if m.answer(t); rapid.Bool().Draw(t, "flush") {
				m.flush(t)
			}
		}
		m.flush(t)
	})
}

func TestABurstIsConfirmedInOneFrameAndLeavesNoMemory(t *testing.T) {
	const burst = 10_000
	var c confirms
	c.enable()
	for range burst {
		c.track(1, false)
	}
	c.answer(1, burst)
	var counts []int
	c.flush(func(_ uint64, count int, _ Outcome) { counts = append(counts, count) })
	if !slices.Equal(counts, []int{burst}) {
		t.Errorf("got %d confirms, want one for all", len(counts))
	}
	if kept := cap(c.window) + cap(c.finished); kept != 0 {
		t.Errorf("room for %d tags is kept", kept)
	}
	if tag := c.track(1, false); tag != burst+1 {
		t.Errorf("the next tag is %d, want %d", tag, burst+1)
	}
}

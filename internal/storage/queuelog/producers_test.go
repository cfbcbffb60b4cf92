package queuelog_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

func take(p *queuelog.Producers, stamp message.Stamp) {
	var receipts queuelog.Receipts
	receipts.Note(&stamp, true)
	p.Apply(receipts)
}

func TestAQueueKnowsAStampUntilItsProducerClosesIt(t *testing.T) {
	var p queuelog.Producers
	stamp := func(sequence message.ID) message.Stamp {
		return message.Stamp{Producer: message.Producer{Source: 7, Epoch: 1}, Sequence: sequence, Sender: 2}
	}
	take(&p, stamp(0))
	take(&p, stamp(1))
	closing := stamp(3)
	closing.Open = new(message.SetOf(message.Range{First: 1, End: 4}))
	take(&p, closing)

	otherEpoch, otherSource, earlierSender := stamp(1), stamp(1), stamp(9)
	otherEpoch.Epoch, otherSource.Source, earlierSender.Sender = 2, 8, 1
	for name, test := range map[string]struct {
		stamp message.Stamp
		known bool
	}{
		"closed": {stamp(0), false}, "open": {stamp(1), true}, "skipped": {stamp(2), false}, "last": {stamp(3), true},
		"another epoch": {otherEpoch, false}, "another source": {otherSource, false}, "a sender that was replaced": {earlierSender, true},
	} {
		if known := p.Has(&test.stamp); known != test.known {
			t.Errorf("%s: known is %v", name, known)
		}
	}
}

func TestAQueueForgetsTheSourcesThatItHeardFromLongestAgo(t *testing.T) {
	const kept, count = 4096, 41_000
	var p queuelog.Producers
	from := func(source uint64) *message.Stamp { return &message.Stamp{Producer: message.Producer{Source: source}} }
	for source := range uint64(count) {
		take(&p, *from(source))
		take(&p, *from(0))
	}
	for source := uint64(count - kept + 1); source < count; source++ {
		if !p.Has(from(source)) {
			t.Fatalf("source %d of %d is forgotten", source, count)
		}
	}
	if remembered := len(p.Receipts()); !p.Has(from(0)) || remembered > 2*kept {
		t.Errorf("of %d sources, the busy one is known: %v", remembered, p.Has(from(0)))
	}
}

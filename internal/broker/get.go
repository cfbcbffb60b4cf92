package broker

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Get takes one message from a queue.
type Get struct {
	Queue string
	NoAck bool
}

// Got is the result of a Get: one message, or none if the queue was empty.
type Got struct {
	Run
	// Remaining counts the queue's ready messages.
	Remaining int
}

func (r Get) attempt(c *call, answer func(Got) error) error {
	return c.reading(r.Queue, func(record *catalog.Queue, parts []part) error {
		if record.IsStream() {
			return refusal.Errorf(refusal.Unsupported, "basic.get not supported by stream queues %s", c.rights.queueText(record.Name))
		} else if record.Part == nil {
			return r.take(c, parts[0], answer)
		}
		return c.count(parts, func(counts []partCount) error { return r.choose(c, counts, answer) })
	})
}

// choose takes from one of the parts that have messages. This node's come first, and now and then each of the others.
func (r Get) choose(c *call, counts []partCount, answer func(Got) error) error {
	d, total := &c.session.Deliveries, sum(counts).Messages
	stocked := slices.DeleteFunc(slices.Clone(counts), func(p partCount) bool { return p.Count == 0 || p.record.Waits() })
	if len(stocked) == 0 {
		c.session.countAt(counts[0].line, meter.GetEmpty, 1)
		return answer(Got{})
	}
	local := slices.DeleteFunc(slices.Clone(stocked), func(p partCount) bool { return p.record.Owner != c.shard.Node })
	if d.gets++; len(local) > 0 && d.gets%(localTurns+1) != 0 {
		stocked = local
	}
	chosen := stocked[c.shard.Random.IntN(len(stocked))]
	return r.take(c, chosen.part, func(got Got) error {
		if got.Remaining += total - chosen.Count; len(got.Messages) > 0 {
			return answer(got)
		}
		return r.choose(c, append(slices.DeleteFunc(counts, func(p partCount) bool { return p.part == chosen.part }), partCount{part: chosen.part}), answer)
	})
}

func (r Get) take(c *call, from part, answer func(Got) error) error {
	s, line := c.session, from.line
	answered := c.answered(from.record, func(got courier.Answer) error {
		if len(got.Message) == 0 {
			if from.record.Part == nil {
				s.countAt(line, meter.GetEmpty, 1)
			}
			return answer(Got{})
		}
		s.Deliveries.lines.add(line)
		tag := s.Deliveries.add(delivery{ids: message.One(got.ID), line: line}, r.NoAck, got.Redelivered)
		return answer(Got{Run{Messages: got.Message, Tag: tag, ID: got.ID, Redelivered: got.Redelivered}, got.Count})
	})
	line.Get(c.order(), func(got courier.Answer) {
		if s.state != sessionOpen && len(got.Message) > 0 {
			line.Requeue(message.One(got.ID))
		}
		answered(got)
	})
	return nil
}

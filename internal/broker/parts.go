package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// countPatience is how long a count waits for the rest of a queue's parts, once one has answered.
const countPatience = time.Second

// A part is a record that is up, and the way to it. A queue that is not partitioned is its own only part.
type part struct {
	record *catalog.Queue
	line   *courier.Handle
}

// reach lists a queue's parts that are up, in order. It leaves out those that may be slow to answer, unless all may.
func (b *Shard) reach(record *catalog.Queue) (parts []part) {
	records := b.Catalog.Parts(record)
	if slices.ContainsFunc(records, b.Courier.Answers) {
		records = slices.DeleteFunc(records, func(each *catalog.Queue) bool { return !b.Courier.Answers(each) })
	}
	for _, each := range records {
		if line := b.Courier.Handle(each.ID); line != nil {
			parts = append(parts, part{each, line})
		}
	}
	return parts
}

// withParts is withQueue for a queue of which some part must be up.
func (c *call) withParts(name string, next func(*catalog.Queue, []part) error) error {
	return c.withQueue(name, func(record *catalog.Queue) error {
		parts := c.shard.reach(record)
		if len(parts) == 0 {
			return c.down(record)
		}
		const stepsPerPart = 100
		c.shard.Router.Charge(stepsPerPart * len(parts))
		return next(record, parts)
	})
}

// reading is withParts for a queue that the user must be allowed to read.
func (c *call) reading(name string, next func(*catalog.Queue, []part) error) error {
	name = clean(name)
	if err := c.rights.onQueue(read, name); err != nil {
		return err
	}
	return c.withParts(name, next)
}

// missing refuses a request that needs every part of a queue, unless those are all.
func (c *call) missing(record *catalog.Queue, parts []part) error {
	for i, each := range c.shard.Catalog.Parts(record) {
		if i == len(parts) || parts[i].record.ID != each.ID {
			return c.down(each)
		}
	}
	return nil
}

// A partCount is what one part has answered.
type partCount struct {
	part
	courier.Answer
}

// sum counts each consumer once, since it has subscribed to every part.
func sum(counts []partCount) (status QueueStatus) {
	for _, each := range counts {
		status = QueueStatus{Name: each.record.Name, Messages: status.Messages + each.Count, Consumers: max(status.Consumers, each.Consumers)}
	}
	return status
}

// askAll makes a call to each part, and goes on with all the answers. An answer that is no OK is the only one passed on.
// With patience, it goes on without the parts that answer that much later than the first.
func (c *call) askAll(parts []part, patience time.Duration, ask func(part, func(courier.Answer)), next func([]partCount) error) error {
	var counts []partCount
	var timer *loop.Timer
	over, finish := false, then(c, next)
	end := func() {
		if timer.Stop(); !over {
			over = true
			finish(counts)
		}
	}
	for _, p := range parts {
		refused := c.answered(p.record, func(answer courier.Answer) error { return next([]partCount{{p, answer}}) })
		ask(p, func(answer courier.Answer) {
			if over {
				return
			} else if answer.Outcome != rpc.OK {
				over = true
				refused(answer)
			} else if counts = append(counts, partCount{p, answer}); len(counts) == len(parts) {
				end()
			} else if len(counts) == 1 && patience > 0 {
				timer = c.shard.loop.After(patience, end)
			}
		})
	}
	return nil
}

// count asks some parts for their counts.
func (c *call) count(parts []part, next func([]partCount) error) error {
	order := c.order()
	return c.askAll(parts, countPatience, func(p part, done func(courier.Answer)) { p.line.Status(order, done) }, next)
}

// A spreader chooses the parts for one shard's messages without a key. It keeps to one for an iteration, so that they share a batch.
type spreader struct {
	shard  *Shard
	at     time.Time
	index  catalog.Index
	chosen map[ident.Queue]ident.Queue
}

// Spread implements route.Spreader.
func (s *spreader) Spread(parts []ident.Queue) ident.Queue {
	b := s.shard
	if now := b.loop.Now(); now != s.at || s.index != b.Catalog.Index() {
		s.at, s.index = now, b.Catalog.Index()
		clear(s.chosen)
	}
	chosen := s.chosen[parts[0]]
	if chosen == 0 {
		b.Router.Charge(len(parts))
		chosen = b.Courier.BestPart(parts, b.Random.IntN(len(parts)))
		s.chosen[parts[0]] = chosen
	}
	return chosen
}

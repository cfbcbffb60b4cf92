package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A plainMessage is ready unless it is gone or has a holder.
type plainMessage struct {
	id       message.ID
	encoded  message.Message
	deadline time.Time
	holder   ident.Node
	gone     bool
	returns  int64
	// delivered is true if it may have been, and waited if it once found no consumer.
	delivered, waited bool
	// unread messages are only on disk, and unmarked ones lie beyond the delivery mark.
	unread, unmarked bool
}

func (m *plainMessage) ready() bool { return !m.gone && m.holder == 0 }

// plainQueue is what a Queue must behave like. It keeps a record for each message.
type plainQueue struct {
	messages  []*plainMessage // by id
	consumers []*Consumer     // in order of subscribing
	line      []*Consumer     // those that wait for a turn, of all priorities
	events    []string
	dead      Dead
	rules     Rules
}

func deliveredEvent(consumer uint64, d Delivery) string {
	return fmt.Sprintf("message %d of %d bytes to consumer %d, redelivered %v", d.ID, len(d.Message), consumer, d.Redelivered)
}

func (p *plainQueue) note(event ...any) { p.events = append(p.events, fmt.Sprint(event...)) }

func (p *plainQueue) ids(matches func(*plainMessage) bool) (set message.Set) {
	for _, m := range p.messages {
		if matches(m) {
			set.Add(message.One(m.id))
		}
	}
	return set
}

// head expires messages up to the first that is alive, and no further.
func (p *plainQueue) head(now time.Time) *plainMessage {
	for _, m := range p.messages {
		switch {
		case !m.ready():
		case m.unread:
			return nil
		case !m.deadline.IsZero() && !now.Before(m.deadline) && (m.waited || m.delivered):
			m.gone = true
			p.dead[message.Expired].Add(message.One(m.id))
		default:
			return m
		}
	}
	return nil
}

func (p *plainQueue) take(node ident.Node, now time.Time) (Delivery, bool) {
	m := p.head(now)
	if m == nil || m.unmarked {
		return Delivery{}, false
	}
	delivery := Delivery{ID: m.id, Redelivered: m.delivered, Returns: m.returns, Message: m.encoded}
	m.holder, m.delivered = node, true
	return delivery, true
}

func (p *plainQueue) wake(c *Consumer) {
	if !slices.Contains(p.line, c) {
		p.line = append(p.line, c)
	}
}

func (p *plainQueue) leaveLine(c *Consumer) {
	p.line = slices.DeleteFunc(p.line, func(other *Consumer) bool { return other == c })
}

const lowestPriority, highestPriority int64 = -1, 1

func (p *plainQueue) nextConsumer() *Consumer {
	for priority := highestPriority; priority >= lowestPriority; priority-- {
		for _, c := range slices.Clone(p.line) {
			if c.Priority != priority {
				continue
			}
			if c.Count > 0 && c.Bytes > 0 {
				return c
			}
			if p.leaveLine(c); c.Asks && c.Count <= 0 {
				c.Asks = false
				p.note("wanted by ", c.ID)
			}
		}
	}
	return nil
}

func (p *plainQueue) dispatch(now time.Time) {
	for slices.ContainsFunc(p.messages, (*plainMessage).ready) {
		c := p.nextConsumer()
		if c == nil {
			for _, m := range p.messages {
				m.waited = true
			}
			p.trim(now)
			if m := p.head(now); m != nil && !m.deadline.IsZero() {
				p.note("expires at ", m.deadline.UnixMilli())
			}
			return
		}
		delivery, ok := p.take(c.Node, now)
		if !ok {
			return
		}
		c.Count--
		c.Bytes -= int64(len(delivery.Message))
		p.leaveLine(c)
		p.wake(c)
		p.note(deliveredEvent(c.ID, delivery))
	}
}

// recorder is the Output of the real queue. It reads the model's messages, and writes events as the model does.
type recorder struct {
	plain  *plainQueue
	events []string
}

func (r *recorder) note(event ...any) { r.events = append(r.events, fmt.Sprint(event...)) }

func (r *recorder) Read(id message.ID) (message.Message, bool) {
	return r.plain.messages[id].encoded, !r.plain.messages[id].unread
}

func (r *recorder) Fits(ident.Node, message.Message) bool { return true }

func (r *recorder) Deliverable(id message.ID, _ message.Message) bool {
	return !r.plain.messages[id].unmarked
}

func (r *recorder) Deliver(c *Consumer, d *Delivery) { r.note(deliveredEvent(c.ID, *d)) }
func (r *recorder) Wanted(c *Consumer)               { r.note("wanted by ", c.ID) }
func (r *recorder) ExpiresAt(at time.Time)           { r.note("expires at ", at.UnixMilli()) }

func (p *plainQueue) trim(now time.Time) {
	for m := p.head(now); m != nil && p.rules != (Rules{}); m = p.head(now) {
		var length, bytes int64
		for _, other := range p.messages {
			if other.ready() {
				length, bytes = length+1, bytes+int64(other.encoded.BodySize())
			}
		}
		if length <= p.rules.MaxLength && bytes <= p.rules.MaxBytes {
			return
		}
		p.kill(m, message.Overflowed)
	}
}

func (p *plainQueue) kill(m *plainMessage, reason message.Reason) {
	m.holder, m.gone = 0, true
	p.dead[reason].Add(message.One(m.id))
}

package simulation_test

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/memory"
)

// largeSize is past a connection's least allowance, so such a message needs its turn in a full pool.
const largeSize = memory.MinAllowance + 500

// A publisher sends to one queue: with confirms, in transactions, or untold of any outcome.
type publisher struct {
	*connection
	client                *client
	queue                 *ledger
	transactional, untold bool
	sent                  []*entry
	// unanswered messages are on their way. Numbered has those of the connection by their confirms' numbers, and nil for a duplicate.
	unanswered, numbered []*entry
	told                 map[int]bool
	// rest is what a large message, the last one sent, still lacks.
	rest []byte
}

func (p *publisher) act() {
	c, w := p.client, p.client.world
	if p.connection == nil || p.ended {
		p.open()
	}
	if strings.Contains(p.blocked, "disk") || strings.Contains(p.blocked, "held") { // promise 4 does not count that time
		for _, e := range p.unanswered {
			c.stamp(e)
		}
	}
	if len(p.unanswered) > 0 && c.age(p.unanswered[0]) > answerTime {
		w.fail("promise 4: %s has had no answer for %v", p.unanswered[0].body, answerTime)
	}
	if rest := p.rest; rest != nil && p.stoppedAt.IsZero() {
		p.rest = nil
		p.begin(p.sent[len(p.sent)-1])
		p.send(len(rest), func() { must(p.Publisher.Append(rest)) })
	}
	if p.waiting {
		return
	}
	for range 1 + w.Random.IntN(3) {
		if !w.publishing || p.queue.feature == sink || len(p.unanswered) == maxUnconfirmed || p.rest != nil || !p.stoppedAt.IsZero() {
			break
		}
		e := p.queue.add(p)
		e.persistent = !p.queue.takesTransient() || !p.queue.allTransient && w.chance(1, 2)
		if p.sent = append(p.sent, e); p.untold {
			e.persistent, c.machine.untold = true, append(c.machine.untold, e)
		} else {
			p.unanswered, p.numbered = append(p.unanswered, e), append(p.numbered, e)
		}
		p.queue.compose(e)
		p.begin(e)
		p.publish(e, p.queue.feature == plain && !p.transactional && !p.untold && w.chance(1, 100))
		if again := pick(w, p.queue.entries...); p.queue.feature == deduplicating && again.confirmed {
			p.numbered = append(p.numbered, nil)
			p.publish(again, false)
		}
	}
	if p.transactional && len(p.unanswered) > 0 {
		p.endTransaction()
	}
}

func (p *publisher) open() {
	p.unanswered, p.numbered, p.told, p.rest = nil, nil, map[int]bool{}, nil
	p.connection = p.client.connect(p.failed)
	if p.confirm, p.returned = p.confirmed, func() {}; p.transactional {
		must(p.EnableTransactions())
	} else if !p.untold {
		must(p.Publisher.EnableConfirms())
	}
}

// begin is for a message that is about to be whole.
func (p *publisher) begin(e *entry) {
	if _, holds := p.client.machine.core.Holder.Held(p.queue.id); holds {
		p.queue.held++
	}
	p.client.stamp(e)
	e.version = p.queue.recordOn(p.client.world.machine(p.queue.follow().Owner)).Version
	e.minimum = p.client.world.newest().MinCopies(p.queue.follow())
}

func (c *client) stamp(e *entry) { e.sentAt, e.pausedFor = c.world.Now(), c.machine.pausedFor }

func (c *client) age(e *entry) time.Duration {
	return c.world.Now().Sub(e.sentAt) - (c.machine.pausedFor - e.pausedFor)
}

// publish leaves the end of a large message for later.
func (p *publisher) publish(e *entry, large bool) {
	header, body := p.queue.encode(e)
	if header.Mandatory = p.transactional; large {
		body, p.rest = append(body, strings.Repeat(" ", largeSize)...), []byte("  ")
	}
	header.Size = uint64(len(body) + len(p.rest))
	p.send(len(body), func() {
		must(p.Publisher.Begin(header))
		must(p.Publisher.Append(body))
	})
}

func (p *publisher) confirmed(number uint64, count int, outcome broker.Outcome) {
	var answered []*entry
	for place := int(number) - 1; len(answered) < count; place-- {
		if !p.told[place] || place == int(number)-1 {
			answered, p.told[place] = append(answered, p.numbered[place]), true
		}
	}
	for _, e := range slices.Backward(answered) {
		i := slices.Index(p.unanswered, e)
		if e == nil || p.ended {
			continue
		} else if i < 0 {
			p.client.world.fail("%s was answered twice", e.body)
			continue
		}
		if p.unanswered = slices.Delete(p.unanswered, i, i+1); outcome == broker.Stored {
			p.queue.confirmed(e)
		} else if e.rejected = outcome == broker.Full; !p.queue.rejects && (e.rejected || p.client.spared(p.queue)) {
			p.client.world.fail("promise 6: %s was nacked", e.body)
		}
	}
}

func (p *publisher) endTransaction() {
	if p.client.world.chance(1, 8) {
		must(p.RollBack())
		for _, e := range p.unanswered {
			e.rejected = true // so it must never be delivered
		}
		p.unanswered = nil
		return
	}
	routed := true
	p.queue.commits = append(p.queue.commits, slices.Clone(p.unanswered))
	p.returned = func() { routed = false }
	request(p.connection, broker.Commit{}, func(_ broker.None, err error) {
		if err != nil || !routed {
			p.Fail(cmp.Or(err, errors.New("a message came back")))
			return
		}
		for _, e := range p.unanswered {
			p.queue.confirmed(e)
		}
		p.unanswered = nil
	})
}

func (p *publisher) failed(why error) {
	if p.client.spared(p.queue) {
		p.client.world.fail("promise 6: the publisher to %s was closed: %v", p.queue.name, why)
	}
}

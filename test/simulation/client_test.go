package simulation_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	prefetch       = 8
	maxUnconfirmed = 16
	// answerTime is promise 4.
	answerTime = 30 * time.Second
)

// A client stands for the AMQP clients of one boot of one node. It uses the courier as the gateway does.
type client struct {
	machine    *machine
	world      *world
	closed     bool
	publishers map[*ledger]*publisher
	consumers  map[*ledger]*consumer
	proposing  bool
}

func newClient(m *machine) *client {
	c := &client{machine: m, world: m.world, publishers: map[*ledger]*publisher{}, consumers: map[*ledger]*consumer{}}
	m.loop.After(0, c.act)
	return c
}

// spared reports whether promise 6 covers this client's use of a queue.
func (c *client) spared(queue *ledger) bool {
	if c.world.calm {
		return true
	}
	if !c.world.gentle || c.machine.id != 1 {
		return false
	}
	if queue.managed {
		queue.follow()
		return !queue.exposed
	}
	return queue.factor > 1 && queue.minCopies < queue.factor
}

func (c *client) act() {
	w := c.world
	if c.closed {
		return
	}
	c.machine.loop.After(w.upTo(60*time.Millisecond), c.act)
	c.machine.checkLease()
	if len(w.queues) == 0 {
		return
	}
	queue := pick(w, w.queues...)
	if c.publishers[queue] == nil {
		c.publishers[queue] = &publisher{client: c, queue: queue}
	}
	c.publishers[queue].act()
	if c.consumers[queue] == nil && queue.wantsConsumerOn(c.machine) {
		c.subscribe(queue)
	} else if current := c.consumers[queue]; current != nil && current.active && !w.draining && w.chance(1, 100) {
		current.leave()
	}
	if queue.audience == everyNode && queue.feature != delaying && w.publishing && w.chance(1, 10) {
		c.get(queue)
	}
	if !c.proposing && w.publishing && w.chance(1, 20) {
		c.declare()
	}
}

func (c *client) declare() {
	w, core := c.world, c.machine.core
	c.proposing = true
	exchange := &catalog.Exchange{Vhost: catalog.DefaultVhost, Name: fmt.Sprint(w.Random.Uint64()), Type: catalog.Direct}
	core.Consensus.Propose(catalog.Command{DeclareExchange: exchange}, func(outcome catalog.Outcome) {
		if c.proposing = false; outcome != catalog.Done {
			return
		}
		w.answered = max(w.answered, core.Catalog.Vhost(exchange.Vhost).Exchange(exchange.Name).Created)
		for _, m := range w.machines {
			if m.power == running && !m.paused {
				w.After(0, func() { m.loop.Do(m.checkLease) })
			}
		}
	})
}

// A publisher is one channel's messages to one queue. A message's tag is its place in sent, from 1.
type publisher struct {
	client  *client
	queue   *ledger
	sent    []*entry
	waiting []*entry
}

func (p *publisher) act() {
	c, w := p.client, p.client.world
	if len(p.waiting) > 0 && c.age(p.waiting[0]) > answerTime {
		w.fail("promise 4: %s has had no answer for %v", p.waiting[0].body, answerTime)
	}
	for range 1 + w.Random.IntN(3) {
		if !w.publishing || p.queue.feature == sink || len(p.waiting) == maxUnconfirmed {
			return
		}
		e := p.queue.add(p)
		e.sentAt, e.pausedFor, e.persistent = w.Now(), c.machine.pausedFor, !p.queue.takesTransient() || !p.queue.allTransient && w.chance(1, 2)
		e.version = p.queue.recordOn(w.machine(p.queue.follow().Owner)).Version
		p.sent, p.waiting = append(p.sent, e), append(p.waiting, e)
		p.queue.compose(e)
		queues := []ident.Queue{p.queue.id}
		c.machine.core.Courier.Publish(queues, p.queue.encode(e), p, uint64(len(p.sent)))
		if again := pick(w, p.queue.entries...); p.queue.feature == deduplicating && again.confirmed {
			c.machine.core.Courier.Publish(queues, p.queue.encode(again), p, 0)
		}
	}
}

func (c *client) age(e *entry) time.Duration {
	return c.world.Now().Sub(e.sentAt) - (c.machine.pausedFor - e.pausedFor)
}

func (p *publisher) answer(tag uint64) *entry {
	e := p.sent[tag-1]
	i := slices.Index(p.waiting, e)
	if i < 0 {
		p.client.world.fail("%s was answered twice", e.body)
		return e
	}
	p.waiting = slices.Delete(p.waiting, i, i+1)
	return e
}

func (p *publisher) Stored(first uint64, count, _ int) {
	for i := uint64(0); i < uint64(count) && first != 0; i++ {
		p.queue.confirmed(p.answer(first + i))
	}
}

func (p *publisher) Failed(tag uint64, _ message.Message, why courier.Failure) {
	if tag == 0 {
		return
	}
	e := p.answer(tag)
	if e.rejected = why == courier.Full; !p.queue.rejects && (e.rejected || p.client.spared(p.queue)) {
		p.client.world.fail("promise 6: %s was nacked", e.body)
	}
}

// Held stands for connection.blocked, under which promise 4 does not count the time.
func (p *publisher) Held(_ ident.Queue, reason rpc.Outcome) {
	for _, e := range p.waiting {
		if reason != rpc.Busy {
			e.sentAt, e.pausedFor = p.client.world.Now(), p.client.machine.pausedFor
		}
	}
}

func (p *publisher) Light() bool { return len(p.waiting) < 3 }

type consumer struct {
	client       *client
	queue        *ledger
	line         *courier.Line
	subscription *courier.Subscription
	active       bool
	// fresh is above each priority's last delivery that was not flagged.
	fresh [4]message.ID
}

func (c *client) subscribe(queue *ledger) {
	line := c.machine.core.Courier.Line(queue.id)
	if line == nil {
		if c.spared(queue) {
			c.world.fail("promise 6: %s is down", queue.name)
		}
		return
	}
	k := &consumer{client: c, queue: queue, line: line}
	c.consumers[queue] = k
	k.subscription = line.Subscribe(k, 0, false, courier.AtOnce, func(answer courier.Answer) {
		if k.active = answer.Outcome == rpc.OK; !k.active {
			k.Cancelled()
		}
	})
	k.subscription.Grant(prefetch, 1<<40, false)
}

func (c *client) get(queue *ledger) {
	line := c.machine.core.Courier.Line(queue.id)
	if line == nil {
		return
	}
	line.Get(courier.AtOnce, func(answer courier.Answer) {
		if answer.Outcome != rpc.OK && c.spared(queue) {
			c.world.fail("promise 6: a get from %s failed", queue.name)
		}
		if ids := message.One(answer.ID); len(answer.Message) > 0 {
			(&consumer{client: c, queue: queue, line: line}).Deliver(ids, answer.Redelivered, answer.Message)
		}
	})
}

func (k *consumer) leave() {
	k.active = false
	k.subscription.Cancel(func(courier.Answer) { delete(k.client.consumers, k.queue) })
}

func (k *consumer) Deliver(ids message.Range, redelivered bool, messages []byte) {
	c, w := k.client, k.client.world
	if c.closed {
		k.line.Requeue(ids)
		return
	}
	if fresh := &k.fresh[ids.First.Subqueue()%4]; !redelivered && ids.First < *fresh && !w.amnesic {
		w.fail("promise 3: %s got message %d of %s after %d", c.machine.name, ids.First, k.queue.name, *fresh-1)
	} else if !redelivered {
		*fresh = ids.End
	}
	for id := ids.First; id < ids.End; id++ {
		m := message.First(messages)
		messages = messages[len(m):]
		_, _, _, body := m.Open()
		if e := k.queue.delivered(strings.TrimSpace(string(body)), id, redelivered, m.Redelivered(), k.queue.recordOn(c.machine).Timeline); e != nil {
			c.machine.loop.After(w.anyScale(k.queue.holdTime), func() { k.settle(id, e) })
		}
	}
}

func (k *consumer) settle(id message.ID, e *entry) {
	switch w := k.client.world; {
	case k.client.closed || !w.draining && w.chance(1, 20):
		k.line.Return(message.One(id))
		e.returned = true
	case k.queue.feature == mortal && w.chance(1, 5):
		k.line.Reject(message.One(id))
	default:
		k.line.Ack(message.One(id))
		e.acked = true
	}
	if k.subscription != nil {
		k.subscription.Grant(1, 0, false)
	}
}

func (k *consumer) Cancelled() {
	if delete(k.client.consumers, k.queue); k.client.spared(k.queue) {
		k.client.world.fail("promise 6: the consumer of %s was cancelled", k.queue.name)
	}
}

func (k *consumer) Wanted()   { k.client.world.fail("credit that is not shared was asked for") }
func (k *consumer) Recalled() { k.client.world.fail("credit came back unasked") }

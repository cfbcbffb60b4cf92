package simulation_test

import (
	"fmt"
	"time"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	prefetch       = 8
	maxUnconfirmed = 16
	// answerTime is promise 4.
	answerTime = 30 * time.Second
)

// A client stands for the applications on one boot of one node. It uses the broker as a protocol does.
type client struct {
	machine     *machine
	world       *world
	closed      bool
	connections []*connection
	// control declares exchanges, and ends with the boot.
	control    *connection
	publishers map[sender]*publisher
	consumers  map[*ledger]*consumer
	// These use the partitioned queue.
	keyed  *keyedPublisher
	worker *worker
	// These use the stream.
	writer *streamWriter
	reader *streamReader
}

func newClient(m *machine) *client {
	c := &client{machine: m, world: m.world, publishers: map[sender]*publisher{}, consumers: map[*ledger]*consumer{}}
	c.control = c.connect(func(error) { m.closeClient() })
	m.loop.After(0, c.act)
	m.loop.After(0, c.usePartitioned)
	m.loop.After(0, c.useStream)
	return c
}

// spared reports whether promise 6 covers this client's use of a queue.
func (c *client) spared(queue *ledger) bool {
	if c.closed {
		return false
	} else if c.world.calm {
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

// A sender is one of a client's two publishers to a queue. They share batches, though only one of them may be held.
type sender struct {
	queue  *ledger
	second bool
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
	key := sender{queue, w.chance(1, 4)}
	if c.publishers[key] == nil {
		p := &publisher{client: c, queue: queue, transactional: queue.feature <= priorities && w.chance(1, 4)}
		p.untold, c.publishers[key] = !p.transactional && queue.takesUntold() && w.chance(1, 3), p
	}
	if p := c.publishers[key]; !p.mayBeHeld() || !c.machine.core.Broker.Draining() {
		p.act()
	}
	if c.consumers[queue] == nil && queue.wantsConsumerOn(c.machine) {
		c.subscribe(queue)
	} else if current := c.consumers[queue]; current != nil && current.active && !w.draining && w.chance(1, 100) {
		current.leave()
	}
	if queue.audience == everyNode && queue.feature != delaying && w.publishing && w.chance(1, 10) {
		c.get(queue)
	}
	if !c.control.waiting && w.publishing && w.chance(1, 20) {
		c.declare()
	}
}

func (c *client) declare() {
	w, name := c.world, fmt.Sprint(c.world.Random.Uint64())
	request(c.control, broker.DeclareExchange{Name: name, Type: "direct"}, func(_ broker.None, err error) {
		if err != nil {
			return
		}
		w.answered = max(w.answered, c.machine.core.Catalog.Vhost(catalog.DefaultVhost).Exchange(name).Created)
		for _, m := range w.machines {
			if m.power == running && !m.paused {
				w.After(0, func() { m.loop.Do(m.checkLease) })
			}
		}
	})
}

// sending reports whether a message has yet to reach the courier.
func (c *client) sending() bool {
	for key, p := range c.publishers {
		queue := key.queue
		if p.connection != nil && !p.ended && !queue.gone && (p.rest != nil || p.waiting) {
			return true
		}
	}
	return false
}

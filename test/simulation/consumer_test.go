package simulation_test

import (
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A consumer takes from one queue, by subscription or with one get. Its connection ends once it has left and holds nothing.
type consumer struct {
	*connection
	queue         *ledger
	active, left  bool
	transactional bool
	held          []*entry
	// fresh is above each priority's last delivery that was not flagged.
	fresh [4]message.ID
}

const consumerTag = "consumer"

func (c *client) newConsumer(queue *ledger) *consumer {
	k := &consumer{queue: queue, transactional: c.world.chance(1, 8)}
	k.connection = c.connect(func(why error) {
		for _, e := range k.held {
			e.returned = true
		}
		k.end(why.Error())
	})
	if k.deliver, k.cancelled = k.receive, func() { k.end("it was cancelled") }; k.transactional {
		must(k.EnableTransactions())
	}
	return k
}

func (c *client) subscribe(queue *ledger) {
	k := c.newConsumer(queue)
	c.consumers[queue] = k
	k.Deliveries.SetPrefetch(prefetch, c.world.chance(1, 4))
	request(k.connection, &broker.Subscribe{Queue: queue.name, Tag: consumerTag}, func(_ broker.Subscribed, err error) {
		if k.active = err == nil; !k.active {
			k.Fail(err)
		}
	})
}

func (c *client) get(queue *ledger) {
	k := c.newConsumer(queue)
	request(k.connection, broker.Get{Queue: queue.name}, func(got broker.Got, err error) {
		if err != nil {
			k.Fail(err)
			return
		}
		k.receive(got.Run)
		k.end("")
	})
}

func (k *consumer) leave() {
	k.active = false
	k.do(func() { request(k.connection, broker.Cancel{Tag: consumerTag}, func(broker.None, error) { k.end("") }) })
}

// end takes why the consumer has to go, unless that is its own wish.
func (k *consumer) end(against string) {
	c := k.client
	if k.active, k.left = false, true; c.consumers[k.queue] == k {
		delete(c.consumers, k.queue)
	}
	if against != "" && c.spared(k.queue) {
		c.world.fail("promise 6: a consumer of %s failed: %s", k.queue.name, against)
	}
	k.closeIfDone()
}

func (k *consumer) closeIfDone() {
	k.loop.After(0, func() {
		if k.left && len(k.held) == 0 && !k.waiting {
			k.close()
		}
	})
}

func (k *consumer) receive(run broker.Run) {
	c, w := k.client, k.client.world
	for rest, id, tag := run.Messages, run.ID, run.Tag; len(rest) > 0; id, tag = id+1, tag+1 {
		m := message.First(rest)
		rest = rest[len(m):]
		_, _, _, body := m.Open()
		if e := k.queue.delivered(strings.TrimSpace(string(body)), id, run.Redelivered, m.Redelivered(), k.queue.recordOn(c.machine).Timeline); e != nil {
			k.checkOrder(e, id, run.Redelivered)
			k.held = append(k.held, e)
			k.loop.After(w.anyScale(k.queue.holdTime), func() { k.do(func() { k.settle(tag, e) }) })
		}
	}
	if len(k.held) > prefetch {
		w.fail("a consumer of %s holds %d messages, with a prefetch of %d", k.queue.name, len(k.held), prefetch)
	}
}

// checkOrder leaves out a transaction's messages, which others may overtake until its commit.
func (k *consumer) checkOrder(e *entry, id message.ID, redelivered bool) {
	w, fresh := k.client.world, &k.fresh[id.Subqueue()%4]
	if redelivered || e.publisher.transactional {
		return
	} else if id < *fresh && !w.amnesic {
		w.fail("promise 3: %s got message %d of %s after %d", k.client.machine.name, id, k.queue.name, *fresh-1)
	}
	*fresh = id + 1
}

func (k *consumer) settle(tag uint64, e *entry) {
	how := broker.Accept
	switch w := k.client.world; {
	case !w.draining && w.chance(1, 20):
		how, e.returned = broker.Requeue, true
	case k.queue.feature == mortal && w.chance(1, 5):
		how = broker.Reject
	default:
		e.acked = true
	}
	if how == broker.Accept && (!k.transactional || !k.passOn(e)) {
		e.ackedAlone = true
	}
	i := slices.Index(k.held, e)
	k.held = slices.Delete(k.held, i, i+1)
	if must(k.Deliveries.Settle(tag, false, how)); !k.transactional {
		k.closeIfDone()
		return
	}
	request(k.connection, broker.Commit{}, func(_ broker.None, err error) {
		if k.closeIfDone(); err != nil {
			k.Fail(err)
		}
	})
}

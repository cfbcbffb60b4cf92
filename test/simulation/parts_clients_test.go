package simulation_test

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/storage/message"
)

// usePartitioned keeps a publisher and a worker on the client's node.
func (c *client) usePartitioned() {
	w, q := c.world, c.world.partitioned
	if c.closed {
		return
	} else if c.machine.loop.After(w.upTo(100*time.Millisecond), c.usePartitioned); q == nil {
		return
	}
	// A real node closes its clients when it is drained, since it may pass their messages to another.
	if c.keyed == nil || c.keyed.ended || c.keyed.untold && c.machine.core.Broker.Draining() {
		c.keyed = c.newKeyedPublisher()
	}
	for range w.Random.IntN(4) {
		if w.publishing && c.keyed.stoppedAt.IsZero() && len(partsIn(c.machine.core.Catalog)) > 0 {
			c.keyed.publish()
		}
	}
	if c.worker == nil || c.worker.left {
		c.worker = c.newWorker()
	} else if c.worker.active && !w.draining && w.chance(1, 40) {
		c.worker.leave()
	}
}

type keyedPublisher struct {
	*connection
	untold bool
	sent   []*job
	told   map[int]bool
}

func (c *client) newKeyedPublisher() *keyedPublisher {
	p := &keyedPublisher{connection: c.connect(func(error) {}), untold: c.world.chance(1, 3) && !c.machine.core.Broker.Draining(), told: map[int]bool{}}
	if p.confirm = p.confirmed; !p.untold {
		must(p.Publisher.EnableConfirms())
	}
	return p
}

func (p *keyedPublisher) publish() {
	j, properties := p.client.world.partitioned.add(p), message.Properties{DeliveryMode: message.Persistent}
	if p.sent = append(p.sent, j); j.key >= 0 {
		properties.Headers = field.Table{}.With(keyHeader, field.Int(int64(j.key)))
	}
	p.send(len(j.body), func() {
		must(p.Publisher.Begin(&broker.Header{Key: []byte(partitionedName), Properties: properties, Encoded: properties.Append(nil), Size: uint64(len(j.body))}))
		must(p.Publisher.Append([]byte(j.body)))
	})
}

func (p *keyedPublisher) confirmed(number uint64, count int, outcome broker.Outcome) {
	for place := int(number) - 1; count > 0; place-- {
		if !p.told[place] {
			p.told[place], p.sent[place].confirmed, count = true, outcome == broker.Stored, count-1
		}
	}
	if w := p.client.world; w.calm && outcome != broker.Stored {
		w.fail("promise 6: a publish to %s was nacked", partitionedName)
	}
}

// A worker settles its messages in order. Its connection ends once it has left and holds nothing, or at once.
type worker struct {
	*connection
	prefetch     int
	active, left bool
	held         []*job
	lastTag      uint64
	// fresh has what it was delivered without the flag.
	fresh []*job
}

func (c *client) newWorker() *worker {
	w, k := c.world, &worker{prefetch: pick(c.world, 1, 3, prefetch)}
	k.connection = c.connect(func(error) { k.drop() })
	k.deliver, k.cancelled = k.receive, k.drop
	w.partitioned.workers = append(w.partitioned.workers, k)
	k.Deliveries.SetPrefetch(k.prefetch, w.chance(1, 4))
	request(k.connection, &broker.Subscribe{Queue: partitionedName, Tag: consumerTag}, func(_ broker.Subscribed, err error) {
		if k.active = err == nil; !k.active {
			k.drop()
		}
	})
	return k
}

func (k *worker) holdsKey(key int) bool {
	return slices.ContainsFunc(k.held, func(j *job) bool { return j.key == key })
}

func (k *worker) drop() {
	for _, j := range k.held {
		j.returned = true
	}
	if k.active, k.left, k.held = false, true, nil; !k.ended {
		k.close()
	}
}

// leave cancels first in a calm world, where no message may be flagged for having been on its way.
func (k *worker) leave() {
	if w := k.client.world; !w.calm && w.chance(1, 2) {
		k.drop()
		return
	}
	k.active = false
	request(k.connection, broker.Cancel{Tag: consumerTag}, func(broker.None, error) {
		k.left = true
		k.loop.After(0, k.work)
	})
}

func (k *worker) receive(run broker.Run) {
	w, q := k.client.world, k.client.world.partitioned
	for rest := run.Messages; len(rest) > 0; rest = rest[len(message.First(rest)):] {
		_, _, _, body := message.First(rest).Open()
		j := q.delivered(k, string(body), run.Redelivered)
		if j == nil {
			return
		} else if k.held, k.lastTag = append(k.held, j), k.lastTag+1; !run.Redelivered {
			k.fresh = append(k.fresh, j)
		}
		k.loop.After(w.anyScale(q.holdTime), k.work)
	}
	if len(k.held) > k.prefetch {
		w.fail("a consumer of %s holds %d messages, with a prefetch of %d", partitionedName, len(k.held), k.prefetch)
	}
}

func (k *worker) work() {
	k.do(func() {
		if len(k.held) > 0 {
			must(k.Deliveries.Settle(k.lastTag-uint64(len(k.held))+1, false, broker.Accept))
			k.held[0].acked, k.held = true, k.held[1:]
		}
		if k.left && len(k.held) == 0 {
			k.close()
		}
	})
}

package simulation_test

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A connection is one of a client's, with one session. It does for the broker what a protocol
// would, as a broker.Transport and a broker.Endpoint, and passes on what its user has asked for.
type connection struct {
	*broker.Session
	client *client
	own    *broker.Client
	loop   *loop.Simulated
	ended  bool
	// waiting is set during a request, and steps come after it.
	waiting bool
	steps   []func()
	// stoppedAt is zero unless the broker has stopped the input. Blocked is the reason that it last gave.
	stoppedAt time.Time
	blocked   string

	confirm   func(number uint64, count int, outcome broker.Outcome)
	returned  func()
	deliver   func(broker.Run)
	cancelled func()
	// lost is told when the broker closes the connection.
	lost func(error)
}

const user = "simulation"

func (c *client) connect(lost func(error)) *connection {
	shard := c.machine.core.Broker.NextShard()
	k := &connection{client: c, lost: lost, loop: c.machine.loop.Shards[shard]}
	var err error
	k.own, err = c.machine.core.Broker.Shards[shard].ConnectInternally(k, catalog.Access{User: user, Vhost: catalog.DefaultVhost}, true)
	must(err)
	k.Session = k.own.NewSession(1, k)
	k.Open(must)
	c.connections = append(slices.DeleteFunc(c.connections, func(old *connection) bool { return old.ended }), k)
	return k
}

// do takes a step once the earlier ones are done.
func (k *connection) do(step func()) {
	if step != nil {
		k.steps = append(k.steps, step)
	}
	for len(k.steps) > 0 && !k.waiting && !k.ended {
		step, k.steps = k.steps[0], k.steps[1:]
		step()
	}
}

func request[T any](k *connection, r broker.Request[T], done func(T, error)) {
	k.waiting = true
	broker.Do(k.Session, r, func(result T, err error) {
		k.waiting = false
		done(result, err)
		k.do(nil)
	})
}

// send is one read of the connection.
func (k *connection) send(size int, handle func()) {
	k.own.Input.Begin(size, nil)
	if handle(); k.own.Input.End(0, false) {
		k.stoppedAt = k.client.world.Now()
	}
}

func (k *connection) close() {
	k.ended = true
	k.own.Release()
}

func (k *connection) Fail(why error) {
	if !k.ended {
		k.close()
		k.lost(why)
	}
}

func (k *connection) Deliver(_ string, run broker.Run) int {
	k.deliver(run)
	return len(run.Messages)
}

func (k *connection) Cancel(string) bool {
	k.cancelled()
	return true
}

func (k *connection) Confirm(number uint64, count int, outcome broker.Outcome) {
	k.confirm(number, count, outcome)
}

func (k *connection) Return(message.Message)       { k.returned() }
func (k *connection) Disconnect(why error, _ bool) { k.Fail(why) }
func (k *connection) Resume()                      { k.stoppedAt = time.Time{} }
func (k *connection) Blocked(reason string)        { k.blocked = reason }
func (k *connection) Peer() broker.Peer            { return broker.Peer{Remote: k.client.machine.name} }
func (*connection) Backlog() int                   { return 0 }
func (*connection) Progress() uint64               { return 0 }
func (*connection) Closed()                        {}

// checkMemory closes every connection. All that they held must then be free.
func (w *world) checkMemory() {
	for _, m := range w.present() {
		if c := m.client; c != nil {
			m.loop.Do(func() {
				for _, k := range c.connections {
					k.close()
				}
				c.closed = true
			})
		}
	}
	w.await("the budget being free", healTime, func() bool {
		return !slices.ContainsFunc(w.present(), func(m *machine) bool {
			b := m.core.Broker.Memory
			return b.Clients.Load() != 0 || slices.ContainsFunc([]*memory.Pool{&b.Input.Pool, &b.Uncommitted, &b.Transactions, &b.Unacked}, func(p *memory.Pool) bool { return p.Used() != 0 })
		})
	})
}

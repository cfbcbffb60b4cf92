package simulation_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/store"
)

// A counter is a publisher that only counts its confirms.
type counter struct {
	light  bool
	stored int
}

func (c *counter) Stored(_ uint64, count, _ int)                 { c.stored += count }
func (*counter) Failed(uint64, message.Message, courier.Failure) {}
func (*counter) Held(ident.Queue, rpc.Outcome)                   {}
func (c *counter) Terms() courier.Terms                          { return courier.Terms{Light: c.light} }

func TestLightPublisherGoesOnWhileADiskIsBehindUpToABound(t *testing.T) {
	for seed := uint64(1); seed <= 4; seed++ {
		enact(t, seed, story(), (*world).playBusyDisk)
	}
}

func (w *world) playBusyDisk() {
	for range 2 {
		w.grow(false)
	}
	for _, m := range w.machines {
		m.client.closed = true // so that it leaves the queues alone
	}
	busy, quiet := w.declare(plain, 2, 0, nil), w.declare(plain, 2, 0, nil)
	slow, entry := pick(w, w.machines...), pick(w, w.machines...)
	slow.damaged = true
	slow.messages.BeforeChange = func(operation, name string) error {
		if operation == "write" && strings.HasPrefix(name, "segment-") {
			return syscall.EAGAIN
		}
		return nil
	}
	publish := func(queue *ledger, by *counter, size int) {
		m := append(message.Begin(nil, &message.Envelope{Properties: []byte{0, 0}}, size), make([]byte, size)...)
		entry.loop.Do(func() { entry.core.Courier.Ports[0].Publish([]ident.Queue{queue.id}, m, by, 0) })
		w.run(100 * time.Millisecond)
	}
	heavy, light := &counter{}, &counter{light: true}
	for range 20 {
		publish(busy, heavy, 8<<10)
	}
	for range 20 {
		publish(quiet, light, 512<<10)
	}
	if slow.store.Pressure() != store.Behind || heavy.stored == 20 || light.stored < 8 || light.stored > 10 {
		w.fail("with pressure %d, %d heavy and %d light publishes are stored", slow.store.Pressure(), heavy.stored, light.stored)
	}
}

package cluster_test

import (
	"errors"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/test/amqp10client"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// floodLink sends without waiting for outcomes, for as long as the link gets credit and a session's other link is answered.
func floodLink(t *testing.T, c *amqp10client.Connection, stuck, healthy string) (sent uint32) {
	t.Helper()
	large := amqp10client.Message(true, make([]byte, 100<<10))
	limit, err := c.Publisher(0, client.Address(stuck), codec.Unsettled)
	harness.Check(t, errors.Join(err, client.Failure(c.Publisher(1, client.Address(healthy), codec.Unsettled))))
	for range 20 {
		for ; sent < limit; sent++ {
			c.Transfer(0, false, false, large)
		}
		for id, answered := c.Transfer(1, false, false, amqp10client.Message(true, nil)), false; !answered; {
			f, err := c.Next()
			harness.Check(t, err)
			var d codec.Disposition
			if flow, _ := f.Flow(); f.Kind == codec.KindFlow && flow.Handle == codec.Some(0) {
				limit = flow.DeliveryCount.N + flow.Credit.N
			} else if answered = f.Kind == codec.KindDisposition && f.Disposition(&d) == nil; answered {
				harness.Equal(t, "outcome", [3]uint32{d.First, d.Last, uint32(d.State.Kind)}, [3]uint32{id, id, uint32(codec.Accepted)})
			}
		}
	}
	return sent
}

func TestASickQueueStopsOnlyItsOwnLink(t *testing.T) {
	t.Parallel()
	for name, sicken := range map[string]func(*harness.Node) (cure func()){
		"frozen": func(n *harness.Node) func() {
			n.Freeze()
			return n.Thaw
		},
		"full": func(n *harness.Node) func() {
			restart := func(flags ...string) {
				n.Stop()
				n.Flags = append(n.Flags, flags...)
				n.Start()
			}
			restart("--disk-free-limit", "900TB")
			return func() { restart("--disk-free-limit", "1MB") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.StartCluster(t, 3, smallBudget...)
			sick := cluster.Follower()
			gateway := cluster.Others(sick)[0]
			stuck, healthy := durableOn(t, sick, "stuck").Name, durableOn(t, gateway, "healthy").Name
			cure := sicken(sick)
			if name == "full" {
				client.Dial(t, gateway.URL()).AwaitUp(stuck, sick.Name)
			}
			c, err := amqp10client.Dial(gateway.URL(), amqp10client.Options{})
			harness.Check(t, err)
			defer func() { _ = c.Close() }()
			sent := floodLink(t, c, stuck, healthy)
			harness.Equal(t, "the link got no more than twice its first credit", sent <= 340, true)

			cure()
			for answered := uint32(0); answered < sent; {
				f, err := c.Expect(codec.KindDisposition)
				harness.Check(t, err)
				var d codec.Disposition
				_ = f.Disposition(&d) // a malformed one has no outcome
				harness.Equal(t, "outcome", d.State.Kind, codec.Accepted)
				answered += d.Last - d.First + 1
			}
			gateway.AwaitDepth(stuck, uint64(sent), 0)
		})
	}
}

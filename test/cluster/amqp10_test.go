package cluster_test

import (
	"errors"
	"testing"

	amqp10 "github.com/Azure/go-amqp"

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
			harness.Equal(t, "the link got no more than twice its first credit", sent <= 64, true)

			cure()
			outcomes := map[codec.Kind]uint32{}
			for outcomes[codec.Accepted]+outcomes[codec.Rejected] < sent {
				f, err := c.Expect(codec.KindDisposition)
				harness.Check(t, err)
				var d codec.Disposition
				_ = f.Disposition(&d) // a malformed one has no outcome
				outcomes[d.State.Kind] += d.Last - d.First + 1
			}
			// The restart takes the queue down for a while.
			harness.Equal(t, "messages are rejected without a restart", name == "frozen" && outcomes[codec.Rejected] > 0, false)
			gateway.AwaitDepth(stuck, uint64(outcomes[codec.Accepted]), 0)
		})
	}
}

func TestCreditThatIsLeftForASickQueueStopsNoOtherLink(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, smallBudget...)
	sick := cluster.Follower()
	gateway := cluster.Others(sick)[0]
	stuck, healthy := client.Address(durableOn(t, sick, "stuck").Name), client.Address(durableOn(t, gateway, "healthy").Name)
	session := client.Begin(t, gateway.URL())
	greedy, anonymous := session.Sender(stuck, nil), session.Sender("", nil)
	addressed := func(to string) *amqp10.Message {
		return &amqp10.Message{Properties: &amqp10.MessageProperties{To: &to}, Data: [][]byte{nil}}
	}
	sick.Freeze()
	harness.Check(t, client.Failure(anonymous.SendWithReceipt(session.Context, addressed(stuck), nil)))
	for range 300 {
		anonymous.Store(addressed(healthy))
	}

	// They are twice what the node keeps for sick queues.
	var receipts []amqp10.SendReceipt
	for _, body := range client.Large(32, 1<<20) {
		receipt, err := greedy.SendWithReceipt(session.Context, client.Durable(body), nil)
		harness.Check(t, err)
		receipts = append(receipts, receipt)
	}
	session.Sender(healthy, nil).StoreBodies("past them")
	sick.Thaw()
	accepted := uint64(0)
	for _, receipt := range receipts {
		state, err := receipt.Wait(session.Context)
		harness.Check(t, err)
		if _, is := state.(*amqp10.StateAccepted); is {
			accepted++
		}
	}
	harness.Equal(t, "some are accepted, and some rejected", accepted > 0 && accepted < 32, true)
	gateway.AwaitDepth("stuck", 1+accepted, 0)
}

func TestLinksThatCannotCloseAreBounded(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, smallBudget...)
	sick := cluster.Follower()
	source := &codec.Terminus{Address: []byte(client.Address(durableOn(t, sick, "stuck").Name))}
	c, err := amqp10client.Dial(cluster.Others(sick)[0].URL(), amqp10client.Options{})
	harness.Check(t, err)
	defer func() { _ = c.Close() }()
	sick.Freeze()
	for range 5000 {
		c.Send(&codec.Attach{Name: "again", Receives: true, Source: source})
		c.Send(codec.Detach{Closed: true})
	}
	f, err := c.Next()
	for ; err == nil && f.Kind != codec.KindClose; f, err = c.Next() {
	}
	harness.Check(t, err)
	harness.Match(t, "reason", amqp10client.Unexpected(f).Error(), "amqp:resource-limit-exceeded: more than 4096 links and sessions are still closing…")
}

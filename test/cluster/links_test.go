package cluster_test

import (
	"fmt"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// startLinkedPair returns two nodes of a cluster whose links can be cut without
// a verdict. Neither is the leader.
func startLinkedPair(t *testing.T) (owner, gateway *harness.Node) {
	t.Helper()
	cluster := harness.StartProxiedCluster(t, 3, "--lost-after", never, "--owner-timeout", never)
	followers := cluster.Others(cluster.Leader())
	return followers[0], followers[1]
}

// interrupt ends every link between two nodes and lets them make new ones.
func interrupt(one, other *harness.Node) {
	one.Proxy.Cut()
	other.Proxy.Cut()
	one.Proxy.Restore()
	other.Proxy.Restore()
}

// loseTraffic loses all that one node sends to the other, whichever dialled.
func loseTraffic(from, to *harness.Node) {
	from.Proxy.Mute()
	to.Proxy.Deafen()
}

func TestPublishesWhoseConfirmsWereLostAreNotStoredAgain(t *testing.T) {
	t.Parallel()
	owner, gateway := startLinkedPair(t)
	queue := durableOn(t, owner, "orders").Name
	channel, local := client.Open(t, gateway.URL()), client.Open(t, owner.URL())
	channel.Send("", queue, "0")

	loseTraffic(owner, gateway)
	waiting := channel.Post("", queue, client.Numbers(1, 20)...)
	harness.Eventually(t, func() error {
		if stored := local.Inspect(queue).Messages; stored != 20 {
			return fmt.Errorf("the owner holds %d messages, want 20", stored)
		}
		return nil
	})
	channel.ExpectUnanswered(waiting)

	interrupt(owner, gateway)
	channel.ExpectAcks(waiting)
	channel.Send("", queue, "20")
	local.ExpectContents(queue, client.Numbers(0, 21)...)
}

func TestPublishesAndAcksThatWereLostAreSentAgain(t *testing.T) {
	t.Parallel()
	owner, gateway := startLinkedPair(t)
	queue, nearby := durableOn(t, owner, "orders", "acked").Name, durableOn(t, gateway, "nearby").Name
	channel := client.Open(t, gateway.URL())
	channel.Send("", queue, "0")
	held := channel.Take(queue, "acked")

	loseTraffic(gateway, owner)
	harness.Check(t, held.Ack(false))
	waiting := channel.Post("", queue, client.Numbers(1, 20)...)
	// This confirm shows that the gateway has read all that came before it.
	channel.Send("", nearby, "body")
	channel.ExpectUnanswered(waiting)

	interrupt(owner, gateway)
	channel.ExpectAcks(waiting)
	harness.Check(t, channel.Close())
	client.Open(t, owner.URL()).ExpectContents(queue, client.Numbers(0, 20)...)
}

func TestLinksCutUnderLoadGoUnnoticed(t *testing.T) {
	t.Parallel()
	owner, gateway := startLinkedPair(t)
	flow := traffic.Start(t, durableOn(t, owner, "orders").Name, gateway.URL(), gateway.URL())
	for range 5 {
		interrupt(owner, gateway)
		flow.AwaitProgress()
	}
	flow.FinishUndisturbed()
}

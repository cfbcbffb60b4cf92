//go:build faults

package disks_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// A writer publishes large messages, each after the last one's confirm.
type writer struct {
	t       *testing.T
	channel *client.Channel
	sent    int
	waiting []*amqp091.DeferredConfirmation
}

func large(number int) string {
	body := []byte(client.Label(number))
	return string(append(body, make([]byte, 256<<10)...))
}

// publishUntilBlocked leaves one publish unanswered.
func (w *writer) publishUntilBlocked() {
	w.t.Helper()
	for {
		w.waiting = w.channel.Post("", orders, large(w.sent))
		w.sent++
		select {
		case <-w.waiting[0].Done():
			w.channel.ExpectAcks(w.waiting)
		case notice := <-w.channel.Connection.Blocked:
			harness.Equal(w.t, "notice", notice, amqp091.Blocking{Active: true, Reason: "low on disk"})
			w.channel.ExpectUnanswered(w.waiting)
			return
		}
	}
}

func (w *writer) awaitUnblocked() {
	w.t.Helper()
	for harness.Await(w.t, "connection.unblocked", w.channel.Connection.Blocked).Active {
	}
}

// consume acks the messages from first up to end.
func consume(t *testing.T, node *harness.Node, first, end int) {
	t.Helper()
	channel := client.Open(t, node.URL())
	channel.Prefetch(8)
	consumer := channel.Subscribe(orders)
	for number := first; number < end; number++ {
		harness.Check(t, consumer.Expect(large(number))[0].Ack(false))
	}
	harness.Check(t, channel.Close())
}

func startOnVolume(t *testing.T, mebibytes int, limit string) (*harness.Node, volume, *writer) {
	t.Helper()
	node := harness.NewNode(t, "n1", "--disk-free-limit", limit)
	disk := newVolume(t, node, mebibytes)
	node.Start()
	declareOn(t, node, orders, 1)
	return node, disk, &writer{t: t, channel: client.Open(t, node.URL())}
}

func TestBacklogThatFillsTheDiskBlocksPublishersUntilItIsConsumed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		mebibytes int
		limit     string
	}{"at the watermark": {168, "64MiB"}, "with no watermark": {168, "1"}, "on the smallest disk": {48, "1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, _, publisher := startOnVolume(t, test.mebibytes, test.limit)
			publisher.publishUntilBlocked()
			consume(t, node, 0, publisher.sent)
			publisher.awaitUnblocked()
			publisher.channel.ExpectAcks(publisher.waiting)
			publisher.channel.Send("", orders, "later")
			publisher.channel.ExpectContents(orders, "later")
		})
	}
}

func TestDiskFilledByAnotherProgramBlocksPublishersUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	node, disk, publisher := startOnVolume(t, 168, "64MiB")
	// Far enough into the journal's file that the publisher reaches its end.
	for ; publisher.sent < 60; publisher.sent++ {
		publisher.channel.Send("", orders, large(publisher.sent))
	}
	free := disk.fill()
	publisher.publishUntilBlocked()
	consume(t, node, 0, 50)
	declareOn(t, node, "meanwhile", 1)

	free()
	publisher.awaitUnblocked()
	publisher.channel.ExpectAcks(publisher.waiting)
	node.Kill()
	node.Start()
	consume(t, node, 50, publisher.sent)
}

func TestNodeRestartsOnAFullDiskAndServesItsConsumers(t *testing.T) {
	t.Parallel()
	node, disk, publisher := startOnVolume(t, 168, "64MiB")
	publisher.channel.Send("", orders, "0", "1")
	node.Kill()
	free := disk.fill()

	node.Start()
	publisher = &writer{t: t, channel: client.Open(t, node.URL())}
	publisher.publishUntilBlocked()
	client.Open(t, node.URL()).ExpectContents(orders, "0", "1")
	free()
	publisher.awaitUnblocked()
	consume(t, node, 0, 1)
}

// startFull leaves a backlog in the journal alone, on a disk with nothing free.
func startFull(t *testing.T, bodies []string) (*harness.Node, volume) {
	t.Helper()
	node, disk, publisher := startOnVolume(t, 128, "32MiB")
	publisher.channel.ExpectAcks(publisher.channel.Post("", orders, bodies...))
	publisher.channel.Connection.Finish()
	disk.fill()
	return node, disk
}

func TestNodeRestartsAgainAndAgainOnADiskThatAnotherProgramKeepsFull(t *testing.T) {
	t.Parallel()
	bodies := client.Large(3000, 9000)
	node, disk := startFull(t, bodies)
	for _, body := range bodies[:4] {
		node.Stop()
		disk.fill()
		node.Start()
		disk.fill()
		channel := client.Open(t, node.URL())
		harness.Check(t, channel.Take(orders, body).Ack(false))
		harness.Check(t, channel.Close())
		channel.Connection.Finish()
	}
	client.Open(t, node.URL()).Subscribe(orders).Expect(bodies[4:]...)
}

func TestStopDoesNotWaitForAJournalThatHasNoRoom(t *testing.T) {
	t.Parallel()
	node, disk, publisher := startOnVolume(t, 128, "32MiB")
	declareOn(t, node, "small", 1)
	bodies, channel := client.Numbers(0, 5000), publisher.channel.Connection.Transact()
	for _, body := range bodies {
		harness.Check(t, channel.Publish("", "small", false, false, client.Persistent(body)))
	}
	harness.Check(t, channel.TxCommit())
	// Most of the journal's file, so that the acks reach its end.
	for number := range 56 {
		publisher.channel.Send("", orders, large(number))
	}
	deliveries := publisher.channel.Subscribe("small").Expect(bodies...)
	harness.Check(t, os.Remove(files(t, node, "messages/reserve")[0]))
	free := disk.fill()
	for _, delivery := range deliveries {
		harness.Check(t, delivery.Ack(false))
		channel.Prefetch(1) // a round trip, which keeps the acks apart
	}
	node.AwaitLog("cannot write the journal")

	harness.Check(t, syscall.Kill(node.Pid(), syscall.SIGTERM))
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	node.AwaitLog("the disk is full", "nothing confirmed is lost")
	node.Launch()
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	node.AwaitLog("is full; free 20 MiB")
	free()
	node.Start()
	consume(t, node, 0, 56)
}

func TestStartOnAFullDiskSaysHowMuchToFree(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	disk := newVolume(t, node, 21)
	free := disk.fill()
	node.Launch()
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	node.AwaitLog("is full; free 20 MiB")
	free()
	node.Start()
}

func TestPublishersAreUnblockedWhenTheFullNodeDies(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		owner  string
		copies int
	}{"owner": {"n1", 2}, "follower": {"n2", 2}, "only copy": {"n1", 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.NewCluster(t, 2, append([]string{"--disk-free-limit", "32MiB"}, noRepair...)...)
			full := cluster.Node("n1")
			disk := newVolume(t, full, 112)
			cluster.Start()
			declareOn(t, cluster.Node(test.owner), orders, test.copies)
			gateway := cluster.Add()
			publisher := &writer{t: t, channel: client.Open(t, gateway.URL())}
			publisher.channel.Send("", orders, large(0))
			publisher.sent++

			disk.fill()
			publisher.publishUntilBlocked()
			consume(t, gateway, 0, 1)
			full.Kill()
			publisher.awaitUnblocked()
			if harness.Equal(t, "acked", publisher.channel.Acked(publisher.waiting[0]), test.copies > 1); test.copies > 1 {
				consume(t, gateway, 1, publisher.sent)
			}
		})
	}
}

func TestCheckReadsAVolumeThatIsReadOnly(t *testing.T) {
	t.Parallel()
	node := unpack(t, samplePath(currentFormat))
	sample := os.DirFS(node.DataDirectory)
	disk := newVolume(t, node, 32)
	harness.Check(t, os.CopyFS(node.DataDirectory, sample))
	// A fork by another test may hold the copied files open for a moment.
	harness.Eventually(t, func() error { return syscall.Mount("", disk.path, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "") })
	expectCheck(t, node, 0, "…intact…")
}

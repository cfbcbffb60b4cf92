//go:build faults

package disks_test

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// backlog is enough for the first journal file to retire.
func backlog() []string { return client.Large(56, 1<<20) }

func startOnDevice(t *testing.T) (*harness.Node, *device, *client.Channel) {
	t.Helper()
	node := harness.NewNode(t, "n1")
	disk := newDevice(t, node)
	node.Start()
	declareOn(t, node, orders, 1)
	return node, disk, client.Open(t, node.URL())
}

func expectFailedSync(t *testing.T, node *harness.Node, errno syscall.Errno) {
	t.Helper()
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	node.AwaitLog("sync", errno.Error())
}

// ENOSPC from a sync is no reason to wait and try again, as it is from a write.
func TestFailedSyncOfTheJournalEndsTheProcessAndConfirmsNothing(t *testing.T) {
	t.Parallel()
	for _, errno := range []syscall.Errno{syscall.EIO, syscall.ENOSPC} {
		node, disk, channel := startOnDevice(t)
		channel.Send("", orders, "0", "1")
		path := filepath.Join(disk.backing, "messages", "journal-000000000001")
		synced := bytes.TrimRight(read(t, path), "\x00")

		disk.failOnce("journal-*", errno)
		confirmation := channel.Post("", orders, "unsynced")[0]
		expectFailedSync(t, node, errno)
		<-confirmation.Done()
		harness.Equal(t, "confirmed", confirmation.Acked(), false)

		// The kernel drops the pages that it has failed to write.
		harness.Check(t, os.WriteFile(path, append(synced, make([]byte, len(read(t, path))-len(synced))...), 0o600))
		node.Start()
		client.Open(t, node.URL()).ExpectContents(orders, "0", "1")
	}
}

func TestFailedSyncOfTheCatalogEndsTheProcessAndAnswersNothing(t *testing.T) {
	t.Parallel()
	node, disk, channel := startOnDevice(t)
	channel.Send("", orders, "0")
	disk.failOnce("catalog.log", syscall.EIO)
	harness.Equal(t, "declared", channel.TryDeclare(client.Queue{Name: "unsynced", Durable: true}) == nil, false)
	expectFailedSync(t, node, syscall.EIO)
	node.Start()
	client.Open(t, node.URL()).ExpectContents(orders, "0")
}

func TestFailedSyncBehindTheJournalEndsTheProcessAndLosesNothing(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"segment-*", "spare", directoryName} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			node, disk, channel := startOnDevice(t)
			disk.failOnce(pattern, syscall.EIO)
			var confirmed []string
			for _, body := range backlog() {
				confirmation, err := channel.PublishWithDeferredConfirm("", orders, false, false, client.Persistent(body))
				if err != nil || !confirmation.Wait() {
					break
				}
				confirmed = append(confirmed, body)
			}
			expectFailedSync(t, node, syscall.EIO)

			// None of them was ever synced.
			segments, _ := filepath.Glob(filepath.Join(disk.backing, segment.pattern))
			for _, path := range segments {
				harness.Check(t, os.Truncate(path, 0))
			}
			node.Start()
			client.Open(t, node.URL()).Subscribe(orders).Expect(confirmed...)
		})
	}
}

// clusterOnDevice has a queue of two copies, of which the victim's is on the device.
func clusterOnDevice(t *testing.T, role string) (p pair, disk *device) {
	t.Helper()
	p.cluster = harness.NewCluster(t, 2, noRepair...)
	p.victim, p.healthy = p.cluster.Node("n1"), p.cluster.Node("n2")
	disk = newDevice(t, p.victim)
	p.cluster.Start()
	if role == "owner" {
		declareOn(t, p.victim, orders, 2)
	} else {
		declareOn(t, p.healthy, orders, 2)
	}
	p.gateway = p.cluster.Add()
	return p, disk
}

func TestFailedSyncOfTheOwnerDisturbsNoOtherNodesClients(t *testing.T) {
	t.Parallel()
	p, disk := clusterOnDevice(t, "owner")
	flow := traffic.Start(t, orders, p.gateway.URL(), p.gateway.URL())
	disk.failOnce("journal-*", syscall.EIO)
	expectFailedSync(t, p.victim, syscall.EIO)
	awaitInSync(p.gateway, orders, 1, p.victim.Name)
	flow.AwaitProgress()
	flow.FinishUndisturbed()
}

// The victim founded the cluster, so it is Raft's leader too.
func TestStalledDiskLeavesItsQueuesToAHealthyCopy(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ role, files string }{
		"owner":           {"owner", "*"},
		"owner's journal": {"owner", "journal-*"},
		"follower":        {"follower", "*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, disk := clusterOnDevice(t, test.role)
			flow := traffic.Start(t, orders, p.gateway.URL(), p.gateway.URL())
			flow.AwaitProgress()
			resume := disk.stall(test.files)
			awaitInSync(p.gateway, orders, 1, p.victim.Name)
			p.victim.AwaitLog("level=WARN", "a write to the disk has not finished")
			flow.AwaitProgress()
			declareOn(t, p.gateway, "meanwhile", 1)

			resume()
			awaitInSync(p.gateway, orders, 2)
			p.gateway.AwaitState(p.victim, "running")
			flow.AwaitProgress()
			flow.FinishUndisturbed()
		})
	}
}

func TestStalledSegmentsLeaveTheirQueueToAHealthyCopy(t *testing.T) {
	t.Parallel()
	p, disk := clusterOnDevice(t, "owner")
	disk.stall("segment-*")
	channel := client.Open(t, p.gateway.URL())
	channel.Send("", orders, backlog()...)
	awaitInSync(p.gateway, orders, 1, p.victim.Name)
	channel.Send("", orders, "later")
	channel.ExpectReady(orders, len(backlog())+1)
}

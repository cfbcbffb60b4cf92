package disks_test

import (
	"os"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// startSpilledPair leaves all nodes stopped, with each message in a block of a segment of its own.
func startSpilledPair(t *testing.T) *pair {
	t.Helper()
	p := startPair(t, client.Large(8, 64<<10))
	harness.KillAll(p.cluster.Nodes...)
	p.cluster.Start()
	awaitSegmentsOnly(t, p.victim)
	awaitSegmentsOnly(t, p.healthy)
	p.crash("owner")
	return p
}

func TestCopiesWithDifferentBadBlocksRepairEachOther(t *testing.T) {
	t.Parallel()
	p := startSpilledPair(t)
	p.victim.FlipBit("segment-", client.Label(2))
	p.healthy.FlipBit("segment-", client.Label(5))
	p.cluster.Start()
	for _, node := range []*harness.Node{p.victim, p.healthy} {
		node.AwaitLog("copy is repaired with messages from another", "messages=1")
	}
	p.expectRebuilt(t)
}

func TestCopyWithADamagedJournalIsNotWipedWhileItHasWhatTheOtherLacks(t *testing.T) {
	t.Parallel()
	p := startSpilledPair(t)
	p.victim.FlipBit("segment-", client.Label(2))
	harm{false, header}.apply(t, files(t, p.healthy, journal.pattern)[0], journal)
	p.cluster.Start()
	awaitInSync(p.gateway, orders, 2)
	client.Open(t, p.gateway.URL()).ExpectContents(orders, append(slices.Delete(slices.Clone(p.bodies), 2, 3), p.bodies[2])...)
	p.victim.AwaitSamples("/metrics", harness.Samples{lossMetric: 0})
}

// strandDamage has the rest of the queue consumed while its third message waits for a copy that is stopped.
func strandDamage(t *testing.T, flags ...string) (*pair, *client.Channel) {
	t.Helper()
	p := startSpilledPair(t)
	p.victim.FlipBit("segment-", client.Label(2))
	for _, node := range p.cluster.Nodes {
		node.Flags = slices.Concat(node.Flags, []string{"--lost-after", "2s"}, flags)
	}
	p.victim.Launch()
	p.gateway.Start()
	p.gateway.AwaitQueue(orders, "one message waiting", func(queue schema.Queue) bool { return queue.Damaged == 1 })
	channel := client.Open(t, p.gateway.URL())
	channel.ExpectContents(orders, slices.Delete(slices.Clone(p.bodies), 2, 3)...)
	p.victim.AwaitSamples("/metrics", harness.Samples{lossMetric: 0})
	return p, channel
}

func TestDamagedMessageWaitsForACopyThatHasBeenReplaced(t *testing.T) {
	t.Parallel()
	p, channel := strandDamage(t, "--urgent-repair-after", "500ms")
	awaitInSync(p.gateway, orders, 2, p.healthy.Name)
	output, status := p.gateway.Command("node", "forget", p.healthy.Name)
	harness.Equal(t, "status of a forget that says "+output, status, 1)

	p.healthy.Start()
	harness.Equal(t, "redelivered", client.Flags(channel.Subscribe(orders).Expect(p.bodies[2])), "R")
	p.gateway.AwaitQueue(orders, "nothing waiting", func(queue schema.Queue) bool { return queue.Damaged == 0 })
}

func TestOperatorGivesUpDamagedMessages(t *testing.T) {
	t.Parallel()
	p, _ := strandDamage(t)
	output, status := p.gateway.Command("queue", "promote", orders)
	harness.Equal(t, "status", status, 1)
	harness.Match(t, "refusal", output, "…gives up 1 messages…"+p.healthy.Name+"…--accept-loss…")
	_, status = p.gateway.Command("queue", "promote", orders, "--accept-loss")
	harness.Equal(t, "status", status, 0)
	p.victim.AwaitSamples("/metrics", harness.Samples{lossMetric: 1})
	p.gateway.AwaitQueue(orders, "nothing waiting", func(queue schema.Queue) bool { return queue.Damaged == 0 })
}

func TestJournalThatHasLostItsLastBatchesAfterACrashIsReported(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	channel.Declare(client.Queue{Name: orders, Durable: true})
	channel.Send("", orders, "first")
	path := slices.Max(files(t, node, journal.pattern))
	before := read(t, path)
	channel.Send("", orders, "second")
	channel.Send("", orders, "third")
	node.Kill()
	harness.Check(t, os.WriteFile(path, before, 0o600))

	node.Start()
	node.AwaitLog("level=ERROR", "may have lost messages", path)
	node.AwaitSamples("/metrics", harness.Samples{lossMetric: 1})
	client.Open(t, node.URL()).ExpectContents(orders, "first")
}

func TestPurgeAlsoTakesTheMessagesThatWaitForACopy(t *testing.T) {
	t.Parallel()
	p, channel := strandDamage(t, "--urgent-repair-after", "500ms")
	awaitInSync(p.gateway, orders, 2, p.healthy.Name)
	harness.Check(t, client.Failure(channel.QueuePurge(orders, false)))
	p.gateway.AwaitQueue(orders, "nothing waiting", func(queue schema.Queue) bool { return queue.Damaged+len(queue.Awaited) == 0 })
	p.victim.AwaitSamples("/metrics", harness.Samples{lossMetric: 0})
}

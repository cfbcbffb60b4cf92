//go:build upgrade

package upgrade_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestDamagedCopyOnAnUpgradedNodeIsRebuiltFromAnOlderOne(t *testing.T) {
	cluster, release := harness.NewCluster(t, 3), buildRelease(t)
	for _, node := range cluster.Nodes {
		node.Binary = release
	}
	cluster.Start()
	channel, bodies := client.Open(t, cluster.Nodes[0].URL()), client.Large(112, 256<<10) // more than stays in memory
	channel.Send("", channel.Declare(client.Queue{Name: "orders", Durable: true, Arguments: factor(2)}), bodies...)
	members := cluster.Nodes[0].Queue("orders").Members
	older, upgraded := cluster.Node(members[0]), cluster.Node(members[1])
	observer := cluster.Others(older, upgraded)[0]
	harness.Eventually(t, func() error { return onlySegmentsHold(upgraded, client.Label(3)) })
	upgraded.Stop()
	upgraded.FlipBit("segment-", client.Label(3))
	upgraded.Binary = ""
	upgraded.Start()

	older.AwaitLog("copy is repaired", "messages_copied=112")
	observer.AwaitQueue("orders", "two copies", func(queue schema.Queue) bool { return len(queue.Online) == 2 })
	older.Kill()
	client.Open(t, observer.URL()).Subscribe("orders").Expect(bodies...)
}

// onlySegmentsHold fails while a start would take some text from the journal.
func onlySegmentsHold(node *harness.Node, text string) error {
	paths, err := filepath.Glob(filepath.Join(node.DataDirectory, "messages", "journal-*"))
	for _, path := range paths {
		if data, err := os.ReadFile(path); err != nil || bytes.Contains(data, []byte(text)) {
			return cmp.Or(err, fmt.Errorf("%s still has it", path))
		}
	}
	return err
}

// Package disks_test checks what clients and operators see of real Warren
// processes whose files are damaged, or were written by another version. With
// the build tag faults, which takes root, their disks also fill, stall and fail.
package disks_test

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

const (
	// never is a time-out that no test lives to see.
	never      = "10m"
	lossMetric = "warren_damaged_messages_total"
	orders     = "orders"
)

// noRepair keeps a queue on its first nodes.
var noRepair = []string{"--repair-after", never, "--urgent-repair-after", never}

// declareOn declares a durable queue that this node owns, and returns its copies with the owner first.
func declareOn(t *testing.T, owner *harness.Node, name string, copies int) []string {
	t.Helper()
	arguments := amqp091.Table{"x-queue-leader-locator": "client-local", "x-replication-factor": int32(copies)}
	channel := client.Open(t, owner.URL())
	channel.Declare(client.Queue{Name: name, Durable: true, Arguments: arguments})
	channel.Connection.Finish()
	awaitInSync(owner, name, copies)
	queue := owner.Queue(name)
	harness.Equal(t, "owner of "+name, queue.Node, owner.Name)
	return append([]string{owner.Name}, slices.DeleteFunc(queue.Online, func(name string) bool { return name == owner.Name })...)
}

func awaitInSync(observer *harness.Node, name string, copies int, without ...string) {
	observer.AwaitQueue(name, fmt.Sprintf("%d copies in sync, on none of %q", copies, without), func(queue schema.Queue) bool {
		return queue.State == "running" && len(queue.Online) == copies && slices.Contains(queue.Online, queue.Node) &&
			!slices.ContainsFunc(without, func(node string) bool { return slices.Contains(queue.Online, node) })
	})
}

// files returns the paths in a node's data directory that match a pattern, in order. There must be some.
func files(t *testing.T, node *harness.Node, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(node.DataDirectory, pattern))
	if harness.Check(t, err); len(paths) == 0 {
		t.Fatalf("%s has no file %s", node.Name, pattern)
	}
	return paths
}

// awaitSegmentsOnly waits until a node that has restarted has been idle long enough to retire the journal of its first run.
func awaitSegmentsOnly(t *testing.T, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, func() error {
		if journals := files(t, node, journal.pattern); len(journals) > 1 {
			return fmt.Errorf("%s still has %q", node.Name, journals)
		}
		return nil
	})
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Check(t, err)
	return data
}

// expectUntouched requires that an action leaves every name, byte and time of change under a directory as it was.
func expectUntouched(t *testing.T, directory string, action func()) {
	t.Helper()
	survey := func() map[string]string {
		found := map[string]string{}
		harness.Check(t, filepath.Walk(directory, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			if found[path] = info.ModTime().String(); !info.IsDir() {
				found[path] += fmt.Sprint(" size ", info.Size(), " sum ", crc32.ChecksumIEEE(read(t, path)))
			}
			return nil
		}))
		return found
	}
	before := survey()
	action()
	if after := survey(); !maps.Equal(before, after) {
		t.Fatalf("the directory has changed from\n%v\nto\n%v", before, after)
	}
}

// expectCheck runs warren check. The text is a pattern for harness.Match.
func expectCheck(t *testing.T, node *harness.Node, status int, text string) {
	t.Helper()
	output, got := node.Command("check", node.DataDirectory)
	harness.Match(t, "output of warren check", output, text)
	harness.Equal(t, "status of warren check", got, status)
}

// expectRefusal requires that a node does not start, says why, and writes nothing.
func expectRefusal(t *testing.T, node *harness.Node, parts ...string) {
	t.Helper()
	expectUntouched(t, node.DataDirectory, func() {
		node.Launch()
		harness.Equal(t, "exit status", node.AwaitExit(), 1)
	})
	node.AwaitLog(parts...)
}

package disks_test

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// makeExtendedSample leaves held publishes, a commit, and dead letters that one of their two queues has.
// On a lone node, a queue that needs two copies takes nothing.
func makeExtendedSample(t *testing.T, archive string) {
	if _, err := os.Stat(archive); err == nil {
		t.Fatalf("%s exists, and stands for directories that users have", archive)
	}
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	channel.Declare(client.Queue{Name: "mortal", Durable: true, Arguments: amqp091.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "amq.fanout"}})
	for _, name := range []string{"committed", "up", "stalled", "stalled-held"} {
		channel.Declare(client.Queue{Name: name, Durable: true})
	}
	channel.Bind("up", "amq.fanout", "")
	channel.Bind("stalled", "amq.fanout", "")
	harness.Check(t, node.TryCommand(t.Context(), "ctl", "set_policy", "stall", "^stalled", `{"replication-factor":2,"min-copies":2}`))
	fill := func(first, end int) {
		connection := client.Dial(t, node.URL())
		transaction := connection.Transact()
		transaction.Post("", "committed", client.Numbers(first, end)...)
		harness.Check(t, transaction.TxCommit())
		connection.Open().Send("", "mortal", client.Numbers(first, end)...)
		untold, err := connection.Channel()
		for _, body := range client.Numbers(first, end) {
			err = errors.Join(err, untold.Publish("", "stalled-held", false, false, client.Persistent(body)))
		}
		harness.Check(t, errors.Join(err, untold.Close()))
		node.AwaitDepth("up", uint64(end), 0)
	}
	fill(0, 10)
	node.Stop()
	node.Start()
	harness.Eventually(t, func() error {
		if _, err := os.Stat(filepath.Join(node.DataDirectory, "messages", "journal-000000000002")); err == nil {
			return errors.New("the first messages are not in checkpoints yet")
		}
		return nil
	})
	fill(10, 20)
	node.Kill()
	for _, empty := range []string{"spare", "reserve"} {
		harness.Check(t, os.RemoveAll(filepath.Join(node.DataDirectory, "messages", empty)))
	}
	pack(t, node.DataDirectory, archive)
}

func TestExtendedSampleOpensWhole(t *testing.T) {
	if *writeSample {
		makeExtendedSample(t, samplePath(extendedFormat))
	}
	t.Parallel()
	node := unpack(t, samplePath(extendedFormat))
	paths := files(t, node, "messages/journal-*")
	harness.Equal(t, "format", binary.LittleEndian.Uint32(read(t, paths[len(paths)-1])[versionOffset:]), extendedFormat)
	expectCheck(t, node, 0, "…intact…")
	node.Start()
	harness.Check(t, node.TryCommand(t.Context(), "ctl", "clear_policy", "stall"))
	channel := client.Open(t, node.URL())
	for _, name := range []string{"stalled", "stalled-held", "committed", "up"} {
		node.AwaitDepth(name, 20, 0)
		channel.Send("", name, "last")
		channel.ExpectContents(name, append(client.Numbers(0, 20), "last")...)
	}
}

//go:build upgrade

package upgrade_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestStreamsAndAMQP10WaitForTheLastOlderMember(t *testing.T) {
	cluster := harness.NewCluster(t, 3)
	node, old := cluster.Nodes[0], cluster.Nodes[2]
	old.Binary = buildRelease(t)
	cluster.Start()
	// With that port, a node has an address to tell the others, which must wait too.
	node.Stop()
	node.StreamAddress = harness.ReserveAddress(t)
	node.Start()
	cluster.AwaitSettled()
	stream := client.Queue{Name: "events", Durable: true, Arguments: amqp091.Table{"x-queue-type": "stream"}}
	put := func(path, document string) error {
		return node.TryRequest(t.Context(), http.MethodPut, path, document, nil)
	}
	for what, err := range map[string]error{
		"a stream":            client.Open(t, node.URL()).TryDeclare(stream),
		"AMQP 1.0":            client.Failure(client.TryBegin(t, node.URL(), nil)),
		"a policy":            put("/api/policies/%2F/old", `{"pattern":"","definition":{"max-age":"1D"}}`),
		"a default of stream": put("/api/vhosts/logs", `{"default_queue_type":"stream"}`),
	} {
		harness.Match(t, "refusal of "+what, fmt.Sprint(err), "…a member runs a Warren that is too old for this…")
	}

	old.Stop()
	old.Binary = ""
	old.Start()
	cluster.AwaitSettled()
	channel := client.Open(t, old.URL())
	channel.Send("", channel.Declare(stream), "first")
	client.Begin(t, node.URL()).Sender(client.Address(stream.Name), nil).StoreBodies("second")
	node.AwaitDepth(stream.Name, 2, 0)
}

func TestTheOlderReleaseRefusesAJournalWithAMessageOfAMQP10(t *testing.T) {
	node := harness.StartNode(t)
	queue := client.Open(t, node.URL()).Declare(client.Queue{Name: "orders", Durable: true})
	client.Begin(t, node.URL()).Sender(client.Address(queue), nil).StoreBodies("order")
	node.Kill()
	node.Binary = buildRelease(t)
	node.Launch()
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	harness.Match(t, "log", node.Log(), "…journal-…version 2…")
}

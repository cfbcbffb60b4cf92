package disks_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// The sample is a small data directory of format 1, which most files still have. Testdata also keeps one with all that journal files of
// format 2 have added. A sample is written once, with -write-sample, and then stands for the directories that users have.
const currentFormat, extendedFormat = 1, 2

var writeSample = flag.Bool("write-sample", false, "write the sample of the tests that are run, which must not exist yet")

func samplePath(format int) string { return fmt.Sprintf("testdata/format-%d.tar.gz", format) }

const sampleDefinitions = `{
	"vhosts": [{"name": "shop"}],
	"users": [{"name": "alice", "password": "secret", "tags": ["management"]}],
	"permissions": [{"user": "alice", "vhost": "shop", "configure": "^mine", "write": ".*", "read": ".*"}],
	"policies": [{"vhost": "/", "name": "cap", "pattern": "^plain$", "apply-to": "queues", "definition": {"max-length": 500}}],
	"exchanges": [
		{"vhost": "/", "name": "front", "type": "fanout", "durable": true},
		{"vhost": "/", "name": "events", "type": "topic", "durable": true}
	],
	"queues": [
		{"vhost": "/", "name": "plain", "durable": true},
		{"vhost": "/", "name": "ranked", "durable": true, "arguments": {"x-max-priority": 5}},
		{"vhost": "/", "name": "replicated", "durable": true, "arguments": {"x-replication-factor": 3}}
	],
	"bindings": [
		{"vhost": "/", "source": "front", "destination": "events", "destination_type": "exchange", "routing_key": ""},
		{"vhost": "/", "source": "events", "destination": "plain", "destination_type": "queue", "routing_key": "plain.*"},
		{"vhost": "/", "source": "events", "destination": "ranked", "destination_type": "queue", "routing_key": "ranked.*"},
		{"vhost": "/", "source": "events", "destination": "replicated", "destination_type": "queue", "routing_key": "replicated.#"}
	]
}`

// Each queue got messages by number. The first were acked, those below inSegments have had time to leave the journal, and the rest have a batch each.
const acked, inSegments, published = 2, 40, 44

var (
	sampleQueues = []string{"plain", "ranked", "replicated"}
	sampleBodies = client.Large(published, 1000)
)

func sampleMessage(queue string, number int) amqp091.Publishing {
	message := client.Headed(queue+sampleBodies[number], "number", int32(number))
	if message.ContentType = "text/plain"; number < acked || number%2 == 0 {
		message.Priority = 3
	}
	return message
}

// sampleContents returns the numbers from first on, in the order in which a queue delivers them.
func sampleContents(queue string, first int) (numbers []int) {
	for number := first; number < published; number++ {
		numbers = append(numbers, number)
	}
	if queue == "ranked" {
		slices.SortStableFunc(numbers, func(a, b int) int {
			return int(sampleMessage(queue, b).Priority) - int(sampleMessage(queue, a).Priority)
		})
	}
	return numbers
}

func makeSample(t *testing.T, archive string) {
	if _, err := os.Stat(archive); err == nil {
		t.Fatalf("%s exists, and stands for directories that users have", archive)
	}
	node := harness.StartNode(t)
	harness.Equal(t, "status of the import", node.Post("/api/definitions", sampleDefinitions).Status, http.StatusNoContent)
	publish := func(first, end int) *client.Channel {
		channel := client.Open(t, node.URL())
		for number := first; number < end; number++ {
			for _, queue := range sampleQueues {
				channel.SendMessage("front", queue+".new", sampleMessage(queue, number))
			}
		}
		return channel
	}
	publish(0, inSegments)
	node.Stop()
	node.Start()
	awaitSegmentsOnly(t, node)
	channel := client.Open(t, node.URL())
	for _, queue := range sampleQueues {
		for number := range acked {
			harness.Check(t, channel.Take(queue, queue+sampleBodies[number]).Ack(false))
		}
	}
	harness.Check(t, channel.Close())
	publish(inSegments, published)
	node.Kill()
	for _, empty := range []string{"spare", "reserve"} {
		harness.Check(t, os.RemoveAll(filepath.Join(node.DataDirectory, "messages", empty)))
	}
	pack(t, node.DataDirectory, archive)
}

// drainSample returns the numbers of a queue's messages, each of which must be as it was published.
func drainSample(t *testing.T, channel *client.Channel, queue string) (numbers []int) {
	t.Helper()
	for _, got := range channel.Drain(queue) {
		number, _ := got.Headers["number"].(int32)
		want := sampleMessage(queue, int(number))
		harness.Equal(t, "message",
			fmt.Sprint(got.Exchange, got.RoutingKey, got.DeliveryMode, got.Priority, got.ContentType, got.Headers, string(got.Body)),
			fmt.Sprint("front", queue+".new", want.DeliveryMode, want.Priority, want.ContentType, want.Headers, string(want.Body)))
		if number < acked && !got.Redelivered {
			t.Fatalf("message %d of %s was acked, and is back without the flag", number, queue)
		}
		numbers = append(numbers, int(number))
	}
	return numbers
}

func expectWholeSample(t *testing.T, node *harness.Node) {
	t.Helper()
	channel := client.Open(t, node.URL())
	for _, queue := range sampleQueues {
		harness.Equal(t, "messages of "+queue, fmt.Sprint(drainSample(t, channel, queue)), fmt.Sprint(sampleContents(queue, acked)))
		channel.Send("front", queue+".later", "later")
		channel.ExpectContents(queue, "later")
	}
	type document = map[string]any
	harness.Equal(t, "policy", fmt.Sprint(harness.Get[document](node, harness.QueuePath("plain"))["effective_policy_definition"]), "map[max-length:500]")
	harness.Equal(t, "arguments", fmt.Sprint(harness.Get[document](node, harness.QueuePath("replicated"))["arguments"].(document)["x-replication-factor"]), "3")
	harness.Equal(t, "permission", harness.Get[document](node, "/api/permissions/shop/alice")["configure"], "^mine")
	harness.Equal(t, "status for alice", node.Request(url.UserPassword("alice", "secret"), "/api/queues/shop").Status, http.StatusOK)
	node.AwaitSamples("/metrics", harness.Samples{lossMetric: 0})
}

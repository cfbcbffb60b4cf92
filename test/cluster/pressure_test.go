package cluster_test

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

func TestBodiesInterleavedOnManyChannelsAreConfirmed(t *testing.T) {
	t.Parallel()
	// More than 64 MiB are unfinished before the last, short piece of any arrives.
	const channels, piece = 100, 112 << 10
	bodies := client.Large(channels, 6*piece+100)
	node := harness.StartNode(t)
	queue := declareOn(t, node, client.Queue{Name: "uploads"}).Name
	publisher := wire.Open(t, node.URL())
	const first = 2
	for channel := uint16(first); channel < first+channels; channel++ {
		publisher.OpenChannel(channel)
		wire.Call[*codec.ConfirmSelectOk](publisher, channel, &codec.ConfirmSelect{})
		publisher.Write(wire.Method(channel, &codec.BasicPublish{RoutingKey: queue}), wire.Header(channel, uint64(len(bodies[0])), message.Properties{}))
	}
	for offset := 0; offset < len(bodies[0]); offset += piece {
		for i, body := range bodies {
			channel, end := uint16(first+i), min(offset+piece, len(body))
			publisher.Write(wire.Body(channel, body[offset:end]))
			if end == len(body) {
				wire.Expect[*codec.BasicAck](publisher, channel)
			}
		}
	}
	client.Open(t, node.URL()).ExpectContents(queue, bodies...)
}

func TestNodeHoldsOnlySoManyPublishesForAFullDisk(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 2)
	gateway, full := cluster.Node("n1"), cluster.Node("n2")
	cluster.Start()
	stuck, healthy := durableOn(t, full, "stuck").Name, durableOn(t, gateway, "healthy").Name
	full.Stop()
	full.Flags = append(full.Flags, "--disk-free-limit", "900TB")
	full.Start()
	block := func(bodies ...string) (publishers []*client.Channel) {
		for _, body := range bodies {
			publisher := client.Open(t, gateway.URL())
			publisher.Post("", stuck, body)
			publishers = append(publishers, publisher)
		}
		for _, publisher := range publishers {
			harness.Equal(t, "reason", harness.Await(t, "connection.blocked", publisher.Connection.Blocked).Reason, "low on disk")
		}
		return publishers
	}

	// With little waiting, a blocked connection is told, but still read.
	block("early")[0].Send("", healthy, "read")
	// What a connection leaves behind still counts.
	for _, publisher := range block(slices.Repeat([]string{strings.Repeat("x", 13<<20)}, 5)...) {
		publisher.Connection.Drop()
	}
	late := block("late")[0]
	unread := late.Post("", healthy, "unread")

	bystander := client.Open(t, gateway.URL())
	bystander.Send("", healthy, "bystander")
	bystander.ExpectContents(healthy, "read", "bystander")
	harness.Equal(t, "notices for the bystander", len(bystander.Connection.Blocked), 0)
	late.ExpectUnanswered(unread)

	gateway.Stop()
	gateway.AwaitLog("level=WARN", "publishes that no queue has confirmed", "messages=7\n")
}

func openWithHeartbeats(t *testing.T, node *harness.Node) *wire.Connection {
	t.Helper()
	return wire.OpenTuned(t, node.URL(), codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax, Heartbeat: 1})
}

func TestClientThatStopsReadingALargeMessageLosesIt(t *testing.T) {
	t.Parallel()
	// Far more than the sockets' buffers take.
	body := client.Large(1, 15<<20)[0]
	node := harness.StartNode(t)
	queue := durableOn(t, node, "large", body).Name
	frozen := openWithHeartbeats(t, node)
	wire.Call[*codec.BasicGetOk](frozen, 1, &codec.BasicGet{Queue: queue})
	// A frame that arrives behind the unread reply must not suspend the check.
	frozen.Write(codec.AppendHeartbeat(nil))

	node.AwaitLog("missed heartbeats from client")
	node.AwaitDepth(queue, 1, 0)
	harness.Equal(t, "redelivered", client.Open(t, node.URL()).Take(queue, body).Redelivered, true)
}

func TestPipelinedGetsGoOnlyAsFastAsTheClientReads(t *testing.T) {
	t.Parallel()
	bodies := client.Large(128, 256<<10)
	node := harness.StartNode(t)
	queue := durableOn(t, node, "backlog", bodies...).Name
	gets := slices.Repeat([]codec.Method{&codec.BasicGet{Queue: queue}}, len(bodies))

	// The heartbeat check ends the experiment, and the flags then show what was handed out.
	openWithHeartbeats(t, node).Send(1, gets...)
	node.AwaitLog("missed heartbeats from client")
	node.AwaitDepth(queue, uint64(len(bodies)), 0)

	reader, taken := wire.Open(t, node.URL()), 0
	reader.Send(1, gets...)
	for i, body := range bodies {
		if wire.Expect[*codec.BasicGetOk](reader, 1).Redelivered {
			taken++
		}
		if reader.ExpectContent(1).Body != body {
			t.Fatalf("get %d has another body", i)
		}
	}
	if taken == 0 || taken >= len(bodies)/2 {
		t.Fatalf("a client that read nothing was handed %d of %d messages, want some and under half", taken, len(bodies))
	}
}

func TestPublishesOverHTTPThatAreGivenUpStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--memory-limit", "128MiB", "--disk-free-limit", "900TB")
	queue := declareOn(t, node, client.Queue{Name: "stuck"}).Name
	document := `{"routing_key": "` + queue + `", "properties": {}, "payload_encoding": "string", "payload": "` + strings.Repeat("x", 2<<20) + `"}`
	for range 12 {
		patience, giveUp := context.WithTimeout(t.Context(), 400*time.Millisecond)
		err := node.TryRequest(patience, http.MethodPost, "/api/exchanges/%2F/amq.default/publish", document, nil)
		if giveUp(); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want no answer while the disk is full", err)
		}
	}
	// Four fill the pool for sick queues.
	node.Stop()
	if held := regexp.MustCompile(`no queue has confirmed.* messages=(\d+)`).FindStringSubmatch(node.Log()); held != nil && !slices.Contains([]string{"1", "2", "3", "4", "5"}, held[1]) {
		t.Errorf("the node held %s of them", held[1])
	}
}

func TestAPublishOverHTTPIsRefusedWhileMemoryIsLow(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--memory-limit", "1MiB")
	node.AwaitLog("memory is above the limit")
	queue := declareOn(t, node, client.Queue{Name: "orders"}).Name
	answer := node.Post("/api/exchanges/%2F/amq.default/publish", `{"routing_key": "`+queue+`", "properties": {}, "payload_encoding": "string", "payload": "x"}`)
	harness.Equal(t, "status", answer.Status, http.StatusServiceUnavailable)
	harness.Match(t, "reason", string(answer.Body), "…low on memory…")
	client.Open(t, node.URL()).ExpectContents(queue)
}

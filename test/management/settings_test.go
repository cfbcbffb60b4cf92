package management_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func configFlags(t *testing.T, lines ...string) []string {
	return []string{"--config", saveFile(t, t.TempDir(), "rabbitmq.conf", strings.Join(lines, "\n"))}
}

func TestTuningSettingsReachClients(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t, configFlags(t, "heartbeat = 9", "channel_max = 5", "frame_max = 8192", "max_message_size = 100000")...))
	channel := admin.declare("q")
	tuned := channel.Connection.Config
	harness.Equal(t, "heartbeat", tuned.Heartbeat, 9*time.Second)
	harness.Equal(t, "channel_max", tuned.ChannelMax, 5)
	harness.Equal(t, "frame_max", tuned.FrameSize, 8192)
	admin.shows("/api/connections", `[{"timeout":9,"channel_max":5,"frame_max":8192}]`)

	largest := client.Large(1, 100_000)[0]
	channel.Send("", "q", largest)
	channel.ExpectContents("q", largest)
	err := channel.PublishWithContext(t.Context(), "", "q", false, false, client.Persistent(largest+"!"))
	channel.ExpectClose(err, codec.PreconditionFailed, "message size 100001 is larger than configured max size 100000")
}

// It is not parallel, since it keeps the processors busy.
func TestAMessageAboveTheDefaultLimitSurvivesARestart(t *testing.T) {
	cluster := harness.StartCluster(t, 3, configFlags(t, "max_message_size = 41943040")...)
	bodies := []string{"before", client.Large(1, 40<<20)[0], "after"}
	channel := guestOf(t, cluster.Nodes[0]).open()
	channel.Declare(client.Queue{Name: "q", Durable: true, Arguments: table{"x-replication-factor": 2}})
	channel.Send("", "q", bodies...)
	harness.KillAll(cluster.Nodes...)

	// What is stored must not depend on the limit that let it in.
	for _, node := range cluster.Nodes {
		node.Flags = nil
	}
	cluster.Start()
	cluster.Nodes[0].AwaitDepth("q", 3, 0)
	reader := cluster.Others(cluster.Node(cluster.Nodes[0].Queue("q").Node))[0]
	guestOf(t, reader).open().Subscribe("q").Expect(bodies...)
}

func TestTheMemoryLimitBlocksOnlyPublishers(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node)
	admin.declare("q").Send("", "q", "a", "b")
	node.Stop()
	node.Flags = configFlags(t, "vm_memory_high_watermark.absolute = 1MB")
	node.Start()

	publisher := admin.open()
	defer publisher.Connection.Drop()
	// Its first message is what shows a connection to be a publisher's.
	publisher.Send("", "q", "c")
	blocking := harness.Await(t, "connection.blocked", publisher.Connection.Blocked)
	harness.Equal(t, "blocked", blocking.Active, true)
	harness.Match(t, "reason", blocking.Reason, "…memory…")
	waiting := publisher.Post("", "q", "d")
	admin.shows("/api/connections", `[{"state":"blocked"}]`)
	admin.shows("/api/nodes", `[{"mem_alarm":true,"mem_limit":1000000}]`)
	admin.expect("GET /api/health/checks/alarms", "", http.StatusServiceUnavailable, `{"alarms":[{"node":"n1","resource":"memory"}]}`)

	worker := admin.open()
	worker.Prefetch(1)
	consumer := worker.Subscribe("q")
	for _, body := range []string{"a", "b", "c"} {
		harness.Check(t, consumer.Expect(body)[0].Ack(false))
	}
	node.AwaitDepth("q", 0, 0)
	publisher.ExpectUnanswered(waiting)
}

func TestDefaultsForVhostAndQueuesTakeEffect(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 3, configFlags(t, "default_vhost = shop", "default_queue_type = quorum", "queue_leader_locator = client-local")...).Nodes
	admin := guestOf(t, nodes[1]).in("shop")
	admin.shows("/api/vhosts", `[{"name":"shop"}]`)
	admin.shows("/api/overview", `{"default_queue_type":"quorum"}`)
	queues := []string{"a", "b", "c"}
	channel := admin.declare(queues...)
	for _, name := range queues {
		admin.shows("/api/queues/shop/"+name, `{"type":"quorum","node":"n2","members":["n1","n2","n3","…"]}`)
	}
	channel.Declare(client.Queue{Name: "own", Exclusive: true})
	admin.shows("/api/queues/shop/own", `{"type":"classic"}`)

	admin.create("/api/vhosts/plain", `{"default_queue_type":"classic"}`)
	admin.in("plain").declare("q")
	admin.shows("/api/queues/plain/q", `{"type":"classic","node":"n2"}`)
}

func TestNoPasswordReachesTheLogOrAnError(t *testing.T) {
	t.Parallel()
	const secret = "hunter-two"
	node := harness.NewNode(t, "n1", configFlags(t, "log.console.level = debug", "default_pass = "+secret+"-file", "ssl_options.password = "+secret)...)
	node.Environment = []string{"WARREN_DEFAULT_PASS=" + secret}
	node.Start()
	admin := guestOf(t, node).as("guest", secret)
	admin.expectLogin(true)
	var said strings.Builder
	// People also type a password where the name belongs.
	for _, mistaken := range []caller{admin.as("guest", secret+"-wrong"), admin.as(secret, "guest")} {
		fmt.Fprintln(&said, mistaken.tryDial(), string(mistaken.call("GET /api/whoami", "").Body))
	}
	for _, request := range []struct {
		line, body string
		status     int
	}{
		{"PUT /api/users/ada", `{"password":"SECRET","tags":""}`, 201},
		{"PUT /api/users/ada", `{"password":["SECRET"],"tags":""}`, 400},
		{"PUT /api/users/ada", `{"password_hash":"SECRET","tags":""}`, 400},
		{"PUT /api/users/ada", `{"password":SECRET}`, 400},
		{"POST /api/definitions", `{"users":[{"name":"ada","password":"SECRET","password_hash":"SECRET"}]}`, 400},
		{"POST /api/definitions?skip_unsupported=true", `{"parameters":[{"vhost":"/","component":"shovel","name":"s","value":{"src-uri":"amqp://ada:SECRET@"}}]}`, 200},
		{"GET /debug/pprof/cmdline", "", 404},
	} {
		response := admin.call(request.line, strings.ReplaceAll(request.body, "SECRET", secret))
		harness.Equal(t, request.line+" "+request.body, response.Status, request.status)
		said.Write(response.Body)
	}
	node.Stop()
	node.AwaitLog("login was refused")
	for _, form := range []string{secret, base64.RawStdEncoding.EncodeToString([]byte("guest:" + secret))} {
		if all := node.Log() + said.String(); strings.Contains(all, form) {
			t.Errorf("%s is in:\n%s", form, all)
		}
	}
}

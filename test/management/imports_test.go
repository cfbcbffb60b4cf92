package management_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func fileWithLimit(limit int) string {
	return fmt.Sprintf(`{
		"users": [{"name": "ada", "password_hash": %q, "tags": "management"}, {"name": "bob", "password_hash": "", "tags": ""}],
		"policies": [{"vhost": "/", "name": "p", "pattern": "", "definition": {"max-length": %d}}]}`, saltedHash(sha256.New(), "old"), limit)
}

func restart(node *harness.Node) {
	node.Stop()
	node.Start()
}

func (c caller) expectLimit(limit int) {
	c.t.Helper()
	c.shows("/api/policies/%2F/p", fmt.Sprintf(`{"definition":{"max-length":%d}}`, limit))
}

func TestANodeUndoesNothingWithAFileThatTheClusterHasImported(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	path := saveFile(t, directory, "definitions.json", fileWithLimit(1))
	cluster := harness.StartCluster(t, 1, "--definitions", path)
	n1 := cluster.Nodes[0]
	admin := guestOf(t, n1)
	admin.update("/api/users/ada", `{"password":"new","tags":"management"}`)
	admin.remove("/api/users/bob")
	admin.update("/api/policies/%2F/p", `{"pattern":"","definition":{"max-length":5}}`)

	saveFile(t, directory, "definitions.json", "\ufeff"+strings.ReplaceAll(fileWithLimit(1), "\n", "\r\n"))
	cluster.Add().AwaitLog("not imported again", path)
	restart(n1)
	admin.as("ada", "new").shows("/api/whoami", `{"name":"ada"}`)
	admin.lacks("/api/users/bob")
	admin.expectLimit(5)
	admin.shows("/api/global-parameters", `[{"name":"cluster_name"},{"name":"internal_cluster_id"}]`)

	saveFile(t, directory, "definitions.json", fileWithLimit(2))
	restart(n1)
	n1.AwaitLog("overwritten", "user 'ada': the password")
	n1.AwaitLog("overwritten", "policy 'p' in vhost '/': max-length from '5' to '2'")
	n1.AwaitLog("imported definitions", "2 users (1 added, 1 replaced), 1 policy (1 replaced)")

	// The old file changes nothing on a node that is new, or that has had it all along. Put back on n1, it does.
	saveFile(t, directory, "definitions.json", fileWithLimit(1))
	cluster.Add()
	restart(cluster.Nodes[1])
	admin.expectLimit(2)
	restart(n1)
	admin.expectLimit(1)
}

func TestOneChangedFileOfADirectoryLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	const early = `{"policies":[{"vhost":"/","name":"p","pattern":"","definition":{"max-length":7}}],"queues":[{"vhost":"/","name":"%s"}]}`
	saveFile(t, directory, "10-base.json", fmt.Sprintf(early, "first"))
	saveFile(t, directory, "20-site.json", fileWithLimit(1))
	node := harness.StartNode(t, "--definitions", directory)
	admin := guestOf(t, node)
	admin.remove("/api/users/bob")
	saveFile(t, directory, "10-base.json", fmt.Sprintf(early, "second"))
	restart(node)
	admin.shows("/api/queues", `[{"name":"first"},{"name":"second"}]`)
	admin.lacks("/api/users/bob")
	admin.expectLimit(1)
}

func TestATransientQueueOfAnUnchangedFileReturns(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--definitions", saveFile(t, t.TempDir(), "definitions.json", `{
		"exchanges":[{"vhost":"/","name":"x","type":"fanout","auto_delete":true}],
		"queues":[{"vhost":"/","name":"transient","durable":false},{"vhost":"/","name":"deleted"}],
		"bindings":[{"vhost":"/","source":"x","destination":"transient","destination_type":"queue"}]}`))
	admin := guestOf(t, node)
	admin.remove("/api/queues/%2F/deleted")
	restart(node)
	admin.shows("/api/queues", `[{"name":"transient"}]`)
	channel := admin.open()
	channel.Send("x", "", "routed")
	channel.ExpectContents("transient", "routed")
}

func TestAFileWithoutDefinitionsIsRefusedAndAnyOtherIsCounted(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node)
	for file, reason := range map[string]string{
		`{}`: "the file has no definitions…", `{"name":"shop","version":"1.0.0","files":["dist"]}`: "the file has no definitions…",
		`{"error":"not_authorised","reason":"Not administrator user"}`: "the file holds an error message…",
	} {
		for _, path := range []string{"", "/%2F", "?skip_unsupported=true"} {
			admin.rejects("POST /api/definitions"+path, file, reason)
		}
	}
	path := saveFile(t, t.TempDir(), "definitions.json", `{"users":[{"name":"ada","password":"plain","tags":""}],"queues":[{"vhost":"/","name":"a"},{"vhost":"/","name":"b"}],
		"bindings":[{"vhost":"/","source":"amq.direct","destination":"a","destination_type":"queue"}]}`)
	for _, fate := range []string{"added", "unchanged"} {
		output, _ := node.Command("ctl", "import_definitions", path)
		harness.Match(t, "output", output, fmt.Sprintf("…\nImported 1 user (1 %[1]s), 2 queues (2 %[1]s), 1 binding (1 %[1]s).\n", fate))
	}
	admin.expect("POST /api/definitions?report=true", `{"queues":[]}`, http.StatusOK, `{"counts":[],"replaced":[],"skipped":[]}`)
}

func TestAnImportMergesNoVhosts(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	const file = `{"queues":[{"vhost":"a","name":"of-a"},{"vhost":"b","name":"of-b"}]}`
	admin.create("/api/vhosts/a", "")
	admin.rejects("POST /api/definitions/%2F?skip_unsupported=true", file, "…several vhosts ('a', 'b')…merge into '/'…")
	admin.rejects("POST /api/definitions/a", file, "…other vhosts ('b')…merge them into 'a'")
	admin.expect("POST /api/definitions/a?skip_unsupported=true", file, http.StatusOK, `{"skipped":["…other vhosts ('b')…"]}`)
	admin.shows("/api/queues", `[{"vhost":"a","name":"of-a"}]`)
}

func TestAnImportSkipsReservedNamesAndTakesWholeDoubles(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node)
	admin.expect("POST /api/definitions", `{
		"vhosts":[{"name":"/","limits":{"max-queues":1e2}}],
		"policies":[{"vhost":"/","name":"p","pattern":"","priority":1.0,"definition":{"max-length":1.0}}],
		"exchanges":[{"vhost":"/","name":"amq.own","type":"topic"}],
		"queues":[{"vhost":"/","name":"amq.custom"},{"vhost":"/","name":"q","arguments":{"x-message-ttl":60000.0}}],
		"bindings":[{"vhost":"/","source":"amq.direct","destination":"amq.custom","destination_type":"queue"},
			{"vhost":"/","source":"amq.own","destination":"q","destination_type":"queue"}]}`, http.StatusNoContent, "")
	for _, item := range []string{"queue 'amq.custom' in", "exchange 'amq.own' in", "binding from 'amq.direct'", "binding from 'amq.own'"} {
		node.AwaitLog("left something out", item, "reserved")
	}
	admin.shows("/api/queues", `[{"name":"q"}]`)
	admin.shows("/api/vhost-limits", `[{"value":{"max-queues":100}}]`)
	channel := admin.open()
	channel.Send("", channel.Declare(client.Queue{Name: "q", Durable: true, Arguments: table{"x-message-ttl": int32(60000)}}), "dropped", "kept")
	channel.ExpectContents("q", "kept")
	admin.rejects("POST /api/definitions/%2F", `{"queues":[{"name":"half","arguments":{"x-message-ttl":0.5}}]}`, "…x-message-ttl…")
}

func TestARoundTripKeepsEveryFieldType(t *testing.T) {
	t.Parallel()
	values := []any{
		2.0, 2.5, float32(0.1), math.Inf(1), []byte{0xff, 1, 2}, "\xff", "text", int8(1), int32(2), int64(math.MaxInt64), true,
		time.Unix(1e9, 0), amqp091.Decimal{Scale: 2, Value: 150}, []any{2.0, []byte{0xfe}}, table{"inner": 3.0},
	}
	first, second := guestOf(t, harness.StartNode(t)), guestOf(t, harness.StartNode(t))
	channel := first.open()
	for i, value := range values {
		queue := channel.Declare(client.Queue{Name: fmt.Sprint("q", i), Durable: true, Arguments: table{"x-own": value}})
		harness.Check(t, channel.QueueBind(queue, "", "amq.headers", false, table{"h": value}))
	}
	file := first.export()
	harness.Match(t, "the export", file, `…"arguments":{"h":2.0}…`)
	first.expect("POST /api/definitions?report=true", file, http.StatusOK, fmt.Sprintf(`{"counts":[{"list":"bindings","unchanged":%d},"…"]}`, len(values)))

	// Tools that edit a file write 2.0 as 2.
	second.expect("POST /api/definitions", strings.ReplaceAll(file, "2.0}", "2}"), http.StatusNoContent, "")
	topology := func(c caller) string { return string(fetch[json.RawMessage](c, "/api/definitions/%2F")) }
	expectSameItems(t, topology(second), topology(first))
	channel = second.open()
	for i, value := range values {
		channel.SendMessage("amq.headers", "", client.Headed("matched", "h", value))
		channel.ExpectContents(fmt.Sprint("q", i), "matched")
		harness.Check(t, channel.QueueUnbind(fmt.Sprint("q", i), "", "amq.headers", table{"h": value}))
	}
	second.shows("/api/exchanges/%2F/amq.headers/bindings/source", `[]`)

	// An edit of the plain arguments counts.
	export := fetch[schema.Definitions](first, "/api/definitions/%2F")
	export.Bindings[0].Arguments["h"] = "edited"
	edited, err := json.Marshal(schema.Definitions{Bindings: export.Bindings[:1]})
	harness.Check(t, err)
	second.expect("POST /api/definitions/%2F", string(edited), http.StatusNoContent, "")
	second.shows("/api/exchanges/%2F/amq.headers/bindings/source", `[{"arguments":{"h":"edited"}}]`)
}

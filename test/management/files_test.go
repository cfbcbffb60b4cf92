package management_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/harness"
)

func saveFile(t testing.TB, directory, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(directory, name)
	harness.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

const cleanFile = `{
  "vhosts": [{"name": "zürich-東京", "description": "🐇", "tags": ["a", "b"]}],
  "users": [{"name": "jürgen", "password_hash": "", "tags": ["management", "monitoring"]}],
  "queues": [
    {"vhost": "zürich-東京", "name": "größe", "durable": true, "arguments": {"x-max-length": 5}}
  ]
}
`

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanFile) }
	empty := admin.export()
	for _, bad := range []struct{ file, reason string }{
		{with(`  "queues"`, "  // ours\n  \"queues\""), "line 4: …comments…"},
		{with(`  "queues"`, "  /* ours */ \"queues\"", "\n", "\r\n"), "line 4: …comments…"},
		{"# ours\n" + cleanFile, "line 1: …comments…"},
		{with("}}\n", "}},\n"), "line 6: this is not JSON: …']'…"},
		{with("jürgen", "j\xfcrgen"), "line 3: the text is not UTF-8…"},
		{inUTF16(binary.LittleEndian, with("true", "[]", "\n", "\r\n")), "…line 5: …"},
		{strings.TrimSuffix(cleanFile, "}\n"), "line 6: this is not JSON: unexpected end…"},
		{"", "line 1: this is not JSON: unexpected end…"},
	} {
		admin.rejects("POST /api/definitions", bad.file, bad.reason)
		harness.Equal(t, "definitions after the refusal", admin.export(), empty)
	}

	admin.expect("POST /api/definitions", cleanFile, http.StatusNoContent, "")
	admin.shows("/api/definitions", `{"vhosts":[{"name":"zürich-東京","description":"🐇","tags":["a","b"]},"…"],
		"users":[{"name":"jürgen","tags":["management","monitoring"]},"…"],"queues":[{"name":"größe","durable":true}]}`)
	clean := admin.export()
	for name, file := range map[string]string{
		"CRLF":               with("\n", "\r\n"),
		"a byte-order mark":  "\ufeff" + cleanFile,
		"UTF-16LE":           inUTF16(binary.LittleEndian, with("\n", "\r\n")),
		"UTF-16BE":           inUTF16(binary.BigEndian, cleanFile),
		"tabs":               with("  ", "\t", ": ", ":\t"),
		"no last newline":    strings.TrimSpace(cleanFile),
		"escapes":            with("ü", `\u00fc`, "🐇", `\ud83d\udc07`),
		"tags as strings":    with(`["a", "b"]`, `"a,b"`, `["management", "monitoring"]`, `"management, monitoring"`),
		"a flag as a string": with("true", `"true"`),
	} {
		admin.remove("/api/vhosts/zürich-東京")
		admin.remove("/api/users/jürgen")
		admin.expect("POST /api/definitions", file, http.StatusNoContent, "")
		harness.Equal(t, "definitions from a file with "+name, admin.export(), clean)
	}
}

func TestAFileIsImportedAtEveryStartOnRequest(t *testing.T) {
	t.Parallel()
	file := realExport(t, "4.2")
	settings := saveFile(t, t.TempDir(), "rabbitmq.conf", "load_definitions = "+saveFile(t, t.TempDir(), "definitions.json", file))
	nodes := harness.StartCluster(t, 3, "--config", settings).Nodes
	admin := guestOf(t, nodes[2])
	expectSameItems(t, admin.export(), file)
	admin.expectExportedLogins()

	admin.in("orders").open().Send("orders", "order.1.created", "kept")
	admin.remove("/api/users/grafana")
	nodes[2].Stop()
	nodes[2].Flags = append(nodes[2].Flags, "--skip-unchanged-definitions=false")
	nodes[2].Start()
	expectSameItems(t, admin.export(), file)
	admin.await("/api/queues/orders/orders.new", `{"messages":1}`)
}

func TestADirectoryIsImportedInTheOrderOfItsNames(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	saveFile(t, directory, "20-queues.json", `{"queues":[{"vhost":"shop","name":"q","durable":true}]}`)
	saveFile(t, directory, "10-vhosts.json", `{"vhosts":[{"name":"shop"}]}`)
	saveFile(t, directory, "README", "no definitions")
	saveFile(t, directory, "._20-queues.json", "\x00\x05\x16\x07")
	guestOf(t, harness.StartNode(t, "--definitions", directory)).shows("/api/queues", `[{"vhost":"shop","name":"q"}]`)
}

func TestABadFileStopsTheStart(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	unsupported := saveFile(t, directory, "unsupported.json", realExport(t, "4.2-unsupported"))
	node := harness.NewNode(t, "n1")
	for path, cause := range map[string]string{
		filepath.Join(directory, "missing.json"): "no such file",
		t.TempDir():                              "has no .json file",
		saveFile(t, directory, "cut.json", "{\n\"queues\": ["):                              "line 2: this is not JSON",
		saveFile(t, directory, "fault.json", `{"queues":[{"vhost":"missing","name":"q"}]}`): "line 1: queue 'q' in vhost 'missing'",
		unsupported: "Warren has no shovels",
	} {
		node.Flags = []string{"--definitions", path}
		node.Launch()
		harness.Equal(t, "exit status", node.AwaitExit(), 1)
		harness.Equal(t, "took clients", node.Ready(), false)
		harness.Match(t, "log", node.Log(), "…"+path+"…"+cause+"…")
	}
	node.Flags = []string{"--definitions", unsupported, "--skip-unsupported"}
	node.Start()
	node.AwaitLog("left something out", "archive-dead-orders")
	guestOf(t, node).expect("DELETE /api/queues/orders/orders.history", "", http.StatusNoContent, "") // the file's stream
	expectSameItems(t, guestOf(t, node).export(), realExport(t, "4.2"))
}

func TestVariablesSeedOnlyANewCluster(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1", "--definitions", saveFile(t, t.TempDir(), "definitions.json", cleanFile))
	guest := guestOf(t, node)
	for _, user := range []string{"first", "second"} {
		node.Environment = []string{"WARREN_DEFAULT_USER=" + user, "WARREN_DEFAULT_PASS=" + user + "-secret"}
		node.Start()
		guest.as("first", "first-secret").shows("/api/users", `[{"name":"first","tags":["administrator"]},{"name":"jürgen"}]`)
		guest.as("first", "first-secret").expectLogin(true)
		guest.expectLogin(false)
		node.Stop()
	}
}

func TestAGuestThatAnyoneCanReachIsNotSeededBesideUsers(t *testing.T) {
	t.Parallel()
	file := saveFile(t, t.TempDir(), "definitions.json", cleanFile)
	guestOf(t, harness.StartNode(t, "--definitions", file)).expectLogin(true)
	guestOf(t, harness.StartNode(t, "--definitions", file, "--loopback-users", "none")).expectLogin(false)
}

const manyQueues = 10_000

// importManyQueues gives each queue a binding, as most have.
func importManyQueues(t testing.TB, node *harness.Node) {
	var queues, bindings []string
	for i := range manyQueues {
		queues = append(queues, fmt.Sprintf(`{"vhost":"/","name":"q%d","durable":true,"auto_delete":false,"arguments":{}}`, i))
		bindings = append(bindings, fmt.Sprintf(`{"vhost":"/","source":"amq.direct","destination":"q%d","destination_type":"queue","routing_key":"k%[1]d"}`, i))
	}
	file := `{"queues":[` + strings.Join(queues, ",") + `],"bindings":[` + strings.Join(bindings, ",") + `]}`
	response, err := httpClient.Post("http://guest:guest@"+node.HTTPAddress+"/api/definitions", "application/json", strings.NewReader(file))
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	harness.Equal(t, "status of the import", response.StatusCode, http.StatusNoContent)
}

// It is not parallel, since it keeps the processors busy.
func TestTenThousandQueuesImport(t *testing.T) {
	nodes := harness.StartCluster(t, 3).Nodes
	importManyQueues(t, nodes[0])
	admin := guestOf(t, nodes[1])
	export := fetch[schema.Definitions](admin, "/api/definitions")
	harness.Equal(t, "queues", len(export.Queues), manyQueues)
	harness.Equal(t, "bindings", len(export.Bindings), manyQueues)
	channel := admin.open()
	channel.Send("amq.direct", "k9999", "last")
	channel.ExpectContents("q9999", "last")
}

func BenchmarkImportOfTenThousandQueues(b *testing.B) {
	for _, size := range []int{1, 3} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				nodes := harness.StartCluster(b, size).Nodes
				b.StartTimer()
				importManyQueues(b, nodes[0])
				b.StopTimer()
				harness.KillAll(nodes...)
				b.StartTimer()
			}
		})
	}
}

func TestAnImportFillsInAsRabbitMQDoes(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	admin.expect("PUT /api/vhost-limits/%2F/max-connections", `{"value":0}`, http.StatusNoContent, "")
	admin.expect("POST /api/definitions", `{
		"parameters":[
			{"vhost":"/","component":"vhost-limits","name":"limits","value":{"max-queues":9}},
			{"vhost":"/","component":"operator_policy","name":"spread","value":{"pattern":".*","definition":{"queue-master-locator":"min-masters"}}}],
		"exchanges":[{"vhost":"/","name":"unsaid","type":"topic"}],
		"queues":[
			{"vhost":"/","name":"transient","durable":false},
			{"vhost":"/","name":"unsaid","arguments":{"x-queue-type":"undefined"}}]}`, http.StatusNoContent, "")
	admin.shows("/api/exchanges/%2F/unsaid", `{"durable":true}`)
	admin.shows("/api/queues", `[{"name":"transient","durable":false},{"name":"unsaid","durable":true,"type":"classic"}]`)
	admin.shows("/api/vhost-limits", `[{"value":{"max-queues":9}}]`)
	admin.open() // The limit that the file does not have is gone.
}

func TestASkippedPolicyLetsNoOtherTakeItsQueues(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	admin.expect("POST /api/definitions?skip_unsupported=true", `{
		"policies":[
			{"vhost":"/","name":"federated","pattern":"^orders","priority":10,"definition":{"federation-upstream-set":"all"}},
			{"vhost":"/","name":"brief","pattern":".*","priority":0,"definition":{"message-ttl":1}}],
		"queues":[{"vhost":"/","name":"events"},{"vhost":"/","name":"orders"}]}`, http.StatusOK, `{"skipped":["…no federation","policy 'federated' in vhost '/' stays…"]}`)
	admin.shows("/api/queues", `[{"name":"events","policy":"brief"},{"name":"orders","policy":"federated"}]`)
}

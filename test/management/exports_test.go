package management_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/harness"
)

func realExport(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "rabbitmq-"+name+".json"))
	harness.Check(t, err)
	return string(data)
}

func (c caller) export() string { return string(fetch[json.RawMessage](c, "/api/definitions")) }

// asObject undoes the lists of pairs that rabbitmqctl 3.10 writes for objects.
func asObject(value any) map[string]any {
	object := map[string]any{}
	if given, isObject := value.(map[string]any); isObject {
		return given
	}
	pairs, _ := value.([]any)
	for _, pair := range pairs {
		object[pair.([]any)[0].(string)] = pair.([]any)[1]
	}
	return object
}

// definedItems spells each item of a file in one way, whichever broker wrote it.
// It shares no code with the import, so that a field which that drops is missed here.
func definedItems(t *testing.T, file string) (items []string) {
	t.Helper()
	var sections map[string]any
	harness.Check(t, json.Unmarshal([]byte(file), &sections))
	for section, value := range sections {
		list, _ := value.([]any)
		for _, element := range list {
			item := asObject(element)
			switch section {
			case "vhosts":
				// The limits are among the parameters too.
				metadata := asObject(item["metadata"])
				item = map[string]any{
					"name": item["name"], "description": cmp.Or(metadata["description"], ""), "tags": cmp.Or(metadata["tags"], any([]any{})),
					"default_queue_type": cmp.Or(metadata["default_queue_type"], "classic"),
				}
			case "users":
				item["limits"] = asObject(item["limits"])
			case "queues":
				arguments := asObject(item["arguments"])
				arguments["x-queue-type"] = cmp.Or(arguments["x-queue-type"], item["type"], "classic")
				delete(item, "type")
			case "exchanges":
				item["internal"] = item["internal"] == true
			case "parameters":
				if value := asObject(item["value"]); item["component"] == "operator_policy" {
					value["definition"] = asObject(value["definition"])
				}
			}
			// A broker makes these two for itself.
			if item["name"] != "internal_cluster_id" && item["name"] != "amq.rabbitmq.log" {
				encoded, err := json.Marshal(item)
				harness.Check(t, err)
				items = append(items, section+" "+string(encoded))
			}
		}
	}
	return items
}

func expectSameItems(t *testing.T, got, want string) {
	t.Helper()
	surplus := map[string]int{}
	for _, item := range definedItems(t, got) {
		surplus[item]++
	}
	for _, item := range definedItems(t, want) {
		surplus[item]--
	}
	for _, item := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[item] != 0 {
			t.Errorf("the export has %+d of %s", surplus[item], item)
		}
	}
}

// expectExportedLogins tries the users of the real exports.
func (c caller) expectExportedLogins() {
	c.t.Helper()
	for user, vhost := range map[string]string{
		"admin": "/", "orders-app": "orders", "billing-app": "billing", "deployer": "billing", "grafana": "orders", "jürgen": "zürich-東京",
	} {
		c.in(vhost).as(user, user+"-secret").expectLogin(true)
	}
	c.as("admin", "deployer-secret").expectLogin(false)
	c.in("orders").as("CN=scanner,O=Shop", "").expectLogin(false)
	refusal := c.in("billing").as("orders-app", "orders-app-secret").tryDial()
	harness.Match(c.t, "a vhost without permissions", fmt.Sprint(refusal), "…access to vhost 'billing' refused…")
}

func TestRealExportsImportWhole(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"3.10", "3.10-ctl", "4.2", "4.2-ctl"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, file := harness.StartNode(t), realExport(t, name)
			admin := guestOf(t, node)
			want := file
			if strings.HasSuffix(name, "-ctl") {
				// rabbitmqctl exports the bindings of an internal exchange without the exchange.
				admin.rejects("POST /api/definitions", file, "…no exchange 'orders.audit'; if it is internal…")
				const exchange = `{"vhost":"orders","name":"orders.audit","type":"fanout","durable":true,"auto_delete":false,"internal":true,"arguments":{}}`
				admin.create("/api/vhosts/orders", "")
				admin.create("/api/exchanges/orders/orders.audit", exchange)
				want = strings.Replace(file, `"exchanges":[`, `"exchanges":[`+exchange+`,`, 1)
			}
			for range 2 {
				admin.expect("POST /api/definitions?report=true", file, http.StatusOK, `{"skipped":[]}`)
				expectSameItems(t, admin.export(), want)
			}
			node.Kill()
			node.Start()
			expectSameItems(t, admin.export(), want)
			admin.expectExportedLogins()

			second := guestOf(t, harness.StartNode(t))
			second.expect("POST /api/definitions?report=true", admin.export(), http.StatusOK, `{"skipped":[]}`)
			expectSameItems(t, second.export(), want)
		})
	}
}

func TestARealExportOfOneVhostImportsWhole(t *testing.T) {
	t.Parallel()
	admin, file := guestOf(t, harness.StartNode(t)), realExport(t, "4.2-vhost")
	admin.rejects("POST /api/definitions", file, "…/api/definitions/VHOST…")
	admin.create("/api/vhosts/copy", "")
	admin.expect("POST /api/definitions/copy?report=true", file, http.StatusOK, `{"skipped":[]}`)
	expectSameItems(t, string(fetch[json.RawMessage](admin, "/api/definitions/copy")), file)
}

func TestUnsupportedItemsRefuseAnImportUnlessSkipped(t *testing.T) {
	t.Parallel()
	admin, file := guestOf(t, harness.StartNode(t)), realExport(t, "4.2-unsupported")
	items := []string{
		"line 1: shovel 'archive-dead-orders' in vhost 'orders': Warren has no shovels",
		"line 1: federation-upstream 'orders-upstream' in vhost 'billing': Warren has no federation",
		"line 1: policy 'federate-invoices' in vhost 'billing': key 'federation-upstream-set': Warren has no federation",
	}
	before := admin.export()
	admin.rejects("POST /api/definitions/%2F", `{"exchanges":[{"name":"amq.rabbitmq.log","type":"topic"}],"queues":[{"name":"logs"}],
		"bindings":[{"source":"amq.rabbitmq.log","destination":"logs","destination_type":"queue"}]}`, "…Warren has no exchange 'amq.rabbitmq.log'")
	admin.rejects("POST /api/definitions", file, "nothing was imported…skip_unsupported…: "+strings.Join(items, "\n"))
	harness.Equal(t, "definitions after the refusal", admin.export(), before)

	skipped, err := json.Marshal(schema.Imported{Skipped: items})
	harness.Check(t, err)
	admin.expect("POST /api/definitions?skip_unsupported=true", file, http.StatusOK, string(skipped))
	// Its stream is the one further item that Warren takes.
	admin.expect("GET /api/queues/orders/orders.history", "", http.StatusOK, `{"type":"stream","arguments":{"x-max-age":"7D"}}`)
	admin.expect("DELETE /api/queues/orders/orders.history", "", http.StatusNoContent, "")
	expectSameItems(t, admin.export(), realExport(t, "4.2"))
}

func TestALateFaultChangesNothing(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	before := admin.export()
	start, found := strings.CutSuffix(strings.TrimSpace(realExport(t, "4.2")), "]}")
	harness.Equal(t, "the file ends with a list", found, true)
	for binding, cause := range map[string]string{
		`{"vhost":"/","source":"events","destination":"audit","destination_type":"heap"}`:        "destination_type must be…",
		`{"vhost":"missing","source":"events","destination":"audit","destination_type":"queue"}`: "neither the file nor the cluster has that vhost",
		`{"vhost":"/","source":7}`: `"source" has a value of the wrong type`,
	} {
		for _, query := range []string{"", "?skip_unsupported=true"} {
			admin.rejects("POST /api/definitions"+query, start+",\n\n"+binding+"]}", "nothing was imported: line 3: …"+cause)
			harness.Equal(t, "definitions after the refusal", admin.export(), before)
		}
	}
}

func TestAnExportNamesEachHash(t *testing.T) {
	t.Parallel()
	for module, algorithm := range map[string]string{
		"":                               "warren_password_hashing_pbkdf2_sha256_600000",
		"rabbit_password_hashing_sha256": "rabbit_password_hashing_sha256",
		"rabbit_password_hashing_sha512": "rabbit_password_hashing_sha512",
	} {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			node := harness.NewNode(t, "n1")
			if module != "" {
				node.Flags = []string{"--config", saveFile(t, t.TempDir(), "rabbitmq.conf", "password_hashing_module = "+module)}
			}
			node.Start()
			admin := guestOf(t, node)
			admin.create("/api/users/ada", `{"password":"ada-secret","tags":"management"}`)
			admin.shows("/api/definitions", fmt.Sprintf(`{"users":[{"name":"ada","hashing_algorithm":%q,"password":"<absent>"},
				{"name":"guest","hashing_algorithm":%q}]}`, algorithm, cmp.Or(module, "rabbit_password_hashing_sha256")))

			second := guestOf(t, harness.StartNode(t))
			second.expect("POST /api/definitions", admin.export(), http.StatusNoContent, "")
			second.as("ada", "ada-secret").shows("/api/whoami", `{"name":"ada"}`)
		})
	}
}

package management_test

import (
	"crypto/sha256"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) DefinitionsOfTheCluster(t *testing.T) {
	admin := s.begin(t)
	admin.remove("/api/vhosts/$v")
	admin.removeLater("/api/users/$v")
	admin.removeLater("/api/global-parameters/$v")
	sections := map[string]string{
		"vhosts":            `{"name":"$v","metadata":{"description":"imported","tags":["a"]}}`,
		"users":             `{"name":"$v","password_hash":"` + saltedHash(sha256.New(), password) + `","hashing_algorithm":"rabbit_password_hashing_sha256","tags":["management"],"limits":{"max-channels":9}}`,
		"permissions":       `{"user":"$v","vhost":"$v","configure":"","write":".*","read":".*"}`,
		"topic_permissions": `{"user":"$v","vhost":"$v","exchange":"x","write":"^k","read":""}`,
		"global_parameters": `{"name":"$v","value":{"a":1}}`,
		"parameters": `{"vhost":"$v","component":"vhost-limits","name":"limits","value":{"max-queues":9}},
			{"vhost":"$v","component":"operator_policy","name":"o","value":{"pattern":"q","apply-to":"queues","priority":0,"definition":{"max-length":2}}}`,
		"policies":  `{"vhost":"$v","name":"p","pattern":"q","apply-to":"queues","priority":1,"definition":{"max-length":3}}`,
		"queues":    `{"vhost":"$v","name":"q","durable":true,"auto_delete":false,"arguments":{"x-message-ttl":600000}}`,
		"exchanges": `{"vhost":"$v","name":"x","type":"topic","durable":true,"auto_delete":false,"internal":false,"arguments":{}}`,
		"bindings":  `{"vhost":"$v","source":"x","destination":"q","destination_type":"queue","routing_key":"k","arguments":{}}`,
	}
	file, export := `{"rabbit_version":"4.2.5"`, `{"rabbit_version":"…","rabbitmq_version":"…"`
	for name, items := range sections {
		file += `,"` + name + `":[` + items + `]`
		export += `,"` + name + `":[` + items + `,"…"]`
	}
	admin.expect("POST /api/definitions", file+"}", 204, "")
	user := admin.as("$v", password)
	channel := user.open()
	channel.Send("x", "k", "a", "b", "c")
	admin.expect("POST /api/definitions", file+"}", 204, "")
	channel.ExpectContents("q", "b", "c")
	admin.await("/api/definitions", export+"}")
	admin.shows("/api/vhost-limits/$v", `[{"value":{"max-queues":9}}]`)
	admin.shows("/api/operator-policies/$v", `[{"name":"o"}]`)
}

func (s suite) DefinitionsOfAVhost(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	channel.Declare(client.Queue{Name: "own", Exclusive: true})
	channel.DeclareExchange(client.Exchange{Name: "x", Type: "direct", Durable: true})
	channel.Bind("q", "x", "k")
	channel.Bind("own", "x", "k")
	admin.create("/api/policies/$v/p", `{"pattern":"q","definition":{"max-length":1}}`)
	const export = `{"rabbit_version":"…","users":"<absent>","vhosts":"<absent>","permissions":"<absent>","parameters":[],
		"queues":[{"name":"q","durable":true,"auto_delete":false,"vhost":"<absent>"}],
		"exchanges":[{"name":"x","type":"direct","vhost":"<absent>"}],
		"bindings":[{"source":"x","destination":"q","destination_type":"queue","routing_key":"k","vhost":"<absent>"}],
		"policies":[{"name":"p","pattern":"q","definition":{"max-length":1}}]}`
	admin.shows("/api/definitions/$v", export)
	file := string(admin.call("GET /api/definitions/$v", "").Body)

	admin.createTemporary("/api/vhosts/$v-copy", "")
	for range 2 {
		admin.expect("POST /api/definitions/$v-copy", file, 204, "")
		admin.shows("/api/definitions/$v-copy", export)
	}
	channel = admin.in("$v-copy").open()
	channel.Send("x", "k", "a", "b")
	channel.ExpectContents("q", "b")
	harness.Equal(t, "messages in the original", admin.open().Inspect("q").Messages, 0)

	admin.rejects("GET /api/definitions/$v-missing", "", "vhost_not_found")
	admin.expect("POST /api/definitions/$v-missing", file, 404, `{"error":"not_found","reason":"vhost_not_found"}`)
}

func (s suite) ImportKeepsQueuesAndReplacesPolicies(t *testing.T) {
	admin := s.begin(t)
	admin.declare("q", "unnamed")
	admin.create("/api/policies/$v/p", `{"pattern":"old","definition":{"max-length":1}}`)
	admin.expect("POST /api/definitions/$v", `{"queues":[{"name":"q","durable":true,"auto_delete":false,"arguments":{"x-max-length":1}}],
		"policies":[{"name":"p","pattern":"new","definition":{"max-length":2}}]}`, 204, "")
	admin.shows("/api/queues/$v", `[{"name":"q","arguments":{"x-max-length":"<absent>"}},{"name":"unnamed"}]`)
	admin.shows("/api/policies/$v", `[{"pattern":"new"}]`)
}

func (s suite) BadDefinitions(t *testing.T) {
	admin := s.begin(t)
	for _, file := range []string{
		`{"queues":[`,
		`{"queues":[{"vhost":"$v-missing","name":"q","durable":true,"auto_delete":false,"arguments":{}}]}`,
		`{"exchanges":[{"vhost":"$v","name":"x","type":"heap","durable":true,"auto_delete":false,"arguments":{}}]}`,
		`{"policies":[{"vhost":"$v","name":"p","pattern":"","definition":{"cats":1}}]}`,
		`{"permissions":[{"vhost":"$v","user":"$v-missing","configure":"","write":"","read":""}]}`,
	} {
		admin.rejects("POST /api/definitions", file, "")
	}
}

package management_test

import (
	"net/url"
	"path"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func (s suite) Exchanges(t *testing.T) {
	admin := s.begin(t)
	admin.shows("/api/exchanges/$v", `[{"name":"","type":"direct"},{"name":"amq.direct","durable":true},{"name":"amq.fanout"},
		{"name":"amq.headers"},{"name":"amq.match","type":"headers"},{"name":"amq.topic"},"…"]`)
	admin.shows("/api/exchanges/$v/amq.default", `{"name":""}`)
	admin.create("/api/exchanges/$v/plain", `{"type":"fanout"}`)
	admin.shows("/api/exchanges/$v/plain", `{"name":"plain","vhost":"$v","durable":false,"auto_delete":false,"internal":false,"arguments":{}}`)
	const x, document = "/api/exchanges/$v/x", `{"type":"topic","durable":true,"auto_delete":true,"internal":true,"arguments":{"alternate-exchange":"plain"}}`
	admin.create(x, document)
	admin.update(x, document)
	admin.shows(x, document)
	admin.shows("/api/exchanges", `[{"name":"x","vhost":"$v"},"…"]`)
	admin.rejects("PUT /api/exchanges/$v/plain", `{"type":"direct"}`, "inequivalent arg 'type' for exchange 'plain' in vhost '$v': received 'direct' but current is 'fanout'")
	admin.rejects("PUT /api/exchanges/$v/new", `{"type":"heap"}`, "invalid exchange type 'heap'")
	admin.rejects("PUT /api/exchanges/$v/new", `{"type":"direct","durable":"maybe"}`, "")
	admin.expect("PUT /api/exchanges/$v/amq.new", `{"type":"direct"}`, 401, accessRefused)
	admin.expect("DELETE /api/exchanges/$v/amq.direct", "", 401, accessRefused)
	admin.expect("PUT /api/exchanges/$v-missing/x", document, 404, `{"error":"not_found","reason":"vhost_not_found"}`)
	admin.expect("GET /api/exchanges/$v-missing", "", 404, notFound)

	admin.declare("q").Bind("q", "x", "")
	admin.rejects("DELETE "+x+"?if-unused=true", "", "exchange 'x' in vhost '$v' in use")
	admin.remove(x)
	admin.lacks(x)
}

func (s suite) Queues(t *testing.T) {
	admin := s.begin(t)
	admin.create("/api/queues/$v/plain", `{}`)
	admin.shows("/api/queues/$v/plain", `{"name":"plain","vhost":"$v","type":"classic","node":"…","durable":false,"auto_delete":false,
		"exclusive":false,"arguments":{"x-queue-type":"classic"}}`)
	const q, document = "/api/queues/$v/q", `{"durable":true,"arguments":{"x-message-ttl":600000,"own":{"list":[1.5,"a",true]}}}`
	admin.create(q, document)
	admin.update(q, document)
	admin.shows(q, document)
	admin.shows("/api/queues", `[{"name":"q","vhost":"$v"},"…"]`)
	admin.create("/api/queues/$v/quorum", `{"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	admin.await("/api/queues/$v/quorum", `{"type":"quorum","state":"running","leader":"…","members":["…"],"online":["…"],"delivery_limit":20}`)
	admin.rejects("PUT /api/queues/$v/plain", `{"durable":true}`, "inequivalent arg 'durable' for queue 'plain' in vhost '$v': received 'true' but current is 'false'")
	admin.rejects("PUT /api/queues/$v/new", `{"arguments":{"x-expires":-1}}`, "invalid arg 'x-expires' for queue 'new' in vhost '$v'…")
	admin.rejects("PUT /api/queues/$v/new", `{"durable":`, "")
	admin.expect("PUT /api/queues/$v-missing/q", `{}`, 404, `{"error":"not_found","reason":"vhost_not_found"}`)
	admin.expect("GET /api/queues/$v-missing", "", 404, notFound)

	channel := admin.open()
	channel.Declare(client.Queue{Name: "q", Durable: true, Arguments: table{"x-message-ttl": int32(600000)}})
	channel.Send("", "q", "a")
	admin.rejects("DELETE "+q+"?if-empty=true", "", "queue 'q' in vhost '$v' not empty")
	consumer := channel.Subscribe("q")
	admin.rejects("DELETE "+q+"?if-unused=true", "", "queue 'q' in vhost '$v' in use")
	admin.remove(q)
	consumer.ExpectCancel()
	admin.lacks(q)
	admin.remove("/api/queues/$v/plain?if-empty=true&if-unused=true")

	channel.Declare(client.Queue{Name: "own", Exclusive: true})
	admin.shows("/api/queues/$v/own", `{"exclusive":true}`)
	admin.rejects("POST /api/queues/$v/own/get", getOne, "…cannot obtain exclusive access to locked queue 'own'…")
	admin.rejects("DELETE /api/queues/$v/own", "", "cannot obtain exclusive access to locked queue 'own'…")
}

// bind creates a binding and returns the last segment of its Location, which is its address.
func (c caller) bind(between, body string) string {
	c.t.Helper()
	response := c.call("POST "+between, body)
	harness.Equal(c.t, "status of binding "+body, response.Status, 201)
	return path.Base(response.Header.Get("Location"))
}

func (s suite) Bindings(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	const between = "/api/bindings/$v/e/amq.direct/q/q"
	const implicit = `{"source":"","vhost":"$v","destination":"q","destination_type":"queue","routing_key":"q","arguments":{},"properties_key":"q"}`
	for _, binding := range []struct{ body, key string }{
		{`{"routing_key":"a.b","arguments":{}}`, "a.b"},
		{`{"routing_key":""}`, "~"},
		{`{"routing_key":"a/b c~#"}`, "a%2Fb+c%7E%23"},
		{`{"routing_key":"k","arguments":{"n":1}}`, "k~…"},
	} {
		address := admin.bind(between, binding.body)
		harness.Equal(t, "address on repeating", admin.bind(between, binding.body), address)
		key, err := url.PathUnescape(address)
		harness.Check(t, err)
		if err := difference(key, binding.key); err != nil {
			t.Errorf("key in the Location: %v", err)
		}
		document := `{"source":"amq.direct","vhost":"$v","destination":"q","destination_type":"queue","properties_key":"` + key + `",` + binding.body[1:]
		admin.shows(between+"/"+address, document)
		admin.shows(between, `[`+document+`]`)
		admin.shows("/api/exchanges/$v/amq.direct/bindings/source", `[`+document+`]`)
		admin.shows("/api/queues/$v/q/bindings", `[`+implicit+`,`+document+`]`)
		admin.shows("/api/bindings/$v", `[`+implicit+`,`+document+`]`)
		admin.shows("/api/bindings/", `[`+document+`,"…"]`)
		admin.remove(between + "/" + address)
		admin.lacks(between + "/" + address)
	}

	const chain = "/api/bindings/$v/e/amq.topic/e/amq.fanout"
	admin.bind(chain, `{"routing_key":"k"}`)
	admin.bind("/api/bindings/$v/e/amq.fanout/q/q", `{}`)
	admin.shows("/api/exchanges/$v/amq.fanout/bindings/destination", `[{"source":"amq.topic","destination":"amq.fanout","destination_type":"exchange"}]`)
	channel.Send("amq.topic", "k", "routed")
	admin.remove(chain + "/k")
	channel.Send("amq.topic", "k", "lost")
	channel.ExpectContents("q", "routed")

	admin.expect("POST /api/bindings/$v/e/missing/q/q", `{}`, 404, `{"error":"not_found","reason":"no exchange 'missing' in vhost '$v'"}`)
	admin.expect("POST /api/bindings/$v/e/amq.direct/q/missing", `{}`, 404, `{"error":"not_found","reason":"no queue 'missing' in vhost '$v'"}`)
	admin.expect("POST /api/bindings/$v/e/amq.default/q/q", `{}`, 401, accessRefused)
	admin.rejects("POST /api/bindings/$v/e/amq.match/q/q", `{"arguments":{"x-match":"some"}}`, "Invalid x-match field value…")
}

func (s suite) TheDefaultExchangeMayBeAnEmptySegment(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("q")
	admin.expect("POST /api/exchanges/$v//publish", publishOne, 200, `{"routed":true}`)
	channel.ExpectContents("q", "a")
	admin.shows("/api/exchanges/$v//", `{"name":"","type":"direct"}`)
	admin.shows("/api/exchanges/$v//bindings/source", `[{"source":"","destination":"q"}]`)
	admin.shows("/api/exchanges/$v//bindings/destination", `[]`)
	admin.shows("/api/bindings/$v/e//q/q", `[{"source":"","destination":"q"}]`)
	admin.expect("POST /api/bindings/$v/e/amq.direct/e//", `{}`, 401, accessRefused)
	admin.expect("DELETE /api/exchanges/$v//", "", 401, accessRefused)
}

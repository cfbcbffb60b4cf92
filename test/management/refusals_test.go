package management_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/harness"
)

// guestOf is the administrator of a node that the test has to itself, in the vhost "/".
func guestOf(t *testing.T, node *harness.Node) caller {
	broker := suite{amqp: url.URL{Scheme: "amqp", Host: node.AMQPAddress}, http: url.URL{Scheme: "http", Host: node.HTTPAddress}}
	return caller{broker: broker, t: t, vhost: "/", login: harness.Guest()}
}

func TestRoutesForWhatWarrenLacksSaySo(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	for line, what := range map[string]string{
		"GET /api/shovels":                                "shovels",
		"DELETE /api/shovels/vhost/%2F/s/restart":         "shovels",
		"GET /api/parameters/shovel":                      "shovels",
		"PUT /api/parameters/shovel/%2F/s":                "shovels",
		"GET /api/federation-links/%2F":                   "federation",
		"PUT /api/parameters/federation-upstream/%2F/u":   "federation",
		"GET /api/parameters/federation-upstream-set":     "federation",
		"GET /api/parameters/other":                       "parameters of component 'other'",
		"PUT /api/parameters/vhost-limits/%2F/limits":     "…use /api/vhost-limits…",
		"GET /api/traces":                                 "message tracing",
		"GET /api/trace-files":                            "message tracing",
		"DELETE /api/reset":                               "statistics database…",
		"GET /api/auth/attempts/n1":                       "OAuth…",
		"GET /api/nodes/n1/memory":                        "Erlang memory…",
		"POST /api/vhosts/%2F/start/n1":                   "vhosts that stop",
		"POST /api/queues/%2F/q/actions":                  "manual sync…",
		"POST /api/queues/quorum/%2F/q/replicas/add":      "…set replication-factor…",
		"POST /api/queues/quorum/replicas/on/n1/grow":     "…set replication-factor…",
		"DELETE /api/queues/quorum/%2F/q/replicas/delete": "…set replication-factor…",
	} {
		admin.expect(line, `{}`, http.StatusNotImplemented, `{"error":"not_implemented","reason":"Warren has no `+what+`"}`)
	}
	admin.rejects("PUT /api/policies/%2F/p", `{"pattern":"","definition":{"federation-upstream-set":"all"}}`, "…Warren has no federation")
	admin.rejects("PUT /api/vhosts/v", `{"tracing":true}`, "Warren has no message tracing")
}

func TestBodiesHaveLimits(t *testing.T) {
	t.Parallel()
	const mebibyte, messageLimit = 1 << 20, 1024
	node := harness.StartNode(t, "--max-message-size", fmt.Sprint(messageLimit))
	admin := guestOf(t, node)
	admin.create("/api/queues/%2F/q", `{}`+strings.Repeat(" ", mebibyte-2))

	// The node answers before it has read all, so these write no more than it reads.
	expectRefusal := func(line, rest string, limit int) {
		socket, err := net.Dial("tcp", node.HTTPAddress)
		harness.Check(t, err)
		defer func() { _ = socket.Close() }()
		harness.Check(t, socket.SetDeadline(time.Now().Add(harness.Patience)))
		_, err = fmt.Fprintf(socket, "%s HTTP/1.1\r\nHost: warren\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n%s", line, rest)
		harness.Check(t, err)
		response, err := http.ReadResponse(bufio.NewReader(socket), nil)
		harness.Check(t, err)
		answer, err := io.ReadAll(response.Body)
		harness.Check(t, err)
		harness.Match(t, line, fmt.Sprintf("%d %s", response.StatusCode, answer), fmt.Sprintf("413 …limit of %d bytes…", limit))
	}
	for line, limit := range map[string]int{
		"PUT /api/queues/%2F/large":                   mebibyte,
		"POST /api/exchanges/%2F/amq.default/publish": mebibyte + 2*messageLimit,
		"POST /api/definitions":                       64 * mebibyte,
	} {
		expectRefusal(line, fmt.Sprintf("Content-Length: %d\r\n\r\n", limit+1), limit)
	}
	chunks := fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", mebibyte+1, strings.Repeat(" ", mebibyte+1))
	expectRefusal("PUT /api/queues/%2F/large", "Transfer-Encoding: chunked\r\n\r\n"+chunks, mebibyte)

	admin.rejects("POST /api/exchanges/%2F/amq.default/publish",
		`{"routing_key":"q","properties":{},"payload_encoding":"string","payload":"`+strings.Repeat("a", messageLimit+1)+`"}`, "…larger than configured max size 1024")
	admin.rejects("PUT /api/queues/%2F/large", `{"arguments":{"note":"`+strings.Repeat("a", 128<<10)+`"}}`, "…more than the limit of 131072")
	admin.rejects("PUT /api/queues/%2F/"+strings.Repeat("a", 256), `{}`, "…longer than 255 bytes")
	admin.shows("/api/queues", `[{"name":"q","messages":0}]`)
}

func TestAnotherSitesPageChangesNothing(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin, browser := guestOf(t, node), guestOf(t, node)
	const file = `{"vhosts":[{"name":"new"}]}`
	for _, browser.header = range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"https://other.example"}}} {
		browser.expect("POST /api/definitions", file, http.StatusForbidden, `{"error":"forbidden"}`)
		browser.expect("DELETE /api/users/guest", "", http.StatusForbidden, `{"error":"forbidden"}`)
		harness.Equal(t, "origins that may read", browser.call("GET /api/users", "").Header.Get("Access-Control-Allow-Origin"), "")
	}
	admin.lacks("/api/vhosts/new")
	browser.header = http.Header{"Origin": {"http://" + node.HTTPAddress}}
	browser.expect("POST /api/definitions", file, http.StatusNoContent, "")
}

func TestLimitsInAPutAreSetOrRefused(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	for _, path := range []string{"/api/vhosts/new", "/api/users/new"} {
		admin.rejects("PUT "+path, `{"tags":"","limits":{"max-nonsense":1}}`, "…unknown limit…")
		admin.lacks(path)
	}
	admin.create("/api/vhosts/new", `{"limits":{"max-queues":5}}`)
	admin.shows("/api/vhost-limits/new", `[{"value":{"max-queues":5}}]`)
}

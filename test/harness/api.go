package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// A kept connection would be a dead one after a restart.
var httpClient = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Response is an answer of the HTTP API.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Request sends a GET as the given user, or without credentials if that is nil.
func (n *Node) Request(user *url.Userinfo, path string) Response {
	n.t.Helper()
	return n.send(user, http.MethodGet, path, "")
}

// Post sends a JSON document, or none, as the default user.
func (n *Node) Post(path, document string) Response {
	n.t.Helper()
	return n.send(Guest(), http.MethodPost, path, document)
}

func (n *Node) send(user *url.Userinfo, method, path, document string) Response {
	n.t.Helper()
	base := url.URL{Scheme: "http", User: user, Host: n.HTTPAddress}
	request, err := http.NewRequest(method, base.String()+path, strings.NewReader(document))
	Check(n.t, err)
	response, err := httpClient.Do(request)
	Check(n.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	Check(n.t, err)
	return Response{response.StatusCode, response.Header, body}
}

// Guest is the default user.
func Guest() *url.Userinfo { return url.UserPassword("guest", "guest") }

// Get fetches a document that must exist.
func Get[T any](n *Node, path string) (document T) {
	n.t.Helper()
	response := n.Request(Guest(), path)
	if response.Status != http.StatusOK {
		n.t.Fatalf("GET %s on %s: %d %s", path, n.Name, response.Status, response.Body)
	}
	Check(n.t, json.Unmarshal(response.Body, &document))
	return document
}

// Members is the cluster as this node sees it, by name.
func (n *Node) Members() map[string]schema.Node {
	n.t.Helper()
	members := map[string]schema.Node{}
	for _, member := range Get[[]schema.Node](n, "/api/nodes") {
		if _, listed := members[member.Name]; listed {
			n.t.Fatalf("%s lists two nodes named %s", n.Name, member.Name)
		}
		members[member.Name] = member
	}
	return members
}

// AwaitState waits until this node sees another in the given state.
func (n *Node) AwaitState(other *Node, state string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if got := n.Members()[other.Name].State; got != state {
			return fmt.Errorf("%s sees %s as %q, want %q", n.Name, other.Name, got, state)
		}
		return nil
	})
}

// QueuePath is the route of a queue in the default vhost.
func QueuePath(name string) string { return "/api/queues/%2F/" + url.PathEscape(name) }

// Queue describes a queue that must exist.
func (n *Node) Queue(name string) schema.Queue {
	n.t.Helper()
	return Get[schema.Queue](n, QueuePath(name))
}

// Queues describes every queue.
func (n *Node) Queues() []schema.Queue {
	n.t.Helper()
	return Get[[]schema.Queue](n, "/api/queues")
}

// AwaitQueue waits until the description of a queue satisfies a condition.
func (n *Node) AwaitQueue(name, what string, condition func(schema.Queue) bool) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if queue := n.Queue(name); !condition(queue) {
			return fmt.Errorf("want %s, but %s shows %+v", what, n.Name, queue)
		}
		return nil
	})
}

// AwaitDepth waits until a running queue holds exactly these numbers of messages.
func (n *Node) AwaitDepth(name string, ready, unacknowledged uint64) {
	n.t.Helper()
	want := schema.Depth{Messages: ready + unacknowledged, Ready: ready, Unacknowledged: unacknowledged}
	n.AwaitQueue(name, fmt.Sprintf("%+v", want), func(queue schema.Queue) bool {
		return queue.State == "running" && queue.Depth == want
	})
}

// AwaitNoQueue waits until this node knows no queue of that name.
func (n *Node) AwaitNoQueue(name string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if response := n.Request(Guest(), QueuePath(name)); response.Status != http.StatusNotFound {
			return fmt.Errorf("%s still answers %d %s", n.Name, response.Status, response.Body)
		}
		return nil
	})
}

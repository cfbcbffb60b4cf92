package dashboard_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// copyAt is someone who has copied the visitor's cookies, and keeps them whatever a node says.
func (v *visitor) copyAt(node *harness.Node) *visitor {
	other := &visitor{v.t, &http.Client{}, node, v.header.Clone()}
	for _, cookie := range v.client.Jar.Cookies(&url.URL{Scheme: "http", Host: v.node.HTTPAddress, Path: "/"}) {
		other.header.Add("Cookie", cookie.String())
	}
	return other
}

func (v *visitor) expectLoggedIn(want bool) {
	v.t.Helper()
	v.get("/queues").expect(v.t, 200, map[bool]string{true: "Log out", false: loginForm}[want])
}

func (v *visitor) awaitLoggedOut() {
	v.t.Helper()
	harness.Eventually(v.t, func() error {
		if !strings.Contains(v.get("/exchanges").text, loginForm) {
			return errors.New("the login still works on " + v.node.Name)
		}
		return nil
	})
}

func userWithHash(password string) string {
	digest := sha256.Sum256([]byte("salt" + password))
	return `{"tags":"management","password_hash":"` + base64.StdEncoding.EncodeToString(append([]byte("salt"), digest[:]...)) + `"}`
}

func TestALoginEndsOnEveryNodeAndForGood(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 2).Nodes
	const path = "/api/users/ada"
	put(t, nodes[0], path, userWithHash("secret"))
	for i, end := range []func(*visitor){
		func(v *visitor) {
			another := logIn(t, nodes[1], "ada", "secret")
			v.post("/logout", "").expect(t, 200, loginForm)
			another.expectLoggedIn(true)
		},
		func(*visitor) { put(t, nodes[0], path, userWithHash("another")) },
		func(*visitor) { harness.Check(t, nodes[0].TryRequest(t.Context(), http.MethodDelete, path, "", nil)) },
	} {
		v := logIn(t, nodes[0], "ada", "secret")
		copies := []*visitor{v.copyAt(nodes[0]), v.copyAt(nodes[1])}
		put(t, nodes[0], path, userWithHash("secret"))
		copies[1].expectLoggedIn(true)
		end(v)
		put(t, nodes[0], path, userWithHash("secret"))
		for _, copied := range copies {
			copied.expectLoggedIn(false)
		}
		if i == 0 { // a later end would cover for a logout that a restart forgets
			nodes[1].Stop()
			nodes[1].Start()
			copies[1].expectLoggedIn(false)
		}
	}
}

func TestALogoutWithoutAMajorityHoldsAtOnceHereAndLaterEverywhere(t *testing.T) {
	t.Parallel()
	nodes := harness.StartCluster(t, 2).Nodes
	nodes[1].Kill()
	v := logIn(t, nodes[0], "guest", "guest")
	here, there := v.copyAt(nodes[0]), v.copyAt(nodes[1])
	v.post("/logout", "").expect(t, 200, "once a majority answers")
	here.expectLoggedIn(false)
	nodes[1].Start()
	there.awaitLoggedOut()
}

func TestALoginLastsAsLongAsTheSettingSays(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--login-session-timeout", "3s")
	logIn(t, node, "guest", "guest").copyAt(node).awaitLoggedOut()
}

func TestAllIsServedUnderThePathPrefix(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--path-prefix", "/mq/one")
	v, base := newVisitor(t, node), "http://"+node.HTTPAddress+"/mq/one"
	for _, start := range []string{"/", "/mq/one", "/mq/one/queues"} {
		s := v.get(start)
		s.expect(t, 200, loginForm)
		harness.Equal(t, "the login from "+start, s.Request.URL.Path, "/mq/one/login")
	}
	s := v.post("/mq/one/login?next=./queues", "user=guest&password=guest")
	harness.Equal(t, "address after the login", s.Request.URL.String(), base+"/queues")
	harness.Equal(t, "cookies outside the prefix", len(v.client.Jar.Cookies(&url.URL{Scheme: "http", Host: node.HTTPAddress, Path: "/mq/other"})), 0)
	v.post("/mq/one/queues?do=declare", "vhost=%2F&name=orders&durable=on").expect(t, 200, "is declared")
	for _, page := range append(pages, "/static/style.css") {
		if s = v.get("/mq/one" + page); s.StatusCode != 200 || strings.Contains(s.text, loginForm) || absoluteLink.MatchString(s.text) {
			t.Errorf("%s: %d, and the link %q", page, s.StatusCode, absoluteLink.FindString(s.text))
		}
	}
	v.get("/api/overview").expect(t, 404, "under /mq/one")
	for _, probe := range []string{"/health/ready", "/mq/one/health/ready", "/metrics"} {
		v.get(probe).expect(t, 200, "")
	}

	for _, command := range [][2]string{
		{"publish orders hello", ""}, {"consume orders --count 1", "hello"}, {"queue show orders", "orders"},
		{"cluster status", "n1"}, {"ctl list_queues name", "orders"}, {"ctl await_startup", ""},
	} {
		output, status := node.Command(append(strings.Fields(command[0]), "--url", base+"/")...)
		harness.Equal(t, command[0]+": "+output, status, 0)
		harness.Match(t, command[0], output, "…"+command[1]+"…")
	}
	output, _ := node.Command("ctl", "list_queues")
	harness.Match(t, "a command without the prefix", output, "…under /mq/one; add that to the URL…")
	client.Open(t, node.URL()).ExpectReady("orders", 0)
}

var absoluteLink = regexp.MustCompile(`(href|src|action|data-address)="/[^"]*`)

// Package dashboard_test covers the dashboard's guards, and the routes of the API that it rests on. It needs no browser.
package dashboard_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A visitor keeps cookies, and follows redirects.
type visitor struct {
	t      testing.TB
	client *http.Client
	node   *harness.Node
	header http.Header
}

type shown struct {
	*http.Response
	text string
}

func newVisitor(t testing.TB, node *harness.Node) *visitor {
	jar, err := cookiejar.New(nil)
	harness.Check(t, err)
	return &visitor{t, &http.Client{Jar: jar}, node, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
}

func logIn(t testing.TB, node *harness.Node, user, password string) *visitor {
	t.Helper()
	v := newVisitor(t, node)
	v.post("/login", "user="+user+"&password="+password).expect(t, 200, "Log out")
	return v
}

func (v *visitor) send(method, address, form string) shown {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, "http://"+v.node.HTTPAddress+address, strings.NewReader(form))
	harness.Check(v.t, err)
	request.Header, request.Host = v.header.Clone(), v.header.Get("Host")
	response, err := v.client.Do(request)
	harness.Check(v.t, err)
	body, err := io.ReadAll(response.Body)
	harness.Check(v.t, err)
	harness.Check(v.t, response.Body.Close())
	return shown{response, html.UnescapeString(string(body))}
}

func (v *visitor) get(address string) shown        { return v.send(http.MethodGet, address, "") }
func (v *visitor) post(address, form string) shown { return v.send(http.MethodPost, address, form) }

func (s shown) expect(t testing.TB, status int, part string) {
	t.Helper()
	if s.StatusCode != status || !strings.Contains(s.text, part) {
		t.Fatalf("%s: want %d with %q, got %d:\n%s", s.Request.URL, status, part, s.StatusCode, s.text)
	}
}

func put(t *testing.T, node *harness.Node, path, document string) {
	t.Helper()
	harness.Check(t, node.TryRequest(t.Context(), http.MethodPut, path, document, nil))
}

var pages = []string{
	"/", "/queues", "/queue?vhost=%2F&name=orders", "/exchanges", "/exchange?vhost=%2F&name=amq.default", "/connections", "/channels",
	"/nodes", "/users", "/vhosts", "/policies", "/definitions", "/definitions?export=true",
}

const loginForm = `name="password" autocomplete="current-password"`

func TestEveryPageNeedsALoginAndHasThePolicy(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	client.Open(t, node.URL()).Declare(client.Queue{Name: "orders", Durable: true})
	stranger, guest := newVisitor(t, node), logIn(t, node, "guest", "guest")
	for _, page := range pages {
		stranger.get(page).expect(t, 200, loginForm)
		s := guest.get(page)
		if s.expect(t, 200, "guest"); strings.Contains(s.text, loginForm) {
			t.Errorf("%s asks for a login again", page)
		}
		harness.Match(t, "policy", s.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';…frame-ancestors 'none'…")
	}
	stranger.post("/queue?vhost=%2F&name=orders&do=delete", "confirmed=yes").expect(t, 200, loginForm)
	stranger.post("/login", "user=guest&password=wrong").expect(t, 403, "The name or the password is wrong.")
	guest.get("/api/whoami").expect(t, 401, "")
	guest.get("/queue?vhost=%2F&name=orders").expect(t, 200, "Purge")
	guest.get("/queue").expect(t, 404, "cannot be shown")
	guest.post("/logout", "").expect(t, 200, loginForm)
	guest.get("/").expect(t, 200, loginForm)
}

func TestLoginLeadsOnlyToTheDashboardsOwnPages(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for next, want := range map[string]string{"./queues?search=a": "/queues?search=a", "//elsewhere.invalid/": "/", "http://elsewhere.invalid/": "/", "./logout": "/"} {
		s := newVisitor(t, node).post("/login?next="+url.QueryEscape(next), "user=guest&password=guest")
		harness.Equal(t, "address after "+next, s.Request.URL.String(), "http://"+node.HTTPAddress+want)
	}
}

func TestDestructionNeedsAYesFromTheDashboardItself(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	channel.Send("", channel.Declare(client.Queue{Name: "orders", Durable: true}), "kept")
	v := logIn(t, node, "guest", "guest")
	for _, action := range []string{
		"/queue?vhost=%2F&name=orders&do=purge", "/queue?vhost=%2F&name=orders&do=delete", "/vhosts?vhost=%2F&do=delete",
		"/users?user=guest&do=delete", "/users?user=guest&vhost=%2F&do=revoke", "/nodes?node=n1&do=drain",
	} {
		v.header.Del("Sec-Fetch-Site")
		v.get(action+"&confirmed=yes").expect(t, 200, "Log out")
		v.post(action+"&confirmed=yes", "").expect(t, 200, "Are you sure?")
		for _, site := range []string{"cross-site", "same-site"} {
			v.header.Set("Sec-Fetch-Site", site)
			v.post(action, "confirmed=yes").expect(t, 403, "cross-origin")
		}
	}
	channel.ExpectContents("orders", "kept")
}

func TestReplacingAUsersRightsIsAskedAboutAndANoKeepsTheForm(t *testing.T) {
	t.Parallel()
	v := logIn(t, harness.StartNode(t), "guest", "guest")
	v.post("/users?do=save", "name=ada&password=secret&tag=monitoring").expect(t, 200, "is saved")
	v.post("/users?do=save", "name=ada&password=another").expect(t, 200, "It loses the tags “\u2068monitoring")
	const permit = "user=ada&vhost=%2F&configure=&write=&read=only-this"
	v.post("/users?do=permit", permit).expect(t, 200, "The permissions are set.")
	v.post("/users?do=permit", permit+"-too").expect(t, 200, "Replace the permissions")
	v.post("/users?do=permit", permit+"-too&confirmed=no").expect(t, 200, `value="only-this-too"`)
	v.get("/users").expect(t, 200, "<bdi>only-this</bdi>")
}

func TestAProxyOnTheMachineLetsNoGuestInAndGetsSecureCookies(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	put(t, node, "/api/users/ada", `{"password":"secret","tags":"management"}`)
	for name, value := range map[string]string{"X-Forwarded-For": "192.0.2.1", "Forwarded": "for=192.0.2.1", "X-Real-Ip": "192.0.2.1", "Via": "1.1 proxy"} {
		v := newVisitor(t, node)
		v.header[name] = []string{"", value} // a client's own empty line, and the proxy's
		v.post("/login", "user=guest&password=guest").expect(t, 403, "only log in via localhost")
		v.header.Set("X-Forwarded-Proto", "https")
		v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		harness.Match(t, "cookie", v.post("/login", "user=ada&password=secret").Header.Get("Set-Cookie"), "…; Secure;…")
	}
}

func TestVisitorHasTheUsersRightsAndNoLongerThanTheUser(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	node := cluster.Nodes[0]
	client.Open(t, node.URL()).Declare(client.Queue{Name: "orders", Durable: true})
	put(t, node, "/api/users/ada", `{"password":"secret","tags":"management"}`)
	put(t, node, "/api/users/app", `{"password":"secret","tags":""}`)
	newVisitor(t, node).post("/login", "user=app&password=secret").expect(t, 403, "none of the tags")
	v := logIn(t, node, "ada", "secret")
	v.get("/").expect(t, 200, "No queues yet")
	v.get("/users").expect(t, 403, "needs the tag administrator")
	v.get("/nodes").expect(t, 403, "needs the tag monitoring")
	v.get("/definitions?export=true").expect(t, 403, "needs the tag administrator")
	put(t, node, "/api/permissions/%2F/ada", `{"configure":"","write":"","read":""}`)
	v.post("/queue?vhost=%2F&name=orders&do=delete", "confirmed=yes").expect(t, 403, "do not allow")
	v.post("/queue?vhost=%2F&name=orders&do=peek", "count=1").expect(t, 403, "refused for user 'ada'")
	v.post("/queue?vhost=%2F&name=orders&do=send-back", "count=1&confirmed=yes").expect(t, 403, "refused for user 'ada'")

	v.node = cluster.Nodes[1]
	v.get("/queues").expect(t, 200, "orders")
	put(t, node, "/api/users/ada", `{"password":"another","tags":"management"}`)
	v.get("/queues").expect(t, 200, loginForm)
}

func TestChangingTheFactorKeepsTheRestOfThePolicy(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	channel := client.Open(t, node.URL())
	channel.Declare(client.Queue{Name: "a.b", Durable: true})
	channel.Declare(client.Queue{Name: "a-b", Durable: true})
	put(t, node, "/api/policies/%2F/all", `{"pattern":"","priority":7,"definition":{"max-length":9,"ha-mode":"all"}}`)
	v := logIn(t, node, "guest", "guest")
	for _, factor := range []string{"3", "2"} {
		v.post("/queue?vhost=%2F&name=a.b&do=factor", "confirmed=yes&factor="+factor).expect(t, 200, "now sets this queue")
		harness.Equal(t, "policy", fmt.Sprint(node.Queue("a.b").EffectivePolicy), "map[max-length:9 replication-factor:"+factor+"]")
	}
	harness.Equal(t, "the other queue's policy", node.Queue("a-b").Policy, "all")
}

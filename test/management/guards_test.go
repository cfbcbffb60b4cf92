package management_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/harness"
)

func TestTheLastAdministratorStays(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node)
	const reason = "…nobody would be left who can log in as an administrator…"
	admin.create("/api/users/passwordless", `{"password_hash":"","tags":"administrator"}`)
	admin.rejects("DELETE /api/users/guest", "", reason)
	admin.rejects("PUT /api/users/guest", `{"password":"guest","tags":"monitoring"}`, reason)
	admin.rejects("POST /api/definitions", `{"users":[{"name":"guest","password":"guest","tags":""}]}`, reason)
	expectCtl(t, node, "clear_password guest", 1, reason)

	admin.create("/api/users/ada", `{"password":"secret","tags":"administrator"}`)
	admin.rejects("POST /api/users/bulk-delete", `{"users":["ada","guest"]}`, reason)
	admin.remove("/api/users/guest")
	admin.as("ada", "secret").shows("/api/users", `[{"name":"ada"},{"name":"passwordless"}]`)
}

func TestOnlyAFileAtTheStartChangesAProtectedUser(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node)
	admin.create("/api/users/operator", `{"password_hash":"","tags":"protected"}`)
	admin.create("/api/users/other", `{"password_hash":"","tags":""}`)
	const reason, file = "Protected users cannot be modified via the HTTP API", `{"users":[{"name":"operator","password_hash":"","tags":"changed"}]}`
	admin.rejects("PUT /api/users/operator", `{"password":"mine","tags":""}`, reason)
	admin.rejects("DELETE /api/users/operator", "", reason)
	admin.expect("POST /api/users/bulk-delete", `{"users":["operator","other"]}`, http.StatusNoContent, "")
	admin.expect("POST /api/definitions?report=true", file, http.StatusOK, `{"skipped":["…user 'operator'…protected…"]}`)
	admin.shows("/api/users", `[{"name":"guest"},{"name":"operator","tags":["protected"],"password_hash":""}]`)

	node.Stop()
	node.Flags = []string{"--definitions", saveFile(t, t.TempDir(), "definitions.json", file)}
	node.Start()
	admin.remove("/api/users/operator")
}

func TestAUserReadsOnlyItsOwnLimits(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t)).inOwnVhost()
	user := admin.member("user", "management")
	admin.update("/api/user-limits/$v-user/max-channels", `{"value":1}`)
	user.shows("/api/user-limits/$v-user", `[{"value":{"max-channels":1}}]`)
	for _, path := range []string{"", "/guest", "/missing"} {
		user.expect("GET /api/user-limits"+path, "", http.StatusUnauthorized, "")
	}
}

func TestWhatIsDeletedDuringAChangeStaysDeleted(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	admin := guestOf(t, node)
	for round := range 30 {
		path := fmt.Sprint("/api/vhosts/v", round)
		admin.create(path, "")
		var others sync.WaitGroup
		for range 3 {
			others.Go(func() {
				for range 3 {
					_ = node.TryRequest(t.Context(), http.MethodDelete, path+"/deletion/protection", "", nil) // the vhost may have gone
				}
			})
		}
		admin.remove(path)
		others.Wait()
		admin.lacks(path)
	}
}

func TestAPutMayDependOnWhatWasRead(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	on := func(header, value string) caller {
		conditional := admin
		conditional.header = http.Header{header: {value}}
		return conditional
	}
	for path, body := range map[string]string{
		"/api/users/ada":      `{"password_hash":"","tags":"t%d"}`,
		"/api/policies/%2F/p": `{"pattern":"","definition":{"max-length":%d}}`,
	} {
		on("If-None-Match", "*").create(path, fmt.Sprintf(body, 1))
		on("If-None-Match", "*").expect("PUT "+path, fmt.Sprintf(body, 2), http.StatusPreconditionFailed, "")
		asRead := on("If-Match", admin.call("GET "+path, "").Header.Get("ETag"))
		asRead.update(path, fmt.Sprintf(body, 3))
		asRead.expect("PUT "+path, fmt.Sprintf(body, 4), http.StatusPreconditionFailed, "")
		asRead = on("If-Match", admin.call("GET "+path, "").Header.Get("ETag"))
		admin.remove(path)
		asRead.expect("PUT "+path, fmt.Sprintf(body, 5), http.StatusPreconditionFailed, "")
		admin.lacks(path)
	}
}

func TestCtlUndoesNoChangeThatOvertakesIt(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--password-hashing", "sha256") // the default takes seconds under the race detector
	admin := guestOf(t, node)
	// through runs ctl behind a proxy that lets another change go ahead of its first PUT.
	through := func(overtake func(), line string, status int, output string) {
		t.Helper()
		var once sync.Once
		forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&admin.broker.http) }}
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.Method == http.MethodPut {
				once.Do(overtake)
			}
			forward.ServeHTTP(w, request)
		}))
		defer proxy.Close()
		expectCtl(t, node, "--url "+proxy.URL+" "+line, status, output)
	}
	const path = "/api/users/ada"
	through(func() { admin.create(path, `{"password":"first","tags":""}`) }, "add_user ada other", 1, "…already exists…")
	through(func() { admin.update(path, `{"password":"second","tags":""}`) }, "set_user_tags ada management", 0, "")
	admin.as("ada", "second").shows("/api/whoami", `{"tags":["management"]}`)
	through(func() { admin.remove(path) }, "change_password ada third", 1, `…no user "ada"…`)
	admin.lacks(path)
}

func TestAnUnbindRemovesOnlyItsOwnBinding(t *testing.T) {
	t.Parallel()
	admin := guestOf(t, harness.StartNode(t))
	channel := admin.declare("q")
	keys := []string{"a/b", "a%2Fb", "a%252Fb", "a b", "a+b", "a%2Bb", "", "~", "%7E", "100%", strings.Repeat("日", 85)}
	for _, key := range keys {
		channel.Bind("q", "amq.direct", key)
		harness.Check(t, channel.QueueBind("q", key, "amq.direct", false, table{"a": "b"}))
	}
	const between = "/api/bindings/%2F/e/amq.direct/q/q"
	all := fetch[[]schema.Binding](admin, between)
	harness.Equal(t, "bindings", len(all), 2*len(keys))
	for _, binding := range all {
		path := between + "/" + url.PathEscape(binding.PropertiesKey)
		admin.shows(path, fmt.Sprintf(`{"routing_key":%q}`, binding.Key))
		admin.remove(path)
		admin.lacks(path)
		harness.Equal(t, "bindings without "+binding.PropertiesKey, len(fetch[[]schema.Binding](admin, between)), len(all)-1)
		harness.Check(t, channel.QueueBind("q", binding.Key, "amq.direct", false, table(binding.Arguments)))
	}
}

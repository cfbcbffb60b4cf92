package dashboard_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

const guestHeader = "Basic Z3Vlc3Q6Z3Vlc3Q="

func TestGuestGetsInOnlyUnderANameThatNoStrangerOwns(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	put(t, node, "/api/users/ada", `{"password":"secret","tags":"management"}`)
	own, err := os.Hostname()
	harness.Check(t, err)
	under := func(host string) *visitor {
		v := newVisitor(t, node)
		v.header.Set("Host", host)
		v.header.Set("Authorization", guestHeader)
		return v
	}
	for _, host := range []string{"localhost:15672", "LocalHost.", "127.0.0.1", "[::1]:15672", "192.0.2.7:80", own, own + ".local", "broker", "mq.localhost", "host.docker.internal:15672"} {
		under(host).get("/api/whoami").expect(t, 200, "guest")
	}
	for _, host := range []string{"page.example.com:15672", "localhost.example.com", "127.0.0.1.example.com", own + ".example.com"} {
		under(host).get("/api/whoami").expect(t, 401, "only log in via localhost")
	}
	node.AwaitLog("an HTTP login was refused", "public host name")
	v := under("page.example.com")
	v.post("/login", "user=guest&password=guest").expect(t, 403, "only log in via localhost")
	v.post("/login", "user=ada&password=secret").expect(t, 200, "Log out")
}

func TestNginxWithoutForwardingHeadersLetsNoGuestIn(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for rest, want := range map[string]int{"HTTP/1.0\r\nConnection: close": 401, "HTTP/1.0": 200, "HTTP/1.1\r\nConnection: close": 200} {
		conn, err := net.Dial("tcp", node.HTTPAddress)
		harness.Check(t, err)
		_, err = fmt.Fprintf(conn, "GET /api/whoami %s\r\nHost: %s\r\nAuthorization: %s\r\n\r\n", rest, node.HTTPAddress, guestHeader)
		harness.Check(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		harness.Check(t, err)
		harness.Equal(t, "the status for "+rest, response.StatusCode, want)
		harness.Check(t, conn.Close())
	}
}

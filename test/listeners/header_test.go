package listeners_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/harness"
)

func TestAnOversizedHTTPHeaderGets431(t *testing.T) {
	t.Parallel()
	metrics := harness.ReserveAddress(t)
	node := harness.StartNode(t, "--metrics", metrics)
	status := func(address, path string, padding int) int {
		conn, err := net.Dial("tcp", address)
		harness.Check(t, err)
		defer func() { _ = conn.Close() }()
		harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		const guest = "Z3Vlc3Q6Z3Vlc3Q="
		_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Basic %s\r\nX-Padding: %s\r\n\r\n", path, address, guest, strings.Repeat("x", padding))
		harness.Check(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		harness.Check(t, err)
		return response.StatusCode
	}
	for address, path := range map[string]string{node.HTTPAddress: "/api/overview", metrics: "/metrics"} {
		// net/http reads 4 KiB past the limit before it gives up.
		harness.Equal(t, path+" with 68 KiB", status(address, path, 68<<10), http.StatusRequestHeaderFieldsTooLarge)
		harness.Equal(t, path+" with 63 KiB", status(address, path, 63<<10), http.StatusOK)
	}
}

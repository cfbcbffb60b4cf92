package socket

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
)

// A visitor is a connection from any address.
type visitor struct {
	net.Conn
	sent io.Reader
	from netip.AddrPort
}

func (v visitor) Read(into []byte) (int, error) { return v.sent.Read(into) }
func (v visitor) RemoteAddr() net.Addr          { return net.TCPAddrFromAddrPort(v.from) }

func TestAPROXYHeaderCountsOnlyFromABalancerAndMakesNobodyLocal(t *testing.T) {
	const (
		remote, local = "PROXY TCP4 192.0.2.7 10.0.0.9 7 5672\r\n", "PROXY TCP4 127.0.0.1 10.0.0.9 7 5672\r\n"
		healthCheck   = "\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00"
	)
	balancers := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("10.0.0.0/8")}
	for _, test := range []struct{ from, header, want string }{
		{"10.0.0.1:1", remote, "192.0.2.7:7"},
		{"[::ffff:10.0.0.1]:1", remote, "192.0.2.7:7"},
		{"127.0.0.1:1", local, "127.0.0.1:7"},
		{"10.0.0.1:1", local, "10.0.0.1:1"},
		{"10.0.0.1:1", "PROXY TCP6 ::1 ::1 7 5672\r\n", "10.0.0.1:1"},
		{"10.0.0.1:1", "PROXY TCP6 ::ffff:127.0.0.1 ::1 7 5672\r\n", "10.0.0.1:1"},
		{"10.0.0.1:1", healthCheck, "10.0.0.1:1"},
		{"127.0.0.1:1", healthCheck, "0.0.0.0:1"},
		{"127.0.0.1:1", "PROXY UNKNOWN\r\n", "0.0.0.0:1"},
		{"198.51.100.1:1", remote, "refused"},
		{"198.51.100.1:1", local, "refused"},
	} {
		got := "refused"
		if conn, err := readProxyHeader(visitor{sent: strings.NewReader(test.header + "AMQP"), from: netip.MustParseAddrPort(test.from)}, balancers); err == nil {
			got = conn.RemoteAddr().String()
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

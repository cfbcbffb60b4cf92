package listeners_test

import (
	"net"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

// behindBalancer sends a PROXY header that names the client.
func behindBalancer(config amqp.Config, version byte, client string) amqp.Config {
	config.Dial = func(network, address string) (net.Conn, error) {
		conn, err := amqp.DefaultDial(harness.Patience)(network, address)
		if err == nil {
			_, err = proxyproto.HeaderProxyFromAddrs(version, &net.TCPAddr{IP: net.ParseIP(client), Port: 4321}, conn.RemoteAddr()).WriteTo(conn)
		}
		return conn, err
	}
	return config
}

func TestThePROXYHeaderNamesTheClient(t *testing.T) {
	t.Parallel()
	n := startSecuredNode(t, "proxy_protocol = true")
	var conns []*amqp.Connection
	for _, url := range []string{n.URL(), n.securedURL()} {
		for _, version := range []byte{1, 2} {
			conn := connect(t, url, behindBalancer(n.client(nil), version, "127.0.0.1"))
			roundTrip(t, conn)
			conns = append(conns, conn)
			_, err := dial(t, url, behindBalancer(n.client(nil), version, "192.0.2.7"))
			harness.Equal(t, "guest from elsewhere", err, error(amqp.ErrCredentials))
		}
		_, err := dial(t, url, n.client(nil))
		refused(t, "a client without the header", err)
	}
	n.AwaitLog("192.0.2.7:4321")
	n.AwaitLog("no valid PROXY header")
	time.Sleep(1200 * time.Millisecond) // the node's reads time out, and it shrinks its buffers
	for _, conn := range conns {
		roundTrip(t, conn)
	}
}

func TestAPROXYHeaderIsRefusedUnlessItIsExpected(t *testing.T) {
	t.Parallel()
	_, err := dial(t, harness.StartNode(t).URL(), behindBalancer(amqp.Config{}, 1, "127.0.0.1"))
	refused(t, "a client with a header", err)
}

func TestOnlyListedNetworksMaySendAPROXYHeader(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t, "--proxy-protocol", "--proxy-networks", "192.0.2.0/24,2001:db8::1")
	_, err := dial(t, n.URL(), behindBalancer(amqp.Config{}, 2, "127.0.0.1"))
	refused(t, "a header from another network", err)
	n.AwaitLog("--proxy-networks")
}

func TestAPROXYHeaderWithoutAClientMakesNobodyLocal(t *testing.T) {
	t.Parallel()
	_, err := dial(t, harness.StartNode(t, "--proxy-protocol").URL(), amqp.Config{Dial: func(network, address string) (net.Conn, error) {
		conn, err := amqp.DefaultDial(harness.Patience)(network, address)
		if err == nil {
			_, err = conn.Write([]byte("PROXY UNKNOWN\r\n"))
		}
		return conn, err
	}})
	harness.Equal(t, "guest's error", err, error(amqp.ErrCredentials))
}

package socket

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"
)

// A proxied connection has come through a load balancer.
type proxied struct {
	net.Conn
	raw    net.Conn
	client *net.TCPAddr
}

func (p proxied) RemoteAddr() net.Addr { return p.client }

// readProxyHeader gives a connection the address in its header. That is a loopback address
// only if a balancer on this machine says that its client is on this machine too.
func readProxyHeader(conn net.Conn, balancers []netip.Prefix) (net.Conn, error) {
	balancer, _ := netip.ParseAddrPort(conn.RemoteAddr().String()) // the zero address is in no network
	from := balancer.Addr().Unmap().WithZone("")
	if !slices.ContainsFunc(balancers, func(network netip.Prefix) bool { return network.Contains(from) }) {
		return nil, errors.New("its address may not send a PROXY header; if it is a load balancer, add it to --proxy-networks")
	}
	stream := proxyproto.NewConn(conn, proxyproto.WithPolicy(proxyproto.REQUIRE), proxyproto.SetReadHeaderTimeout(0))
	if _, err := stream.Read(nil); err != nil { // the first read takes the header
		return nil, fmt.Errorf("no valid PROXY header: %w", err)
	}
	client, isTCP := stream.RemoteAddr().(*net.TCPAddr)
	switch header := stream.ProxyHeader(); {
	case !isTCP:
		return nil, errors.New("the PROXY header names no TCP client")
	case !client.IP.IsLoopback():
	case !from.IsLoopback():
		client = net.TCPAddrFromAddrPort(balancer)
	case header == nil || header.Command.IsLocal() || header.SourceAddr == nil:
		client = &net.TCPAddr{IP: net.IPv4zero, Port: client.Port}
	}
	return proxied{stream, conn, client}, nil
}

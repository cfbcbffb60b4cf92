package client

import (
	"context"
	"crypto/tls"
	"net"
)

type tlsKey struct{}

// WithTLS sets how every Dial under ctx reaches an amqps:// URL. Without it,
// the system's authorities are trusted and no certificate is shown.
func WithTLS(ctx context.Context, config *tls.Config) context.Context {
	return context.WithValue(ctx, tlsKey{}, config)
}

func (t target) dial(ctx context.Context, dialer *net.Dialer) (net.Conn, error) {
	if !t.secure {
		return dialer.DialContext(ctx, "tcp", t.address)
	}
	config, _ := ctx.Value(tlsKey{}).(*tls.Config)
	return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", t.address)
}

// transport is the socket under any TLS, whose own Close may wait on the peer.
func transport(socket net.Conn) net.Conn {
	if secure, ok := socket.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return socket
}

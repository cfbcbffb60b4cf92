package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// An Entrance is what a client passes before its protocol begins: a PROXY header, then TLS, each if set.
type Entrance struct {
	// Balancers are the networks that may connect, each connection with a PROXY header. Without any, there is no header.
	Balancers []netip.Prefix
	TLS       *tls.Config
	// Timeout bounds both together.
	Timeout time.Duration
	Log     *slog.Logger
}

// Admit calls serve once the client has passed, so that nothing it asks of the
// connection waits for the client. The connection is a *tls.Conn if there is
// TLS, and its addresses are TCP's. It is dropped when the context ends.
func (e Entrance) Admit(ctx context.Context, raw net.Conn, serve func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn, err := e.pass(raw)
	if err == nil {
		serve(conn)
		return
	}
	_ = raw.Close()
	// A health check connects and leaves.
	if ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		e.Log.Warn("closing a client connection", "client", conn.RemoteAddr().String(), "reason", err.Error())
	}
}

// pass returns a connection with an error too, for its address.
func (e Entrance) pass(conn net.Conn) (net.Conn, error) {
	if err := conn.SetDeadline(time.Now().Add(e.Timeout)); err != nil {
		return conn, err
	}
	if len(e.Balancers) > 0 {
		proxied, err := readProxyHeader(conn, e.Balancers)
		if err != nil {
			return conn, err
		}
		conn = proxied
	}
	if e.TLS != nil {
		secured := tls.Server(Carry(conn), e.TLS)
		if err := secured.Handshake(); err != nil {
			return conn, fmt.Errorf("the TLS handshake failed: %w", err)
		}
		conn = secured
	}
	return conn, conn.SetDeadline(time.Time{})
}

package socket

import (
	"errors"
	"log/slog"
	"net"
	"time"
)

// Accept passes each new connection to serve until the listener is closed. It
// outlasts errors that pass, such as running out of file descriptors.
func Accept(listener net.Listener, log *slog.Logger, serve func(net.Conn)) {
	failing := false
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			failing = false
			serve(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			if !failing {
				log.Warn("cannot accept connections", "address", listener.Addr().String(), "error", err)
			}
			failing = true
			time.Sleep(50 * time.Millisecond)
		}
	}
}

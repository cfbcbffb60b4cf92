package socket

import (
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
)

// scriptedListener gives a connection for each nil, and is then closed.
type scriptedListener struct {
	net.Listener
	results []error
}

func (*scriptedListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l *scriptedListener) Accept() (net.Conn, error) {
	if len(l.results) == 0 {
		return nil, &net.OpError{Op: "accept", Err: net.ErrClosed}
	}
	err := l.results[0]
	l.results = l.results[1:]
	return nil, err
}

func TestAcceptOutlastsErrorsAndLogsEachSpellOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		served := 0
		listener := &scriptedListener{results: []error{nil, syscall.EMFILE, syscall.EMFILE, nil, syscall.EMFILE, nil}}
		Accept(listener, slog.New(slog.NewTextHandler(&log, nil)), func(net.Conn) { served++ })
		if served != 3 || strings.Count(log.String(), "too many open files") != 2 {
			t.Errorf("served %d connections and logged:\n%s", served, &log)
		}
	})
}

package socket

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/warrenmq/warren/internal/base/loop"
)

// securedPair returns the ends of a TLS connection over loopback. The first has a carrier.
func securedPair(t *testing.T) (server, client *tls.Conn) {
	t.Helper()
	lender := httptest.NewTLSServer(nil) // for its certificate
	defer lender.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	dialled, dialErr := net.Dial("tcp", listener.Addr().String())
	accepted, acceptErr := listener.Accept()
	if err := errors.Join(dialErr, acceptErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = dialled.Close(), accepted.Close() })
	server = tls.Server(Carry(accepted), &tls.Config{Certificates: lender.TLS.Certificates})
	client = tls.Client(dialled, &tls.Config{InsecureSkipVerify: true})
	shaken := make(chan error)
	go func() { shaken <- client.Handshake() }()
	if err := errors.Join(server.Handshake(), <-shaken); err != nil {
		t.Fatal(err)
	}
	return server, client
}

// The client reads nothing until it has written all, so the echo meets a full socket, in writes small and large.
func TestEchoOverTLSIsWholeAndEndsCleanly(t *testing.T) {
	server, client := securedPair(t)
	l := loop.NewReal()
	defer l.Stop()
	var w *Writer
	l.Do(func() { w = NewWriter(l, server, func() {}) })
	ended := make(chan error, 1)
	go func() {
		ended <- Read(server, func(data []byte) (int, int, error) {
			l.Do(func() { w.Commit(append(w.Reserve(len(data)), data...)) })
			return len(data), 0, nil
		})
	}()

	source, sent := rand.NewChaCha8([32]byte{}), make([]byte, 24<<20)
	_, _ = source.Read(sent)
	for rest, random := sent, rand.New(source); len(rest) > 0; {
		n, err := client.Write(rest[:min(1+random.IntN(1<<random.IntN(19)), len(rest))])
		if rest = rest[n:]; err != nil {
			t.Fatal(err)
		}
	}
	echo := make([]byte, len(sent))
	if _, err := io.ReadFull(client, echo); err != nil || !bytes.Equal(echo, sent) {
		t.Fatalf("the echo differs: %v", err)
	}
	l.Do(w.Close)
	// Without its goodbye, TLS would hand over no record here.
	if goodbye, err := io.ReadAll(client.NetConn()); err != nil || len(goodbye) == 0 {
		t.Errorf("the connection ended with %d bytes and %v", len(goodbye), err)
	}
	if err := <-ended; err == nil {
		t.Error("the reader ended without a reason")
	}
}

func TestRecordsThatNoWriterAskedForAreBounded(t *testing.T) {
	c := &carrier{}
	c.gather()
	var err error
	for range maxUnasked {
		_, err = c.Write([]byte("key update"))
	}
	if !errors.Is(err, errUnasked) || len(c.records) > 2*maxUnasked {
		t.Errorf("%d bytes are held, and the last write gave %v", len(c.records), err)
	}
}

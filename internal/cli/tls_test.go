package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

func TestCommandsReachTLSPorts(t *testing.T) {
	for _, name := range []string{"WARREN_CA_CERT", "WARREN_CLIENT_CERT", "WARREN_CLIENT_KEY"} {
		t.Setenv(name, "")
	}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"node":"n1","listeners":[{"node":"n1","protocol":"amqp","port":0},{"node":"n1","protocol":"amqp/ssl","port":%d}]}`,
			socket.Addr().(*net.TCPAddr).Port)
	}))
	api.Config.ErrorLog = log.New(io.Discard, "", 0)
	api.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	api.StartTLS()
	defer api.Close()
	go greetWithoutMechanisms(tls.NewListener(socket, api.TLS))

	// The server's own certificate serves as the authority and as the client's.
	key, err := x509.MarshalPKCS8PrivateKey(api.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificateFile, keyFile := writePEM(t, "CERTIFICATE", api.Certificate().Raw), writePEM(t, "PRIVATE KEY", key)
	everything := []string{"--ca-cert", certificateFile, "--client-cert", certificateFile, "--client-key", keyFile}
	broker := "amqps://" + socket.Addr().String()
	for _, test := range []struct {
		url   string
		flags []string
		want  string
	}{
		{api.URL, nil, "with --ca-cert"},
		{broker, nil, "with --ca-cert"},
		{broker, everything[:2], "with --client-cert"},
		{api.URL, everything, "does not offer PLAIN"},
		{broker + "?auth_mechanism=external", everything, "does not offer EXTERNAL"},
	} {
		for _, command := range [][]string{{"consume", "jobs"}, {"perf"}} {
			root := NewCommand()
			root.SetArgs(append(append(command, "--url", test.url), test.flags...))
			if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("%v at %s with %v: got %v, want %q", command, test.url, test.flags, err, test.want)
			}
		}
	}
}

// greetWithoutMechanisms goes just far enough to show that AMQP passes through TLS.
func greetWithoutMechanisms(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		if _, err := io.ReadFull(connection, make([]byte, len(codec.ProtocolHeader))); err == nil {
			_, _ = connection.Write(codec.AppendMethod(nil, 0, &codec.ConnectionStart{}))
		}
		// Closing first would reset the connection, and lose the alert of a failed handshake.
		_, _ = io.Copy(io.Discard, connection.(*tls.Conn).NetConn())
		_ = connection.Close()
	}
}

func writePEM(t *testing.T, kind string, content []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

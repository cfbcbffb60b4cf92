package listeners_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/streamclient"
)

func TestAMQPAndHTTPWorkOverTLS(t *testing.T) {
	t.Parallel()
	n := startSecuredNode(t, "ssl_options.versions.1 = tlsv1.3")
	conn := connect(t, n.securedURL(), n.client(nil))
	roundTrip(t, conn)
	time.Sleep(1200 * time.Millisecond) // the node's reads time out, and it shrinks its buffer
	roundTrip(t, conn)
	links, err := amqp10.Dial(t.Context(), n.securedURL(), &amqp10.ConnOptions{TLSConfig: n.client(nil).TLSClientConfig})
	harness.Check(t, err)
	harness.Equal(t, "the product over AMQP 1.0", links.Properties()["product"] != nil, true)
	harness.Check(t, links.Close())

	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: n.client(nil).TLSClientConfig}}
	response, err := client.Get("https://guest:guest@" + n.https + "/api/overview")
	harness.Check(t, err)
	defer func() { _ = response.Body.Close() }()
	overview, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	for _, protocol := range []string{"amqp", "amqp/ssl", "http", "https"} {
		harness.Match(t, "the overview", string(overview), `…"protocol":"`+protocol+`"…`)
	}

	old := n.client(nil)
	old.TLSClientConfig.MaxVersion = tls.VersionTLS12
	_, err = dial(t, n.securedURL(), old)
	refused(t, "TLS 1.2", err)

	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	n.Stop()
	harness.Equal(t, "the close code", harness.Await(t, "connection.close", closed).Code, amqp.ConnectionForced)
}

func TestClientCertificatesAreChecked(t *testing.T) {
	t.Parallel()
	for _, required := range []string{"true", "false"} {
		n := startSecuredNode(t, "ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = "+required)
		connect(t, n.securedURL(), n.client(issue(t, "ada", n.root)))
		_, err := dial(t, n.securedURL(), n.client(nil))
		harness.Equal(t, "a client without a certificate is refused", err != nil, required == "true")

		otherRoot := issue(t, "other", nil)
		stranger := n.client(issue(t, "bob", otherRoot))
		_, err = dial(t, n.securedURL(), stranger)
		refused(t, "another authority's client", err)
		n.AwaitLog("TLS handshake failed", "unknown authority")
		write(t, n.authorityFile, otherRoot.certificatePEM())
		connect(t, n.securedURL(), stranger)
	}
}

func TestCertificatesReloadAndBrokenOnesAreLeftOut(t *testing.T) {
	t.Parallel()
	n := startSecuredNode(t)
	conn := connect(t, n.securedURL(), n.client(nil))
	intermediate := issue(t, "intermediate", n.root)
	second := issue(t, "second", intermediate)
	chain := slices.Concat(second.certificatePEM(), intermediate.certificatePEM())

	write(t, n.keyFile, second.keyPEM(t))
	n.presents(t, "first")
	n.presents(t, "first")
	write(t, n.certificateFile, chain[:len(chain)-100])
	n.presents(t, "first")
	write(t, n.certificateFile, chain)
	n.presents(t, "second")
	n.AwaitLog("reloaded the certificates", "listener=https")
	harness.Equal(t, "complaints, for two faults on two ports", strings.Count(n.Log(), "cannot reload"), 4)

	// As with RabbitMQ, the intermediate may be in the authorities' file.
	write(t, n.certificateFile, second.certificatePEM())
	write(t, n.authorityFile, slices.Concat(n.root.certificatePEM(), intermediate.certificatePEM()))
	n.presents(t, "second")
	roundTrip(t, conn)
}

func TestAHangupReloadsTheCertificates(t *testing.T) {
	t.Parallel()
	n := startSecuredNode(t)
	harness.Check(t, syscall.Kill(n.Pid(), syscall.SIGHUP))
	n.AwaitLog("reloaded the certificates", "listener=amqp/ssl")
	n.presents(t, "first")
}

func TestAnUnusableKeyIsNamed(t *testing.T) {
	t.Parallel()
	n := newSecuredNode(t)
	for cause, key := range map[string][]byte{
		"is encrypted":   pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("sealed")}),
		"does not match": n.root.keyPEM(t),
	} {
		write(t, n.keyFile, key)
		output, status := n.Command("config", "check", n.configFile)
		harness.Equal(t, "the status of the check", status, 1)
		harness.Match(t, "the check", output, "…"+n.keyFile+"…"+cause+"…")
		n.Launch()
		harness.Equal(t, "the status of the node", n.AwaitExit(), 1)
		n.AwaitLog(cause)
	}
}

func connectSilently(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn
}

func TestASilentClientIsDroppedInTime(t *testing.T) {
	t.Parallel()
	for _, proxied := range []string{"true", "false"} {
		n := startSecuredNode(t, "handshake_timeout = 200", "proxy_protocol = "+proxied)
		_, err := connectSilently(t, n.amqps).Read(make([]byte, 1))
		harness.Equal(t, "the read's error", err, io.EOF)
	}
}

func TestASilentClientHoldsUpNeitherOthersNorAShutdown(t *testing.T) {
	t.Parallel()
	n := startSecuredNode(t, "handshake_timeout = 3600000")
	connectSilently(t, n.amqps)
	connect(t, n.securedURL(), n.client(nil))
	n.Stop()
}

func TestACertificateLogsItsUserIn(t *testing.T) {
	t.Parallel()
	for part, user := range map[string]string{"distinguished_name": "CN=ada,O=Example", "common_name": "ada"} {
		n := startSecuredNode(t, "ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = false", "ssl_cert_login_from = "+part)
		put(t, n.Node, "/api/users/"+url.PathEscape(user), `{"password_hash": "", "tags": ""}`)
		put(t, n.Node, "/api/permissions/%2F/"+url.PathEscape(user), `{"configure": ".*", "write": ".*", "read": ".*"}`)
		external := func(shown *identity) amqp.Config {
			config := n.client(shown)
			config.SASL = []amqp.Authentication{&amqp.ExternalAuth{}}
			return config
		}
		roundTrip(t, connect(t, n.securedURL(), external(issue(t, "ada", n.root))))
		_, err := dial(t, n.securedURL(), external(issue(t, "bob", n.root)))
		refused(t, "a certificate that names no user", err)
		_, err = dial(t, n.securedURL(), external(nil))
		harness.Equal(t, "EXTERNAL without a certificate", err, error(amqp.ErrSASL))
	}
}

func TestAConnectionShowsItsSuiteAndCertificate(t *testing.T) {
	t.Parallel()
	n := startSecuredNode(t, "ssl_options.verify = verify_peer")
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := n.client(issue(t, "ada", n.root))
		config.TLSClientConfig.MaxVersion = version
		connect(t, n.securedURL(), config)
	}
	output, _ := n.Command("ctl", "list_connections", "ssl_protocol", "ssl_key_exchange", "ssl_hash", "peer_cert_validity")
	harness.Match(t, "TLS 1.2", output, "…tlsv1.2\tecdhe_…sa\tsha256\t2…Z - 2…Z\n…")
	harness.Match(t, "TLS 1.3", output, "…tlsv1.3\tany\tsha256\t2…Z - 2…Z\n…")
}

func put(t *testing.T, n *harness.Node, path, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://guest:guest@"+n.HTTPAddress+path, strings.NewReader(body))
	harness.Check(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	harness.Equal(t, "the status of PUT "+path, response.StatusCode, http.StatusCreated)
}

func TestTheStreamProtocolWorksOverTLSAndAdvertisesThatPort(t *testing.T) {
	t.Parallel()
	address := harness.ReserveAddress(t)
	n := startSecuredNode(t, "stream.listeners.ssl.1 = "+address, "stream.advertised_host = streams.example", "stream.advertised_tls_port = 443")
	socket, err := tls.Dial("tcp", address, n.client(nil).TLSClientConfig)
	harness.Check(t, err)
	defer func() { _ = socket.Close() }()
	c := streamclient.New(socket)
	harness.Check(t, c.LogIn("guest", "guest", "/"))
	harness.Check(t, c.Create("events"))
	answer, err := c.Call(c.Request(wire.Metadata).Texts([]string{"events"}))
	harness.Check(t, err)
	harness.Equal(t, "nodes, reference, host and port", fmt.Sprintln(answer.Count(), answer.Short(), answer.Text(), answer.Long()), "1 0 streams.example 443\n")
}

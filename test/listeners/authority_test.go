package listeners_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/harness"
)

// An identity is a certificate with its key. Each can sign others.
type identity struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// issue makes a root if there is no issuer.
func issue(t *testing.T, name string, issuer *identity) *identity {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"Example"}}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, public, issuer.key)
	harness.Check(t, err)
	certificate, err := x509.ParseCertificate(encoded)
	harness.Check(t, err)
	return &identity{certificate, key}
}

func (i *identity) certificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw})
}

func (i *identity) keyPEM(t *testing.T) []byte {
	encoded, err := x509.MarshalPKCS8PrivateKey(i.key)
	harness.Check(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})
}

// A securedNode has AMQP over TLS and HTTPS next to its plain ports.
type securedNode struct {
	*harness.Node
	root                                    *identity
	amqps, https                            string
	configFile                              string
	certificateFile, keyFile, authorityFile string
}

func newSecuredNode(t *testing.T, lines ...string) *securedNode {
	t.Helper()
	directory, root := t.TempDir(), issue(t, "root", nil)
	server := issue(t, "first", root)
	n := &securedNode{
		root: root, amqps: harness.ReserveAddress(t), https: harness.ReserveAddress(t),
		certificateFile: write(t, filepath.Join(directory, "certificate.pem"), server.certificatePEM()),
		keyFile:         write(t, filepath.Join(directory, "key.pem"), server.keyPEM(t)),
		authorityFile:   write(t, filepath.Join(directory, "authority.pem"), root.certificatePEM()),
	}
	_, port, _ := net.SplitHostPort(n.https)
	n.configFile = configFile(t, append(lines,
		"listeners.ssl.default = "+n.amqps, "management.ssl.ip = 127.0.0.1", "management.ssl.port = "+port,
		"ssl_options.certfile = "+n.certificateFile, "ssl_options.keyfile = "+n.keyFile, "ssl_options.cacertfile = "+n.authorityFile)...)
	n.Node = harness.NewNode(t, "n1", "--config", n.configFile)
	return n
}

func startSecuredNode(t *testing.T, lines ...string) *securedNode {
	t.Helper()
	n := newSecuredNode(t, lines...)
	n.Start()
	return n
}

func (n *securedNode) securedURL() string { return "amqps://guest:guest@" + n.amqps }

// client trusts the node, and shows the given certificate whoever has signed it.
func (n *securedNode) client(shown *identity) amqp.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(n.root.certificate)
	if shown != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{shown.certificate.Raw}, PrivateKey: shown.key}, nil
		}
	}
	return amqp.Config{TLSClientConfig: config}
}

// presents requires that both ports show the certificate of that name.
func (n *securedNode) presents(t *testing.T, name string) {
	t.Helper()
	for _, address := range []string{n.amqps, n.https} {
		conn, err := tls.Dial("tcp", address, n.client(nil).TLSClientConfig)
		harness.Check(t, err)
		_ = conn.Close()
		harness.Equal(t, "the certificate", conn.ConnectionState().PeerCertificates[0].Subject.CommonName, name)
	}
}

package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// TLS is the security of one kind of listener.
type TLS struct {
	CertificateFile, KeyFile, AuthorityFile string
	// Clients says whether clients show a certificate: none, optional or required.
	Clients string
	// Depth is the most intermediates between a client's certificate and its root.
	Depth int
	// RevocationLists are files and directories. RevocationCheck is chain, peer or best-effort; empty means chain.
	RevocationLists []string
	RevocationCheck string
	// Versions are 1.2, 1.3 or both.
	Versions []string
	// Ciphers have OpenSSL's names or IANA's. None stands for all.
	Ciphers []string
}

func defaultTLS() TLS { return TLS{Clients: none, Depth: 10, Versions: []string{"1.2", "1.3"}} }

// SecurityOfHTTPS is HTTPSecurity, with AMQP's files where it has none.
func (n *Node) SecurityOfHTTPS() TLS { return n.HTTPSecurity.withFilesOf(n.AMQPSecurity) }

// SecurityOfMetrics is MetricsSecurity, with AMQP's files where it has none.
func (n *Node) SecurityOfMetrics() TLS { return n.MetricsSecurity.withFilesOf(n.AMQPSecurity) }

func (t TLS) withFilesOf(other TLS) TLS {
	if t.CertificateFile == "" && t.KeyFile == "" {
		t.CertificateFile, t.KeyFile = other.CertificateFile, other.KeyFile
	}
	// Whoever trusts the same authorities must also hear what they have revoked.
	if t.AuthorityFile == "" && t.Clients != none && len(t.RevocationLists) == 0 {
		t.RevocationLists, t.RevocationCheck = other.RevocationLists, cmp.Or(t.RevocationCheck, other.RevocationCheck)
	}
	t.AuthorityFile = cmp.Or(t.AuthorityFile, other.AuthorityFile)
	return t
}

// openSSLSpelling turns IANA's name of a suite for TLS 1.2 into OpenSSL's, for the suites that Go has.
var openSSLSpelling = strings.NewReplacer("TLS_", "", "WITH_", "", "AES_", "AES", "CBC_", "", "POLY1305_SHA256", "POLY1305", "_", "-")

// cipherSuite returns nil for a suite that Go lacks, or holds to be insecure.
func cipherSuite(name string) *tls.CipherSuite {
	for _, suite := range tls.CipherSuites() {
		if strings.EqualFold(name, suite.Name) || strings.EqualFold(name, openSSLSpelling.Replace(suite.Name)) {
			return suite
		}
	}
	return nil
}

var tlsVersions = map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}

// Offer returns the versions to speak, and the suites for TLS 1.2, where nil stands for all. Go cannot
// offer only some of the suites of TLS 1.3, so that version is left out unless all of them are allowed.
func (t TLS) Offer() (versions, suites []uint16) {
	allowed := func(suite *tls.CipherSuite) bool {
		return len(t.Ciphers) == 0 || slices.ContainsFunc(t.Ciphers, func(name string) bool {
			named := cipherSuite(name)
			return named != nil && named.ID == suite.ID
		})
	}
	possible := map[uint16]bool{tls.VersionTLS13: true}
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(suite.SupportedVersions, tls.VersionTLS13) {
			possible[tls.VersionTLS13] = possible[tls.VersionTLS13] && allowed(suite)
		} else if allowed(suite) {
			possible[tls.VersionTLS12], suites = true, append(suites, suite.ID)
		}
	}
	for _, name := range t.Versions {
		if version := tlsVersions[name]; possible[version] {
			versions = append(versions, version)
		}
	}
	if len(t.Ciphers) == 0 {
		return versions, nil
	}
	return versions, suites
}

func (n *Node) checkTLS() error {
	return errors.Join(n.AMQPSecurity.check(n.AMQPS, "--amqps", "--tls"), n.AMQPSecurity.check(n.StreamTLS, "--stream-tls", "--tls"), n.SecurityOfHTTPS().check(n.HTTPS, "--https", "--https"),
		n.SecurityOfMetrics().check(n.MetricsTLS, "--metrics-tls", "--metrics-tls"))
}

func (t TLS) check(addresses []string, listener, prefix string) error {
	lacking := slices.IndexFunc(t.Ciphers, func(name string) bool { return cipherSuite(name) == nil })
	switch versions, _ := t.Offer(); {
	case t.RevocationCheck != "" && len(t.RevocationLists) == 0:
		return fmt.Errorf("%s-crl-check needs revocation lists, and Warren fetches none; name their file or directory in %[1]s-crl", prefix)
	case len(t.RevocationLists) > 0 && t.Clients == none:
		return fmt.Errorf("%s-crl keeps nobody out while clients show no certificate; set %[1]s-client-certs", prefix)
	case lacking >= 0:
		return fmt.Errorf("%s-ciphers names %s, which Warren lacks", prefix, t.Ciphers[lacking])
	case len(addresses) == 0:
	case t.CertificateFile == "" || t.KeyFile == "":
		return fmt.Errorf("%s needs a certificate and its key; set %s-cert and %[2]s-key", listener, prefix)
	case t.Clients != none && t.AuthorityFile == "":
		return fmt.Errorf("%s-client-certs needs the authorities to trust; set %[1]s-ca", prefix)
	case len(t.Versions) == 0:
		return fmt.Errorf("%s-versions is empty; name 1.2, 1.3 or both", prefix)
	case len(versions) == 0:
		return fmt.Errorf("%s-ciphers leaves none of %[1]s-versions; TLS 1.2 needs one of its suites, and TLS 1.3 all of "+
			"TLS_AES_128_GCM_SHA256, TLS_AES_256_GCM_SHA384 and TLS_CHACHA20_POLY1305_SHA256", prefix)
	}
	return nil
}

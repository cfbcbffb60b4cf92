package listeners_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/harness"
)

// revoke makes a list, as DER, that is current for a time.
func (i *identity) revoke(t *testing.T, lasts time.Duration, revoked ...*identity) []byte {
	t.Helper()
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now().Add(-2 * time.Hour), NextUpdate: time.Now().Add(lasts)}
	for _, r := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: r.certificate.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	encoded, err := x509.CreateRevocationList(rand.Reader, list, i.certificate, i.key)
	harness.Check(t, err)
	return encoded
}

func (n *securedNode) admits(t *testing.T, client *identity) bool {
	_, err := dial(t, n.securedURL(), n.client(client))
	return err == nil
}

func TestARevokedCertificateIsRefused(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		check                         string
		withoutList, belowRevokedOnes bool
	}{{"true", false, false}, {"peer", false, true}, {"best_effort", true, false}} {
		lists := t.TempDir()
		n := newSecuredNode(t, "ssl_options.verify = verify_peer", "management.ssl.verify = verify_peer", "ssl_options.crl_check = "+test.check,
			"ssl_options.crl_sources.1 = dir", "ssl_options.crl_sources.1.path = "+lists)
		intermediate := issue(t, "intermediate", n.root)
		ada, bob, eve := issue(t, "ada", n.root), issue(t, "bob", n.root), issue(t, "eve", intermediate)
		write(t, n.authorityFile, slices.Concat(n.root.certificatePEM(), intermediate.certificatePEM()))
		rootList := write(t, filepath.Join(lists, "1a2b3c4d.r0"), pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: n.root.revoke(t, time.Hour, bob)}))
		n.Start()
		expect := func(what string, client *identity, want bool) {
			t.Helper()
			harness.Equal(t, "with crl_check = "+test.check+", "+what+" gets in", n.admits(t, client), want)
		}
		expect("a good certificate", ada, true)
		expect("a revoked one", bob, false)
		n.AwaitLog("CN=bob", "has been revoked")
		_, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: n.client(bob).TLSClientConfig}}).Get("https://" + n.https + "/health/live")
		refused(t, "a revoked certificate on HTTPS", err)
		expect("one whose issuer has no list", eve, test.withoutList)

		ownList := write(t, filepath.Join(lists, "intermediate.crl"), issue(t, "intermediate", nil).revoke(t, time.Hour))
		expect("one with a list from another key", eve, test.withoutList)
		harness.Check(t, os.Remove(ownList))
		write(t, filepath.Join(lists, "old.crl"), intermediate.revoke(t, -time.Hour))
		expect("one with an expired list", eve, test.withoutList)
		write(t, ownList, intermediate.revoke(t, time.Hour))
		expect("one with a new list", eve, true)

		write(t, rootList, []byte("-----BEGIN X509 CRL-----\nMII"))
		expect("a revoked one, while the list is half written", bob, false)
		write(t, rootList, n.root.revoke(t, time.Hour, intermediate))
		expect("one below a revoked intermediate", eve, test.belowRevokedOnes)
	}
}

func TestAChainMayBeOnlySoDeep(t *testing.T) {
	t.Parallel()
	n := newSecuredNode(t, "ssl_options.verify = verify_peer", "ssl_options.depth = 1")
	upper := issue(t, "upper", n.root)
	lower := issue(t, "lower", upper)
	write(t, n.authorityFile, slices.Concat(n.root.certificatePEM(), upper.certificatePEM(), lower.certificatePEM()))
	n.Start()
	harness.Equal(t, "below one intermediate", n.admits(t, issue(t, "ada", upper)), true)
	harness.Equal(t, "below two", n.admits(t, issue(t, "bob", lower)), false)
}

func TestOnlyTheListedCipherSuitesAreSpoken(t *testing.T) {
	t.Parallel()
	n := startSecuredNode(t, "ssl_options.ciphers.1 = ECDHE-ECDSA-AES256-GCM-SHA384", "ssl_options.ciphers.2 = DHE-RSA-AES256-GCM-SHA384")
	n.AwaitLog("ssl_options.ciphers.2 is left out")
	n.AwaitLog("TLS 1.3 is off")
	state := connect(t, n.securedURL(), n.client(nil)).ConnectionState()
	harness.Equal(t, "the suite", state.CipherSuite, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384)
	other := n.client(nil)
	other.TLSClientConfig.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}
	_, err := dial(t, n.securedURL(), other)
	refused(t, "another suite", err)
}

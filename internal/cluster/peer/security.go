package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"time"
)

const serverName = "warren-cluster"

// Security derives one key and certificate from the cluster's secret. Both ends
// of a link present it. They trust nothing else but that of alsoAccepted, which
// is empty except while the secret is being changed.
func Security(secret, alsoAccepted string) (*tls.Config, error) {
	own, err := deriveCertificate(secret)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(own.Leaf)
	if alsoAccepted != "" {
		other, err := deriveCertificate(alsoAccepted)
		if err != nil {
			return nil, err
		}
		trusted.AddCert(other.Leaf)
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: serverName, Certificates: []tls.Certificate{*own},
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, nil
}

// deriveCertificate makes one that is valid at any date, so no clock can break a cluster.
func deriveCertificate(secret string) (*tls.Certificate, error) {
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "warren cluster link key 1", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{serverName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	return &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}, err
}

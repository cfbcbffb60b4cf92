//go:build linux

package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificate is a self-signed one for loopback.
type Certificate struct {
	File, KeyFile string
	// Trust is for clients.
	Trust *tls.Config
}

// NewCertificate writes one to a directory.
func NewCertificate(directory string) (*Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 1)}
	template.Subject.CommonName = "bench"
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
	c := &Certificate{filepath.Join(directory, "certificate.pem"), filepath.Join(directory, "key.pem"), &tls.Config{RootCAs: x509.NewCertPool()}}
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	c.Trust.RootCAs.AppendCertsFromPEM(encoded)
	return c, errors.Join(signErr, keyErr, os.WriteFile(c.File, encoded, 0o600),
		os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
}

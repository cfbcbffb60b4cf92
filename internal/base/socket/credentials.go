package socket

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"time"
)

// credentials are the contents of a certificate's files at one time.
type credentials struct {
	config   *tls.Config
	notAfter time.Time
}

func readCredentials(options TLSOptions) (credentials, error) {
	text, chain, err := readCertificates(options.CertificateFile)
	if err != nil {
		return credentials{}, err
	}
	key, err := readPEM(options.KeyFile)
	if err != nil {
		return credentials{}, err
	}
	if bytes.Contains(key, []byte("BEGIN ENCRYPTED ")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")) {
		return credentials{}, fmt.Errorf("the key in %s is encrypted, and Warren takes no password for it; decrypt it with 'openssl pkey'", options.KeyFile)
	}
	pair, err := tls.X509KeyPair(text, key)
	if err != nil {
		return credentials{}, fmt.Errorf("cannot use the key in %s with the certificate in %s: %w", options.KeyFile, options.CertificateFile, err)
	}
	var authorities []*x509.Certificate
	if options.AuthorityFile != "" {
		if _, authorities, err = readCertificates(options.AuthorityFile); err != nil {
			return credentials{}, err
		}
	}
	// The pool is never nil, which would stand for the system's authorities.
	trusted := x509.NewCertPool()
	for _, authority := range authorities {
		trusted.AddCert(authority)
	}
	for _, issuer := range completeChain(chain, authorities)[len(chain):] {
		if !isRoot(issuer) {
			pair.Certificate = append(pair.Certificate, issuer.Raw)
		}
	}
	lists, err := options.Revocation.read()
	if err != nil {
		return credentials{}, err
	}
	// One good way to a root is enough.
	verify := func(state tls.ConnectionState) (err error) {
		for _, verified := range state.VerifiedChains {
			chain := completeChain(verified, authorities)
			if err = cmp.Or(checkDepth(chain, options.Depth), options.Revocation.check(chain, lists)); err == nil {
				break
			}
		}
		return err
	}
	first := slices.MinFunc(slices.Concat(chain, authorities), func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return credentials{notAfter: first.NotAfter, config: &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: trusted, ClientAuth: options.Clients,
		MinVersion: options.MinVersion, MaxVersion: options.MaxVersion, CipherSuites: options.Suites, VerifyConnection: verify,
		SessionTicketsDisabled: true, // so that every client meets the files as they are now
	}}, nil
}

func isRoot(certificate *x509.Certificate) bool {
	return bytes.Equal(certificate.RawSubject, certificate.RawIssuer)
}

// completeChain adds the issuers from the authorities' file, where RabbitMQ's users keep intermediates too.
func completeChain(chain, authorities []*x509.Certificate) []*x509.Certificate {
	for last := chain[len(chain)-1]; !isRoot(last); last = chain[len(chain)-1] {
		i := slices.IndexFunc(authorities, func(authority *x509.Certificate) bool {
			return bytes.Equal(authority.RawSubject, last.RawIssuer) && !slices.ContainsFunc(chain, authority.Equal) && last.CheckSignatureFrom(authority) == nil
		})
		if i < 0 {
			break
		}
		chain = append(slices.Clip(chain), authorities[i])
	}
	return chain
}

func checkDepth(chain []*x509.Certificate, most int) error {
	if intermediates := len(slices.DeleteFunc(slices.Clone(chain[1:]), isRoot)); intermediates > most {
		return fmt.Errorf("the client's certificate is below %d intermediates, and the depth allows %d", intermediates, most)
	}
	return nil
}

func readPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// readCertificates refuses a file that ends inside a block, which the standard library would skip.
func readCertificates(path string) (text []byte, certificates []*x509.Certificate, err error) {
	if text, err = readPEM(path); err != nil {
		return nil, nil, err
	}
	unread := bytes.Count(text, []byte("-----BEGIN"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if unread--; block.Type == "CERTIFICATE" {
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, nil, fmt.Errorf("cannot read a certificate in %s: %w", path, err)
			}
			certificates = append(certificates, certificate)
		}
	}
	switch {
	case unread > 0:
		return nil, nil, fmt.Errorf("%s is cut short or damaged", path)
	case len(certificates) == 0:
		return nil, nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return text, certificates, nil
}

package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/spf13/cobra"
)

const (
	caCertFlag     = "ca-cert"
	clientCertFlag = "client-cert"
	clientKeyFlag  = "client-key"
)

// clientTLS reads the files that the root's TLS flags name.
func clientTLS(cmd *cobra.Command) (*tls.Config, error) {
	config := &tls.Config{}
	if path := cmd.Flag(caCertFlag).Value.String(); path != "" {
		authorities, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", caCertFlag, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--%s: %s holds no certificate in PEM form", caCertFlag, path)
		}
	}
	certificate, key := cmd.Flag(clientCertFlag).Value.String(), cmd.Flag(clientKeyFlag).Value.String()
	if certificate == "" && key != "" {
		return nil, fmt.Errorf("--%s needs --%s", clientKeyFlag, clientCertFlag)
	}
	if certificate != "" {
		pair, err := tls.LoadX509KeyPair(certificate, cmp.Or(key, certificate))
		if err != nil {
			return nil, fmt.Errorf("--%s and --%s: %w", clientCertFlag, clientKeyFlag, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// tlsRemedy says what to do about a failed handshake; it is empty for other errors.
func tlsRemedy(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "name the authority that signed the node's certificate with --" + caCertFlag
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "check the node's certificate, and that the URL has a host that it names"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "that port does not use TLS"
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return "the node may want a certificate that it trusts, given with --" + clientCertFlag + " and --" + clientKeyFlag
	}
	return ""
}

func withTLSRemedy(err error) error {
	if remedy := tlsRemedy(err); remedy != "" {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

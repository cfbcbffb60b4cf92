package config

import (
	"cmp"
	"errors"
	"fmt"
)

// TLS is the security of one kind of listener.
type TLS struct {
	CertificateFile, KeyFile, AuthorityFile string
	// Clients says whether clients show a certificate: none, optional or required.
	Clients string
	// Versions are 1.2, 1.3 or both.
	Versions []string
}

func defaultTLS() TLS { return TLS{Clients: none, Versions: []string{"1.2", "1.3"}} }

// SecurityOfHTTPS is HTTPSecurity, with AMQP's files where it has none.
func (n *Node) SecurityOfHTTPS() TLS {
	security := n.HTTPSecurity
	if security.CertificateFile == "" && security.KeyFile == "" {
		security.CertificateFile, security.KeyFile = n.AMQPSecurity.CertificateFile, n.AMQPSecurity.KeyFile
	}
	security.AuthorityFile = cmp.Or(security.AuthorityFile, n.AMQPSecurity.AuthorityFile)
	return security
}

func (n *Node) checkTLS() error {
	return errors.Join(n.AMQPSecurity.check(n.AMQPS, "--amqps", "--tls"), n.SecurityOfHTTPS().check(n.HTTPS, "--https", "--https"))
}

func (t TLS) check(addresses []string, listener, prefix string) error {
	switch {
	case len(addresses) == 0:
	case t.CertificateFile == "" || t.KeyFile == "":
		return fmt.Errorf("%s needs a certificate and its key; set %s-cert and %[2]s-key", listener, prefix)
	case t.Clients != none && t.AuthorityFile == "":
		return fmt.Errorf("%s-client-certs needs the authorities to trust; set %[1]s-ca", prefix)
	case len(t.Versions) == 0:
		return fmt.Errorf("%s-versions is empty; name 1.2, 1.3 or both", prefix)
	}
	return nil
}

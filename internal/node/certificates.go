package node

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/warrenmq/warren/internal/config"
	"github.com/warrenmq/warren/internal/socket"
)

var (
	clientChecks = map[string]tls.ClientAuthType{"none": tls.NoClientCert, "optional": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}
	tlsVersions  = map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}
)

// LoadCertificates reads the files of the TLS listeners, and returns them by protocol.
func LoadCertificates(settings config.Node, log *slog.Logger) (map[string]*socket.Certificates, error) {
	loaded := map[string]*socket.Certificates{}
	for _, kind := range append(amqpPorts(settings), httpPorts(settings)...) {
		security := kind.security
		if security == nil || len(kind.addresses) == 0 {
			continue
		}
		certificates, err := socket.LoadCertificates(socket.TLSOptions{
			CertificateFile: security.CertificateFile, KeyFile: security.KeyFile, AuthorityFile: security.AuthorityFile, Clients: clientChecks[security.Clients],
			MinVersion: tlsVersions[slices.Min(security.Versions)], MaxVersion: tlsVersions[slices.Max(security.Versions)],
		}, log.With("listener", kind.protocol))
		if err != nil {
			return nil, fmt.Errorf("cannot set up TLS for %s: %w", kind.flag, err)
		}
		loaded[kind.protocol] = certificates
	}
	return loaded, nil
}

// reloadOnHangup catches SIGHUP even without TLS, so that a service manager's reload never ends a node.
func (p *process) reloadOnHangup() {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	var reloading sync.WaitGroup
	reloading.Go(func() {
		for range hangups {
			for _, certificates := range p.certificates {
				certificates.Reload()
			}
		}
	})
	p.cleanups = append(p.cleanups, func() {
		signal.Stop(hangups)
		close(hangups)
		reloading.Wait()
	})
}

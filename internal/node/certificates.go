package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/node/config"
)

var clientChecks = map[string]tls.ClientAuthType{"none": tls.NoClientCert, "optional": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}

// LoadCertificates reads the files of the TLS listeners, and returns them by protocol.
func LoadCertificates(settings config.Node, log *slog.Logger) (map[string]*socket.Certificates, error) {
	loaded := map[string]*socket.Certificates{}
	for _, kind := range append(clientPorts(settings), httpPorts(settings)...) {
		security := kind.security
		if security == nil || len(kind.addresses) == 0 {
			continue
		}
		versions, suites := security.Offer()
		certificates, err := socket.LoadCertificates(socket.TLSOptions{
			CertificateFile: security.CertificateFile, KeyFile: security.KeyFile, AuthorityFile: security.AuthorityFile, Clients: clientChecks[security.Clients],
			MinVersion: slices.Min(versions), MaxVersion: slices.Max(versions), Suites: suites, Depth: security.Depth,
			Revocation: socket.Revocation{Paths: security.RevocationLists, PeerOnly: security.RevocationCheck == "peer", BestEffort: security.RevocationCheck == "best-effort"},
		}, log.With("listener", kind.protocol))
		if err != nil {
			return nil, fmt.Errorf("cannot set up TLS for %s: %w", kind.flag, err)
		}
		if slices.Contains(security.Versions, "1.3") && !slices.Contains(versions, tls.VersionTLS13) {
			log.Warn("TLS 1.3 is off, since the cipher suites do not include all three of its own", "listener", kind.protocol)
		}
		loaded[kind.protocol] = certificates
	}
	return loaded, nil
}

// reloadOnHangup catches SIGHUP even without TLS, so that a service manager's reload never ends a node.
func (p *process) reloadOnHangup() {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	p.cleanups = append(p.cleanups, func() { signal.Stop(hangups) })
	onEach(context.Background(), p, hangups, func(context.Context) {
		for _, certificates := range p.certificates {
			certificates.Reload()
		}
	})
}

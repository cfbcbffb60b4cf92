package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/cluster/peer"
)

// listen keeps an IPv4 address to IPv4. Go would take 0.0.0.0 for IPv6 too, which a host's firewall may leave open.
func listen(flag, address string) (net.Listener, error) {
	network := "tcp"
	if resolved, err := net.ResolveTCPAddr(network, address); err == nil && resolved.IP.To4() != nil {
		network = "tcp4"
	}
	listener, err := net.Listen(network, address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use; stop the program that listens there, or choose another %s", address, flag)
	case err != nil:
		return nil, fmt.Errorf("%w; choose another %s", err, flag)
	}
	return listener, nil
}

func probe(flag, address string) error {
	if address == "" {
		return nil
	}
	listener, err := listen(flag, address)
	if err != nil {
		return err
	}
	return listener.Close()
}

func (p *process) openClusterPort(ctx context.Context) (err error) {
	if p.settings.Cluster == "" {
		return nil
	}
	if p.security, err = peer.Security(p.settings.Secret, p.settings.AlsoSecret); err != nil {
		return err
	}
	if p.directory.Cluster != 0 {
		if err := errors.Join(p.checkCluster(ctx), p.checkOriginal(ctx)); err != nil {
			return err
		}
	}
	if p.clusterListener, err = listen("--cluster", p.settings.Cluster); err != nil {
		return err
	}
	p.cleanups = append(p.cleanups, func() {
		if _ = p.clusterListener.Close(); p.mesh != nil { // the mesh closes it too
			p.mesh.Close()
		}
	})
	if p.advertised = p.settings.Advertise; p.advertised != "" {
		return nil
	}
	bound := p.clusterListener.Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(p.settings.Cluster) // it has been checked
	if bound.IP.IsUnspecified() {
		if host, err = p.ownHost(ctx); err != nil {
			return fmt.Errorf("cannot tell other nodes where to find this one: %w; add --advertise", err)
		}
	}
	p.advertised = net.JoinHostPort(host, strconv.Itoa(bound.Port))
	return nil
}

// startMesh answers on the cluster port. A member enters its cluster in the
// same iteration, so that it never tells anyone that it is in none.
func (p *process) startMesh() {
	if p.mesh == nil && p.clusterListener != nil {
		p.mesh = peer.NewMesh(p.loop, p.descriptors.Limit(p.clusterListener, socket.ForNodes), peer.Options{Node: p.directory.Node, Address: p.advertised, Security: p.security, Log: p.log})
	}
}

func (p *process) enterMesh() peer.Network {
	if p.startMesh(); p.mesh == nil {
		return noNetwork{p}
	}
	handlers := p.core.Handlers()
	handlers.Outbound[peer.Report], handlers.Inbound[peer.Report] = p.reporter.Outbound(), p.reporter.Inbound()
	p.mesh.Enter(p.withFormerAddresses(peer.Membership{Cluster: p.directory.Cluster, Handlers: handlers, Admit: p.core.Admit, Expelled: func() {
		p.fail(errRemoved(p.directory.Name))
	}}))
	p.reporter.AddListener("clustering", p.clusterListener.Addr())
	return p.mesh
}

// noNetwork is the network of a node without a cluster port, which must have no one to talk to.
type noNetwork struct{ *process }

func (n noNetwork) SetAddress(ident.Node, string) {
	n.fail(fmt.Errorf("the data directory %s belongs to a cluster of several nodes; start it with --cluster", n.settings.DataDirectory))
}

func (n noNetwork) Expel(ident.Node) {}

package node

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/node/config"
)

const lookupTimeout = 5 * time.Second

func (p *process) joins() bool { return len(p.settings.Join) > 0 || p.settings.JoinDNS != "" }

// joinAddresses are those of --join, or those that --join-dns has now. Every node has the latter in the same order.
func (p *process) joinAddresses(ctx context.Context) (addresses []string, err error) {
	if p.settings.JoinDNS == "" {
		return p.settings.Join, nil
	}
	host, port, _ := net.SplitHostPort(p.settings.JoinDNS) // it has been checked
	ips, err := lookUp(ctx, host)
	for _, ip := range ips {
		addresses = append(addresses, net.JoinHostPort(ip.String(), port))
	}
	return addresses, err
}

// lookUp returns IPv6 addresses only if there are no others: each node should count once, and they are often not routed.
func lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	if slices.ContainsFunc(ips, netip.Addr.Is4) {
		ips = slices.DeleteFunc(ips, netip.Addr.Is6)
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips), err
}

// settling keeps a node from founding a cluster while DNS is still learning of the others.
type settling struct {
	addresses []string
	since     time.Time
}

// settled reports whether the addresses have stayed the same for long enough. That is shorter
// for fewer: a node that does not see all yet founds first, and those who see it then join it.
func (s *settling) settled(addresses []string, now time.Time) bool {
	if !slices.Equal(addresses, s.addresses) {
		*s = settling{addresses, now}
	}
	return now.Sub(s.since) >= time.Duration(2+min(len(addresses), 5))*time.Second
}

// ownHost is where the others find a node that listens on all interfaces. That is the host's name, but with --join-dns,
// whose nodes often cannot look up each other's. A new node waits for DNS to answer; a member knows the others without it.
func (p *process) ownHost(ctx context.Context) (string, error) {
	if p.settings.JoinDNS == "" {
		return os.Hostname()
	}
	host, _, _ := net.SplitHostPort(p.settings.JoinDNS) // it has been checked
	ips, err := lookUp(ctx, host)
	for told := false; err != nil && p.directory.Cluster == 0; told = true {
		if !told {
			p.log.Info("waiting to join", "address", p.settings.JoinDNS, "reason", err.Error())
		}
		select {
		case <-time.After(lastJoinPause):
			ips, err = lookUp(ctx, host)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	name, nameless := os.Hostname()
	if err != nil { // a container has its own address under its host name
		ips, _ = lookUp(ctx, name)
		ips = slices.DeleteFunc(ips, netip.Addr.IsLoopback)
	}
	if own := ownAddress(ips); own.IsValid() {
		return lastingName(ctx, own, host), nil
	}
	return name, nameless
}

// ownAddress is the one of some nodes' addresses that is this machine's, or else the one from which it reaches them.
func ownAddress(ips []netip.Addr) netip.Addr {
	if i := slices.IndexFunc(ips, func(ip netip.Addr) bool { return config.IsLocal(ip.String()) }); i >= 0 {
		return ips[i]
	} else if len(ips) == 0 {
		return netip.Addr{}
	}
	route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(ips[0], 1))) // this sends nothing
	if err != nil {
		return netip.Addr{}
	}
	defer func() { _ = route.Close() }()
	return route.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
}

// lastingName prefers, as RabbitMQ does, a name that stands for this address alone, since a container keeps its name and not its address.
func lastingName(ctx context.Context, own netip.Addr, shared string) string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	names, _ := net.DefaultResolver.LookupAddr(ctx, own.String()) // without any, the address serves
	for _, name := range names {
		name = strings.TrimSuffix(name, ".")
		if ips, _ := lookUp(ctx, name); !strings.EqualFold(name, strings.TrimSuffix(shared, ".")) && slices.Equal(ips, []netip.Addr{own}) {
			return name
		}
	}
	return own.String()
}

package config

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// clusterPort is RabbitMQ's. It asks each host's port mapper for another, and Warren takes this node's for all.
	clusterPort = "25672"

	byList, byDNS = "classic_config", "dns"

	lookupTimeout = 2 * time.Second
)

var discovery = synonyms(map[string]string{
	"rabbit_peer_discovery_classic_config": byList, "classic": byList, "config": byList, "rabbit_peer_discovery_dns": byDNS,
})

// A nodeName is RabbitMQ's NAME@HOST. Warren also takes a cluster port behind it.
type nodeName struct {
	name, host, port string
	origin           entry
}

func parseNodeName(text string) (nodeName, error) {
	prefix, host, _ := strings.Cut(text, "@")
	port := ""
	if h, p, err := net.SplitHostPort(host); err == nil {
		host, port = h, p
	}
	if host = strings.Trim(host, "[]"); prefix == "" || host == "" || strings.ContainsAny(text, `,"`) || !isNodeName(text) || checkAddress("", net.JoinHostPort(host, cmp.Or(port, clusterPort))) != nil {
		return nodeName{}, errors.New("write a node's name, such as rabbit@host")
	}
	return nodeName{name: prefix + "@" + host, host: host, port: port}, nil
}

func asNodeName(value string) (string, error) {
	_, err := parseNodeName(value)
	return value, err
}

// withHost completes a name as RabbitMQ does.
func withHost(name string) (string, error) {
	if host, _ := os.Hostname(); !strings.Contains(name, "@") {
		name += "@" + firstLabel(cmp.Or(host, "localhost"))
	}
	return asNodeName(name)
}

func firstLabel(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host, _, _ = strings.Cut(host, ".")
	}
	return strings.ToLower(host)
}

// translateFormation works out from RabbitMQ's peer discovery whom to join, and then what that file leaves
// unsaid: this node's name, its cluster port and the secret. It comes last, since it only fills in.
func (f *File) translateFormation(settings *Node) {
	named := f.variable("RABBITMQ_NODENAME", withHost)
	self, _ := parseNodeName(named.value) // there is none without the variable
	if f.value("name") == "" {
		settings.FirstName, f.inferred["name"] = self.name, present(named)
	}

	backend, _ := f.take("cluster_formation.peer_discovery_backend", discovery)
	if f.given("join") || f.given("join-dns") {
		for _, e := range present(backend) {
			f.warn(e, "gives way to --join or --join-dns")
		}
		f.translateSizeHint()
		return
	}
	var cause entry
	var listed []nodeName
	switch cmp.Or(backend.value, byList) {
	case byList:
		nodes := f.takeAll("cluster_formation.classic_config.nodes", asNodeName)
		if len(nodes) == 0 {
			if seed, found := f.entries["cluster_formation.dns.hostname"]; found && backend.key == "" {
				f.used[seed.key] = true
				f.refuse(seed, "would leave each node by itself; add cluster_formation.peer_discovery_backend = dns")
			}
			return
		}
		listed = f.translateNodes(nodes)
		if found := f.findSelf(listed, self); found.name != "" {
			if self = found; f.value("name") == "" {
				settings.FirstName, f.inferred["name"] = found.name, []entry{found.origin}
			}
			// Templates write such a list for a lone node too. Any other node with that list does need a secret.
			if len(listed) == 1 && !f.given("cluster") && !f.given("cluster-secret") && findCookie().key == "" {
				delete(f.assignments, "join")
				f.warn(nodes[0], "lists only this node, so it runs alone; to let others join it, set %s", SecretVariable)
				return
			}
		}
		cause = nodes[0]
	case byDNS:
		seed, found := f.take("cluster_formation.dns.hostname", asWritten)
		if !found {
			f.refuse(backend, "needs cluster_formation.dns.hostname")
			return
		}
		f.assignAddress("join-dns", seed.value, f.clusterPort(), seed)
		f.translateSizeHint()
		cause = seed
	default:
		f.refuse(backend, "names a back end that Warren lacks, which would leave each node by itself; use classic_config or dns, or set --cluster with --join or --join-dns")
		return
	}
	f.assignClusterPort(self, listed, cause)
	if !f.given("cluster-secret") {
		settings.Secret, settings.secretIsCookie = f.cookie(cause), true
	}
}

// translateSizeHint also serves a file for Kubernetes, whose back end --join-dns has replaced.
func (f *File) translateSizeHint() {
	if f.value("join-dns") != "" && !f.given("join-dns-nodes") {
		f.translate("cluster_formation.target_cluster_size_hint", "join-dns-nodes", asWritten)
	}
}

// clusterPort is the port of the nodes that are listed without one.
func (f *File) clusterPort() string {
	if _, own, err := net.SplitHostPort(cmp.Or(f.value("advertise"), f.value("cluster"))); err == nil {
		return own
	}
	inFile, _ := f.take("distribution.listener.port_range.min", portNumber)
	return cmp.Or(inFile.value, f.variable("RABBITMQ_DIST_PORT", portNumber).value, clusterPort)
}

// translateNodes sets --join, and returns the nodes with their ports.
func (f *File) translateNodes(entries []entry) (nodes []nodeName) {
	names, usual := map[string]string{}, f.clusterPort()
	for _, e := range entries {
		node, _ := parseNodeName(e.value) // it has been checked
		node.port, node.origin = cmp.Or(node.port, usual), e
		address := net.JoinHostPort(strings.ToLower(node.host), node.port)
		if other, taken := names[address]; !taken {
			names[address], nodes = node.name, append(nodes, node)
		} else if other != node.name {
			f.refuse(e, "is on the host of another node, so they need cluster ports of their own; write each as NAME@HOST:PORT")
		}
	}
	// The first address founds the cluster, so nodes whose files have other orders must agree on it.
	f.assign("join", strings.Join(slices.Sorted(maps.Keys(names)), ","), entries...)
	return nodes
}

// findSelf takes the first clue that fits exactly one node. A node of another name or port may share this one's host.
func (f *File) findSelf(nodes []nodeName, named nodeName) nodeName {
	name := cmp.Or(named.name, f.value("name"))
	hostname, _ := os.Hostname() // without one, the other clues serve
	host, port, _ := net.SplitHostPort(cmp.Or(f.value("advertise"), f.value("cluster")))
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n nodeName) bool {
		return port != "" && n.port != port || !strings.HasPrefix(n.name, strings.TrimSuffix(named.name, named.host))
	})
	for _, fits := range []func(nodeName) bool{
		func(n nodeName) bool { return n.name == name || n.host == name || n.name == name+"@"+n.host },
		func(n nodeName) bool { return strings.EqualFold(n.host, host) },
		func(n nodeName) bool { return strings.EqualFold(n.host, cmp.Or(named.host, hostname)) },
		func(n nodeName) bool { return firstLabel(n.host) == firstLabel(cmp.Or(named.host, hostname)) },
		func(n nodeName) bool { return named.name == "" && (n.host == "localhost" || IsLocal(n.host)) },
	} {
		if found := slices.DeleteFunc(slices.Clone(nodes), func(n nodeName) bool { return !fits(n) }); len(found) == 1 {
			return found[0]
		}
	}
	return nodeName{}
}

// IsLocal reports whether host is the IP address of one of this machine's interfaces.
func IsLocal(host string) bool {
	ip := net.ParseIP(host)
	addresses, _ := net.InterfaceAddrs() // without them, none is known to be local
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, isIP := address.(*net.IPNet)
		return isIP && network.IP.Equal(ip)
	})
}

// onOneMachine reports whether a cluster has only loopback addresses. A node's own host
// name does not tell, since Debian gives that one, so each of the others must have one too.
func onOneMachine(self nodeName, listed []nodeName) bool {
	if isLoopback(self.host) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	return self.host != "" && len(listed) > 1 && !slices.ContainsFunc(append([]nodeName{self}, listed...), func(n nodeName) bool {
		ips, err := net.DefaultResolver.LookupIP(ctx, "ip", n.host)
		return err != nil || !ips[0].IsLoopback()
	})
}

// assignClusterPort listens on all interfaces, as RabbitMQ does, unless the nodes share one machine.
func (f *File) assignClusterPort(self nodeName, listed []nodeName, cause entry) {
	port := self.port
	if port == "" {
		port = f.clusterPort()
	}
	if !f.given("cluster") {
		bound, _ := f.take("distribution.listener.interface", ipAddress)
		if bound.key == "" && onOneMachine(self, listed) {
			bound.value = self.host
		}
		f.assignAddress("cluster", bound.value, port, bound, cause)
	}
	if host, _, _ := net.SplitHostPort(f.value("cluster")); self.host != "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
		f.assignAddress("advertise", self.host, port, cause)
	}
}

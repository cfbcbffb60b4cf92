package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/base/pattern"
)

const (
	maxNameLength  = 128
	maxMessageSize = 128 << 20
	// minTime is two heartbeats between nodes.
	minTime = 200 * time.Millisecond
)

// Check returns what is wrong with the settings.
func (n *Node) Check() error {
	switch {
	case !isNodeName(n.Name):
		return fmt.Errorf("--name %q is not allowed; use up to %d printable characters, without spaces or slashes", n.Name, maxNameLength)
	case n.DataDirectory == "":
		return errors.New("--data-dir is empty; name a directory")
	case n.Cluster == "" && (len(n.Join) > 0 || n.JoinDNS != "" || n.Advertise != ""):
		return errors.New("--join, --join-dns and --advertise need a cluster port; add --cluster HOST:PORT")
	case len(n.Join) > 0 && n.JoinDNS != "":
		return errors.New("--join and --join-dns are two ways to find the cluster; keep one")
	case n.JoinDNSNodes > 0 && n.JoinDNS == "":
		return errors.New("--join-dns-nodes counts the addresses of a host; name that in --join-dns")
	case n.ProxyProtocol && len(n.ProxyNetworks) == 0:
		return errors.New("--proxy-networks is empty, so nobody could connect; name the load balancer's")
	case n.MetricsPath == "":
		return errors.New("--metrics-path is empty; give a path such as /metrics")
	case min(n.SuspectAfter, n.OwnerTimeout, n.ProposalTimeout, n.HandshakeTimeout) < minTime:
		return fmt.Errorf("--suspect-after and each time-out (--owner-timeout, --proposal-timeout, --handshake-timeout) must be %v or more", minTime)
	case n.Witness && n.Cluster == "":
		return errors.New("a --witness holds no queues, so it needs other nodes; add --cluster HOST:PORT")
	case n.DefaultFactor < 1:
		return fmt.Errorf("--default-replication-factor %d is below 1; raise it", n.DefaultFactor)
	case min(n.RepairAfter, n.UrgentRepairAfter, n.ConsumerTimeout) < 0:
		return errors.New("--repair-after, --urgent-repair-after and --consumer-timeout cannot be negative")
	case n.LostAfter < n.SuspectAfter:
		return fmt.Errorf("--lost-after %v is below --suspect-after %v; raise it", n.LostAfter, n.SuspectAfter)
	case n.DefaultUser == "" || n.DefaultPassword == "" || n.DefaultVhost == "":
		return errors.New("--default-user, --default-pass and --default-vhost cannot be empty")
	case n.LoginSessionTimeout < time.Second:
		return errors.New("--login-session-timeout must be 1s or more")
	case len(n.OfferedMechanisms()) == 0:
		return errors.New("--auth-mechanisms lets nobody log in; name a mechanism such as PLAIN")
	case n.MaxMessageSize < 1 || n.MaxMessageSize > maxMessageSize:
		return errors.New("--max-message-size goes from 1 byte to 128 MiB")
	case n.MemoryLimit < 1:
		return errors.New("--memory-limit leaves no memory; give it a size such as 2GiB")
	}
	err := errors.Join(n.checkListeners(), n.checkTLS(), checkPattern("--default-configure", n.DefaultPermissions.Configure),
		checkPattern("--default-write", n.DefaultPermissions.Write), checkPattern("--default-read", n.DefaultPermissions.Read))
	err = errors.Join(err, checkName("--default-user", n.DefaultUser), checkName("--default-vhost", n.DefaultVhost), checkName("--cluster-name", n.ClusterName))
	if _, missing := os.Stat(n.Definitions); n.Definitions != "" && missing != nil {
		err = errors.Join(err, fmt.Errorf("cannot read --definitions: %w", missing))
	}
	for flag, address := range map[string]string{"--cluster": n.Cluster, "--advertise": n.Advertise, "--join-dns": n.JoinDNS} {
		if address != "" {
			err = errors.Join(err, checkAddress(flag, address))
		}
	}
	for _, address := range n.Join {
		err = errors.Join(err, checkAddress("--join", address))
	}
	return err
}

// CheckFirstUser returns why a new cluster must not have the default user.
func (n *Node) CheckFirstUser() error {
	if n.exposesDefaultPassword {
		return errors.New("--default-user would have the password guest, and could log in from other machines; choose one with --default-pass")
	}
	return nil
}

func (n *Node) isReachableFromOutside(user string) bool {
	return !slices.Contains(n.LoopbackUsers, user) && slices.ContainsFunc(slices.Concat(n.AMQP, n.AMQPS, n.Stream, n.StreamTLS, n.HTTP, n.HTTPS), func(address string) bool {
		host, _, _ := net.SplitHostPort(address) // Check finds a bad one
		return !isLoopback(host)
	})
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func isNodeName(name string) bool {
	return len(name) <= maxNameLength && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' || r == '/' })
}

func (n *Node) checkListeners() error {
	if err := n.checkStreams(); err != nil {
		return err
	}
	taken := map[string]string{}
	for _, kind := range []struct {
		flag      string
		addresses []string
	}{
		{"--amqp", n.AMQP}, {"--amqps", n.AMQPS}, {"--stream", n.Stream}, {"--stream-tls", n.StreamTLS},
		{"--http", n.HTTP}, {"--https", n.HTTPS}, {"--metrics", n.Metrics}, {"--metrics-tls", n.MetricsTLS},
	} {
		for _, address := range kind.addresses {
			if err := checkAddress(kind.flag, address); err != nil {
				return err
			}
			if other := taken[address]; other != "" && !strings.HasSuffix(address, ":0") {
				return fmt.Errorf("%s is taken by %s; choose another %s", address, other, kind.flag)
			}
			taken[address] = kind.flag
		}
	}
	return nil
}

// checkName refuses what AMQP or the HTTP API could not name.
func checkName(flag, name string) error {
	if len(name) > math.MaxUint8 || !utf8.ValidString(name) {
		return fmt.Errorf("%s must be UTF-8 of up to %d bytes", flag, math.MaxUint8)
	}
	return nil
}

func checkPattern(flag, source string) error {
	if _, err := pattern.Compile(source); err != nil {
		return fmt.Errorf("%s is not a pattern: %w", flag, err)
	}
	return nil
}

func checkAddress(flag, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil || port == "" || strings.ContainsFunc(address, unicode.IsSpace) {
		return fmt.Errorf("%s %q is not an address; write HOST:PORT", flag, address)
	}
	return nil
}

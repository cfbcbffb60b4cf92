// Package config holds a node's settings, their defaults and their checks.
package config

import (
	"net/http"
	"net/netip"
	"slices"
	"time"
)

var mechanisms = []string{"PLAIN", "AMQPLAIN", "ANONYMOUS", "EXTERNAL"}

// Node is the settings of one node. An empty Name means the one in the data directory, or else FirstName, or else the host's.
type Node struct {
	Name, FirstName, DataDirectory string
	Cluster, Advertise             string
	Join                           []string
	// JoinDNS is HOST:PORT, where the host has an address for each node. A new cluster waits for JoinDNSNodes of them.
	JoinDNS            string
	JoinDNSNodes       int
	Secret, AlsoSecret string
	// secretIsCookie says that Secret is an Erlang cookie, and needs no reading.
	secretIsCookie bool
	DiskFreeLimit  Size
	Witness        bool
	Zone           string
	// MoveRate is bytes a second, or 0 for any number.
	MoveRate Size
	// DefaultFactor is for the queues that are declared through this node and name none.
	DefaultFactor int
	Timing

	// Each kind of listener has any number of addresses.
	AMQP, AMQPS, HTTP, HTTPS, Metrics, MetricsTLS []string
	// Stream and StreamTLS are for RabbitMQ's stream protocol. Clients are sent to the addresses that are advertised, where those are given.
	Stream, StreamTLS                   []string
	StreamAdvertise, StreamTLSAdvertise string
	StreamFrameMax                      Size
	// AllInterfaces has Load move the default addresses there from loopback.
	AllInterfaces bool
	// ProxyProtocol makes the AMQP listeners require a PROXY header, and take connections only from ProxyNetworks.
	ProxyProtocol                               bool
	ProxyNetworks                               []netip.Prefix
	AMQPSecurity, HTTPSecurity, MetricsSecurity TLS
	// HTTPHeaders go into each response of the API and the dashboard that does not have its own.
	HTTPHeaders http.Header
	// MetricsPath is where the metrics ports have the metrics. MetricsPerObject gives that page the series of each queue.
	MetricsPath                    string
	MetricsPerObject, MetricsLogin bool
	// PathPrefix is what precedes each path of the API and the dashboard: nothing, or such as /x, with no slash at its end.
	PathPrefix string
	// LoginSessionTimeout is how long a login to the dashboard lasts.
	LoginSessionTimeout time.Duration

	// LogLevel is debug, info, warning, error or none. LogFormat is text or json.
	LogLevel, LogFormat string

	// The default user and vhost seed a new cluster.
	DefaultUser, DefaultPassword, DefaultVhost string
	// exposesDefaultPassword says that only the user's name was chosen, and that other machines could log in with it.
	exposesDefaultPassword bool
	DefaultUserTags        []string
	DefaultPermissions     struct{ Configure, Write, Read string }
	LoopbackUsers          []string
	// PasswordHashing is pbkdf2, sha256, sha512 or md5.
	PasswordHashing string
	// Mechanisms are some of PLAIN, AMQPLAIN, ANONYMOUS and EXTERNAL, in the order to offer them.
	Mechanisms []string
	// AnonymousUser is who ANONYMOUS logs in, or none.
	AnonymousUser, AnonymousPassword string
	// CertificateLogin is distinguished_name, common_name or subject_alternative_name. The last
	// takes the name at CertificateNameIndex, from 0, among those of type dns, email, uri, ip or other_name.
	CertificateLogin, CertificateNameType string
	CertificateNameIndex                  int

	// Heartbeat is in seconds. A ChannelMax of 0 means 65535.
	Heartbeat, ChannelMax, FrameMax int
	// These are for AMQP 1.0.
	SessionMax, LinkMax         int
	MaxMessageSize, MemoryLimit Size

	// MaxConnections counts this node's AMQP connections. It is -1 for any number.
	MaxConnections int

	// Definitions is a file or a directory to import at the start.
	Definitions     string
	SkipUnsupported bool
	// SkipUnchangedDefinitions leaves out the import when the cluster has already imported the same contents.
	SkipUnchangedDefinitions bool
	// Locator is balanced, client-local or random. DefaultQueueType is classic or quorum.
	Locator, DefaultQueueType string
	ClusterName               string
}

// Timing is how long things may take.
type Timing struct {
	SuspectAfter, LostAfter                         time.Duration
	RepairAfter, UrgentRepairAfter                  time.Duration
	OwnerTimeout, ProposalTimeout, HandshakeTimeout time.Duration
	// ConsumerTimeout is 0 for never.
	ConsumerTimeout time.Duration
}

// Default returns the settings of a node that is given none.
func Default() Node {
	return Node{
		DataDirectory: "warren-data", DiskFreeLimit: 256 << 20, MoveRate: 64 << 20, DefaultFactor: 1,
		AMQP: []string{loopback + ":" + amqpPort}, HTTP: []string{loopback + ":" + httpPort}, MetricsPath: "/metrics", ProxyNetworks: privateNetworks(),
		StreamFrameMax: 1 << 20, AMQPSecurity: defaultTLS(), HTTPSecurity: defaultTLS(), MetricsSecurity: defaultTLS(),
		LogLevel: "info", LogFormat: "text",
		Timing: Timing{
			SuspectAfter: time.Second, LostAfter: 15 * time.Second, RepairAfter: time.Minute, UrgentRepairAfter: 5 * time.Second,
			OwnerTimeout: 25 * time.Second, ProposalTimeout: 10 * time.Second, HandshakeTimeout: 10 * time.Second,
		},
		DefaultUser: "guest", DefaultPassword: "guest", DefaultVhost: "/", DefaultUserTags: []string{"administrator"},
		DefaultPermissions: struct{ Configure, Write, Read string }{".*", ".*", ".*"},
		LoopbackUsers:      []string{"guest"}, PasswordHashing: "pbkdf2", Mechanisms: slices.Clone(mechanisms),
		AnonymousUser: "guest", AnonymousPassword: "guest", MaxConnections: -1, CertificateLogin: "distinguished_name", CertificateNameType: "dns",
		Heartbeat: 60, ChannelMax: 2047, SessionMax: 256, LinkMax: 256, FrameMax: 128 << 10, MaxMessageSize: 16 << 20, MemoryLimit: shareOfMemory(defaultMemoryShare),
		Locator: "balanced", DefaultQueueType: "classic", SkipUnchangedDefinitions: true, LoginSessionTimeout: 8 * time.Hour,
	}
}

func privateNetworks() (private networks) {
	_ = private.Set("127.0.0.0/8,::1,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7") // these are well formed
	return private
}

// OfferedMechanisms are Mechanisms, without ANONYMOUS if that logs nobody in.
func (n *Node) OfferedMechanisms() []string {
	return slices.DeleteFunc(slices.Clone(n.Mechanisms), func(name string) bool { return name == "ANONYMOUS" && n.AnonymousUser == none })
}

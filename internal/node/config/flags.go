package config

import (
	"math"

	"github.com/spf13/pflag"
)

// IsSecret reports whether a flag's value must never be shown.
func IsSecret(flag string) bool {
	return flag == "default-pass" || flag == "anonymous-pass" || flag == "cluster-secret" || flag == "cluster-secret-also"
}

// Flags returns a flag for each setting. Variables and the file reach the settings through them too.
func (n *Node) Flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&n.Name, "name", "", "this node's name (default: the one in the data directory, or the host's)")
	flags.StringVar(&n.DataDirectory, "data-dir", n.DataDirectory, "where to keep the data")
	n.listenerFlags(flags)
	n.clusterFlags(flags)
	n.loginFlags(flags)
	n.limitFlags(flags)
	flags.StringVar(&n.Definitions, "definitions", "", "import the definitions in this file or directory at the start")
	flags.BoolVar(&n.SkipUnsupported, "skip-unsupported", false, "import --definitions without the items that Warren cannot honour")
	flags.BoolVar(&n.SkipUnchangedDefinitions, "skip-unchanged-definitions", n.SkipUnchangedDefinitions, "import --definitions only if they have changed since the last import")
	flags.Var(oneOf(&n.Locator, "balanced", "client-local", "random"), "queue-leader-locator", "where a new queue goes")
	flags.Var(oneOf(&n.DefaultQueueType, "classic", "quorum", "stream"), "default-queue-type", "the type of a queue that names none")
	flags.Var(oneOf(&n.LogLevel, logLevels...), "log-level", "the least that is logged")
	flags.Var(oneOf(&n.LogFormat, "text", "json"), "log-format", "the form of log lines")
	return flags
}

func (n *Node) listenerFlags(flags *pflag.FlagSet) {
	flags.Var(listOf(&n.AMQP), "amqp", "take AMQP connections at `HOST:PORT,...`, or none")
	flags.Var(listOf(&n.AMQPS), "amqps", "take AMQP connections over TLS at `HOST:PORT,...`")
	flags.Var(listOf(&n.Stream), "stream", "take the stream protocol at `HOST:PORT,...`")
	flags.Var(listOf(&n.StreamTLS), "stream-tls", "take the stream protocol over TLS at `HOST:PORT,...`, with the certificate of --amqps")
	flags.StringVar(&n.StreamAdvertise, "stream-advertise", "", "send stream clients to this `HOST:PORT` for this node; either may be left out")
	flags.StringVar(&n.StreamTLSAdvertise, "stream-tls-advertise", "", "the same `HOST:PORT` for those with TLS")
	flags.Var(&n.StreamFrameMax, "stream-frame-max", "the `SIZE` of the stream protocol's largest frame")
	flags.Var(listOf(&n.HTTP), "http", "serve the HTTP API at `HOST:PORT,...`, or none")
	flags.Var(listOf(&n.HTTPS), "https", "serve the HTTP API over TLS at `HOST:PORT,...`")
	flags.Var((*pathPrefix)(&n.PathPrefix), "path-prefix", "serve the HTTP API and the dashboard below this `PATH`")
	flags.Var((*headers)(&n.HTTPHeaders), "http-headers", "add `NAME: VALUE|...` to the responses of the HTTP API and the dashboard")
	flags.BoolVar(&n.AllInterfaces, "all-interfaces", false, "open the default AMQP and HTTP ports on all interfaces, not only on loopback")
	flags.Var(listOf(&n.Metrics), "metrics", "serve only the metrics at `HOST:PORT,...`")
	flags.Var(listOf(&n.MetricsTLS), "metrics-tls", "serve only the metrics over TLS at `HOST:PORT,...`")
	flags.Var((*pathPrefix)(&n.MetricsPath), "metrics-path", "the `PATH` of the metrics on those ports")
	flags.BoolVar(&n.MetricsPerObject, "metrics-per-object", false, "give the series of each queue at /metrics too; on the HTTP port, only after a login")
	flags.BoolVar(&n.MetricsLogin, "metrics-login", false, "require a login with the tag monitoring for all metrics")
	flags.BoolVar(&n.ProxyProtocol, "proxy-protocol", false, "require a PROXY header on AMQP and stream connections")
	flags.Var((*networks)(&n.ProxyNetworks), "proxy-networks", "the `NETWORKS` of the load balancers that may send that header")
	n.AMQPSecurity.flags(flags, "tls", "--amqps", "")
	n.HTTPSecurity.flags(flags, "https", "--https", " (default: that of --amqps)")
	n.MetricsSecurity.flags(flags, "metrics-tls", "--metrics-tls", " (default: that of --amqps)")
}

func (t *TLS) flags(flags *pflag.FlagSet, prefix, listener, fallback string) {
	flags.StringVar(&t.CertificateFile, prefix+"-cert", "", "the PEM `FILE` with the certificate of "+listener+fallback)
	flags.StringVar(&t.KeyFile, prefix+"-key", "", "the PEM `FILE` with the key of "+listener+fallback)
	flags.StringVar(&t.AuthorityFile, prefix+"-ca", "", "the PEM `FILE` with the authorities that "+listener+" trusts"+fallback)
	flags.Var(oneOf(&t.Clients, none, "optional", "required"), prefix+"-client-certs", "whether clients of "+listener+" show a certificate")
	flags.Var(&number{&t.Depth, 0, math.MaxUint8}, prefix+"-depth", "the most intermediates between such a certificate and its root")
	flags.Var(listOf(&t.RevocationLists), prefix+"-crl", "refuse the certificates in the revocation lists at `PATH,...`, files or directories")
	flags.Var(oneOf(&t.RevocationCheck, "chain", "peer", "best-effort"), prefix+"-crl-check", "which certificates need a current list (default: chain)")
	flags.Var(listOf(&t.Versions, "1.2", "1.3"), prefix+"-versions", "the TLS versions of "+listener)
	flags.Var(listOf(&t.Ciphers), prefix+"-ciphers", "the cipher suites of "+listener+", by OpenSSL's or IANA's names (default: all)")
}

func (n *Node) clusterFlags(flags *pflag.FlagSet) {
	flags.StringVar(&n.ClusterName, "cluster-name", "", "the name of a new cluster, which clients and the API show (default: one made from the cluster's id)")
	flags.StringVar(&n.Cluster, "cluster", "", "meet other nodes at `HOST:PORT` (default: no cluster port)")
	flags.StringVar(&n.Advertise, "advertise", "", "the `HOST:PORT` at which others reach the cluster port (default: --cluster)")
	flags.StringSliceVar(&n.Join, "join", nil, "join the cluster of the nodes at `HOST:PORT,...`")
	flags.StringVar(&n.JoinDNS, "join-dns", "", "join the cluster of the nodes at each address of the host in `HOST:PORT`")
	flags.Var(&number{&n.JoinDNSNodes, 0, math.MaxUint16}, "join-dns-nodes", "how many nodes that host must list before they found a cluster (default: any number)")
	flags.StringVar(&n.Secret, "cluster-secret", "", "the `FILE` that holds the cluster's secret, or the secret")
	flags.StringVar(&n.AlsoSecret, "cluster-secret-also", "", "the `FILE` or text of a second secret to accept during a rotation")
	flags.BoolVar(&n.Witness, "witness", false, "vote, and hold no queues")
	flags.StringVar(&n.Zone, "zone", "", "the `NAME` of what fails together with this node, such as a rack; copies and voters spread over zones")
	flags.Var(&n.MoveRate, "move-rate", "how much this node sends each second to move its queues, or 0 for no limit")
	flags.IntVar(&n.DefaultFactor, "default-replication-factor", n.DefaultFactor, "copies of a queue that is declared through this node and names no factor")
	flags.DurationVar(&n.SuspectAfter, "suspect-after", n.SuspectAfter, "a node that is silent this long is suspect")
	flags.DurationVar(&n.LostAfter, "lost-after", n.LostAfter, "a node that is silent this long is lost")
	flags.DurationVar(&n.RepairAfter, "repair-after", n.RepairAfter, "rebuild a lost node's copies elsewhere after this long")
	flags.DurationVar(&n.UrgentRepairAfter, "urgent-repair-after", n.UrgentRepairAfter, "the same, for a queue with one copy left or fewer than its minimum")
	flags.DurationVar(&n.OwnerTimeout, "owner-timeout", n.OwnerTimeout, "how long a client waits for a queue's owner")
	flags.DurationVar(&n.ProposalTimeout, "proposal-timeout", n.ProposalTimeout, "how long a declare, bind or delete waits for a majority")
}

func (n *Node) loginFlags(flags *pflag.FlagSet) {
	flags.StringVar(&n.DefaultUser, "default-user", n.DefaultUser, "the first user of a new cluster")
	flags.StringVar(&n.DefaultPassword, "default-pass", n.DefaultPassword, "that user's password")
	flags.Var(listOf(&n.DefaultUserTags), "default-user-tags", "that user's tags, or none")
	flags.StringVar(&n.DefaultVhost, "default-vhost", n.DefaultVhost, "the first vhost of a new cluster")
	flags.StringVar(&n.DefaultPermissions.Configure, "default-configure", n.DefaultPermissions.Configure, "the `PATTERN` of what that user may configure there")
	flags.StringVar(&n.DefaultPermissions.Write, "default-write", n.DefaultPermissions.Write, "the `PATTERN` of what that user may write to there")
	flags.StringVar(&n.DefaultPermissions.Read, "default-read", n.DefaultPermissions.Read, "the `PATTERN` of what that user may read from there")
	flags.Var(listOf(&n.LoopbackUsers), "loopback-users", "the users who may log in only from this machine, or none")
	flags.DurationVar(&n.LoginSessionTimeout, "login-session-timeout", n.LoginSessionTimeout, "how long a login to the dashboard lasts")
	flags.Var(oneOf(&n.PasswordHashing, "pbkdf2", "sha256", "sha512", "md5"), "password-hashing", "the hash of new passwords")
	flags.Var(listOf(&n.Mechanisms, mechanisms...), "auth-mechanisms", "the ways in which AMQP clients may log in")
	flags.StringVar(&n.AnonymousUser, "anonymous-user", n.AnonymousUser, "the user whom ANONYMOUS logs in, or none")
	flags.StringVar(&n.AnonymousPassword, "anonymous-pass", n.AnonymousPassword, "that user's password")
	flags.Var(oneOf(&n.CertificateLogin, "distinguished_name", "common_name", "subject_alternative_name"), "cert-login-from",
		"the `PART` of a certificate that names the user: distinguished_name, common_name or subject_alternative_name")
	flags.Var(oneOf(&n.CertificateNameType, "dns", "email", "uri", "ip", "other_name"), "cert-login-san-type", "the type of that alternative name")
	flags.Var(&number{&n.CertificateNameIndex, 0, math.MaxUint16}, "cert-login-san-index", "which name of that type, counted from 0")
}

func (n *Node) limitFlags(flags *pflag.FlagSet) {
	flags.Var(&number{&n.Heartbeat, 0, math.MaxUint16}, "heartbeat", "the heartbeat time-out offered to clients, in `SECONDS`; 0 offers none")
	flags.Var(&number{&n.ChannelMax, 0, math.MaxUint16}, "channel-max", "the most channels on a connection; 0 means 65535")
	flags.Var(&number{&n.SessionMax, 1, math.MaxUint16}, "session-max", "the most sessions on an AMQP 1.0 connection")
	flags.Var(&number{&n.LinkMax, 1, math.MaxUint16}, "link-max", "the most links in an AMQP 1.0 session")
	flags.Var(&number{&n.MaxConnections, -1, math.MaxInt32}, "max-connections", "the most AMQP connections to this node; -1 means any number")
	flags.Var(&number{&n.FrameMax, 4096, 1 << 20}, "frame-max", "the largest frame, in `BYTES`")
	flags.Var(&n.MaxMessageSize, "max-message-size", "the largest message body")
	flags.Var(&n.MemoryLimit, "memory-limit", "the memory that this node may use")
	flags.Lookup("memory-limit").DefValue = "60% of the cgroup's or the machine's"
	flags.Var(&n.DiskFreeLimit, "disk-free-limit", "pause publishes to this node's queues below this much free disk")
	flags.DurationVar(&n.HandshakeTimeout, "handshake-timeout", n.HandshakeTimeout, "how long a client has to log in")
	flags.DurationVar(&n.ConsumerTimeout, "consumer-timeout", 0, "cancel a consumer that leaves a delivery unacknowledged this long (default: never)")
}

// Package config holds a node's settings, their defaults and their checks.
package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// SecretVariable holds the cluster's secret, or the path of a file that does.
const SecretVariable = "WARREN_CLUSTER_SECRET"

const (
	minSecretLength = 32
	maxSecretFile   = 4096
	maxNameLength   = 128
)

// Node is the settings of one node. An empty Name means the one in the data directory, or else the host's.
type Node struct {
	Name, DataDirectory            string
	AMQP, HTTP, Cluster, Advertise string
	Join                           []string
	Secret                         string
	DiskFreeLimit                  Size
	Witness                        bool
	// DefaultFactor is for the queues that are declared through this node and name none.
	DefaultFactor int
	Timing

	// The default user and vhost seed a new cluster.
	DefaultUser, DefaultPassword, DefaultVhost string
	DefaultUserTags                            []string
	DefaultPermissions                         struct{ Configure, Write, Read string }
	LoopbackUsers                              []string
	// PasswordHashing is pbkdf2, sha256, sha512 or md5.
	PasswordHashing string
	// Mechanisms are some of PLAIN, AMQPLAIN, ANONYMOUS and EXTERNAL, in the order to offer them.
	Mechanisms []string
	// CertificateLogin is distinguished_name, common_name or subject_alternative_name. The last
	// takes the name at CertificateNameIndex, from 0, among those of type dns, email, uri or ip.
	CertificateLogin, CertificateNameType string
	CertificateNameIndex                  int

	// Heartbeat is in seconds. A ChannelMax of 0 means 65535.
	Heartbeat, ChannelMax, FrameMax int
	MaxMessageSize, MemoryLimit     Size

	// Definitions is a file or a directory to import at the start.
	Definitions     string
	SkipUnsupported bool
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
		DataDirectory: "warren-data", AMQP: "127.0.0.1:5672", HTTP: "127.0.0.1:15672", DiskFreeLimit: 256 << 20, DefaultFactor: 1,
		Timing: Timing{
			SuspectAfter: time.Second, LostAfter: 15 * time.Second, RepairAfter: time.Minute, UrgentRepairAfter: 5 * time.Second,
			OwnerTimeout: 25 * time.Second, ProposalTimeout: 10 * time.Second, HandshakeTimeout: 10 * time.Second,
		},
		DefaultUser: "guest", DefaultPassword: "guest", DefaultVhost: "/", DefaultUserTags: []string{"administrator"},
		DefaultPermissions: struct{ Configure, Write, Read string }{".*", ".*", ".*"},
		LoopbackUsers:      []string{"guest"}, PasswordHashing: "pbkdf2", Mechanisms: []string{"PLAIN", "AMQPLAIN", "ANONYMOUS", "EXTERNAL"},
		CertificateLogin: "distinguished_name", CertificateNameType: "dns",
		Heartbeat: 60, ChannelMax: 2047, FrameMax: 128 << 10, MaxMessageSize: 16 << 20,
		Locator: "balanced", DefaultQueueType: "classic",
	}
}

// Check returns the first problem with the settings.
func (n *Node) Check() error {
	switch {
	case len(n.Name) > maxNameLength || !utf8.ValidString(n.Name) || strings.ContainsFunc(n.Name, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' || r == '/' }):
		return fmt.Errorf("--name %q is not allowed; use up to %d printable characters, without spaces or slashes", n.Name, maxNameLength)
	case n.DataDirectory == "":
		return errors.New("--data-dir is empty; name a directory")
	case n.Cluster == "" && (len(n.Join) > 0 || n.Advertise != ""):
		return errors.New("--join and --advertise need a cluster port; add --cluster HOST:PORT")
	case min(n.SuspectAfter, n.OwnerTimeout, n.ProposalTimeout, n.HandshakeTimeout) < minTime:
		return fmt.Errorf("--suspect-after and each time-out must be %v or more", minTime)
	case n.Witness && n.Cluster == "":
		return errors.New("a --witness holds no queues, so it needs other nodes; add --cluster HOST:PORT")
	case n.DefaultFactor < 1:
		return fmt.Errorf("--default-replication-factor %d is below 1; raise it", n.DefaultFactor)
	case min(n.RepairAfter, n.UrgentRepairAfter, n.ConsumerTimeout) < 0:
		return errors.New("--repair-after, --urgent-repair-after and --consumer-timeout cannot be negative")
	case n.LostAfter < n.SuspectAfter:
		return fmt.Errorf("--lost-after %v is below --suspect-after %v; raise it", n.LostAfter, n.SuspectAfter)
	}
	err := errors.Join(checkAddress("--amqp", n.AMQP), checkAddress("--http", n.HTTP))
	for flag, address := range map[string]string{"--cluster": n.Cluster, "--advertise": n.Advertise} {
		if address != "" {
			err = errors.Join(err, checkAddress(flag, address))
		}
	}
	for _, address := range n.Join {
		err = errors.Join(err, checkAddress("--join", address))
	}
	return err
}

// minTime is two heartbeats between nodes.
const minTime = 200 * time.Millisecond

func checkAddress(flag, address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil || port == "" {
		return fmt.Errorf("%s %q is not an address; write HOST:PORT", flag, address)
	}
	return nil
}

// ReadSecret turns the value of SecretVariable into the secret. A value that
// looks like a path never counts as the secret itself, so a typo cannot become one.
func ReadSecret(value string) (string, error) {
	if value == "" {
		return "", fmt.Errorf("--cluster needs a secret; set %s to the same %d or more characters on every node, or to a file that holds them", SecretVariable, minSecretLength)
	}
	info, err := os.Stat(value)
	switch {
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxSecretFile):
		return "", fmt.Errorf("%s names %s, which is not a file of up to %d bytes; name the file that holds the secret", SecretVariable, value, maxSecretFile)
	case err == nil:
		contents, err := os.ReadFile(value)
		if err != nil {
			return "", fmt.Errorf("cannot read the file in %s: %w", SecretVariable, err)
		}
		if value = strings.TrimPrefix(string(contents), "\ufeff"); !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return "", fmt.Errorf("the file in %s is not UTF-8 text; save it as that", SecretVariable)
		}
	case looksLikePath(value):
		return "", fmt.Errorf("%s looks like a path, and no file can be read there; correct the path, or use a secret of letters and digits", SecretVariable)
	}
	if value = strings.Join(strings.Fields(value), " "); utf8.RuneCountInString(value) < minSecretLength {
		return "", fmt.Errorf("the secret in %s is too short; give it %d or more characters", SecretVariable, minSecretLength)
	}
	return value, nil
}

// looksLikePath lets base64 pass, slashes and all, unless it starts in a directory that exists.
func looksLikePath(value string) bool {
	if strings.Contains(value, "/") && !base64Text.MatchString(value) || fileExtension.MatchString(value) {
		return true
	}
	first, _, nested := strings.Cut(value[1:], "/")
	info, err := os.Stat(value[:1] + first)
	return nested && len(first) > 1 && err == nil && info.IsDir()
}

var (
	base64Text    = regexp.MustCompile(`^[A-Za-z0-9+/=\s]*$`)
	fileExtension = regexp.MustCompile(`\.(txt|key|secret|pem)$`)
)

// Size is a number of bytes, as a flag.
type Size int64

// Set reads a size such as 512MB or 2GiB.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || int64(bytes) < 0 || strings.Contains(text, ",") {
		return errors.New("write a size such as 512MB or 2GiB")
	}
	*s = Size(bytes)
	return nil
}

func (s *Size) String() string { return humanize.IBytes(uint64(*s)) }

// Type names the value in help texts.
func (s *Size) Type() string { return "size" }

package cluster_test

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

func securityOf(t *testing.T, secret string) *tls.Config {
	t.Helper()
	security, err := peer.Security(secret, "")
	harness.Check(t, err)
	return security
}

func dialClusterPort(t *testing.T, node *harness.Node) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", node.ClusterAddress)
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn
}

// awaitEnd returns all that the node says before it ends a connection.
func awaitEnd(t *testing.T, conn net.Conn) []byte {
	t.Helper()
	said, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the node keeps the connection open, after saying %q", said)
	}
	return said
}

func linkFrame(contents []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(contents))), contents...)
}

// The same bytes are sent with the secret at the end, to show that only its lack made them fail.
func TestNothingOnTheClusterPortCountsWithoutTheSecret(t *testing.T) {
	t.Parallel()
	node := harness.StartCluster(t, 2).Node("n1")
	right := securityOf(t, node.Secret)
	self, err := peer.Ask(t.Context(), right, node.ClusterAddress, nil)
	harness.Check(t, err)

	// A node that takes up a join first calls the applicant back.
	applicant, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	harness.Check(t, err)
	defer func() { _ = applicant.Close() }()
	calls := make(chan struct{}, 100)
	go func() {
		for conn, err := applicant.Accept(); err == nil; conn, err = applicant.Accept() {
			calls <- struct{}{}
			_ = conn.Close()
		}
	}()
	const versions = `"min_version":0,"max_version":1000`
	join := linkFrame(fmt.Appendf(nil, `{%s,"join":{"node":7,"name":"intruder","address":%q}}`, versions, applicant.Addr()))
	heartbeat, err := proto.Marshal(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: new(uint64(7)), To: new(uint64(self.Node)), Term: new(uint64(987654))})
	harness.Check(t, err)
	depose := slices.Concat(
		linkFrame(fmt.Appendf(nil, `{%s,"cluster":%d,"from":7,"to":%d,"service":%d}`, versions, self.Cluster, self.Node, peer.Control)),
		linkFrame(append([]byte{1}, heartbeat...)))

	// Each of these accepts the node's certificate, so that it is the node that refuses.
	presenting := func(certificate tls.Certificate) func(net.Conn) net.Conn {
		config := right.Clone()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
		return func(conn net.Conn) net.Conn { return tls.Client(conn, config) }
	}
	own, other := right.Certificates[0], securityOf(t, harness.NewSecret()).Certificates[0]
	tests := map[string]func(*testing.T){}
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"no TLS":                          func(conn net.Conn) net.Conn { return conn },
		"no certificate":                  presenting(tls.Certificate{}),
		"another secret's certificate":    presenting(other),
		"the certificate without its key": presenting(tls.Certificate{Certificate: own.Certificate, PrivateKey: other.PrivateKey}),
	} {
		tests[name] = func(t *testing.T) {
			for _, frames := range [][]byte{join, depose, []byte("GET / HTTP/1.1\r\n\r\n")} {
				conn := wrap(dialClusterPort(t, node))
				_, _ = conn.Write(frames) // the node may have hung up already
				if said := awaitEnd(t, conn); len(said) > len("a TLS alert") {
					t.Errorf("the node answers %q", said)
				}
			}
		}
	}
	besideTraffic(t, node, tests)
	harness.Equal(t, "calls to the applicant", len(calls), 0)
	harness.Equal(t, "members", len(node.Members()), 2)
	harness.Equal(t, "has followed the stranger", strings.Contains(node.Log(), "987654"), false)

	_, err = presenting(own)(dialClusterPort(t, node)).Write(join)
	harness.Check(t, err)
	harness.Await(t, "the call to the applicant", calls)
	_, err = presenting(own)(dialClusterPort(t, node)).Write(depose)
	harness.Check(t, err)
	node.AwaitLog("new leader", "987654")
}

func TestSilentStrangersAreBoundedAndKeepNoNodeOut(t *testing.T) {
	t.Parallel()
	const strangers, kept = 500, 128
	cluster := harness.StartCluster(t, 1)
	node := cluster.Node("n1")
	flow := traffic.Start(t, durableOn(t, node, "bystander").Name, node.URL(), node.URL())

	var silent []net.Conn
	for i := range strangers {
		if silent = append(silent, dialClusterPort(t, node)); i%2 == 0 {
			_, _ = silent[i].Write([]byte("\x16\x03\x01\x02")) // the start of a TLS record; the node may have hung up already
		}
	}
	// The oldest make room, so they end while the newest, which came at about the same time, still wait.
	for _, conn := range silent[:strangers-kept] {
		awaitEnd(t, conn)
	}
	joiner := cluster.Add()
	client.Open(t, joiner.URL()).Inspect("bystander")
	last := silent[strangers-1]
	harness.Check(t, last.SetReadDeadline(time.Now().Add(time.Second)))
	if _, err := last.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the node got in only once the strangers had timed out: %v", err)
	}
	flow.FinishUndisturbed()

	harness.Check(t, last.SetReadDeadline(time.Now().Add(harness.Patience)))
	for _, conn := range silent[strangers-kept:] {
		awaitEnd(t, conn)
	}
}

// ownFile matches what a node keeps in its data directory: fixed names and numbers.
var ownFile = regexp.MustCompile(`^(node\.(json|mirror)|catalog\.(log|mirror)|reserve|messages(/(end|spare|reserve|(journal|segment)-\d{12}))?)$`)

// bury moves a node's data directory down, so that a name which climbs out of it stays in view. It returns the check.
func bury(t *testing.T, node *harness.Node) (expectOnlyOwnFiles func()) {
	root := t.TempDir()
	node.DataDirectory = filepath.Join(root, "a", "b", "c", "data")
	return func() {
		t.Helper()
		harness.Check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if !strings.HasPrefix(node.DataDirectory+"/", path+"/") && !ownFile.MatchString(strings.TrimPrefix(path, node.DataDirectory+"/")) {
				t.Errorf("the node has made %q", path)
			}
			return err
		}))
	}
}

func TestNoQueueOrVhostNameReachesAPath(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	expectOnlyOwnFiles := bury(t, node)
	node.Start()
	names := []string{"..", "../../up", `..\up`, "down/../../up", "nul\x00name", "node.json", "messages/journal-000000000001", "очередь-🐇", strings.Repeat("x", 255)}
	open := func(vhost string) *client.Channel { return client.Open(t, node.URL()+url.PathEscape(vhost)) }
	for _, name := range names {
		quoted := strings.ReplaceAll(fmt.Sprintf("%q", name), `\x00`, `\u0000`)
		response := node.Post("/api/definitions", fmt.Sprintf(
			`{"vhosts":[{"name":%s}],"permissions":[{"user":"guest","vhost":%[1]s,"configure":".*","write":".*","read":".*"}]}`, quoted))
		if response.Status >= 300 {
			t.Fatalf("vhost %q: %d %s", name, response.Status, response.Body)
		}
		channel := open(name)
		channel.Declare(client.Queue{Name: name, Durable: true})
		// Together these are more than memory keeps, so that the queues get segment files.
		channel.Send("", name, client.Large(6, 1<<20)...)
	}
	harness.Eventually(t, func() error {
		if segments, _ := filepath.Glob(filepath.Join(node.DataDirectory, "messages", "segment-*")); len(segments) == 0 {
			return errors.New("no queue has a segment")
		}
		return nil
	})
	node.Stop()
	expectOnlyOwnFiles()

	node.Start()
	for _, name := range names {
		channel := open(name)
		channel.ExpectReady(name, 6)
		_, err := channel.QueueDelete(name, false, false, false)
		harness.Check(t, err)
	}
	node.Stop()
	expectOnlyOwnFiles()
}

func TestNoNodeNameReachesAPath(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"../../up", "down/under", "line\nbreak", "\xff", strings.Repeat("x", 129)} {
		node := harness.NewNode(t, "n1")
		expectOnlyOwnFiles := bury(t, node)
		node.Name = name
		expectRefusalToStart(t, node, "--name .* is not allowed", "without spaces or slashes")
		expectOnlyOwnFiles()
	}

	cluster := harness.NewCluster(t, 3)
	var checks []func()
	for i, name := range []string{"..", `..\up`, "узел-" + strings.Repeat("x", 119)} {
		cluster.Nodes[i].Name = name
		checks = append(checks, bury(t, cluster.Nodes[i]))
	}
	cluster.Start()
	for _, node := range cluster.Nodes {
		durableOn(t, node, fmt.Sprint("on-", len(node.Name)), "body")
	}
	harness.KillAll(cluster.Nodes...)
	for _, expectOnlyOwnFiles := range checks {
		expectOnlyOwnFiles()
	}
}

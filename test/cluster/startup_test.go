package cluster_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// expectRefusalToStart requires that a node ends with one line, besides its
// log, that matches a regular expression for the cause and one for the remedy.
func expectRefusalToStart(t *testing.T, node *harness.Node, cause, remedy string) {
	t.Helper()
	node.Launch()
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	harness.Equal(t, "was ready", node.Ready(), false)
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(node.Log())), func(line string) bool { return strings.Contains(line, "level=") })
	if len(lines) != 1 {
		t.Fatalf("want one line, got %q", lines)
	}
	for _, expression := range []string{"^warren: ", cause, remedy} {
		if !regexp.MustCompile(expression).MatchString(lines[0]) {
			t.Errorf("%q does not match %s", lines[0], expression)
		}
	}
}

func TestUsedPortIsRefused(t *testing.T) {
	t.Parallel()
	node := harness.NewCluster(t, 1).Node("n1")
	for flag, address := range map[string]string{"--amqp": node.AMQPAddress, "--http": node.HTTPAddress, "--cluster": node.ClusterAddress} {
		occupant, err := net.Listen("tcp", address)
		harness.Check(t, err)
		expectRefusalToStart(t, node, regexp.QuoteMeta(address)+".* in use", flag)
		harness.Check(t, occupant.Close())
		awaitFree(t, address)
	}
	// The failed starts left nothing in the way.
	node.Start()
}

// awaitFree waits out a child of another test that was forked while the port
// was open, and holds it until it calls exec.
func awaitFree(t *testing.T, address string) {
	t.Helper()
	harness.Eventually(t, func() error {
		socket, err := net.Dial("tcp", address)
		if err != nil {
			return nil
		}
		return errors.Join(fmt.Errorf("%s is still open", address), socket.Close())
	})
}

func TestMissingOrShortSecretIsRefused(t *testing.T) {
	t.Parallel()
	node := harness.NewCluster(t, 1).Node("n1")
	node.Secret = ""
	expectRefusalToStart(t, node, "--cluster", "WARREN_CLUSTER_SECRET")
	node.Secret = harness.NewSecret()[:31]
	expectRefusalToStart(t, node, "WARREN_CLUSTER_SECRET", "32")
	harness.Equal(t, "the secret is printed", strings.Contains(node.Log(), node.Secret), false)
}

func TestWrongSecretIsRefused(t *testing.T) {
	t.Parallel()
	member, stranger := harness.StartCluster(t, 1).Node("n1"), harness.NewCluster(t, 2).Node("n2")
	stranger.Join = []string{member.ClusterAddress}
	expectRefusalToStart(t, stranger, "secret", "WARREN_CLUSTER_SECRET")
	harness.Equal(t, "members", len(member.Members()), 1)

	stranger.Secret = member.Secret
	stranger.Start()
	member.AwaitState(stranger, "running")
}

func TestLockedDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	holder, second := harness.StartNode(t), harness.NewNode(t, "n1")
	queue := durableOn(t, holder, "orders", "body").Name
	second.DataDirectory = holder.DataDirectory
	expectRefusalToStart(t, second, regexp.QuoteMeta(holder.DataDirectory)+".*(locked|in use|another process)", "--data-dir")
	client.Open(t, holder.URL()).ExpectContents(queue, "body")
}

func TestDirectoryOfOtherFilesIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	node.DataDirectory = t.TempDir()
	harness.Check(t, os.WriteFile(filepath.Join(node.DataDirectory, "thesis.txt"), []byte("years of work"), 0o600))
	expectRefusalToStart(t, node, regexp.QuoteMeta(node.DataDirectory), "--data-dir")
	entries, err := os.ReadDir(node.DataDirectory)
	harness.Check(t, err)
	harness.Equal(t, "files", len(entries), 1)
	harness.Equal(t, "the file is intact", node.DiskHolds("years of work"), true)
}

func TestDirectoryOfAnotherClusterIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	member, stranger := harness.StartCluster(t, 1).Node("n1"), harness.NewCluster(t, 2).Node("n2")
	stranger.Secret, stranger.Join = member.Secret, nil
	stranger.Start()
	queue := durableOn(t, stranger, "orders", "body").Name
	stranger.Stop()

	stranger.Join = []string{member.ClusterAddress}
	expectRefusalToStart(t, stranger, "(another|different) cluster", "--data-dir|--join")
	harness.Equal(t, "members", len(member.Members()), 1)

	stranger.Join = nil
	stranger.Start()
	client.Open(t, stranger.URL()).ExpectContents(queue, "body")
}

func TestBadFlagsAreRefused(t *testing.T) {
	t.Parallel()
	expectRefusalToStart(t, harness.NewNode(t, "n1", "--colour"), "unknown flag: --colour", "warren serve --help")
	expectRefusalToStart(t, harness.NewNode(t, "n1", "--disk-free-limit", "plenty"), "plenty", "--disk-free-limit")
}

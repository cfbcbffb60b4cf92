// Package warrentest gives an application's tests a real broker, or a cluster, inside their own process.
//
// Each node listens on free loopback ports, keeps its data in a temporary directory, and ends with the test.
// It has the defaults of "warren serve": the user guest with the password guest, and the vhost "/".
package warrentest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
)

const (
	anyPort = "127.0.0.1:0"
	// patience bounds the wait for a node to serve.
	patience = time.Minute
)

// T is the part of testing.TB that this package uses. Nodes log their warnings and errors to it.
type T interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Logf(format string, arguments ...any)
	Errorf(format string, arguments ...any)
	Fatalf(format string, arguments ...any)
}

// Node is one broker. Its addresses and its data outlast a stop. Start, Stop and Kill belong to the test's own goroutine.
type Node struct {
	t         T
	settings  config.Node
	addresses node.Addresses
	run       *run
}

// A run is a node's life from one start to its end.
type run struct {
	end   context.CancelCauseFunc
	ready chan node.Addresses
	ended chan struct{}
}

// Start runs a broker until the test ends, and returns once it takes connections.
func Start(t T) *Node {
	t.Helper()
	n := newNode(t, "n1")
	n.Start()
	return n
}

func newNode(t T, name string) *Node {
	n := &Node{t: t, settings: config.Default()}
	n.settings.Name, n.settings.DataDirectory, n.settings.AMQP, n.settings.HTTP = name, t.TempDir(), []string{anyPort}, []string{anyPort}
	t.Cleanup(n.Kill)
	return n
}

// Name is the node's name in its cluster: n1, n2, and so on.
func (n *Node) Name() string { return n.settings.Name }

// URL is what an AMQP client dials.
func (n *Node) URL() string { return "amqp://guest:guest@" + n.addresses.AMQP + "/" }

// ManagementURL is the base of the HTTP API and the dashboard, with the login and without a last slash.
func (n *Node) ManagementURL() string { return "http://guest:guest@" + n.addresses.HTTP }

// Start starts a stopped node again, and returns once it takes connections. That needs a
// majority of its cluster; Cluster.Start brings several nodes back together.
func (n *Node) Start() {
	n.t.Helper()
	if n.launch() {
		n.awaitReady()
	}
}

// launch reports false if the node runs already.
func (n *Node) launch() bool {
	if n.run != nil {
		return false
	}
	ctx, end := context.WithCancelCause(context.Background())
	r, settings := &run{end, make(chan node.Addresses, 1), make(chan struct{})}, n.settings
	n.run = r
	log := slog.New(slog.NewTextHandler(logWriter{n.t}, &slog.HandlerOptions{Level: slog.LevelWarn})).With("warren", settings.Name)
	var once sync.Once
	go func() {
		defer close(r.ended)
		if err := node.Embed(ctx, settings, log, func(addresses node.Addresses) { once.Do(func() { r.ready <- addresses }) }); err != nil {
			n.t.Errorf("warrentest: node %s has failed: %v", settings.Name, err)
		}
	}()
	return true
}

func (n *Node) awaitReady() {
	n.t.Helper()
	select {
	case addresses := <-n.run.ready:
		if n.addresses.AMQP == "" {
			n.addresses = addresses
			n.settings.AMQP, n.settings.HTTP, n.settings.Cluster = []string{addresses.AMQP}, []string{addresses.HTTP}, addresses.Cluster
		}
	case <-n.run.ended:
		n.t.Fatalf("warrentest: node %s did not start", n.Name())
	case <-time.After(patience):
		n.t.Fatalf("warrentest: node %s does not serve after %v; it needs a majority of its cluster, so try Cluster.Start", n.Name(), patience)
	}
}

// Stop shuts the node down cleanly, as SIGTERM would: it hands its replicated queues over, and closes its clients with 320.
func (n *Node) Stop() { n.end(nil) }

// Kill ends the node at once, as a crash would: its connections drop, and other copies take over its queues.
func (n *Node) Kill() { n.end(node.ErrKilled) }

func (n *Node) end(cause error) {
	if r := n.run; r != nil {
		r.end(cause)
		<-r.ended
		n.run = nil
	}
}

type logWriter struct{ t T }

func (w logWriter) Write(line []byte) (int, error) {
	w.t.Logf("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}

// Cluster is some nodes that have joined each other.
type Cluster struct {
	// Nodes are n1, n2, and so on. Any of them serves every queue.
	Nodes []*Node
	t     T
}

// StartCluster runs that many nodes until the test ends, and returns once all take connections, and up to five of them vote.
func StartCluster(t T, size int) *Cluster {
	t.Helper()
	if size < 1 {
		t.Fatalf("warrentest: a cluster needs at least one node, not %d", size)
	}
	c, secret := &Cluster{t: t}, rand.Text()+rand.Text()
	for i := range size {
		n := newNode(t, fmt.Sprint("n", i+1))
		if n.settings.Cluster, n.settings.Secret = anyPort, secret; i > 0 {
			n.settings.Join = []string{c.Nodes[0].addresses.Cluster}
		}
		n.Start()
		n.settings.Join = nil // a member finds the others by itself
		c.Nodes = append(c.Nodes, n)
	}
	c.awaitVoters()
	return c
}

// Start starts all nodes that are stopped, and returns once they take connections.
func (c *Cluster) Start() {
	c.t.Helper()
	var launched []*Node
	for _, n := range c.Nodes {
		if n.launch() {
			launched = append(launched, n)
		}
	}
	for _, n := range launched {
		n.awaitReady()
	}
}

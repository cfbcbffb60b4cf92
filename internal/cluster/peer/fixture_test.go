package peer

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testSecret  = "the secret of the cluster under test"
	testCluster = ident.Cluster(7)
	// patience only ends a test that has failed.
	patience = 20 * time.Second
)

func security(t *testing.T, secret string) *tls.Config {
	t.Helper()
	config, err := Security(secret, "")
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// A port stays the test's own while nodes come and go on it, so no dial can reach another program.
type port struct{ *net.TCPListener }

func newPort(t *testing.T) port {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return port{listener}
}

func (p port) address() string { return p.Addr().String() }

// A tenancy is one mesh's use of a port.
type tenancy struct{ port }

func (t tenancy) Accept() (net.Conn, error) {
	conn, err := t.port.Accept()
	if err != nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (t tenancy) Close() error { return t.SetDeadline(time.Unix(1, 0)) }

// deadAddress refuses connections. It is the near end of one, which keeps others from listening there.
func deadAddress(t *testing.T) string {
	t.Helper()
	conn, err := net.Dial("tcp", newPort(t).address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// An end is a Handler that records what it is told, and holds the mesh to that interface's rules.
type end struct {
	node           *testNode
	link           Link
	peer           ident.Node
	opened, closed int
	frames         [][]byte
}

func (e *end) Opened(node ident.Node, link Link) {
	if e.link != nil {
		e.node.t.Error("a link opened before the last had closed")
	}
	e.link, e.peer = link, node
	e.opened++
	e.node.signal()
}

func (e *end) Received(from ident.Node, frame []byte) error {
	if e.link == nil || from != e.peer {
		e.node.t.Errorf("a frame from node %d, which has no open link", from)
	}
	if string(frame) == "bad" {
		return errors.New("the frame is bad")
	}
	e.frames = append(e.frames, bytes.Clone(frame))
	e.node.signal()
	return nil
}

func (e *end) Closed(node ident.Node) {
	if e.link == nil || node != e.peer {
		e.node.t.Errorf("node %d has no link to close", node)
	}
	e.link = nil
	e.closed++
	e.node.signal()
}

// A testNode is a real mesh with at most one peer. What it records belongs to its loop.
type testNode struct {
	t       *testing.T
	id      ident.Node
	port    port
	loop    *loop.Real
	mesh    *Mesh
	changed chan struct{}
	stop    func()

	out, in  [ServiceCount]end
	refused  []ident.Node
	expelled bool
	log      strings.Builder
}

// startNode leaves the node outside any cluster.
func startNode(t *testing.T, id ident.Node, p port, secret string) *testNode {
	t.Helper()
	if err := p.SetDeadline(time.Time{}); err != nil {
		t.Fatal(err)
	}
	n := &testNode{t: t, id: id, port: p, loop: loop.NewReal(), changed: make(chan struct{}, 1)}
	n.mesh = NewMesh(n.loop, tenancy{p}, Options{Node: id, Address: p.address(), Security: security(t, secret), Log: slog.New(slog.NewTextHandler(n, nil))})
	n.stop = sync.OnceFunc(func() {
		n.loop.Stop()
		n.mesh.Close()
	})
	t.Cleanup(n.stop)
	return n
}

func (n *testNode) enter(cluster ident.Cluster) *testNode {
	handlers := Handlers{Refused: func(node ident.Node) {
		n.refused = append(n.refused, node)
		n.signal()
	}}
	for service := range ServiceCount {
		n.out[service].node, n.in[service].node = n, n
		handlers.Outbound[service], handlers.Inbound[service] = &n.out[service], &n.in[service]
	}
	n.loop.Do(func() {
		n.mesh.Enter(Membership{
			Cluster: cluster, Handlers: handlers,
			Admit: func(applicant Applicant, answer func(Decision, string)) {
				n.loop.After(0, func() { answer(Later, applicant.Name+" must wait") }) // in a later iteration, as after a proposal
			},
			Expelled: func() {
				n.expelled = true
				n.signal()
			},
		})
	})
	return n
}

func startMember(t *testing.T, id ident.Node, p port) *testNode {
	t.Helper()
	return startNode(t, id, p, testSecret).enter(testCluster)
}

// linkedPair tells only a of b, which learns the way back from the greeting.
func linkedPair(t *testing.T) (a, b *testNode) {
	t.Helper()
	first, second := newPort(t), newPort(t)
	a, b = startMember(t, 1, first), startMember(t, 2, second)
	a.dial(b.id, b.port.address())
	a.awaitLinks(b.id)
	b.awaitLinks(a.id)
	return a, b
}

// Write takes the mesh's log, which is written on the loop.
func (n *testNode) Write(line []byte) (int, error) {
	defer n.signal()
	return n.log.Write(line)
}

func (n *testNode) dial(node ident.Node, address string) {
	n.loop.Do(func() { n.mesh.SetAddress(node, address) })
}

func (n *testNode) signal() {
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

func (n *testNode) holds(condition func() bool) (holds bool) {
	n.loop.Do(func() { holds = condition() })
	return holds
}

func (n *testNode) await(what string, condition func() bool) {
	n.t.Helper()
	for deadline := time.After(patience); !n.holds(condition); {
		select {
		case <-n.changed:
		case <-deadline:
			n.t.Fatalf("node %d waited in vain for %s", n.id, what)
		}
	}
}

func (n *testNode) everyEnd(condition func(end) bool) func() bool {
	return func() bool {
		return !slices.ContainsFunc(slices.Concat(n.out[:], n.in[:]), func(e end) bool { return !condition(e) })
	}
}

func (n *testNode) awaitLinks(peer ident.Node) {
	n.t.Helper()
	n.await("all its links", n.everyEnd(func(e end) bool { return e.link != nil && e.peer == peer }))
}

func (n *testNode) expectNoLinkEver() {
	n.t.Helper()
	if !n.holds(n.everyEnd(func(e end) bool { return e.opened == 0 })) {
		n.t.Errorf("node %d has had a link", n.id)
	}
}

func (e *end) send(frames ...string) {
	e.node.loop.Do(func() {
		for _, frame := range frames {
			e.link.Send([]byte(frame), nil)
		}
	})
}

func (e *end) expectFrames(want ...string) {
	e.node.t.Helper()
	e.node.await("frames", func() bool { return len(e.frames) >= len(want) })
	if !e.node.holds(func() bool {
		return slices.EqualFunc(e.frames, want, func(a []byte, b string) bool { return string(a) == b })
	}) {
		e.node.t.Errorf("node %d got other frames than %.20q", e.node.id, want[:min(len(want), 5)])
	}
}

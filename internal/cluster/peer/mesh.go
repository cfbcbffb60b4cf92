package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/socket"
)

const (
	firstRedial = 5 * time.Millisecond
	lastRedial  = 500 * time.Millisecond
)

// Options configure a Mesh.
type Options struct {
	Node ident.Node
	// Address is where others reach this node.
	Address  string
	Security *tls.Config
	Log      *slog.Logger
}

// Membership is what a node can do once it belongs to a cluster. The functions are called on the loop.
type Membership struct {
	Cluster  ident.Cluster
	Handlers Handlers
	// Admit decides on an applicant, and answers once, on the loop.
	Admit func(applicant Applicant, answer func(Decision, string))
	// Expelled says that another node has replaced this one.
	Expelled func()
	// Former is empty unless the cluster may have moved. Moved is told when that changes.
	Former Former
	Moved  func(Former)
	// Seeds lists where to look for members after a move. It alone is called off the loop.
	Seeds func(context.Context) []string
}

// Mesh is the Network of real connections. Its state belongs to the loop.
type Mesh struct {
	options    Options
	loop       *loop.Real
	ctx        context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup
	membership Membership
	peers      map[ident.Node]*peer
	lobby      lobby
}

type peer struct {
	// announced is the address in the node's last hello. It is fresher than listed.
	listed, announced string
	expelled          bool
	complaint         string
	outbound, inbound [ServiceCount]*connection
	wake              [ServiceCount]chan struct{}
}

// NewMesh answers on a listener, which it owns. Until Enter, it tells callers that it is in no cluster.
func NewMesh(l *loop.Real, listener net.Listener, options Options) *Mesh {
	m := &Mesh{options: options, loop: l, peers: map[ident.Node]*peer{}}
	m.ctx, m.stop = context.WithCancel(context.Background())
	context.AfterFunc(m.ctx, func() { _ = listener.Close() })
	m.running.Go(func() {
		socket.Accept(listener, options.Log, func(conn net.Conn) {
			conn = socket.Carry(conn)
			m.lobby.enter(conn)
			m.running.Go(func() { m.accept(tls.Server(conn, options.Security)) })
		})
	})
	return m
}

// Enter makes the mesh serve a cluster. It belongs on the loop, before any SetAddress.
func (m *Mesh) Enter(membership Membership) {
	if m.membership = membership; len(membership.Former) > 0 {
		m.running.Go(m.search)
	}
}

// Close ends every link and waits for the goroutines. It belongs outside the loop.
func (m *Mesh) Close() {
	m.stop()
	m.running.Wait()
}

// SetAddress implements Network.
func (m *Mesh) SetAddress(node ident.Node, address string) {
	if p := m.peer(node); p.listed != address {
		p.listed = address
		p.redial()
	}
}

// Expel implements Network.
func (m *Mesh) Expel(node ident.Node) {
	p := m.peer(node)
	p.expelled = true
	for _, c := range append(p.outbound[:], p.inbound[:]...) {
		if c != nil {
			c.own.Close()
		}
	}
}

func (m *Mesh) peer(node ident.Node) *peer {
	p := m.peers[node]
	if p == nil {
		p = &peer{}
		m.peers[node] = p
		for service := range ServiceCount {
			p.wake[service] = make(chan struct{}, 1)
			m.running.Go(func() { m.keepLinked(node, p, service) })
		}
	}
	return p
}

func (p *peer) redial() {
	for _, wake := range p.wake {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

// keepLinked dials again as soon as a link ends: a refusal is the quickest news of a crash.
func (m *Mesh) keepLinked(node ident.Node, p *peer, service Service) {
	for pause := firstRedial; ; pause = min(2*pause, lastRedial) {
		greeting := hello{From: m.options.Node, To: node, Address: m.options.Address, Service: service}
		var address string
		var expelled bool
		m.loop.DoUrgently(func() {
			greeting.Cluster, greeting.Former, expelled, address = m.membership.Cluster, m.membership.Former, p.expelled, m.addressOf(node, p)
		})
		if expelled {
			return
		}
		if start := time.Now(); address != "" && m.link(p, address, greeting) && time.Since(start) > firstRedial {
			pause = firstRedial / 2
			continue
		}
		select {
		case <-time.After(pause):
		case <-p.wake[service]:
		case <-m.ctx.Done():
			return
		}
	}
}

// link dials once, and serves the link for as long as it lasts.
func (m *Mesh) link(p *peer, address string, greeting hello) bool {
	conn, welcome, err := dial(m.ctx, m.options.Security, address, greeting)
	if err == nil {
		defer m.closeAtStop(conn.(*tls.Conn))()
	}
	var c *connection
	m.loop.DoUrgently(func() {
		if err != nil || welcome.Decision != Accepted {
			m.failed(p, address, greeting, welcome, err)
		} else if !p.expelled {
			c = m.newConnection(conn, greeting.To, greeting.Service, m.membership.Handlers.Outbound[greeting.Service])
			p.outbound[greeting.Service], p.complaint = c, ""
			c.handler.Opened(c.node, c.own)
		}
	})
	if c != nil {
		c.read()
	}
	return c != nil
}

// closeAtStop closes a connection when the mesh stops, or the returned function is called.
func (m *Mesh) closeAtStop(conn *tls.Conn) func() {
	cancel := context.AfterFunc(m.ctx, func() { _ = conn.NetConn().Close() })
	return func() {
		cancel()
		_ = conn.NetConn().Close()
	}
}

func (m *Mesh) failed(p *peer, address string, greeting hello, welcome Welcome, err error) {
	if greeting.Service != Control || p.expelled {
		return
	}
	stranger := err == nil && welcome.Node != greeting.To
	complaint := ""
	switch {
	case stranger, errors.Is(err, syscall.ECONNREFUSED):
		m.membership.Handlers.Refused(greeting.To)
	case errors.Is(err, ErrWrongSecret):
		complaint = "the cluster secrets differ; give every node the same WARREN_CLUSTER_SECRET"
	case welcome.Decision == Expelled:
		m.membership.Expelled()
	case welcome.Decision == Refused:
		complaint = welcome.Reason
	}
	if complaint != "" && complaint != p.complaint {
		p.complaint = complaint
		m.options.Log.Error("cannot link to a node", "address", address, "error", complaint)
	}
}

func (m *Mesh) accept(conn *tls.Conn) {
	defer m.closeAtStop(conn)()
	var greeting hello
	err := errors.Join(conn.SetDeadline(time.Now().Add(helloTimeout)), conn.Handshake())
	if m.lobby.leave(conn.NetConn()); err != nil || readJSON(conn, &greeting) != nil {
		return // the dialer reports it, and a stranger is not worth a log line
	}
	unreachable := m.callBack(greeting.Join)
	answers := make(chan Welcome, 1)
	var c *connection
	m.loop.DoUrgently(func() {
		welcome := Welcome{Version: min(greeting.MaxVersion, maxVersion), Cluster: m.membership.Cluster, Node: m.options.Node, Address: m.options.Address}
		if greeting.From == 0 && greeting.Join == nil {
			welcome.Linked = m.linked()
		}
		m.decide(&greeting, unreachable, func(decision Decision, reason string) {
			if welcome.Decision, welcome.Reason = decision, reason; decision == Accepted && greeting.Join == nil {
				c = m.openInbound(conn, &greeting, &welcome)
			} else {
				answers <- welcome
			}
		})
	})
	if c != nil {
		c.read()
		return
	}
	select {
	case welcome := <-answers:
		_ = writeJSON(conn, &welcome) // the dialer will ask again
	case <-m.ctx.Done():
	}
}

// callBack checks an applicant's address. A member that nobody can reach would only be lost.
func (m *Mesh) callBack(applicant *Applicant) error {
	if applicant == nil {
		return nil
	}
	welcome, err := Ask(m.ctx, m.options.Security, applicant.Address, nil)
	if err == nil && welcome.Node != applicant.Node {
		return errors.New("another node answers there")
	}
	return err
}

func (m *Mesh) decide(greeting *hello, unreachable error, answer func(Decision, string)) {
	switch known := m.peers[greeting.From]; {
	case greeting.MinVersion > maxVersion || greeting.MaxVersion < minVersion || greeting.Service >= ServiceCount:
		answer(Refused, fmt.Sprintf("the nodes speak protocol versions %d to %d and %d to %d; upgrade the older one",
			minVersion, maxVersion, greeting.MinVersion, greeting.MaxVersion))
	case m.membership.Cluster == 0:
		answer(NoCluster, "")
	case unreachable != nil:
		answer(Later, fmt.Sprintf("the cluster cannot reach this node at %s (%v); check --advertise and the firewall", greeting.Join.Address, unreachable))
	case greeting.Join != nil:
		m.membership.Admit(*greeting.Join, answer)
	case greeting.Cluster != m.membership.Cluster || greeting.To != m.options.Node:
		answer(Refused, "another node or cluster is at this address")
	case known != nil && known.expelled:
		answer(Expelled, "")
	case known != nil && known.announced != greeting.Address && known.inbound[Control].open() && known.outbound[Control].open():
		answer(Refused, "this node is already running at "+known.announced+", so one of the two data directories is a copy")
	default:
		answer(Accepted, "")
	}
}

func (m *Mesh) openInbound(conn *tls.Conn, greeting *hello, welcome *Welcome) *connection {
	_ = conn.SetDeadline(time.Time{}) // a closed connection fails the read too
	p := m.peer(greeting.From)
	p.announced = greeting.Address
	p.redial()
	if old := p.inbound[greeting.Service]; old != nil {
		old.end()
	}
	c := m.newConnection(conn, greeting.From, greeting.Service, m.membership.Handlers.Inbound[greeting.Service])
	p.inbound[greeting.Service] = c
	c.own.Send(encodeJSON(welcome), nil)
	c.awaiting = false // the dialer reads it ahead of the link, and does not answer
	m.reviewFormer(greeting)
	c.handler.Opened(c.node, c.own)
	return c
}

package broker

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Logins say how clients prove who they are.
type Logins struct {
	Mechanisms  []string
	Certificate auth.CertificateLogin
	// Anonymous has the user and the password that the mechanism of that name stands for.
	Anonymous auth.Login
	Checker   *auth.Checker
	// Check has the Checker decide off the loop, since a first hash or a refusal is slow. It calls done on the main loop.
	Check func(login auth.Login, done func(error)) (cancel func())
}

// ErrLogin is a login that is wrong. The client is not told how, and the log is.
var ErrLogin = errors.New("the login was refused")

// Certificate is the client's, if it has been verified.
func (p Peer) Certificate() *x509.Certificate {
	if p.TLS == nil || len(p.TLS.VerifiedChains) == 0 {
		return nil
	}
	return p.TLS.PeerCertificates[0]
}

// Offered lists the ways of SASL in which a peer may log in.
func (l *Logins) Offered(peer Peer) []string {
	return slices.DeleteFunc(slices.Clone(l.Mechanisms), func(name string) bool { return name == auth.External && peer.Certificate() == nil })
}

// LogIn takes a SASL response. Done may be called at once, and is not called if the client ends first.
func (c *Client) LogIn(mechanism, response string, done func(error)) {
	logins, peer := &c.shard.Logins, c.transport.Peer()
	c.meters = c.shard.meters.of(peer.Protocol)
	from, _ := netip.ParseAddrPort(peer.Remote) // the zero address is no loopback
	attempt := loginAttempt{client: c, login: logins.Anonymous, done: done}
	attempt.login.From = from.Addr()
	var err error
	switch offered := logins.Offered(peer); {
	case !slices.Contains(offered, mechanism):
		err = fmt.Errorf("unknown authentication mechanism '%s'; use one of %s", mechanism, strings.Join(offered, " "))
	case mechanism == auth.External:
		attempt.byCertificate(peer.Certificate())
		return
	case mechanism != auth.Anonymous:
		attempt.login.User, attempt.login.Password, err = auth.Credentials(mechanism, response)
	}
	if err != nil {
		done(refusal.Errorf(refusal.Forbidden, "%v", err))
		return
	}
	attempt.byPassword()
}

type loginAttempt struct {
	client *Client
	login  auth.Login
	done   func(error)
}

func (a loginAttempt) byCertificate(certificate *x509.Certificate) {
	b := a.client.shard
	name, err := b.Logins.Certificate.User(certificate)
	switch user := b.Catalog.User(name); {
	case err != nil:
		a.refuse("", err)
	case user == nil:
		a.refuse("", fmt.Errorf("the certificate names '%s', who is no user", name))
	case !b.Logins.Checker.Reachable(name, a.login.From):
		a.refuse(name, auth.ErrRemote)
	default:
		a.admit(user)
	}
}

func (a loginAttempt) byPassword() {
	c, b, login := a.client, a.client.shard, a.login
	if user := b.Catalog.User(login.User); user != nil {
		if login.Stored = user.Password; b.Logins.Checker.Admits(login) {
			a.admit(user)
			return
		}
	}
	c.cancelLogin = b.Logins.Check(login, func(err error) {
		switch user := b.Catalog.User(login.User); {
		case c.state != clientNew:
		case err != nil:
			a.refuse(login.User, err)
		case user == nil || !bytes.Equal(user.Password.Hash, login.Stored.Hash):
			a.byPassword()
		default:
			a.admit(user)
		}
	})
}

// refuse logs a name only if it is a user's, since people type passwords there.
func (a loginAttempt) refuse(name string, cause error) {
	b, reason := a.client.shard, "login refused"
	if b.Catalog.User(name) != nil {
		reason += fmt.Sprintf(" for user '%s'", name)
	}
	a.client.meters.refusedLogins++
	a.client.Warn(reason + ": " + cause.Error())
	a.done(ErrLogin)
}

func (a loginAttempt) admit(user *catalog.User) {
	c := a.client
	c.meters.logins++
	c.rights.user, c.state, c.cancelLogin = user, clientLoggedIn, nil
	a.done(nil)
}

// Open has a client that has logged in enter a vhost. Done is called as by LogIn.
// The user's place is taken first. Otherwise a user who is at their own limit could hold others' places in the vhost for a moment.
func (c *Client) Open(vhost string, done func(error)) {
	b, user := c.shard, c.rights.user.Name
	if err := c.checkVhost(vhost); err != nil {
		done(err)
		return
	}
	for _, quota := range []catalog.Quota{userConnections(user), vhostConnections(vhost)}[len(c.places):] {
		if b.quotas.take(quota) {
			c.places = append(c.places, quota)
			continue
		}
		b.quotas.await(b.loop, quota, func() bool { return c.state == clientLoggedIn }, func(why error) {
			switch limit, _ := b.Catalog.Bound(quota); {
			case why == nil:
				c.places = append(c.places, quota)
				c.Open(vhost, done)
			case quota.User == "":
				done(refusal.Errorf(refusal.NotAllowed, "access to vhost '%s' refused for user '%s': connection limit (%d) %v", vhost, user, limit, why))
			default:
				done(refusal.Errorf(refusal.NotAllowed, "connection refused for user '%s': user connection limit (%d) %v", user, limit, why))
			}
		})
		return
	}
	if b.full(b.open.Add(1) - 1) { // another shard has been quicker
		b.open.Add(-1)
		done(b.errFull())
		return
	}
	c.enter(vhost)
	done(nil)
}

// ErrNotServing means that the node has no boot, or is stopping.
var ErrNotServing = errors.New("the node is starting, joining a cluster or stopping")

// ConnectInternally returns an open client for a user who has logged in elsewhere. A trusted one needs no permissions.
func (b *Shard) ConnectInternally(transport Transport, access catalog.Access, trusted bool) (*Client, error) {
	user := b.Catalog.User(access.User)
	if user == nil || !b.Serving() {
		return nil, ErrNotServing
	}
	c := b.Connect(transport)
	c.internal, c.rights.user, c.rights.trusted, c.meters = true, user, trusted, b.meters.of(AMQP091)
	if err := c.checkVhost(access.Vhost); err != nil {
		c.Release()
		return nil, err
	}
	c.enter(access.Vhost)
	return c, nil
}

func (c *Client) checkVhost(name string) error {
	b, user := c.shard, c.rights.user.Name
	switch vhost := b.Catalog.Vhost(name); {
	case !c.internal && b.Draining():
		return errDrained
	case !c.internal && b.full(b.open.Load()):
		return b.errFull()
	case vhost == nil:
		return refusal.Errorf(refusal.NotAllowed, "vhost %s not found", name)
	case vhost.Permission(user) == nil && !c.rights.trusted:
		return refusal.Errorf(refusal.NotAllowed, "access to vhost '%s' refused for user '%s'", name, user)
	default:
		return nil
	}
}

func (b *Broker) full(open int64) bool {
	return b.MaxConnections >= 0 && open >= int64(b.MaxConnections)
}

func (b *Broker) errFull() error {
	return refusal.Errorf(refusal.NotAllowed, "connection refused: node connection limit (%d) is reached", b.MaxConnections)
}

func (c *Client) enter(vhost string) {
	c.rights.enter(c.shard.Catalog.Vhost(vhost))
	c.state = clientOpen
	c.churn(&c.shard.meters.churn.connectionsOpened)
}

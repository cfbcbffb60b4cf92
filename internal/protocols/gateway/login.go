package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// loginPatience replaces the handshake time-out while a password waits its turn, which is not the client's fault.
const loginPatience = 2 * time.Minute

// certificate is the client's, if it has been verified.
func (c *connection) certificate() *x509.Certificate {
	if c.tls == nil || len(c.tls.VerifiedChains) == 0 {
		return nil
	}
	return c.tls.PeerCertificates[0]
}

func stateOf(conn net.Conn) *tls.ConnectionState {
	if secure, ok := conn.(*tls.Conn); ok {
		return new(secure.ConnectionState())
	}
	return nil
}

func (c *connection) mechanisms() []string {
	return slices.DeleteFunc(slices.Clone(c.gateway.Mechanisms), func(name string) bool { return name == auth.External && c.certificate() == nil })
}

func (c *connection) logIn(m *codec.ConnectionStartOk) *codec.Error {
	if c.properties, c.mechanism = m.ClientProperties, m.Mechanism; !slices.Contains(c.mechanisms(), m.Mechanism) {
		return codec.Errorf(codec.AccessRefused, "unknown authentication mechanism '%s'; use one of %s", m.Mechanism, strings.Join(c.mechanisms(), " "))
	}
	from, _ := netip.ParseAddrPort(c.conn.RemoteAddr().String()) // the zero address is no loopback
	if m.Mechanism == auth.External {
		c.logInByCertificate(from.Addr())
		return nil
	}
	if login := c.gateway.Anonymous; m.Mechanism == auth.Anonymous {
		login.From = from.Addr()
		c.logInByPassword(login)
		return nil
	}
	name, password, err := auth.Credentials(m.Mechanism, m.Response)
	if err != nil {
		return codec.Errorf(codec.AccessRefused, "%v", err)
	}
	c.logInByPassword(auth.Login{User: name, Password: password, From: from.Addr()})
	return nil
}

func (c *connection) logInByCertificate(from netip.Addr) {
	name, err := c.gateway.CertificateLogin.User(c.certificate())
	switch user := c.gateway.Catalog.User(name); {
	case err != nil:
		c.refuseLogin("", err)
	case user == nil:
		c.refuseLogin("", fmt.Errorf("the certificate names '%s', who is no user", name))
	case !c.gateway.Checker.Reachable(name, from):
		c.refuseLogin(name, auth.ErrRemote)
	default:
		c.admit(user)
	}
}

// logInByPassword leaves the loop for whatever is slow: a first hash, or a refusal.
func (c *connection) logInByPassword(login auth.Login) {
	g := c.gateway
	if user := g.Catalog.User(login.User); user != nil {
		if login.Stored = user.Password; g.Checker.Admits(login) {
			c.admit(user)
			return
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.cancelLogin = cancel
	c.deadline.Reset(loginPatience)
	resume := c.pause()
	go func() {
		defer cancel()
		err := g.Checker.Check(ctx, login)
		g.loop.Do(func() {
			switch user := g.Catalog.User(login.User); {
			case !resume():
			case err != nil:
				c.refuseLogin(login.User, err)
			case user == nil || !bytes.Equal(user.Password.Hash, login.Stored.Hash):
				c.logInByPassword(auth.Login{User: login.User, Password: login.Password, From: login.From})
			default:
				c.deadline.Reset(g.HandshakeTimeout)
				c.admit(user)
			}
		})
	}()
}

// refuseLogin logs a name only if it is a user's, since people type passwords there.
func (c *connection) refuseLogin(name string, cause error) {
	reason := "login refused"
	if c.gateway.Catalog.User(name) != nil {
		reason += fmt.Sprintf(" for user '%s'", name)
	}
	c.gateway.counts.RefusedLogins++
	if c.warn(reason + ": " + cause.Error()); c.can(failureClose) {
		c.refuse(codec.Errorf(codec.AccessRefused, "Login was refused using authentication mechanism %s. For details see the broker logfile.", c.mechanism), 0)
	} else {
		c.close()
	}
}

func (c *connection) admit(user *catalog.User) {
	g := c.gateway
	g.counts.Logins++
	c.user, c.account, c.state = user.Name, user, awaitingTuneOk
	c.send(0, &codec.ConnectionTune{ChannelMax: uint16(g.ChannelMax), FrameMax: uint32(g.FrameMax), Heartbeat: uint16(g.Heartbeat)})
}

// pause holds the handshake's next frames back. The returned function ends that, and reports whether the handshake is still where it was.
func (c *connection) pause() (resume func() bool) {
	state := c.state
	c.paused = true
	return func() bool {
		c.paused, c.ahead = false, false
		c.gateway.loop.Later(c.unstall)
		return c.state == state
	}
}

// openVhost takes the user's place first. Otherwise a user who is at their own limit could hold others' places in the vhost for a moment.
func (c *connection) openVhost(name string) *codec.Error {
	if err := c.checkVhost(name); err != nil {
		return err
	}
	for _, quota := range []catalog.Quota{userConnections(c.user), vhostConnections(name)}[len(c.places):] {
		if !c.gateway.quotas.take(quota) {
			c.awaitPlace(quota, name)
			return nil
		}
		c.places = append(c.places, quota)
	}
	c.enter(name)
	return nil
}

func (c *connection) awaitPlace(quota catalog.Quota, vhost string) {
	resume := c.pause()
	c.gateway.quotas.await(quota, func() bool { return c.state == awaitingOpen }, func(refusal error) {
		resume()
		var err *codec.Error
		switch limit, _ := c.gateway.Catalog.Bound(quota); {
		case refusal == nil:
			c.places = append(c.places, quota)
			err = c.openVhost(vhost)
		case quota.User == "":
			err = codec.Errorf(codec.NotAllowed, "access to vhost '%s' refused for user '%s': connection limit (%d) %v", vhost, c.user, limit, refusal)
		default:
			err = codec.Errorf(codec.NotAllowed, "connection refused for user '%s': user connection limit (%d) %v", c.user, limit, refusal)
		}
		if err != nil {
			c.fail(err, codec.ConnectionOpenID)
		}
	})
}

func (c *connection) leavePlaces() {
	for _, quota := range c.places {
		c.gateway.quotas.release(quota)
	}
	c.places = nil
}

func (c *connection) checkVhost(name string) *codec.Error {
	switch vhost := c.gateway.Catalog.Vhost(name); {
	case c.gateway.Draining() && !c.direct:
		return drained()
	case !c.direct && c.gateway.full():
		return codec.Errorf(codec.NotAllowed, "connection refused: node connection limit (%d) is reached", c.gateway.MaxConnections)
	case vhost == nil:
		return codec.Errorf(codec.NotAllowed, "vhost %s not found", name)
	case vhost.Permission(c.user) == nil && !c.trusted:
		return codec.Errorf(codec.NotAllowed, "access to vhost '%s' refused for user '%s'", name, c.user)
	default:
		return nil
	}
}

// full reports whether the node has all the connections that it may have.
func (g *Gateway) full() bool {
	now := g.loop.Now()
	return g.MaxConnections >= 0 && g.churn.connectionsOpened.Read(now).Total-g.churn.connectionsClosed.Read(now).Total >= int64(g.MaxConnections)
}

func (c *connection) enter(name string) {
	vhost := c.gateway.Catalog.Vhost(name)
	c.vhost, c.vhostCreated, c.state = vhost.Name, vhost.Created, running
	c.refreshAccess()
	c.deadline.Stop()
	c.churn(&c.gateway.churn.connectionsOpened)
	c.send(0, &codec.ConnectionOpenOk{})
}

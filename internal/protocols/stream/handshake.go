package stream

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net"
	"runtime"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
)

const (
	// handshakeFrameMax holds until the connection is open.
	handshakeFrameMax = 8 << 10
	// loginPatience replaces the handshake time-out while a password waits to be checked, which is not the client's fault.
	loginPatience = 2 * time.Minute
)

// A handshake takes a connection from its first bytes to the response to Open.
type handshake struct{ c *connection }

func (h handshake) receive(f *wire.Frame) {
	switch c := h.c; {
	case f.Key == wire.PeerProperties && c.state == awaitingProperties:
		h.greet(f)
	case f.Key == wire.SaslHandshake && c.state == awaitingLogin:
		c.send(response(f.Key, f.Long(), wire.OK).Texts(c.shard.broker.Logins.Offered(c.Peer())))
	case f.Key == wire.SaslAuthenticate && c.state == awaitingLogin:
		h.logIn(f)
	case f.Key&^wire.Response == wire.Tune && c.state == awaitingTune:
		h.tune(f)
	case f.Key == wire.Open && c.state == awaitingOpen:
		h.openVhost(f)
	default:
		c.fail(wire.UnknownFrame, "command %d comes out of turn in the handshake", f.Key)
	}
}

func (h handshake) greet(f *wire.Frame) {
	c, correlation, properties := h.c, f.Long(), f.Map()
	if !c.whole(f) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if len(key) <= math.MaxUint8 {
			c.properties = c.properties.With(key, field.String(properties[key]))
		}
	}
	c.state = awaitingLogin
	c.send(response(f.Key, correlation, wire.OK).Map(
		"cluster_name", c.shard.broker.Catalog.ClusterName(), "copyright", "The Warren authors",
		"information", "Warren "+version.Warren+", a broker for RabbitMQ's clients",
		"platform", runtime.Version(), "product", version.Product, "version", version.RabbitMQ,
	))
}

func (h handshake) logIn(f *wire.Frame) {
	c, s := h.c, h.c.shard
	correlation, mechanism, secret := f.Long(), f.Text(), f.Bytes()
	if !c.whole(f) {
		return
	}
	c.mechanism = mechanism
	c.deadline.Reset(loginPatience)
	c.client.LogIn(mechanism, string(secret), c.wait(func(err error) {
		if err == nil {
			c.state = awaitingTune
			c.deadline.Reset(s.HandshakeTimeout)
			c.send(response(wire.SaslAuthenticate, correlation, wire.OK))
			c.send(begin(wire.Tune).Long(uint32(s.FrameMax)).Long(uint32(s.Heartbeat)))
			return
		}
		code := wire.LoginRefused
		if !errors.Is(err, broker.ErrLogin) {
			if code = wire.SaslError; !slices.Contains(s.broker.Logins.Offered(c.Peer()), mechanism) {
				code = wire.UnknownMechanism
			}
			c.client.Warn(err.Error())
		}
		c.send(response(wire.SaslAuthenticate, correlation, code))
		c.close()
	}))
}

// tune reads a size of 0 as the client having no limit of its own.
func (h handshake) tune(f *wire.Frame) {
	c, frameMax, heartbeat := h.c, int(f.Long()), f.Long()
	if !c.whole(f) {
		return
	}
	c.state, c.tunedFrameMax, c.heartbeat = awaitingOpen, min(cmp.Or(frameMax, math.MaxInt), c.shard.FrameMax), time.Duration(heartbeat)*time.Second
	if heartbeat != 0 {
		c.heartbeatTimer = c.shard.loop.After(c.heartbeat/2, c.beat)
	}
}

func (h handshake) openVhost(f *wire.Frame) {
	c, correlation, vhost := h.c, f.Long(), f.Text()
	if !c.whole(f) {
		return
	}
	c.client.Open(vhost, c.wait(func(err error) {
		if err != nil {
			c.client.Warn(err.Error())
			c.send(response(wire.Open, correlation, wire.VhostRefused).Map())
			c.close()
			return
		}
		c.state, c.frameMax, c.session = running, c.tunedFrameMax, c.client.OpenSole(endpoint{c})
		c.deadline.Stop()
		c.client.WatchStreams(c.reviewStreams, c.publishers.statuses)
		host, port, _ := net.SplitHostPort(c.client.StreamAddress()) // the node has made it of those
		c.send(response(wire.Open, correlation, wire.OK).Map("advertised_host", host, "advertised_port", port))
	}))
}

package stream

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/stream/wire"
)

// handshakeFrameMax holds until the connection is open.
const handshakeFrameMax = 8 << 10

var heartbeatFrame = begin(wire.Heartbeat).End()

// A handshake takes a connection from its first bytes to the response to Open.
type handshake struct{ c *connection }

func (h handshake) receive(f *wire.Frame) {
	switch c := h.c; {
	case f.Key == wire.PeerProperties && c.state == awaitingProperties:
		h.greet(f)
	case f.Key == wire.SaslHandshake && c.state == awaitingLogin:
		c.send(response(f.Key, f.Long(), wire.OK).Texts(c.Mechanisms()))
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
	c.send(response(f.Key, correlation, wire.OK).Map(c.ServerProperties()...))
}

func (h handshake) logIn(f *wire.Frame) {
	c, s := h.c, h.c.shard
	correlation, mechanism, secret := f.Long(), f.Text(), f.Bytes()
	if !c.whole(f) {
		return
	}
	c.LogIn(mechanism, string(secret), func(err error) {
		if err == nil {
			c.state = awaitingTune
			c.send(response(wire.SaslAuthenticate, correlation, wire.OK))
			c.send(begin(wire.Tune).Long(uint32(s.FrameMax)).Long(uint32(s.Heartbeat)))
			return
		}
		code := wire.LoginRefused
		if !errors.Is(err, broker.ErrLogin) {
			if code = wire.SaslError; !slices.Contains(c.Mechanisms(), mechanism) {
				code = wire.UnknownMechanism
			}
			c.Client.Warn(err.Error())
		}
		c.send(response(wire.SaslAuthenticate, correlation, code))
		c.Close()
	})
}

// tune reads a size of 0 as the client having no limit of its own.
func (h handshake) tune(f *wire.Frame) {
	c, frameMax, heartbeat := h.c, int(f.Long()), f.Long()
	if !c.whole(f) {
		return
	}
	c.state, c.tunedFrameMax, c.heartbeat = awaitingOpen, min(cmp.Or(frameMax, math.MaxInt), c.shard.FrameMax), int(heartbeat)
	c.BeatAsAgreed(time.Duration(heartbeat)*time.Second, heartbeatFrame)
}

func (h handshake) openVhost(f *wire.Frame) {
	c, correlation, vhost := h.c, f.Long(), f.Text()
	if !c.whole(f) {
		return
	}
	c.Open(vhost, func(err error) {
		if err != nil {
			c.Client.Warn(err.Error())
			c.send(response(wire.Open, correlation, wire.VhostRefused).Map())
			c.Close()
			return
		}
		c.state, c.frameMax, c.session = running, c.tunedFrameMax, c.Client.OpenSole(endpoint{c})
		c.Client.WatchStreams(c.reviewStreams, c.publishers.statuses)
		host, port, _ := net.SplitHostPort(c.Client.StreamAddress()) // the node has made it of those
		c.send(response(wire.Open, correlation, wire.OK).Map("advertised_host", host, "advertised_port", port))
	})
}

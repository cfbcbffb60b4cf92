package amqp091

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// The capabilities that a client may announce, and that change what it is sent.
const (
	cancelNotify = "consumer_cancel_notify"
	blockNotify  = "connection.blocked"
	failureClose = "authentication_failure_close"
)

// terms are what the handshake has agreed on.
type terms struct {
	properties                                   field.Table
	heartbeat, frameMax, channelMax              int
	takesCancel, takesBlocked, takesLoginFailure bool
}

// A handshake takes a connection from its first bytes to connection.open-ok.
type handshake struct{ c *connection }

var heartbeatFrame = codec.AppendHeartbeat(nil)

func (h handshake) greet() {
	h.c.send(0, &codec.ConnectionStart{VersionMinor: 9, ServerProperties: h.serverProperties(), Mechanisms: strings.Join(h.c.Mechanisms(), " "), Locales: "en_US"})
}

func (h handshake) serverProperties() field.Table {
	var capabilities field.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", cancelNotify, blockNotify,
		"consumer_priorities", failureClose, "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.With(name, field.Bool(true))
	}
	properties := field.Table{}.With("capabilities", field.Nested(capabilities))
	for pair := range slices.Chunk(h.c.ServerProperties(), 2) {
		properties = properties.With(pair[0], field.String(pair[1]))
	}
	return properties
}

func (h handshake) receive(method codec.Method) *codec.Error {
	switch m := method.(type) {
	case *codec.ConnectionStartOk:
		if h.c.state == awaitingStartOk {
			h.logIn(m)
			return nil
		}
	case *codec.ConnectionTuneOk:
		if h.c.state == awaitingTuneOk {
			return h.tune(m)
		}
	case *codec.ConnectionOpen:
		if h.c.state == awaitingOpen {
			h.openVhost(m.VirtualHost)
			return nil
		}
	}
	return codec.Errorf(codec.CommandInvalid, "unexpected method %v in the handshake", method.ID())
}

func (h handshake) logIn(m *codec.ConnectionStartOk) {
	c, s := h.c, h.c.shard
	capabilities, _ := m.ClientProperties.Get("capabilities")
	announces := func(name string) bool {
		value, _ := field.Table(capabilities.Data).Get(name)
		return capabilities.Kind == field.KindTable && value.IsTrue()
	}
	c.properties = m.ClientProperties
	c.takesCancel, c.takesBlocked, c.takesLoginFailure = announces(cancelNotify), announces(blockNotify), announces(failureClose)
	c.LogIn(m.Mechanism, m.Response, func(err error) {
		switch {
		case errors.Is(err, broker.ErrLogin) && c.takesLoginFailure:
			c.refuse(codec.Errorf(codec.AccessRefused, "Login was refused using authentication mechanism %s. For details see the broker logfile.", m.Mechanism), 0)
		case errors.Is(err, broker.ErrLogin):
			c.Close()
		case err != nil:
			c.fail(translate(err), codec.ConnectionStartOkID)
		default:
			c.state = awaitingTuneOk
			c.send(0, &codec.ConnectionTune{ChannelMax: uint16(s.ChannelMax), FrameMax: uint32(s.FrameMax), Heartbeat: uint16(s.Heartbeat)})
		}
	})
}

// tune reads a limit of 0 as the client having none of its own.
func (h handshake) tune(m *codec.ConnectionTuneOk) *codec.Error {
	c := h.c
	frameMax, channelMax := c.shard.FrameMax, cmp.Or(c.shard.ChannelMax, math.MaxUint16)
	switch {
	case m.FrameMax != 0 && (m.FrameMax < codec.MinFrameMax || int(m.FrameMax) > frameMax):
		return codec.Errorf(codec.NotAllowed, "frame_max %d is not between %d and %d", m.FrameMax, codec.MinFrameMax, frameMax)
	case int(m.ChannelMax) > channelMax:
		return codec.Errorf(codec.NotAllowed, "channel_max %d is above %d", m.ChannelMax, channelMax)
	}
	c.channelMax, c.frameMax, c.heartbeat, c.state = cmp.Or(int(m.ChannelMax), channelMax), cmp.Or(int(m.FrameMax), frameMax), int(m.Heartbeat), awaitingOpen
	c.BeatAsAgreed(time.Duration(m.Heartbeat)*time.Second, heartbeatFrame)
	return nil
}

func (h handshake) openVhost(name string) {
	c := h.c
	c.Open(name, func(err error) {
		if err != nil {
			c.fail(translate(err), codec.ConnectionOpenID)
			return
		}
		c.state = running
		c.send(0, &codec.ConnectionOpenOk{})
	})
}

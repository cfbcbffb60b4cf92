package amqp091

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// loginPatience replaces the handshake time-out while a password waits to be checked, which is not the client's fault.
const loginPatience = 2 * time.Minute

// The capabilities that a client may announce, and that change what it is sent.
const (
	cancelNotify = "consumer_cancel_notify"
	blockNotify  = "connection.blocked"
	failureClose = "authentication_failure_close"
)

// terms are what the handshake has agreed on.
type terms struct {
	mechanism                                    string
	properties                                   field.Table
	frameMax, channelMax                         int
	takesCancel, takesBlocked, takesLoginFailure bool
}

// A handshake takes a connection from its first bytes to connection.open-ok.
type handshake struct{ c *connection }

func (h handshake) greet(header string) {
	c, b := h.c, h.c.shard.broker
	if header != codec.ProtocolHeader {
		spoken := fmt.Sprintf("%q", header)
		if strings.HasPrefix(header, "AMQP") && strings.HasSuffix(header, "\x01\x00\x00") {
			spoken = "AMQP 1.0"
		}
		c.client.Warn("it opened with " + spoken + ", and Warren speaks only AMQP 0-9-1")
		c.reply(append(c.writer.Reserve(len(codec.ProtocolHeader)), codec.ProtocolHeader...), len(codec.ProtocolHeader))
		c.close()
		return
	}
	c.state = awaitingStartOk
	c.send(0, &codec.ConnectionStart{
		VersionMinor: 9, ServerProperties: serverProperties(b.Catalog.ClusterName()), Mechanisms: strings.Join(b.Logins.Offered(c.Peer()), " "), Locales: "en_US",
	})
}

func serverProperties(clusterName string) field.Table {
	var capabilities field.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", cancelNotify, blockNotify,
		"consumer_priorities", failureClose, "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.With(name, field.Bool(true))
	}
	return field.Table{}.
		With("capabilities", field.Nested(capabilities)).
		With("cluster_name", field.String(clusterName)).
		With("copyright", field.String("The Warren authors")).
		With("information", field.String("Warren "+version.Warren+", a broker for RabbitMQ's clients")).
		With("platform", field.String(runtime.Version())).
		With("product", field.String(version.Product)).
		With("version", field.String(version.RabbitMQ))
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

// pause holds the next frames back until the broker calls the function that it returns.
func (h handshake) pause(next func(error)) func(error) {
	c := h.c
	c.paused = true
	return func(err error) {
		c.paused, c.ahead = false, false
		next(err)
		c.Resume()
	}
}

func (h handshake) logIn(m *codec.ConnectionStartOk) {
	c, s := h.c, h.c.shard
	capabilities, _ := m.ClientProperties.Get("capabilities")
	announces := func(name string) bool {
		value, _ := field.Table(capabilities.Data).Get(name)
		return capabilities.Kind == field.KindTable && value.IsTrue()
	}
	c.properties, c.mechanism = m.ClientProperties, m.Mechanism
	c.takesCancel, c.takesBlocked, c.takesLoginFailure = announces(cancelNotify), announces(blockNotify), announces(failureClose)
	waited := false
	c.client.LogIn(m.Mechanism, m.Response, h.pause(func(err error) {
		switch {
		case errors.Is(err, broker.ErrLogin) && c.takesLoginFailure:
			c.refuse(codec.Errorf(codec.AccessRefused, "Login was refused using authentication mechanism %s. For details see the broker logfile.", c.mechanism), 0)
		case errors.Is(err, broker.ErrLogin):
			c.close()
		case err != nil:
			c.fail(translate(err), codec.ConnectionStartOkID)
		default:
			if c.state = awaitingTuneOk; waited {
				c.deadline.Reset(s.HandshakeTimeout)
			}
			c.send(0, &codec.ConnectionTune{ChannelMax: uint16(s.ChannelMax), FrameMax: uint32(s.FrameMax), Heartbeat: uint16(s.Heartbeat)})
		}
	}))
	if waited = c.paused; waited {
		c.deadline.Reset(loginPatience)
	}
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
	if c.channelMax, c.frameMax, c.state = cmp.Or(int(m.ChannelMax), channelMax), cmp.Or(int(m.FrameMax), frameMax), awaitingOpen; m.Heartbeat != 0 {
		c.heartbeats.start(c, time.Duration(m.Heartbeat)*time.Second)
	}
	return nil
}

func (h handshake) openVhost(name string) {
	c := h.c
	c.client.Open(name, h.pause(func(err error) {
		if err != nil {
			c.fail(translate(err), codec.ConnectionOpenID)
			return
		}
		c.state = running
		c.deadline.Stop()
		c.send(0, &codec.ConnectionOpenOk{})
	}))
}

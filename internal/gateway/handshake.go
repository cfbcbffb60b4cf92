package gateway

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/auth"
	"github.com/warrenmq/warren/internal/version"
)

// What connection.tune proposes.
const (
	channelMax       = 2047
	frameMax         = 131072
	heartbeatSeconds = 60
)

// The capabilities that a client may announce, and that change what it is sent.
const (
	cancelNotify = "consumer_cancel_notify"
	blockNotify  = "connection.blocked"
	failureClose = "authentication_failure_close"
)

func (g *Gateway) serverProperties() amqp.Table {
	var capabilities amqp.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", cancelNotify, blockNotify,
		"consumer_priorities", failureClose, "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.With(name, amqp.Bool(true))
	}
	return amqp.Table{}.
		With("capabilities", amqp.Nested(capabilities)).
		With("cluster_name", amqp.String(g.ClusterName)).
		With("copyright", amqp.String("The Warren authors")).
		With("information", amqp.String("Warren "+version.Warren+", a broker for RabbitMQ's clients")).
		With("platform", amqp.String(runtime.Version())).
		With("product", amqp.String(version.Product)).
		With("version", amqp.String(version.RabbitMQ))
}

func (c *connection) greet(header string) {
	if header != amqp.ProtocolHeader {
		spoken := fmt.Sprintf("%q", header)
		if strings.HasPrefix(header, "AMQP") && strings.HasSuffix(header, "\x01\x00\x00") {
			spoken = "AMQP 1.0"
		}
		c.warn("it opened with " + spoken + ", and Warren speaks only AMQP 0-9-1")
		c.writer.Commit(append(c.writer.Reserve(len(amqp.ProtocolHeader)), amqp.ProtocolHeader...))
		c.close()
		return
	}
	c.state = awaitingStartOk
	c.send(0, &amqp.ConnectionStart{VersionMinor: 9, ServerProperties: c.gateway.serverProperties(), Mechanisms: auth.Mechanisms, Locales: "en_US"})
}

func (c *connection) shakeHands(method amqp.Method) *amqp.Error {
	switch m := method.(type) {
	case *amqp.ConnectionStartOk:
		if c.state == awaitingStartOk {
			return c.logIn(m)
		}
	case *amqp.ConnectionTuneOk:
		if c.state == awaitingTuneOk {
			return c.tune(m)
		}
	case *amqp.ConnectionOpen:
		if c.state == awaitingOpen {
			return c.openVhost(m.VirtualHost)
		}
	}
	return amqp.Errorf(amqp.CommandInvalid, "unexpected method %v in the handshake", method.ID())
}

func (c *connection) can(capability string) bool {
	value, _ := c.capabilities.Get(capability)
	return value.IsTrue()
}

func (c *connection) logIn(m *amqp.ConnectionStartOk) *amqp.Error {
	if value, _ := m.ClientProperties.Get("capabilities"); value.Kind == amqp.KindTable {
		c.capabilities = value.Data
	}
	user, password, err := auth.Credentials(m.Mechanism, m.Response)
	if err != nil {
		return amqp.Errorf(amqp.AccessRefused, "%v", err)
	}
	from, _ := netip.ParseAddrPort(c.conn.RemoteAddr().String()) // the zero address is no loopback
	if err := auth.Check(user, password, c.gateway.Catalog.User(user).Hash, from.Addr()); err != nil {
		c.warn("login refused: " + err.Error())
		if c.can(failureClose) {
			c.refuse(amqp.Errorf(amqp.AccessRefused, "Login was refused using authentication mechanism %s. For details see the broker logfile.", m.Mechanism), 0)
		} else {
			c.close()
		}
		return nil
	}
	c.user, c.state = user, awaitingTuneOk
	c.send(0, &amqp.ConnectionTune{ChannelMax: channelMax, FrameMax: frameMax, Heartbeat: heartbeatSeconds})
	return nil
}

// tune reads a limit of 0 as the client having none of its own.
func (c *connection) tune(m *amqp.ConnectionTuneOk) *amqp.Error {
	switch {
	case m.FrameMax != 0 && (m.FrameMax < amqp.MinFrameMax || m.FrameMax > frameMax):
		return amqp.Errorf(amqp.NotAllowed, "frame_max %d is not between %d and %d", m.FrameMax, amqp.MinFrameMax, frameMax)
	case m.ChannelMax > channelMax:
		return amqp.Errorf(amqp.NotAllowed, "channel_max %d is above %d", m.ChannelMax, channelMax)
	}
	if c.channelMax, c.state = int(m.ChannelMax), awaitingOpen; m.ChannelMax == 0 {
		c.channelMax = channelMax
	}
	if m.FrameMax != 0 {
		c.frameMax = int(m.FrameMax)
	}
	if m.Heartbeat != 0 {
		c.startHeartbeats(time.Duration(m.Heartbeat) * time.Second)
	}
	return nil
}

func (c *connection) openVhost(name string) *amqp.Error {
	if c.gateway.Catalog.Vhost(name) == nil {
		return amqp.Errorf(amqp.NotAllowed, "vhost %s not found", name)
	}
	c.vhost, c.state = name, running
	c.deadline.Stop()
	c.send(0, &amqp.ConnectionOpenOk{})
	return nil
}

package gateway

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// The capabilities that a client may announce, and that change what it is sent.
const (
	cancelNotify = "consumer_cancel_notify"
	blockNotify  = "connection.blocked"
	failureClose = "authentication_failure_close"
)

func (g *Gateway) serverProperties() field.Table {
	var capabilities field.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", cancelNotify, blockNotify,
		"consumer_priorities", failureClose, "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.With(name, field.Bool(true))
	}
	return field.Table{}.
		With("capabilities", field.Nested(capabilities)).
		With("cluster_name", field.String(g.Catalog.ClusterName())).
		With("copyright", field.String("The Warren authors")).
		With("information", field.String("Warren "+version.Warren+", a broker for RabbitMQ's clients")).
		With("platform", field.String(runtime.Version())).
		With("product", field.String(version.Product)).
		With("version", field.String(version.RabbitMQ))
}

func (c *connection) greet(header string) {
	if header != codec.ProtocolHeader {
		spoken := fmt.Sprintf("%q", header)
		if strings.HasPrefix(header, "AMQP") && strings.HasSuffix(header, "\x01\x00\x00") {
			spoken = "AMQP 1.0"
		}
		c.warn("it opened with " + spoken + ", and Warren speaks only AMQP 0-9-1")
		c.writer.Commit(append(c.writer.Reserve(len(codec.ProtocolHeader)), codec.ProtocolHeader...))
		c.close()
		return
	}
	c.state = awaitingStartOk
	c.send(0, &codec.ConnectionStart{VersionMinor: 9, ServerProperties: c.gateway.serverProperties(), Mechanisms: strings.Join(c.mechanisms(), " "), Locales: "en_US"})
}

func (c *connection) shakeHands(method codec.Method) *codec.Error {
	switch m := method.(type) {
	case *codec.ConnectionStartOk:
		if c.state == awaitingStartOk {
			c.capabilities = announced(m.ClientProperties)
			return c.logIn(m)
		}
	case *codec.ConnectionTuneOk:
		if c.state == awaitingTuneOk {
			return c.tune(m)
		}
	case *codec.ConnectionOpen:
		if c.state == awaitingOpen {
			return c.openVhost(m.VirtualHost)
		}
	}
	return codec.Errorf(codec.CommandInvalid, "unexpected method %v in the handshake", method.ID())
}

// announced keeps only the capabilities that matter, since a client's properties may be of any size.
func announced(properties field.Table) (names []string) {
	capabilities, _ := properties.Get("capabilities")
	for _, name := range []string{cancelNotify, blockNotify, failureClose} {
		if value, _ := field.Table(capabilities.Data).Get(name); capabilities.Kind == field.KindTable && value.IsTrue() {
			names = append(names, name)
		}
	}
	return names
}

func (c *connection) can(capability string) bool { return slices.Contains(c.capabilities, capability) }

// tune reads a limit of 0 as the client having none of its own.
func (c *connection) tune(m *codec.ConnectionTuneOk) *codec.Error {
	frameMax, channelMax := c.gateway.FrameMax, cmp.Or(c.gateway.ChannelMax, math.MaxUint16)
	switch {
	case m.FrameMax != 0 && (m.FrameMax < codec.MinFrameMax || int(m.FrameMax) > frameMax):
		return codec.Errorf(codec.NotAllowed, "frame_max %d is not between %d and %d", m.FrameMax, codec.MinFrameMax, frameMax)
	case int(m.ChannelMax) > channelMax:
		return codec.Errorf(codec.NotAllowed, "channel_max %d is above %d", m.ChannelMax, channelMax)
	}
	c.channelMax, c.frameMax, c.state = cmp.Or(int(m.ChannelMax), channelMax), cmp.Or(int(m.FrameMax), frameMax), awaitingOpen
	if c.heartbeatSeconds = int(m.Heartbeat); m.Heartbeat != 0 {
		c.startHeartbeats(time.Duration(m.Heartbeat) * time.Second)
	}
	return nil
}

package wire

import (
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// The limits that brokers propose.
const (
	ChannelMax = 2047
	FrameMax   = 131072
)

// Open connects with the proposed limits and no heartbeats, and opens channel 1.
func Open(t testing.TB, url string) *Connection {
	t.Helper()
	return OpenTuned(t, url, codec.ConnectionTuneOk{ChannelMax: ChannelMax, FrameMax: FrameMax})
}

// OpenTuned connects with the given limits and opens channel 1.
func OpenTuned(t testing.TB, url string, limits codec.ConnectionTuneOk) *Connection {
	t.Helper()
	c := Dial(t, url)
	c.Login()
	c.frameMax = int(limits.FrameMax)
	c.Send(0, &limits)
	Call[*codec.ConnectionOpenOk](c, 0, &codec.ConnectionOpen{VirtualHost: c.uri.Vhost})
	c.OpenChannel(1)
	return c
}

// Greet sends the protocol header and waits for connection.start.
func (c *Connection) Greet() *codec.ConnectionStart {
	c.t.Helper()
	c.Write([]byte(codec.ProtocolHeader))
	return Expect[*codec.ConnectionStart](c, 0)
}

// Login takes the handshake as far as connection.tune.
func (c *Connection) Login() *codec.ConnectionTune {
	c.t.Helper()
	c.Greet()
	return Call[*codec.ConnectionTune](c, 0, c.Credentials())
}

// Credentials is a PLAIN login from a client that claims the usual capabilities.
func (c *Connection) Credentials() *codec.ConnectionStartOk {
	var capabilities field.Table
	for _, name := range []string{"authentication_failure_close", "connection.blocked", "consumer_cancel_notify"} {
		capabilities = capabilities.With(name, field.Bool(true))
	}
	return &codec.ConnectionStartOk{
		ClientProperties: field.Table{}.With("capabilities", field.Nested(capabilities)),
		Mechanism:        "PLAIN",
		Response:         "\x00" + c.uri.Username + "\x00" + c.uri.Password,
		Locale:           "en_US",
	}
}

// OpenChannel opens a channel, which also shows that the connection is alive.
func (c *Connection) OpenChannel(channel uint16) {
	c.t.Helper()
	Call[*codec.ChannelOpenOk](c, channel, &codec.ChannelOpen{})
}

package client

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const largestFrame = 128 << 10

// target is what an amqp:// or amqps:// URL says.
type target struct {
	address, user, password, vhost string
	// external logs in with the client certificate in place of the password.
	secure, external bool
}

func parseTarget(address *url.URL) (target, error) {
	port, known := map[string]string{"amqp": "5672", "amqps": "5671"}[address.Scheme]
	if !known || address.Hostname() == "" {
		return target{}, fmt.Errorf("%s is not of the form amqp://user:password@host:port/vhost", address.Redacted())
	}
	parsed := target{
		address: net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port)),
		user:    "guest", password: "guest",
		vhost:    cmp.Or(strings.TrimPrefix(address.Path, "/"), "/"),
		secure:   address.Scheme == "amqps",
		external: strings.EqualFold(address.Query().Get("auth_mechanism"), "external"),
	}
	if address.User != nil {
		parsed.user = address.User.Username()
		parsed.password, _ = address.User.Password()
	}
	return parsed, CheckName("virtual host", parsed.vhost)
}

func (c *Connection) handshake(to target, options Options) error {
	c.out = append(c.out, codec.ProtocolHeader...)
	start, err := expect[*codec.ConnectionStart](c.answer("the protocol header"))
	if err != nil {
		return fmt.Errorf("no AMQP greeting came: %w", err)
	}
	mechanism, response := "PLAIN", "\x00"+to.user+"\x00"+to.password
	if to.external {
		mechanism, response = "EXTERNAL", ""
	}
	if !slices.Contains(strings.Fields(start.Mechanisms), mechanism) {
		return fmt.Errorf("the broker does not offer %s authentication", mechanism)
	}
	c.server = start.ServerProperties

	tune, err := expect[*codec.ConnectionTune](c.exchange(0, &codec.ConnectionStartOk{
		ClientProperties: clientProperties(options.Name),
		Mechanism:        mechanism, Response: response, Locale: "en_US",
	}))
	if err != nil {
		return err
	}
	frameMax := min(cmp.Or(tune.FrameMax, largestFrame), largestFrame)
	if frameMax < codec.MinFrameMax {
		return c.malformed("its frame_max of %d is below %d", frameMax, codec.MinFrameMax)
	}
	wanted := uint16(min(math.Ceil(cmp.Or(options.Heartbeat, defaultHeartbeat).Seconds()), math.MaxUint16))
	seconds := min(cmp.Or(tune.Heartbeat, wanted), wanted)
	c.frameMax, c.heartbeat = int(frameMax), time.Duration(seconds)*time.Second
	c.out = codec.AppendMethod(c.out, 0, &codec.ConnectionTuneOk{ChannelMax: onlyChannel, FrameMax: frameMax, Heartbeat: seconds})

	if _, err := expect[*codec.ConnectionOpenOk](c.exchange(0, &codec.ConnectionOpen{VirtualHost: to.vhost})); err != nil {
		return err
	}
	return c.openChannel()
}

func clientProperties(name string) field.Table {
	var capabilities field.Table
	for _, capability := range []string{
		"authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify", "publisher_confirms",
	} {
		capabilities = capabilities.With(capability, field.Bool(true))
	}
	properties := field.Table(nil).
		With("product", field.String("Warren")).
		With("version", field.String(version.Warren)).
		With("capabilities", field.Nested(capabilities))
	if name != "" {
		properties = properties.With("connection_name", field.String(name))
	}
	return properties
}

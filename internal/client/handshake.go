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

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/version"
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
	c.out = append(c.out, amqp.ProtocolHeader...)
	start, err := expect[*amqp.ConnectionStart](c.answer("the protocol header"))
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

	tune, err := expect[*amqp.ConnectionTune](c.exchange(0, &amqp.ConnectionStartOk{
		ClientProperties: clientProperties(options.Name),
		Mechanism:        mechanism, Response: response, Locale: "en_US",
	}))
	if err != nil {
		return err
	}
	frameMax := min(cmp.Or(tune.FrameMax, largestFrame), largestFrame)
	if frameMax < amqp.MinFrameMax {
		return c.malformed("its frame_max of %d is below %d", frameMax, amqp.MinFrameMax)
	}
	wanted := uint16(min(math.Ceil(cmp.Or(options.Heartbeat, defaultHeartbeat).Seconds()), math.MaxUint16))
	seconds := min(cmp.Or(tune.Heartbeat, wanted), wanted)
	c.frameMax, c.heartbeat = int(frameMax), time.Duration(seconds)*time.Second
	c.out = amqp.AppendMethod(c.out, 0, &amqp.ConnectionTuneOk{ChannelMax: onlyChannel, FrameMax: frameMax, Heartbeat: seconds})

	if _, err := expect[*amqp.ConnectionOpenOk](c.exchange(0, &amqp.ConnectionOpen{VirtualHost: to.vhost})); err != nil {
		return err
	}
	return c.openChannel()
}

func clientProperties(name string) amqp.Table {
	var capabilities amqp.Table
	for _, capability := range []string{
		"authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify", "publisher_confirms",
	} {
		capabilities = capabilities.With(capability, amqp.Bool(true))
	}
	properties := amqp.Table(nil).
		With("product", amqp.String("Warren")).
		With("version", amqp.String(version.Warren)).
		With("capabilities", amqp.Nested(capabilities))
	if name != "" {
		properties = properties.With("connection_name", amqp.String(name))
	}
	return properties
}

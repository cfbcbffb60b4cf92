package client

import (
	"cmp"
	"errors"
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

// target is what an amqp:// URL says.
type target struct {
	address, user, password, vhost string
}

func parseTarget(address *url.URL) (target, error) {
	if address.Scheme != "amqp" || address.Hostname() == "" {
		return target{}, fmt.Errorf("%s is not of the form amqp://user:password@host:port/vhost", address.Redacted())
	}
	parsed := target{
		address: net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "5672")),
		user:    "guest", password: "guest",
		vhost: cmp.Or(strings.TrimPrefix(address.Path, "/"), "/"),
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
	if !slices.Contains(strings.Fields(start.Mechanisms), "PLAIN") {
		return errors.New("the broker does not offer PLAIN authentication")
	}
	c.server = start.ServerProperties

	tune, err := expect[*amqp.ConnectionTune](c.exchange(0, &amqp.ConnectionStartOk{
		ClientProperties: clientProperties(options.Name),
		Mechanism:        "PLAIN", Response: "\x00" + to.user + "\x00" + to.password, Locale: "en_US",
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

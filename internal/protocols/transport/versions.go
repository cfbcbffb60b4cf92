package transport

import (
	"fmt"
	"strings"

	"github.com/warrenmq/warren/internal/broker"
)

// The protocol headers with which a client begins on an AMQP port. AMQP 1.0 has another after its login.
const (
	HeaderAMQP091 = "AMQP\x00\x00\x09\x01"
	HeaderSASL    = "AMQP\x03\x01\x00\x00"
)

// ByHeader lets a client's protocol header pick the version of AMQP. The header is then read already.
func ByHeader(amqp091, amqp10 Speaker) Speaker {
	return func(c *Conn) Protocol { return &negotiation{c, amqp091, amqp10} }
}

// A negotiation is a connection's protocol until its header has come.
type negotiation struct {
	conn            *Conn
	amqp091, amqp10 Speaker
}

func (n *negotiation) Receive(data []byte) (rest []byte, need int) {
	c, size := n.conn, len(HeaderSASL)
	if c.closed {
		return nil, 0
	} else if len(data) < size {
		return data, size
	}
	switch header := string(data[:size]); {
	case header == HeaderAMQP091:
		c.protocol = n.amqp091(c)
	case header == HeaderSASL:
		c.protocol = n.amqp10(c)
	case strings.HasPrefix(header, "AMQP") && strings.HasSuffix(header, "\x01\x00\x00"):
		n.refuse("it opened with AMQP 1.0, but not with SASL, which a login needs", HeaderSASL)
	default:
		n.refuse(fmt.Sprintf("it opened with %q, which is neither AMQP 0-9-1 nor AMQP 1.0", header), HeaderAMQP091)
	}
	return c.protocol.Receive(data[size:])
}

// refuse names a header that would work, as both specifications ask.
func (n *negotiation) refuse(reason, header string) {
	n.conn.Client.Warn(reason)
	n.conn.Send([]byte(header))
	n.conn.Close()
}

func (n *negotiation) TimedOut(reason string) {
	n.conn.Client.Warn(reason)
	n.conn.Close()
}

func (n *negotiation) Disconnect(error, bool) { n.conn.Close() }
func (n *negotiation) HungUp()                { n.conn.Close() }
func (*negotiation) Describe(*broker.Peer)    {}
func (*negotiation) Blocked(string)           {}
func (*negotiation) Closed()                  {}

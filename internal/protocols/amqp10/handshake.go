package amqp10

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/protocols/transport"
)

// minIdleTimeout is the least that a client may ask for.
const minIdleTimeout = 100 * time.Millisecond

// A handshake takes a connection from SASL to the answer to its open.
type handshake struct{ c *connection }

func (h handshake) receive(f *codec.Frame) *codec.Error {
	switch c := h.c; {
	case f.Kind == codec.KindInit && c.state == awaitingInit:
		init, err := f.Init()
		if c.mechanism = init.Mechanism; err == nil && init.Response == nil && init.Mechanism == "PLAIN" {
			c.state = awaitingResponse
			c.send(0, codec.Challenge{})
		} else if err == nil {
			h.logIn(init.Response)
		}
		return err
	case f.Kind == codec.KindResponse && c.state == awaitingResponse:
		response, err := f.Response()
		if err == nil {
			h.logIn(response)
		}
		return err
	case f.Kind == codec.KindOpen && c.state == awaitingOpen:
		open, err := f.Open()
		if err != nil {
			return err
		}
		return h.open(&open)
	default:
		return codec.Errorf(codec.IllegalState, "'%v' is not expected in the handshake", f.Kind)
	}
}

func (h handshake) logIn(response []byte) {
	c := h.c
	c.LogIn(c.mechanism, string(response), func(err error) {
		if c.send(0, codec.Outcome{Refused: err != nil}); err == nil {
			c.state = awaitingHeader
			return
		} else if !errors.Is(err, broker.ErrLogin) {
			c.Client.Warn(err.Error())
		}
		c.Close()
	})
}

func (h handshake) checkHeader(header string) {
	if h.c.Send([]byte(codec.ProtocolHeader)); header == codec.ProtocolHeader {
		h.c.state = awaitingOpen
	} else {
		h.c.fail(codec.Errorf(codec.FramingError, "its login was followed by %q, and not by the header of AMQP 1.0", header))
	}
}

func (h handshake) open(open *codec.Open) *codec.Error {
	c, idle := h.c, time.Duration(open.IdleTimeout)*time.Millisecond
	if open.FrameMax < codec.MinFrameMax {
		return codec.Errorf(codec.FrameSizeTooSmall, "max_frame_size (%d) < minimum maximum frame size (%d)", open.FrameMax, codec.MinFrameMax)
	} else if idle > 0 && idle < minIdleTimeout {
		return codec.Errorf(codec.NotAllowed, "idle-time-out (%v) < minimum idle-time-out (%v)", idle, minIdleTimeout)
	} else if err := c.Broker.CheckAMQP10(); err != nil {
		return translate(err)
	}
	c.container, c.properties = open.Container, open.Properties.Table(nil)
	c.frameMax, c.channelMax = int(min(open.FrameMax, math.MaxInt32)), min(int(open.ChannelMax), c.shard.SessionMax-1)
	vhost, named := strings.CutPrefix(open.Hostname, "vhost:")
	if !named {
		vhost = c.shard.DefaultVhost
	}
	c.Open(vhost, func(err error) {
		if err != nil {
			c.fail(translate(err))
			return
		}
		h.sendOpen()
		h.startHeartbeats(idle)
		c.state = running
		c.Client.ListFlows(c.flows)
	})
	return nil
}

// sendOpen gives half of the time-out, as the specification advises.
func (h handshake) sendOpen() {
	c := h.c
	properties := amqptype.Begin(nil, amqptype.Map).Symbol("node").String(c.Broker.Catalog.Name(c.Broker.Node))
	for pair := range slices.Chunk(c.ServerProperties(), 2) {
		properties = properties.Symbol(pair[0]).String(pair[1])
	}
	c.send(0, codec.Open{
		Container: c.Broker.Catalog.ClusterName(), FrameMax: uint32(c.shard.FrameMax), ChannelMax: uint16(c.channelMax), IdleTimeout: uint32(c.shard.Heartbeat) * 1000 / 2,
		Offered: []string{"LINK_PAIR_V1_0", "ANONYMOUS-RELAY"}, Properties: properties.Built(),
	})
}

// startHeartbeats serves both ends' time-outs with one period. Output may pause for two of those.
func (h handshake) startHeartbeats(idle time.Duration) {
	c, patience := h.c, time.Duration(h.c.shard.Heartbeat)*time.Second
	terms := transport.Heartbeats{Period: min(cmp.Or(idle/4, patience/2), cmp.Or(patience/2, idle/4)), Patience: patience, Missed: func() {
		c.fail(codec.Errorf(codec.ResourceLimitExceeded, "no frame received from client within idle timeout threshold"))
		c.Close()
	}}
	if idle > 0 {
		terms.Frame = codec.Heartbeat
	}
	if terms.Period > 0 {
		c.StartHeartbeats(terms)
	}
}

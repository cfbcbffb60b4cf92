package codec

import (
	"encoding/binary"

	"github.com/warrenmq/warren/internal/base/field"
)

// The methods here occur once per message. They have functions of their own
// beside DecodeMethod and AppendMethod, which allocate.

// MaxDeliverSize bounds the bytes that AppendDeliver appends.
const MaxDeliverSize = FrameOverhead + 4 + 9 + 3*(1+field.MaxShortString)

// Publish is basic.publish, aliasing the frame it was parsed from.
type Publish struct {
	Exchange, RoutingKey []byte
	Mandatory, Immediate bool
}

// Parse sets p from the payload of a basic.publish frame.
func (p *Publish) Parse(payload []byte) *Error {
	// Every message comes through here, and a reader's bookkeeping would take longer than the parsing.
	const exchangeAt = 4 + 2
	keyAt := afterShortString(payload, exchangeAt)
	bitsAt := afterShortString(payload, keyAt)
	if bitsAt != len(payload)-1 {
		r := field.Reader{Data: payload}
		r.Take(bitsAt + 1)
		return finish(&r, BasicPublishID)
	}
	p.Exchange, p.RoutingKey = payload[exchangeAt+1:keyAt:keyAt], payload[keyAt+1:bitsAt:bitsAt]
	p.Mandatory, p.Immediate = payload[bitsAt]&1 != 0, payload[bitsAt]&2 != 0
	return nil
}

// afterShortString is past the data's end if the string is cut short.
func afterShortString(data []byte, at int) int {
	if at >= len(data) {
		return at + 1
	}
	return at + 1 + int(data[at])
}

// ParseAck parses the payload of a basic.ack frame.
func ParseAck(payload []byte) (BasicAck, *Error) {
	r := field.Reader{Data: payload}
	r.Take(4)
	ack := BasicAck{DeliveryTag: r.LongLong(), Multiple: r.Octet()&1 != 0}
	return ack, finish(&r, BasicAckID)
}

// AppendAck appends a basic.ack frame.
func AppendAck(out []byte, channel uint16, tag uint64, multiple bool) []byte {
	out = beginMethod(out, channel, BasicAckID, 9)
	return append(binary.BigEndian.AppendUint64(out, tag), bit(multiple), frameEnd)
}

// AppendDeliver appends a basic.deliver frame.
func AppendDeliver(out []byte, channel uint16, consumerTag string, tag uint64, redelivered bool, exchange, routingKey []byte) []byte {
	out = beginMethod(out, channel, BasicDeliverID, 3+9+len(consumerTag)+len(exchange)+len(routingKey))
	out = binary.BigEndian.AppendUint64(field.AppendShortString(out, consumerTag), tag)
	out = field.AppendShortString(append(out, bit(redelivered)), exchange)
	return append(field.AppendShortString(out, routingKey), frameEnd)
}

func beginMethod(out []byte, channel uint16, id MethodID, arguments int) []byte {
	return binary.BigEndian.AppendUint32(beginFrame(out, FrameMethod, channel, 4+arguments), uint32(id))
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

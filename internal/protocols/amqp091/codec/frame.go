// Package codec reads and writes AMQP 0-9-1 as RabbitMQ speaks it: frames,
// methods and content headers. It knows nothing of brokers.
//
// Parsers return slices of their input and encoders append to a buffer, so
// the per-message functions never allocate.
package codec

import "encoding/binary"

// ProtocolHeader opens every AMQP 0-9-1 connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType is the first octet of a frame.
type FrameType uint8

// The frame types of AMQP 0-9-1.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// FrameOverhead is the size of a frame without its payload.
	FrameOverhead = frameStart + 1
	// MinFrameMax is the smallest frame_max that the protocol allows.
	MinFrameMax = 4096

	frameStart = 7
	frameEnd   = 0xCE
)

// Frame is one frame. Its payload aliases the bytes it was parsed from.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// ParseFrame parses the frame at the start of data and returns its size on
// the wire. A size above len(data) means that the frame is incomplete and
// needs at least that many bytes. Type and length are checked as soon as they
// have arrived, so nobody waits for a frame that will be refused.
func ParseFrame(data []byte, maxPayload int) (Frame, int, *Error) {
	if len(data) < frameStart {
		return Frame{}, frameStart, nil
	}
	kind := FrameType(data[0])
	if kind-FrameMethod > FrameBody-FrameMethod && kind != FrameHeartbeat {
		return Frame{}, 0, Errorf(FrameError, "type %d, all octets = <<>>: unknown_frame", kind)
	}
	length := binary.BigEndian.Uint32(data[3:])
	if int64(length) > int64(maxPayload) {
		return Frame{}, 0, Errorf(FrameError, "type %d, all octets = <<>>: {frame_too_large,%d,%d}", kind, length, maxPayload)
	}
	size := int(length) + FrameOverhead
	if len(data) < size {
		return Frame{}, size, nil
	}
	if data[size-1] != frameEnd {
		return Frame{}, 0, Errorf(FrameError, "type %d, all octets = <<...>>: {invalid_frame_end_marker,%d}", kind, data[size-1])
	}
	return Frame{Type: kind, Channel: binary.BigEndian.Uint16(data[1:]), Payload: data[frameStart : size-1]}, size, nil
}

// AppendFrame appends a whole frame.
func AppendFrame(out []byte, kind FrameType, channel uint16, payload []byte) []byte {
	out = beginFrame(out, kind, channel, len(payload))
	return append(append(out, payload...), frameEnd)
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(out []byte) []byte {
	return AppendFrame(out, FrameHeartbeat, 0, nil)
}

func beginFrame(out []byte, kind FrameType, channel uint16, length int) []byte {
	return append(out, byte(kind), byte(channel>>8), byte(channel),
		byte(length>>24), byte(length>>16), byte(length>>8), byte(length))
}

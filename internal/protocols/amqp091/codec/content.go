package codec

import (
	"encoding/binary"

	"github.com/warrenmq/warren/internal/base/field"
)

const (
	classBasic  = 60
	headerStart = 12
)

// ParseHeader splits a content header into the body's size and the encoded properties.
func ParseHeader(payload []byte) (bodySize uint64, properties []byte, err *Error) {
	if len(payload) < headerStart+2 {
		return 0, nil, Errorf(FrameError, "cannot decode content header: %v", field.ErrTruncated)
	}
	if class := binary.BigEndian.Uint16(payload); class != classBasic {
		return 0, nil, Errorf(UnexpectedFrame, "expected content header for class 60, got one for class %d instead", class)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[headerStart:], nil
}

// ContentSize is the number of bytes that AppendContent appends.
func ContentSize(properties, body []byte, frameMax int) int {
	room := frameMax - FrameOverhead
	frames := 1 + (len(body)+room-1)/room
	return frames*FrameOverhead + headerStart + len(properties) + len(body)
}

// AppendContent appends a content header and the body, cut to frameMax.
func AppendContent(out []byte, channel uint16, properties, body []byte, frameMax int) []byte {
	out = AppendHeader(out, channel, properties, len(body))
	for len(body) > 0 {
		n := min(len(body), frameMax-FrameOverhead)
		out = AppendFrame(out, FrameBody, channel, body[:n])
		body = body[n:]
	}
	return out
}

// AppendHeader appends only the header frame of a message.
func AppendHeader(out []byte, channel uint16, properties []byte, bodySize int) []byte {
	out = beginFrame(out, FrameHeader, channel, headerStart+len(properties))
	out = binary.BigEndian.AppendUint64(append(out, 0, classBasic, 0, 0), uint64(bodySize))
	return append(append(out, properties...), frameEnd)
}

// MaxProperties is the size of the largest properties that fit into a frame.
func MaxProperties(frameMax int) int { return frameMax - FrameOverhead - headerStart }

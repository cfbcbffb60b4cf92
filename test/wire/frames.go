package wire

import (
	"encoding/binary"
	"slices"

	"github.com/warrenmq/warren/internal/amqp"
)

// Method encodes a method frame.
func Method(channel uint16, method amqp.Method) []byte {
	return amqp.AppendMethod(nil, channel, method)
}

// RawMethod encodes a method frame whose id and arguments may be anything.
func RawMethod(channel uint16, id amqp.MethodID, arguments string) []byte {
	payload := append(binary.BigEndian.AppendUint32(nil, uint32(id)), arguments...)
	return amqp.AppendFrame(nil, amqp.FrameMethod, channel, payload)
}

// Header encodes a content header that announces a body of any size.
func Header(channel uint16, bodySize uint64, properties amqp.Properties) []byte {
	const classBasic = 60
	payload := binary.BigEndian.AppendUint64([]byte{0, classBasic, 0, 0}, bodySize)
	return amqp.AppendFrame(nil, amqp.FrameHeader, channel, properties.Append(payload))
}

// Body encodes one body frame of any size.
func Body(channel uint16, body string) []byte {
	return amqp.AppendFrame(nil, amqp.FrameBody, channel, []byte(body))
}

// Interleaved is a persistent message on each channel from 1 on, whose frames take turns.
func Interleaved(channels uint16, method *amqp.BasicPublish, body string) (frames []byte) {
	for channel := uint16(1); channel <= channels; channel++ {
		frames = append(frames, Method(channel, method)...)
		frames = append(frames, Header(channel, uint64(len(body)), amqp.Properties{DeliveryMode: amqp.Persistent})...)
	}
	for piece := range slices.Chunk([]byte(body), FrameMax-amqp.FrameOverhead) {
		for channel := uint16(1); channel <= channels; channel++ {
			frames = append(frames, Body(channel, string(piece))...)
		}
	}
	return frames
}

// NestedTable returns a table of that many levels, itself included.
func NestedTable(levels int) amqp.Table {
	table := amqp.Table{}.With("bottom", amqp.Bool(true))
	for range levels - 1 {
		table = amqp.Table{}.With("inner", amqp.Nested(table))
	}
	return table
}

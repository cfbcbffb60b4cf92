package wire

import (
	"encoding/binary"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Method encodes a method frame.
func Method(channel uint16, method codec.Method) []byte {
	return codec.AppendMethod(nil, channel, method)
}

// RawMethod encodes a method frame whose id and arguments may be anything.
func RawMethod(channel uint16, id codec.MethodID, arguments string) []byte {
	payload := append(binary.BigEndian.AppendUint32(nil, uint32(id)), arguments...)
	return codec.AppendFrame(nil, codec.FrameMethod, channel, payload)
}

// Header encodes a content header that announces a body of any size.
func Header(channel uint16, bodySize uint64, properties message.Properties) []byte {
	const classBasic = 60
	payload := binary.BigEndian.AppendUint64([]byte{0, classBasic, 0, 0}, bodySize)
	return codec.AppendFrame(nil, codec.FrameHeader, channel, properties.Append(payload))
}

// Body encodes one body frame of any size.
func Body(channel uint16, body string) []byte {
	return codec.AppendFrame(nil, codec.FrameBody, channel, []byte(body))
}

// Interleaved is a persistent message on each channel from 1 on, whose frames take turns.
func Interleaved(channels uint16, method *codec.BasicPublish, body string) (frames []byte) {
	for channel := uint16(1); channel <= channels; channel++ {
		frames = append(frames, Method(channel, method)...)
		frames = append(frames, Header(channel, uint64(len(body)), message.Properties{DeliveryMode: message.Persistent})...)
	}
	for piece := range slices.Chunk([]byte(body), FrameMax-codec.FrameOverhead) {
		for channel := uint16(1); channel <= channels; channel++ {
			frames = append(frames, Body(channel, string(piece))...)
		}
	}
	return frames
}

// NestedTable returns a table of that many levels, itself included.
func NestedTable(levels int) field.Table {
	table := field.Table{}.With("bottom", field.Bool(true))
	for range levels - 1 {
		table = field.Table{}.With("inner", field.Nested(table))
	}
	return table
}

package codec_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/test/fuzzing"
)

// read returns nil for a performative that the broker never sends, and for one that is malformed.
func read(f *codec.Frame) codec.Performative {
	var p codec.Performative
	var err *codec.Error
	switch f.Kind {
	case codec.KindOpen:
		p, err = f.Open()
	case codec.KindBegin:
		p, err = f.Begin()
	case codec.KindAttach:
		p, err = f.Attach()
	case codec.KindDetach:
		p, err = f.Detach()
	case codec.KindEnd, codec.KindClose:
		p, err = f.End()
	case codec.KindInit:
		p, err = f.Init()
	case codec.KindFlow:
		flow, malformed := f.Flow()
		p, err = &flow, malformed
	case codec.KindDisposition:
		var d codec.Disposition
		p, err = &d, f.Disposition(&d)
	case codec.KindTransfer:
		err = f.Transfer(new(codec.Transfer))
	default:
		_, err = f.Response()
	}
	if err != nil {
		return nil
	}
	return p
}

// FuzzFrames requires that what has been read is written in a form that reads the same.
func FuzzFrames(f *testing.F) {
	notes, why := amqptype.Begin(nil, amqptype.Map).Symbol("x-note").String("text").Built(), codec.Errorf(codec.DecodeError, "why")
	for _, p := range []codec.Performative{
		codec.Init{Mechanism: "PLAIN", Response: []byte("\x00a\x00b")}, codec.Open{Container: "c", FrameMax: 512}, codec.Begin{IncomingWindow: 1},
		&codec.Attach{Name: "link", Source: &codec.Terminus{Address: []byte("/queues/q"), Filter: notes, Outcomes: []string{"a", "b"}}, Target: &codec.Terminus{Dynamic: true}, Properties: notes},
		&codec.Flow{Handle: codec.Some(1), Credit: codec.Some(1 << 20), Drain: true}, codec.Detach{Error: why}, codec.End{Error: why},
		&codec.Disposition{Last: 9, State: codec.State{Kind: codec.Modified, Failed: true, Annotations: notes}},
	} {
		f.Add(codec.Append(nil, 1, p))
	}
	f.Add(codec.AppendTransfer(nil, 1, 2, 3, false, true, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		var frame codec.Frame
		var p codec.Performative
		fuzzing.Bounded(t, len(data), func() {
			if size, err := frame.Parse(data, math.MaxInt32); err == nil && size <= len(data) {
				p = read(&frame)
			}
		})
		if p == nil {
			return
		}
		written := codec.Append(nil, 0, p)
		if size, err := frame.Parse(written, math.MaxInt32); err != nil || size != len(written) {
			t.Fatalf("%+v is written as the frame %x: %v", p, written, err)
		} else if again := read(&frame); again == nil || !bytes.Equal(codec.Append(nil, 0, again), written) {
			t.Fatalf("%+v comes back as %+v", p, again)
		}
	})
}

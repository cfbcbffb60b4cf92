package cluster_test

import (
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
	"github.com/warrenmq/warren/test/wire"
)

// besideTraffic runs tests against a node that is serving another client, who
// must notice nothing.
func besideTraffic(t *testing.T, node *harness.Node, tests map[string]func(*testing.T)) {
	flow := traffic.Start(t, durableOn(t, node, "bystander").Name, node.URL(), node.URL())
	for name, test := range tests {
		t.Run(name, test)
		flow.AwaitProgress()
	}
	flow.FinishUndisturbed()
}

// Where a size is announced, the bytes never follow: the refusal must not wait for them.
func TestBadFramesAreRefusedAndHarmNobodyElse(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	publish := wire.Method(1, &codec.BasicPublish{RoutingKey: "bystander"})
	closes := func(code codec.Code, text string, frames ...[]byte) func(*testing.T) {
		return func(t *testing.T) {
			connection := wire.Open(t, node.URL())
			connection.Write(frames...)
			if code.ClosesConnection() {
				connection.ExpectClose(code, text)
				connection.Remainder()
			} else {
				connection.ExpectChannelClose(1, code, text)
				connection.OpenChannel(2)
			}
		}
	}
	badEnd := wire.Method(1, &codec.BasicQos{})
	badEnd[len(badEnd)-1] = 0
	deep := wire.NestedTable(101)

	besideTraffic(t, node, map[string]func(*testing.T){
		"bad end octet":      closes(codec.FrameError, "…invalid_frame_end_marker…", badEnd),
		"unknown frame type": closes(codec.FrameError, "…unknown_frame", codec.AppendFrame(nil, 9, 1, nil)),
		"truncated method":   closes(codec.FrameError, "cannot decode …", wire.RawMethod(1, codec.QueueDeclareID, "\x00\x00\x09abc")),
		"unknown field type": closes(codec.FrameError, "…field type…", publish, wire.Header(1, 0, message.Properties{Headers: field.Table("\x01kU\x00\x01")})),
		"2 GB frame":         closes(codec.FrameError, "…frame_too_large,2147483648…", []byte("\x01\x00\x01\x80\x00\x00\x00")),
		"nested arguments":   closes(codec.FrameError, "…nested…", wire.Method(1, &codec.QueueDeclare{Queue: "deep", Arguments: deep})),
		"nested headers":     closes(codec.FrameError, "…nested…", publish, wire.Header(1, 0, message.Properties{Headers: deep})),
		"body over 16 MiB": closes(codec.PreconditionFailed, "message size 16777217 is larger than configured max size 16777216",
			publish, wire.Header(1, 16<<20+1, message.Properties{})),
		"largest body size": closes(codec.PreconditionFailed, "message size 18446744073709551615 is larger …",
			publish, wire.Header(1, 1<<64-1, message.Properties{})),
		"2 GB frame before login": func(t *testing.T) {
			connection := wire.Dial(t, node.URL())
			connection.Greet()
			connection.Write([]byte("\x01\x00\x00\x80\x00\x00\x00"))
			connection.ExpectClose(codec.FrameError, "…frame_too_large…")
		},
	})
}

func TestStalledHandshakesAreEndedAndHarmNobodyElse(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--handshake-timeout", "2s")
	besideTraffic(t, node, map[string]func(*testing.T){"at each step": func(t *testing.T) {
		silent, greeted, loggedIn, tuned := wire.Dial(t, node.URL()), wire.Dial(t, node.URL()), wire.Dial(t, node.URL()), wire.Dial(t, node.URL())
		greeted.Greet()
		loggedIn.Login()
		tuned.Login()
		tuned.Send(0, &codec.ConnectionTuneOk{ChannelMax: wire.ChannelMax, FrameMax: wire.FrameMax})
		wire.Open(t, node.URL())

		for _, stalled := range []*wire.Connection{greeted, loggedIn, tuned} {
			stalled.ExpectCloseSaying("…handshake…")
			stalled.ExpectEnd()
		}
		// It has not said that it speaks AMQP, so it need only be cut off.
		silent.Remainder()
	}})
}

package codec

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/fuzzing"
)

func payloadOf(method Method) []byte {
	frame := AppendMethod(nil, 0, method)
	return frame[frameStart : len(frame)-1]
}

// drawMethod fills the fields by reflection, so that one the codec forgets is noticed.
func drawMethod(t *rapid.T, id MethodID) Method {
	method := methods[id].create()
	for _, member := range reflect.ValueOf(method).Elem().Fields() {
		if !member.CanSet() {
			continue
		}
		switch member.Kind() {
		case reflect.Bool:
			member.SetBool(rapid.Bool().Draw(t, "bit"))
		case reflect.String:
			member.SetString(rapid.StringN(0, -1, 255).Draw(t, "text"))
		case reflect.Slice:
			member.SetBytes(fuzzing.DrawTable(t, fuzzing.AllKinds, 2))
		default:
			member.SetUint(rapid.Uint64().Draw(t, "number"))
		}
	}
	return method
}

var methodIDs = slices.Sorted(maps.Keys(methods))

func TestEveryMethodRoundTrips(t *testing.T) {
	for _, id := range methodIDs {
		t.Run(id.String(), rapid.MakeCheck(func(t *rapid.T) {
			method := drawMethod(t, id)
			frame, _, err := ParseFrame(AppendMethod([]byte("before"), 7, method)[len("before"):], 1<<20)
			if err != nil || frame.Type != FrameMethod || frame.Channel != 7 || PeekMethod(frame.Payload) != id {
				t.Fatalf("got %+v, %v", frame, err)
			}
			for cut := range frame.Payload {
				if _, err := DecodeMethod(frame.Payload[:cut]); err == nil {
					t.Fatalf("it passes when cut to %d bytes", cut)
				}
			}
			decoded, err := DecodeMethod(frame.Payload)
			clear(frame.Payload) // as the next read would
			if err != nil || !reflect.DeepEqual(decoded, method) {
				t.Fatalf("%+v became %+v, %v", method, decoded, err)
			}
		}))
	}
}

// A round trip cannot notice fields that both directions have in the wrong order.
func TestMethodLayoutsAreTheSpecifications(t *testing.T) {
	for encoded, method := range map[string]Method{
		"000a 001e 07ff 00020000 003c":           &ConnectionTune{ChannelMax: 2047, FrameMax: 131072, Heartbeat: 60},
		"000a 0028 012f 00 00":                   &ConnectionOpen{VirtualHost: "/"},
		"0014 0028 0194 0174 0032 000a":          &ChannelClose{Code: NotFound, Text: "t", Cause: QueueDeclareID},
		"0028 000a 0000 0165 0174 0a 00000000":   &ExchangeDeclare{Exchange: "e", Type: "t", Durable: true, Internal: true},
		"0028 0033":                              &ExchangeUnbindOk{},
		"0032 000a 0000 0171 0a 00000003016b56":  &QueueDeclare{Queue: "q", Durable: true, AutoDelete: true, Arguments: field.Table("\x01kV")},
		"0032 000b 0171 00000002 00000001":       &QueueDeclareOk{Queue: "q", MessageCount: 2, ConsumerCount: 1},
		"0032 0028 0000 0171 02":                 &QueueDelete{Queue: "q", IfEmpty: true},
		"0032 0032 0000 017101650172 00000000":   &QueueUnbind{Queue: "q", Exchange: "e", RoutingKey: "r"},
		"003c 000a 00000000 000a 01":             &BasicQos{PrefetchCount: 10, Global: true},
		"003c 0014 0000 0171 0163 02 00000000":   &BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: true},
		"003c 0028 0000 0165 01ff 01":            &BasicPublish{Exchange: "e", RoutingKey: "\xff", Mandatory: true},
		"003c 003c 0163 0000000000000009 010000": &BasicDeliver{ConsumerTag: "c", DeliveryTag: 9, Redelivered: true},
		"003c 0078 0000000000000009 02":          &BasicNack{DeliveryTag: 9, Requeue: true},
	} {
		if got := payloadOf(method); !bytes.Equal(got, fuzzing.Unhex(t, encoded)) {
			t.Errorf("%v is %x, want %s", method.ID(), got, encoded)
		}
		if got, err := DecodeMethod(fuzzing.Unhex(t, encoded)); err != nil || !reflect.DeepEqual(got, method) {
			t.Errorf("%s is read as %+v, %v", encoded, got, err)
		}
	}
}

func TestMethodRefusals(t *testing.T) {
	for encoded, want := range map[string]Error{
		"003c":                          {FrameError, "past the end"},
		"0063 0001":                     {CommandInvalid, "unknown method 1 of class 99"},
		"003c 000b 00":                  {FrameError, "basic.qos-ok: 1 bytes follow"},
		"0032 001e 0000 01ff 00":        {FrameError, "Malformed UTF-8"},
		"0032 000a 0000 00 00 ffffffff": {FrameError, "past the end"},
		"0032 000a 0000 00 00 00000005016b550001": {FrameError, "unknown field type 'U'"},
	} {
		_, err := DecodeMethod(fuzzing.Unhex(t, encoded))
		wantRefusal(t, err, want.Code, want.Reason)
	}
}

func TestDamagedMethodsAreRefusedOrStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, id := range methodIDs {
			method, err := DecodeMethod(fuzzing.Damage(t, payloadOf(drawMethod(t, id))))
			if err != nil {
				continue
			}
			if again, err := DecodeMethod(payloadOf(method)); err != nil || !reflect.DeepEqual(again, method) {
				t.Fatalf("%+v became %+v, %v", method, again, err)
			}
		}
	})
}

func TestFastPathsAgreeWithTheCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deliver, ack := drawMethod(t, BasicDeliverID).(*BasicDeliver), drawMethod(t, BasicAckID).(*BasicAck)
		got := AppendDeliver(nil, 3, deliver.ConsumerTag, deliver.DeliveryTag, deliver.Redelivered, []byte(deliver.Exchange), []byte(deliver.RoutingKey))
		got = AppendAck(got, 3, ack.DeliveryTag, ack.Multiple)
		if want := AppendMethod(AppendMethod(nil, 3, deliver), 3, ack); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
		parsesAlike(t, ack, func(payload []byte) (Method, *Error) {
			parsed, err := ParseAck(payload)
			return &parsed, err
		})
		parsesAlike(t, drawMethod(t, BasicPublishID), func(payload []byte) (Method, *Error) {
			var p Publish
			err := p.Parse(payload)
			return &BasicPublish{Exchange: string(p.Exchange), RoutingKey: string(p.RoutingKey), Mandatory: p.Mandatory, Immediate: p.Immediate}, err
		})
	})
}

func parsesAlike(t *rapid.T, method Method, parse func([]byte) (Method, *Error)) {
	valid := payloadOf(method)
	for _, payload := range [][]byte{valid, slices.Concat(valid[:4], fuzzing.Damage(t, valid[4:]))} {
		want, wantErr := DecodeMethod(payload)
		got, err := parse(payload)
		if !reflect.DeepEqual(err, wantErr) || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%x: got %+v, %v; want %+v, %v", payload, got, err, want, wantErr)
		}
	}
}

func TestLargestDeliver(t *testing.T) {
	name := strings.Repeat("x", 255)
	if size := len(AppendDeliver(nil, 1, name, 1, false, []byte(name), []byte(name))); size != MaxDeliverSize {
		t.Errorf("it takes %d bytes, but MaxDeliverSize is %d", size, MaxDeliverSize)
	}
}

func TestTablesThatNestTooDeepAreRefused(t *testing.T) {
	var tooDeep field.Table
	for range field.MaxTableDepth {
		tooDeep = field.Table{}.With("k", field.Nested(tooDeep))
	}
	_, err := DecodeMethod(payloadOf(&QueueDeclare{Arguments: tooDeep}))
	wantRefusal(t, err, FrameError, "nested more than 100 levels")
	if err := new(message.Properties).Parse((&message.Properties{Headers: tooDeep}).Append(nil)); err == nil || !strings.Contains(err.Error(), "nested more than 100 levels") {
		t.Errorf("got %v for headers", err)
	}
}

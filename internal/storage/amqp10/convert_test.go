package amqp10

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/fuzzing"
)

func stored(envelope message.Envelope, body []byte) message.Message {
	return append(message.Begin(nil, &envelope, len(body)), body...)
}

var sample = message.Properties{
	ContentType: []byte("text/plain"), ContentEncoding: []byte("gzip"), DeliveryMode: message.Persistent, Priority: 3, CorrelationID: []byte("c"),
	ReplyTo: []byte("replies"), MessageID: []byte("m"), Timestamp: 1_700_000_000, Type: []byte("order"), UserID: []byte("guest"), AppID: []byte("shop"),
	Headers: field.Table{}.With("text", field.String("é")).With("number", field.Int(-5)).With("flag", field.Bool(true)).With("x-own", field.String("note")),
}

func sampleSections() []byte {
	return AppendSections(nil, stored(message.Envelope{Exchange: []byte("orders"), RoutingKey: []byte("eu"), Properties: sample.Append(nil), Persistent: true}, []byte("body")))
}

func TestAMessageSurvivesTheWayThroughAMQP10(t *testing.T) {
	exchange, key, encoded, body := message.Message(AppendAs091(nil, stored(message.Envelope{AMQP10: true}, sampleSections()), "stream", 7, math.MaxInt)).Open()
	var got message.Properties
	if err := got.Parse(encoded); err != nil || string(exchange) != "orders" || string(key) != "eu" || string(body) != "body" {
		t.Fatalf("got %q, %q, %q and %v", exchange, key, body, err)
	}
	headers := got.Headers.Map()
	for name, want := range sample.Headers.With(message.OffsetHeader, field.Int(7)).Map() {
		if !reflect.DeepEqual(headers[name], want) {
			t.Errorf("the header %s is %#v, want %#v", name, headers[name], want)
		}
	}
	if got.Headers = sample.Headers; !bytes.Equal(got.Append(nil), sample.Append(nil)) {
		t.Errorf("got the properties %q, want %q", got.Append(nil), sample.Append(nil))
	}
}

// A stream stores whatever bytes its publishers send, so any must give a message that AMQP 0-9-1 can deliver.
func FuzzAs091(f *testing.F) {
	f.Add(sampleSections())
	f.Add([]byte("not AMQP"))
	f.Fuzz(func(t *testing.T, sections []byte) {
		const limit = 4096
		var converted message.Message
		fuzzing.Bounded(t, len(sections), func() {
			converted = AppendAs091(nil, stored(message.Envelope{AMQP10: true}, sections), "stream", 1, limit)
		})
		_, _, properties, _ := converted.Open()
		if count, whole := message.Count(converted); count != 1 || !whole || len(properties) > limit || new(message.Properties).Parse(properties) != nil {
			t.Fatalf("%x gives the malformed message %x", sections, converted)
		}
	})
}

func FuzzSections(f *testing.F) {
	f.Add(sample.Append(nil))
	f.Fuzz(func(t *testing.T, properties []byte) {
		if new(message.Properties).Parse(properties) != nil {
			return
		}
		m := stored(message.Envelope{Properties: properties}, []byte("body"))
		sections := AppendSections(nil, m)
		if _, valid := parse(sections); !valid || len(sections) > MaxSize(m) {
			t.Fatalf("%x gives %d bytes, valid: %v; at most %d are expected", properties, len(sections), valid, MaxSize(m))
		}
	})
}

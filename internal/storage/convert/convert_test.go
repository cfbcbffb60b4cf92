package convert

import (
	"bytes"
	"errors"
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

func sectionsOf(m message.Message) []byte {
	head, tail := To10(nil, m, Origin{})
	return append(head, tail...)
}

func sampleSections() []byte {
	return sectionsOf(stored(message.Envelope{Exchange: []byte("orders"), RoutingKey: []byte("eu"), Properties: sample.Append(nil), Persistent: true}, []byte("body")))
}

var seventh = Origin{Stream: "stream", Offset: 7}

func TestAMessageSurvivesTheWayThroughAMQP10(t *testing.T) {
	exchange, key, encoded, body := To091(nil, stored(message.Envelope{AMQP10: true}, sampleSections()), seventh, math.MaxInt)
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

// A stream stores whatever bytes its publishers send, so any must give a message that both protocols can deliver.
func FuzzFromSections(f *testing.F) {
	f.Add(sampleSections())
	f.Add([]byte("not AMQP"))
	f.Fuzz(func(t *testing.T, sections []byte) {
		const limit = 4096
		forms := []message.Message{stored(message.Envelope{AMQP10: true}, sections)}
		var s message.Sections
		if s.Parse(sections) == nil && s.Validate() == nil {
			var summary message.Properties
			_ = Summarize(&s, &summary)
			summary.UserID = nil
			forms = append(forms, stored(message.Envelope{AMQP10: true, Properties: summary.Append(nil)}, sections))
		}
		for _, m := range forms {
			var properties, again []byte
			fuzzing.Bounded(t, len(sections), func() { _, _, properties, _ = To091(nil, m, seventh, limit); again = sectionsOf(m) })
			if len(properties) > limit || new(message.Properties).Parse(properties) != nil {
				t.Fatalf("%x gives the malformed properties %x", sections, properties)
			}
			requireValid(t, again)
		}
	})
}

func requireValid(t *testing.T, sections []byte) {
	var s message.Sections
	if err := errors.Join(s.Parse(sections), s.Validate()); err != nil {
		t.Fatalf("%x: %v", sections, err)
	}
}

func FuzzFromProperties(f *testing.F) {
	f.Add(sample.Append(nil))
	f.Fuzz(func(t *testing.T, properties []byte) {
		if new(message.Properties).Parse(properties) == nil {
			requireValid(t, sectionsOf(stored(message.Envelope{Properties: properties}, []byte("body"))))
		}
	})
}

func FuzzSharedHead(f *testing.F) {
	f.Add(sampleSections(), append(bytes.TrimSuffix(sampleSections(), []byte("body")), "next"...))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var pair [2]message.Message
		for i, sections := range [][]byte{first, second} {
			var s message.Sections
			if s.Parse(sections) != nil || s.Validate() != nil || s.Body == nil {
				return
			}
			pair[i] = stored(message.Envelope{AMQP10: true, Properties: (&message.Properties{DeliveryMode: 1}).Append(nil)}, sections)
		}
		head, tail := To10(nil, pair[0], Origin{})
		if tail = SharedHead(pair[1], pair[0], len(tail)); tail != nil && !bytes.Equal(append(head, tail...), sectionsOf(pair[1])) {
			t.Fatalf("%x does not have the head of %x", second, first)
		}
	})
}

package protocol_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/amqp10client"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

type (
	properties  = amqp10.MessageProperties
	annotations = amqp10.Annotations
	publishing  = amqp091.Publishing
)

var (
	someUUID    = amqp10.UUID{0x55, 0x0e, 0x84, 0x00, 0xe2, 0x9b, 0x41, 0xd4, 0xa7, 0x16, 0x44, 0x66, 0x55, 0x44, 0x00, 0x00}
	someURN     = "urn:uuid:550e8400-e29b-41d4-a716-446655440000"
	someTime    = time.Unix(1_700_000_000, 0)
	longText    = strings.Repeat("x", 300)
	encodedType = "amqp-1.0"
)

func marshalled(t *testing.T, m *amqp10.Message) []byte {
	data, err := m.MarshalBinary()
	harness.Check(t, err)
	return data
}

func expectSame(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func (s suite) AMQP10MessagesAreConvertedFor091(t *testing.T) {
	value, sequence := &amqp10.Message{Value: "text"}, &amqp10.Message{Sequence: [][]any{{"a", int32(1)}, {true}}}
	withFooter := &amqp10.Message{Value: int64(5), Footer: annotations{"x-sum": "1"}}
	cases := map[string]struct {
		sent amqp10.Message
		want publishing
	}{
		"durable":  {amqp10.Message{Header: &amqp10.MessageHeader{Durable: true, Priority: 4}}, publishing{DeliveryMode: 2}},
		"priority": {amqp10.Message{Header: &amqp10.MessageHeader{Durable: true, Priority: 7}}, publishing{DeliveryMode: 2, Priority: 7}},
		"ttl":      {amqp10.Message{Header: &amqp10.MessageHeader{Durable: true, Priority: 4, TTL: time.Hour}}, publishing{DeliveryMode: 2, Expiration: "3600000"}},

		"text ids":   {amqp10.Message{Properties: &properties{MessageID: "m", CorrelationID: "c"}}, publishing{MessageId: "m", CorrelationId: "c"}},
		"number ids": {amqp10.Message{Properties: &properties{MessageID: uint64(7), CorrelationID: uint64(1 << 40)}}, publishing{MessageId: "7", CorrelationId: "1099511627776"}},
		"UUID ids":   {amqp10.Message{Properties: &properties{MessageID: someUUID, CorrelationID: someUUID}}, publishing{MessageId: someURN, CorrelationId: someURN}},
		"binary ids": {amqp10.Message{Properties: &properties{MessageID: []byte{1}, CorrelationID: []byte{2}}}, publishing{Headers: table{"x-message-id": []byte{1}, "x-correlation-id": []byte{2}}}},
		"long ids":   {amqp10.Message{Properties: &properties{MessageID: longText, CorrelationID: longText}}, publishing{Headers: table{"x-message-id": longText, "x-correlation-id": longText}}},

		"user":           {amqp10.Message{Properties: &properties{UserID: []byte("guest")}}, publishing{UserId: "guest"}},
		"reply to queue": {amqp10.Message{Properties: &properties{ReplyTo: new("/queues/a%20b%2Fc")}}, publishing{ReplyTo: "a b/c"}},
		"reply to other": {amqp10.Message{Properties: &properties{ReplyTo: new("/exchanges/e")}}, publishing{ReplyTo: "/exchanges/e"}},
		"content":        {amqp10.Message{Properties: &properties{ContentType: new("text/plain"), ContentEncoding: new("gzip")}}, publishing{ContentType: "text/plain", ContentEncoding: "gzip"}},
		"creation time":  {amqp10.Message{Properties: &properties{CreationTime: new(someTime.Add(999 * time.Millisecond))}}, publishing{Timestamp: someTime}},
		"group":          {amqp10.Message{Properties: &properties{GroupID: new("shop")}}, publishing{AppId: "shop"}},
		"no counterpart": {amqp10.Message{Properties: &properties{
			To: new("to"), Subject: new("subject"), AbsoluteExpiryTime: &someTime, GroupSequence: new(uint32(3)), ReplyToGroupID: new("group"),
		}, DeliveryAnnotations: annotations{"x-hop": "1"}}, publishing{}},

		"application properties": {amqp10.Message{ApplicationProperties: map[string]any{
			"string": "é", "symbol": amqp10.Symbol("s"), "binary": []byte("b"), "true": true, "false": false, "null": nil, "time": someTime,
			"byte": int8(-1), "ubyte": uint8(200), "short": int16(-300), "ushort": uint16(60_000), "int": int32(-70_000), "small int": int32(-1),
			"uint": uint32(4e9), "zero uint": uint32(0), "long": int64(-5e9), "small long": int64(-1), "ulong": uint64(5e9), "float": float32(1.5), "double": 2.5, longText: "too long a name",
		}}, publishing{Headers: table{
			"string": "é", "symbol": "s", "binary": "b", "true": true, "false": false, "null": nil, "time": someTime,
			"byte": int8(-1), "ubyte": uint8(200), "short": int16(-300), "ushort": uint16(60_000), "int": int32(-70_000), "small int": int32(-1),
			"uint": uint32(4e9), "zero uint": uint32(0), "long": int64(-5e9), "small long": int64(-1), "ulong": int64(5e9), "float": float32(1.5), "double": 2.5,
		}}},
		"annotations": {amqp10.Message{Annotations: annotations{
			"x-text": "t", "x-list": []any{"a", int64(1)}, "x-array": []int32{1000, 2000}, "x-map": map[string]any{"k": "v"},
			"x-basic-type": "order", "x-routing-key": "ignored", "x-cc": []any{"nowhere"}, "x-opt-rabbitmq-received-time": someTime,
		}}, publishing{Type: "order", Headers: table{
			"x-text": "t", "x-list": []any{"a", int64(1)}, "x-array": []any{int32(1000), int32(2000)}, "x-map": table{"k": "v"},
			"CC": []any{"nowhere"}, "timestamp_in_ms": someTime.UnixMilli(),
		}}},

		"data":             {amqp10.Message{Data: [][]byte{[]byte("one")}}, publishing{Body: []byte("one")}},
		"several data":     {amqp10.Message{Data: [][]byte{[]byte("one"), {}, []byte("two")}}, publishing{Body: []byte("onetwo")}},
		"data and footer":  {amqp10.Message{Data: [][]byte{[]byte("one")}, Footer: annotations{"x-sum": "1"}}, publishing{Body: []byte("one")}},
		"value":            {*value, publishing{Type: encodedType, Body: marshalled(t, value)}},
		"sequence":         {*sequence, publishing{Type: encodedType, Body: marshalled(t, sequence)}},
		"value and footer": {*withFooter, publishing{Type: encodedType, Body: marshalled(t, withFooter)}},
	}
	queue := s.queue(t)
	sender, consumer := client.Begin(t, s.url).Sender(client.Address(queue), nil), s.open(t).Subscribe(queue)
	for name, c := range cases {
		if c.want.Body == nil {
			c.sent.Data, c.want.Body = [][]byte{[]byte(name)}, []byte(name)
		}
		sender.Store(&c.sent)
		d := consumer.Next()
		if d.DeliveryMode == amqp091.Transient { // which means the same as none
			d.DeliveryMode = 0
		}
		expectSame(t, name, publishing{
			Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
			ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
		}, c.want)
		expectSame(t, name+"'s address", []string{d.Exchange, d.RoutingKey}, []string{"", queue})
	}
}

func (s suite) AMQP091MessagesAreConvertedFor10(t *testing.T) {
	value := &amqp10.Message{Value: "text"}
	cases := map[string]struct {
		sent publishing
		want amqp10.Message
	}{
		"bare":       {publishing{}, amqp10.Message{}},
		"persistent": {publishing{DeliveryMode: 2}, amqp10.Message{Header: &amqp10.MessageHeader{Durable: true, Priority: 4, FirstAcquirer: true}}},
		"priority":   {publishing{Priority: 7}, amqp10.Message{Header: &amqp10.MessageHeader{Priority: 7, FirstAcquirer: true}}},
		"expiration": {publishing{Expiration: "3600000"}, amqp10.Message{Header: &amqp10.MessageHeader{Priority: 4, TTL: time.Hour, FirstAcquirer: true}}},

		"text ids": {publishing{MessageId: "m", CorrelationId: "7"}, amqp10.Message{Properties: &properties{MessageID: "m", CorrelationID: "7"}}},
		"UUID ids": {publishing{MessageId: someURN, CorrelationId: someURN}, amqp10.Message{Properties: &properties{MessageID: someUUID, CorrelationID: someUUID}}},
		"user":     {publishing{UserId: "guest"}, amqp10.Message{Properties: &properties{UserID: []byte("guest")}}},
		"reply to": {publishing{ReplyTo: "a b/c:é+"}, amqp10.Message{Properties: &properties{ReplyTo: new("/queues/a%20b%2Fc%3A%C3%A9%2B")}}},
		"content":  {publishing{ContentType: "text/plain", ContentEncoding: "gzip"}, amqp10.Message{Properties: &properties{ContentType: new("text/plain"), ContentEncoding: new("gzip")}}},
		"time":     {publishing{Timestamp: someTime}, amqp10.Message{Properties: &properties{CreationTime: &someTime}}},
		"app":      {publishing{AppId: "shop"}, amqp10.Message{Properties: &properties{GroupID: new("shop")}}},
		"type":     {publishing{Type: "order"}, amqp10.Message{Annotations: annotations{"x-basic-type": "order"}}},

		"headers": {publishing{Headers: table{
			"string": "é", "no text": "\xff\x00", "long text": strings.Repeat("x", 5000), "bytes": []byte("b"), "true": true, "null": nil, "time": someTime,
			"byte": int8(-1), "ubyte": uint8(200), "short": int16(-300), "ushort": uint16(60_000), "int": int32(-70_000), "uint": uint32(4e9), "long": int64(-5e9),
			"float": float32(1.5), "double": 2.5, "array": []any{"left out"}, "table": table{"left": "out"},
		}}, amqp10.Message{ApplicationProperties: map[string]any{
			"string": "é", "no text": []byte("\xff\x00"), "long text": bytes.Repeat([]byte("x"), 5000), "bytes": []byte("b"), "true": true, "null": nil, "time": someTime,
			"byte": int8(-1), "ubyte": uint8(200), "short": int16(-300), "ushort": uint16(60_000), "int": int32(-70_000), "uint": uint32(4e9), "long": int64(-5e9),
			"float": float32(1.5), "double": 2.5,
		}}},
		"x- headers": {publishing{Headers: table{"x-text": "t", "x-array": []any{"a", int64(1)}, "x-table": table{"k": "v"}, "CC": []any{"nowhere"}, "BCC": []any{"hidden"}}},
			amqp10.Message{Annotations: annotations{"x-text": "t", "x-array": []any{"a", int64(1)}, "x-table": map[string]any{"k": "v"}, "x-cc": []any{"nowhere"}}}},

		"empty body": {publishing{Body: []byte{}}, amqp10.Message{Data: [][]byte{{}}}},
		"large body": {publishing{Body: make([]byte, 300_000)}, amqp10.Message{Data: [][]byte{make([]byte, 300_000)}}},
		"sections":   {publishing{Type: encodedType, Body: marshalled(t, value)}, amqp10.Message{Value: "text", Annotations: annotations{"x-basic-type": encodedType}}},
	}
	queue := s.queue(t)
	channel, receiver := s.open(t), client.Begin(t, s.url).Receiver(client.Address(queue), nil)
	for name, c := range cases {
		if c.sent.Body == nil {
			c.sent.Body, c.want.Data = []byte(name), [][]byte{[]byte(name)}
		}
		if c.want.Header == nil {
			c.want.Header = &amqp10.MessageHeader{Priority: 4, FirstAcquirer: true}
		}
		channel.SendMessage("", queue, c.sent)
		got := receiver.Next()
		expectSame(t, name+"'s address", []any{got.Annotations["x-exchange"], got.Annotations["x-routing-key"]}, []any{"", queue})
		delete(got.Annotations, "x-exchange")
		if delete(got.Annotations, "x-routing-key"); len(got.Annotations) == 0 {
			got.Annotations = nil
		}
		if at, has := got.ApplicationProperties["time"].(time.Time); has {
			got.ApplicationProperties["time"] = at.Local()
		} else if p := got.Properties; p != nil && p.CreationTime != nil {
			*p.CreationTime = p.CreationTime.Local()
		}
		expectSame(t, name, []any{got.Header, got.Annotations, got.Properties, got.ApplicationProperties, got.Data, got.Value},
			[]any{c.want.Header, c.want.Annotations, c.want.Properties, c.want.ApplicationProperties, c.want.Data, c.want.Value})
	}
}

// The encodings are ones that a broker would not choose itself: descriptors by name, and wide forms of small values.
func (s suite) AMQP10BareMessagesArriveByteForByte(t *testing.T) {
	text := amqptype.Text
	wideList := amqptype.Begin(nil, amqptype.List).Number(amqptype.Ulong, 1).Null().Null().String("subject").Built()
	entries := amqptype.Begin(nil, amqptype.Map).String("n").Number(amqptype.Long, 0).String("char").Value(amqptype.Value{Code: amqptype.Char, Data: []byte{0, 0, 0, 'c'}}).Built()
	bare := amqptype.Description(text(amqptype.Symbol, "amqp:properties:list"), wideList).Append(nil)
	bare = entries.Append(amqptype.AppendDescriptor(bare, message.SectionApplicationProperties))
	bare = append(amqptype.AppendDescriptor(bare, message.SectionData), 0xb0, 0, 0, 0, 1, 'a')
	bare = append(amqptype.AppendDescriptor(bare, message.SectionData), 0xa0, 1, 'b')
	bare = amqptype.BeginDescribed(bare, message.SectionFooter, amqptype.Map).Symbol("x-sum").String("1").End()

	channel, letters := s.open(t), s.queue(t)
	for kind, arguments := range map[string]table{
		"classic": nil, "quorum": {"x-queue-type": "quorum"}, "stream": {"x-queue-type": "stream"},
		"dead-lettering": {"x-message-ttl": int32(0), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": letters},
	} {
		queue := channel.Declare(client.Queue{Name: s.queueName(t), Durable: true, Arguments: arguments})
		c, from := s.frames(t, amqp10client.Options{}), queue
		if kind == "dead-lettering" {
			from = letters
		}
		harness.Check(t, c.Consumer(1, client.Address(from), codec.Settled))
		c.Flow(codec.Flow{Handle: codec.Some(1), DeliveryCount: codec.Some(0), Credit: codec.Some(1), Echo: true})
		expectFrame(t, c, codec.KindFlow)
		publisher := s.frames(t, amqp10client.Options{})
		harness.Check(t, client.Failure(publisher.Publisher(0, client.Address(queue), codec.Settled)))
		publisher.Transfer(0, true, false, bare)
		harness.Check(t, publisher.Flush())
		if got := expectFrame(t, c, codec.KindTransfer).Payload; !bytes.HasSuffix(got, bare) {
			t.Errorf("from a %s queue came\n%x, which does not end with\n%x", kind, got, bare)
		}
	}
}

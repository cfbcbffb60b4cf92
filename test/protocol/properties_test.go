package protocol_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// roundTrip publishes a message and returns the properties it comes back with.
func (s suite) roundTrip(t *testing.T, properties message.Properties) string {
	t.Helper()
	queue := s.queue(t)
	connection := s.wire(t)
	connection.Publish(1, &codec.BasicPublish{RoutingKey: queue}, properties, "body")
	wire.Call[*codec.BasicGetOk](connection, 1, &codec.BasicGet{Queue: queue, NoAck: true})
	return string(connection.ExpectContent(1).Properties)
}

func encoded(properties message.Properties) string { return string(properties.Append(nil)) }

func value(kind field.Kind, data string) field.Value {
	return field.Value{Kind: kind, Data: []byte(data)}
}

func (s suite) PropertiesComeBackUnchanged(t *testing.T) {
	user, _ := s.user(t)
	for name, properties := range map[string]message.Properties{
		"none": {},
		"all": {
			ContentType: []byte("text/plain"), ContentEncoding: []byte("identity"), Headers: field.Table{}.With("key", field.String("value")),
			DeliveryMode: message.Persistent, Priority: 9, CorrelationID: []byte("correlation"), ReplyTo: []byte("replies"),
			Expiration: []byte("600000"), MessageID: []byte("id"), Timestamp: 1_700_000_000, Type: []byte("type"),
			UserID: []byte(user), AppID: []byte("application"), ClusterID: []byte("cluster"),
		},
		"present but empty": {ContentType: []byte{}, Headers: field.Table{}, MessageID: []byte{}},
		"longest":           {CorrelationID: []byte(strings.Repeat("c", 255))},
		"binary":            {CorrelationID: []byte("\x00\xff\xfe")},
		"delivery mode 7":   {DeliveryMode: 7},
		"priority 255":      {Priority: 255},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Equal(t, "properties", s.roundTrip(t, properties), encoded(properties))
		})
	}
}

func (s suite) FieldTypesComeBackUnchanged(t *testing.T) {
	var fields field.Table
	for _, field := range []field.Value{
		value('t', "\x01"), value('b', "\xff"), value('B', "\xff"), value('s', "\xff\xfe"), value('u', "\xff\xfe"),
		value('I', "\xff\xff\xff\xfd"), value('i', "\xff\xff\xff\xfd"), value('l', "\xff\xff\xff\xff\xff\xff\xff\xfc"),
		value('f', "\x3f\xc0\x00\x00"), value('d', "\x3f\xf8\x00\x00\x00\x00\x00\x00"), value('D', "\x02\x00\x00\x30\x39"),
		value('S', "text"), value('x', "\x00\xff"), value('T', "\x00\x00\x00\x00\x65\x53\xf1\x00"), value('V', ""),
		value('A', "t\x01S\x00\x00\x00\x01aVA\x00\x00\x00\x00"), value('F', ""),
	} {
		fields = fields.With("type "+string(field.Kind), field)
	}
	// Sorted, because RabbitMQ may sort them.
	properties := message.Properties{Headers: fields.With("nested", field.Nested(fields.Sorted())).Sorted()}
	harness.Equal(t, "properties", s.roundTrip(t, properties), encoded(properties))
}

func (s suite) LongLongIsDeliveredAsLong(t *testing.T) {
	const number = "\x00\x00\x00\x01\x00\x00\x00\x02"
	sent := message.Properties{Headers: field.Table{}.With("number", value('L', number))}
	want := message.Properties{Headers: field.Table{}.With("number", value('l', number))}
	harness.Equal(t, "properties", s.roundTrip(t, sent), encoded(want))
}

func (s suite) TablesNestedAHundredLevelsPass(t *testing.T) {
	properties := message.Properties{Headers: wire.NestedTable(100)}
	harness.Equal(t, "properties", s.roundTrip(t, properties), encoded(properties))
	wire.Call[*codec.QueueDeclareOk](s.wire(t), 1, &codec.QueueDeclare{Queue: s.queueName(t), Arguments: wire.NestedTable(100)})
}

func (s suite) BindingArgumentsMayComeInAnyOrder(t *testing.T) {
	exchange, queue := s.exchange(t, "direct"), s.queue(t)
	one, two := field.Int(1), field.Int(2)
	connection := s.wire(t)
	wire.Call[*codec.QueueBindOk](connection, 1, &codec.QueueBind{Queue: queue, Exchange: exchange, Arguments: field.Table{}.With("a", one).With("b", two)})
	wire.Call[*codec.QueueUnbindOk](connection, 1, &codec.QueueUnbind{Queue: queue, Exchange: exchange, Arguments: field.Table{}.With("b", two).With("a", one)})
	channel := s.open(t)
	channel.Send(exchange, "", "unbound")
	channel.ExpectContents(queue)
}

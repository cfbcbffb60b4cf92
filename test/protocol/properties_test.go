package protocol_test

import (
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/wire"
)

// roundTrip publishes a message and returns the properties it comes back with.
func (s suite) roundTrip(t *testing.T, properties amqp.Properties) string {
	t.Helper()
	queue := s.queue(t)
	connection := s.wire(t)
	connection.Publish(1, &amqp.BasicPublish{RoutingKey: queue}, properties, "body")
	wire.Call[*amqp.BasicGetOk](connection, 1, &amqp.BasicGet{Queue: queue, NoAck: true})
	return string(connection.ExpectContent(1).Properties)
}

func encoded(properties amqp.Properties) string { return string(properties.Append(nil)) }

func value(kind amqp.Kind, data string) amqp.Value { return amqp.Value{Kind: kind, Data: []byte(data)} }

func (s suite) PropertiesComeBackUnchanged(t *testing.T) {
	user, _ := s.user(t)
	for name, properties := range map[string]amqp.Properties{
		"none": {},
		"all": {
			ContentType: []byte("text/plain"), ContentEncoding: []byte("identity"), Headers: amqp.Table{}.With("key", amqp.String("value")),
			DeliveryMode: amqp.Persistent, Priority: 9, CorrelationID: []byte("correlation"), ReplyTo: []byte("replies"),
			Expiration: []byte("600000"), MessageID: []byte("id"), Timestamp: 1_700_000_000, Type: []byte("type"),
			UserID: []byte(user), AppID: []byte("application"), ClusterID: []byte("cluster"),
		},
		"present but empty": {ContentType: []byte{}, Headers: amqp.Table{}, MessageID: []byte{}},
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
	var fields amqp.Table
	for _, field := range []amqp.Value{
		value('t', "\x01"), value('b', "\xff"), value('B', "\xff"), value('s', "\xff\xfe"), value('u', "\xff\xfe"),
		value('I', "\xff\xff\xff\xfd"), value('i', "\xff\xff\xff\xfd"), value('l', "\xff\xff\xff\xff\xff\xff\xff\xfc"),
		value('f', "\x3f\xc0\x00\x00"), value('d', "\x3f\xf8\x00\x00\x00\x00\x00\x00"), value('D', "\x02\x00\x00\x30\x39"),
		value('S', "text"), value('x', "\x00\xff"), value('T', "\x00\x00\x00\x00\x65\x53\xf1\x00"), value('V', ""),
		value('A', "t\x01S\x00\x00\x00\x01aVA\x00\x00\x00\x00"), value('F', ""),
	} {
		fields = fields.With("type "+string(field.Kind), field)
	}
	// Sorted, because RabbitMQ may sort them.
	properties := amqp.Properties{Headers: fields.With("nested", amqp.Nested(fields.Sorted())).Sorted()}
	harness.Equal(t, "properties", s.roundTrip(t, properties), encoded(properties))
}

func (s suite) LongLongIsDeliveredAsLong(t *testing.T) {
	const number = "\x00\x00\x00\x01\x00\x00\x00\x02"
	sent := amqp.Properties{Headers: amqp.Table{}.With("number", value('L', number))}
	want := amqp.Properties{Headers: amqp.Table{}.With("number", value('l', number))}
	harness.Equal(t, "properties", s.roundTrip(t, sent), encoded(want))
}

func (s suite) TablesNestedAHundredLevelsPass(t *testing.T) {
	properties := amqp.Properties{Headers: wire.NestedTable(100)}
	harness.Equal(t, "properties", s.roundTrip(t, properties), encoded(properties))
	wire.Call[*amqp.QueueDeclareOk](s.wire(t), 1, &amqp.QueueDeclare{Queue: s.queueName(t), Arguments: wire.NestedTable(100)})
}

func (s suite) BindingArgumentsMayComeInAnyOrder(t *testing.T) {
	exchange, queue := s.exchange(t, "direct"), s.queue(t)
	one, two := amqp.Int(1), amqp.Int(2)
	connection := s.wire(t)
	wire.Call[*amqp.QueueBindOk](connection, 1, &amqp.QueueBind{Queue: queue, Exchange: exchange, Arguments: amqp.Table{}.With("a", one).With("b", two)})
	wire.Call[*amqp.QueueUnbindOk](connection, 1, &amqp.QueueUnbind{Queue: queue, Exchange: exchange, Arguments: amqp.Table{}.With("b", two).With("a", one)})
	channel := s.open(t)
	channel.Send(exchange, "", "unbound")
	channel.ExpectContents(queue)
}

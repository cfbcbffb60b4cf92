package amqp10

import (
	"time"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/storage/filter"
)

// filterArguments has RabbitMQ's own filters, each with the consumer's argument that it stands for.
var filterArguments = map[string]string{
	"rabbitmq:stream-offset-spec":      "x-stream-offset",
	"rabbitmq:stream-filter":           "x-stream-filter",
	"rabbitmq:stream-match-unfiltered": "x-stream-match-unfiltered",
}

// readFilters adds a source's filters to a subscription. The specification has those that are unknown left out of the answer.
func (s *sender) readFilters(source *codec.Terminus, subscription *broker.Subscribe) *codec.Error {
	var expressions []byte
	effective := amqptype.Begin(nil, amqptype.Map)
	for key, given := range source.Filter.Pairs {
		descriptor, value := given.Describe()
		if descriptor.IsNull() { // as older clients send RabbitMQ's own
			descriptor, value = key, given
		}
		if argument := filterArguments[string(descriptor.Data)]; argument != "" {
			subscription.Arguments = subscription.Arguments.With(argument, argumentOf(value))
		} else if filter.Known(given) {
			expressions = given.Append(expressions)
		} else {
			if !given.IsNull() {
				s.session.conn.Client.Note("its filter '" + string(key.ShortText()) + "' is unknown, and is left out")
			}
			continue
		}
		effective = effective.Value(key).Value(given)
	}
	if _, err := filter.Compile(expressions); err != nil {
		return codec.Errorf(codec.InvalidField, "%v", err)
	}
	if subscription.Expressions = string(expressions); !source.Filter.IsNull() {
		source.Filter = effective.Built()
	}
	return nil
}

// argumentOf keeps a time's milliseconds, which a table's timestamp lacks. The broker refuses a value that makes no sense.
func argumentOf(value amqptype.Value) field.Value {
	if milliseconds, _ := value.Signed(); value.Code == amqptype.Timestamp {
		return field.String(time.UnixMilli(milliseconds).UTC().Format(time.RFC3339Nano))
	} else if converted, ok := value.Field(); ok {
		return converted
	}
	return field.Value{Kind: field.KindVoid}
}

package convert

import (
	"strconv"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
)

// A message's history of deaths is the header x-death in AMQP 0-9-1, and the annotation x-opt-deaths in AMQP 1.0.

const originalExpiration = "original-expiration"

func deathsTo10(history field.Value) amqptype.Value {
	var deaths []amqptype.Value
	for element := range history.Elements() {
		get := func(name string) field.Value {
			value, _ := field.Table(element.Data).Get(name)
			return value
		}
		death := amqptype.Begin(nil, amqptype.Map)
		if ttl, err := strconv.ParseUint(string(get(originalExpiration).Data), 10, 32); err == nil {
			death = death.Symbol("ttl").Uint(uint32(ttl))
		}
		var keys []string
		for key := range get("routing-keys").Elements() {
			keys = append(keys, string(key.Data))
		}
		count, _ := get("count").Int()
		deaths = append(deaths, death.
			Symbol("queue").Bytes(amqptype.String, get("queue").Data).
			Symbol("reason").Bytes(amqptype.Symbol, get("reason").Data).
			Symbol("count").Number(amqptype.Ulong, uint64(count)).
			Symbol("first-time").Field(get("time")).
			Symbol("last-time").Field(get("time")).
			Symbol("exchange").Bytes(amqptype.String, get("exchange").Data).
			Symbol("routing-keys").Value(amqptype.Texts(amqptype.String, keys...)).Built())
	}
	return amqptype.Maps(deaths...)
}

func deathsTo091(history amqptype.Value) field.Value {
	var deaths []field.Value
	for element := range history.Elements {
		var death field.Table
		for key, value := range element.Pairs {
			switch name := string(key.Data); name {
			case "count", "reason", "queue", "exchange", "routing-keys":
				death = with(death, name, value)
			case "first-time":
				death = with(death, "time", value)
			case "ttl":
				ttl, _ := value.Unsigned()
				death = death.With(originalExpiration, field.String(strconv.FormatUint(ttl, 10)))
			}
		}
		deaths = append(deaths, field.Nested(death))
	}
	return field.Array(deaths...)
}

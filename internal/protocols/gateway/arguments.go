package gateway

import "github.com/warrenmq/warren/internal/protocols/amqp091/codec"

// stepsPerArgumentByte is what a method's many looks at its arguments cost, in the router's steps. Large tables thus end a turn.
const stepsPerArgumentByte = 4

// argumentSize counts the current method's own arguments, and those that it reads of a queue or an exchange.
func (ch *channel) argumentSize() int {
	ofQueue := func(name string) int {
		if name, _ = ch.queueName(name); ch.vhost().Queue(name) != nil { // the method itself reports a bad name
			return len(ch.vhost().Queue(name).Arguments)
		}
		return 0
	}
	switch m := ch.method.(type) {
	case *codec.QueueDeclare:
		return len(m.Arguments) + ofQueue(m.Queue)
	case *codec.BasicConsume:
		return len(m.Arguments) + ofQueue(m.Queue)
	case *codec.ExchangeDeclare:
		if record := ch.vhost().Exchange(lineBreaks.Replace(m.Exchange)); record != nil {
			return len(m.Arguments) + len(record.Arguments)
		}
		return len(m.Arguments)
	case *codec.QueueBind:
		return len(m.Arguments)
	case *codec.QueueUnbind:
		return len(m.Arguments)
	case *codec.ExchangeBind:
		return len(m.Arguments)
	case *codec.ExchangeUnbind:
		return len(m.Arguments)
	default:
		return 0
	}
}

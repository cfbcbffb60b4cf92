package amqp10

import (
	"net/url"
	"strings"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/protocols/amqp10/codec"
	"github.com/warrenmq/warren/internal/storage/convert"
	"github.com/warrenmq/warren/internal/storage/message"
)

// RabbitMQ has two formats of addresses. Those of version 2 begin with /queues/ or /exchanges/, and are percent-encoded.

const (
	managementAddress = "/management"

	temporaryQueue, volatileQueue = "temporary-queue", "rabbitmq:volatile-queue"
)

// A target is where a link's messages go.
type target struct {
	broker.Target
	// An anonymous one goes by each message's property 'to', of which Target has the last. BySubject takes the subject for the key.
	anonymous, bySubject bool
	lastTo               string
	// declares has the queue made if there is none.
	declares bool
}

func queueTarget(name string) target {
	return target{Target: broker.Target{Key: []byte(name), ToQueue: true}}
}

func badAddress(address string) *codec.Error {
	return codec.Errorf(codec.InvalidField, "Attach refused: bad address '%s'; use /queues/NAME or, to publish, /exchanges/NAME/KEY", address)
}

func unescape(escaped string) (name string, ok bool) {
	name, err := url.PathUnescape(escaped)
	return name, err == nil && len(name) <= field.MaxShortString
}

func parseTargetV2(address string) (t target, ok bool) {
	if escaped, isQueue := strings.CutPrefix(address, "/queues/"); isQueue {
		name, ok := unescape(escaped)
		return queueTarget(name), ok && name != ""
	}
	rest, isExchange := strings.CutPrefix(address, "/exchanges/")
	escapedExchange, escapedKey, _ := strings.Cut(rest, "/")
	exchange, exchangeOK := unescape(escapedExchange)
	key, keyOK := unescape(escapedKey)
	t.Exchange, t.Key = []byte(exchange), []byte(key)
	return t, isExchange && exchangeOK && keyOK && exchange != "" && exchange != "amq.default" && !strings.Contains(escapedKey, "/")
}

// parseV1 is for sources too, whose key is that of a binding.
func parseV1(address string) (t target, ok bool) {
	parts := strings.Split(address, "/")
	for i := range parts {
		if parts[i] = strings.ReplaceAll(parts[i], "%2F", "/"); len(parts[i]) > field.MaxShortString {
			return t, false
		}
	}
	last := parts[len(parts)-1]
	switch kind := strings.Join(parts[:len(parts)-1], "/"); {
	case address == "/queue":
		t.bySubject = true
	case len(parts) == 4 && parts[0] == "" && parts[1] == "exchange" && parts[2] != "":
		t.Exchange, t.Key, t.bySubject = []byte(parts[2]), []byte(last), last == ""
	case last == "":
		return t, false
	case len(parts) == 1 || kind == "/queue":
		t = queueTarget(last)
		t.declares = true
	case kind == "/amq/queue":
		t = queueTarget(last)
	case kind == "/exchange":
		t.Exchange, t.bySubject = []byte(last), true
	case kind == "/topic":
		t.Exchange, t.Key = []byte("amq.topic"), []byte(last)
	default:
		return t, false
	}
	return t, true
}

func parseTarget(address string) (target, *codec.Error) {
	parse := parseV1
	if strings.HasPrefix(address, "/queues/") || strings.HasPrefix(address, "/exchanges/") {
		parse = parseTargetV2
	}
	t, ok := parse(address)
	if !ok {
		return t, badAddress(address)
	}
	return t, nil
}

// parseSource returns a queue, or else an exchange and the key to bind a new queue with.
func parseSource(address string) (target, *codec.Error) {
	t, err := parseTarget(address)
	if err == nil && (strings.HasPrefix(address, "/exchanges/") || address == "/queue") {
		err = badAddress(address)
	}
	return t, err
}

// of returns where a message goes whose link leaves that open.
func (t *target) of(sections *message.Sections) (*broker.Target, *codec.Error) {
	properties := sections.PropertyFields()
	if t.bySubject {
		subject := properties[message.FieldSubject].Data
		if len(subject) > field.MaxShortString {
			return nil, codec.Errorf(codec.InvalidField, "the subject is the routing key, and is longer than %d bytes", field.MaxShortString)
		}
		t.Key = append(t.Key[:0], subject...)
		return &t.Target, nil
	}
	to := properties[message.FieldTo]
	if !to.IsText() {
		return nil, codec.Errorf(codec.PreconditionFailed, "anonymous terminus requires 'to' address to be set")
	} else if t.lastTo == "" || t.lastTo != string(to.Data) {
		parsed, ok := parseTargetV2(string(to.Data))
		if !ok {
			return nil, codec.Errorf(codec.PreconditionFailed, "bad 'to' address string: %s", to.Data)
		}
		t.Target, t.lastTo = broker.Target{Exchange: parsed.Exchange, Key: parsed.Key}, string(to.Data)
	}
	return &t.Target, nil
}

// makeTemporary gives a dynamic terminus its queue. As the specification advises, the name shows whose it is.
func (l *link) makeTemporary(terminus *codec.Terminus, next func(queue string)) {
	const maxShown = 150
	prefix := "amq.dyn-" + l.session.conn.container + "-" + l.reply.Name + "-"
	if len(prefix) > maxShown || !amqptype.Printable([]byte(prefix)) {
		prefix = "amq.dyn.gen-"
	}
	ask(l, &broker.DeclareTemporary{Prefix: prefix}, func(queue string) {
		describeDynamic(terminus, queue, temporaryQueue)
		next(queue)
	})
}

// describeDynamic turns a terminus that the client has asked for into the one that it has got.
func describeDynamic(t *codec.Terminus, queue, capability string) {
	t.Address, t.Capabilities = []byte(convert.QueueAddress(queue)), []string{capability}
	t.Durable, t.ExpiryPolicy, t.Timeout, t.Distribution = 0, []byte("link-detach"), 0, []byte("move")
	t.Node = amqptype.Begin(nil, amqptype.Map).Symbol("lifetime-policy").Value(codec.Empty(codec.DeleteOnClose)).
		Symbol("supported-dist-modes").Value(amqptype.Texts(amqptype.Symbol, "move")).Built()
}

package amqp10

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/warrenmq/warren/internal/base/amqptype"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/storage/convert"
)

// This file has the management node's resources, as RabbitMQ's client libraries use them.

func validText(text string) string { return strings.ToValidUTF8(text, "?") }

func (r *request) route(method, uri string) {
	path, query, _ := strings.Cut(uri, "?")
	segments, name := strings.Split(path, "/"), ""
	if len(segments) > 2 && segments[1] != "auth" {
		name, segments[2] = segments[2], "*"
	}
	route := method + " " + strings.Join(segments, "/")
	if err := r.body.Validate(); err != nil {
		r.refuse(400, "the request's body is malformed: "+err.Error())
		return
	} else if route == "DELETE /bindings/*" {
		r.unbind(name)
		return
	}
	name, ok := unescape(name)
	switch {
	case !ok || strings.ContainsAny(name, "\r\n"):
		r.refuse(400, "Bad name: it must be percent-encoded, have at most 255 bytes, and have no line feed or carriage return")
	case name == "" && strings.Contains(route, " /exchanges/"):
		r.refuse(403, defaultExchangeText)
	case name == "" && route == "PUT /queues/*":
		r.refuse(400, "declare queue with empty name not allowed")
	case route == "GET /queues/*":
		do(r, broker.InspectQueue{Name: name}, r.describeQueue)
	case route == "PUT /queues/*":
		r.declareQueue(name)
	case route == "DELETE /queues/*":
		do(r, broker.DeleteQueue{Name: name}, r.countMessages)
	case route == "DELETE /queues/*/messages":
		do(r, broker.PurgeQueue{Name: name}, r.countMessages)
	case route == "PUT /exchanges/*":
		r.declareExchange(name)
	case route == "DELETE /exchanges/*":
		do(r, broker.DeleteExchange{Name: name}, r.noContent)
	case route == "POST /bindings":
		r.bind()
	case route == "GET /bindings":
		r.listBindings(query)
	case route == "PUT /auth/tokens":
		r.refuse(400, "a new token is refused, since passwords do not expire")
	default:
		r.refuse(404, fmt.Sprintf("the management node has no '%.20s %.200s'", method, path))
	}
}

const defaultExchangeText = "operation not permitted on the default exchange"

func (r *request) noContent(broker.None) { r.reply(204, amqptype.Value{}) }

func (r *request) countMessages(count int) {
	r.reply(200, amqptype.Begin(nil, amqptype.Map).String("message_count").Number(amqptype.Ulong, uint64(count)).Built())
}

// read sets what some names point to from the body's map, and otherwise refuses the request.
func (r *request) read(what string, into map[string]any) bool {
	if r.body.Code != amqptype.Map {
		r.refuse(400, "the request's body must be a map")
		return false
	}
	for key, value := range r.body.Pairs {
		ok := false
		switch place := into[string(key.Data)].(type) {
		case *bool:
			*place, ok = value.Bool()
		case *string:
			*place, ok = string(value.Data), value.IsText() && len(value.Data) <= field.MaxShortString
		case *field.Table:
			*place, ok = value.Table(nil), value.Code == amqptype.Map || value.IsNull()
			for range place.All() {
				value.Count -= 2
			}
			ok = ok && value.Count == 0 // or else some have been left out
		}
		if !ok {
			r.refuse(400, fmt.Sprintf("bad %s property '%.100s'", what, key.Data))
			return false
		}
	}
	return true
}

func (r *request) declareQueue(name string) {
	q := &broker.DeclareQueue{Name: name, Durable: true}
	if r.read("queue", map[string]any{"durable": &q.Durable, "exclusive": &q.Exclusive, "auto_delete": &q.AutoDelete, "arguments": &q.Arguments}) {
		do(r, q, r.describeQueue)
	}
}

func (r *request) describeQueue(status broker.QueueStatus) {
	client, code := r.manager.session.conn.Client, 200
	if status.Created {
		code = 201
	}
	details := client.Details(status.Name)
	r.reply(code, amqptype.Begin(nil, amqptype.Map).
		String("name").String(status.Name).String("vhost").String(client.Vhost()).String("type").String(details.Type).
		String("durable").Bool(details.Durable).String("auto_delete").Bool(details.AutoDelete).String("exclusive").Bool(details.Exclusive).
		String("arguments").Table(amqptype.String, details.Arguments).
		String("leader").String(details.Owner).String("replicas").Value(amqptype.Texts(amqptype.String, details.Copies...)).
		String("message_count").Number(amqptype.Ulong, uint64(status.Messages)).String("consumer_count").Uint(uint32(status.Consumers)).Built())
}

func (r *request) declareExchange(name string) {
	x := broker.DeclareExchange{Name: name, Type: "direct", Durable: true}
	if r.read("exchange", map[string]any{"type": &x.Type, "durable": &x.Durable, "auto_delete": &x.AutoDelete, "internal": &x.Internal, "arguments": &x.Arguments}) {
		do(r, x, r.noContent)
	}
}

func (r *request) bind() {
	var b broker.Bind
	if !r.read("binding", map[string]any{
		"source": &b.Source, "destination_queue": &b.Destination, "destination_exchange": &b.Destination, "binding_key": &b.Key, "arguments": &b.Arguments,
	}) {
		return
	}
	if b.ToExchange = !r.body.Get("destination_exchange").IsNull(); b.Source == "" || b.ToExchange && b.Destination == "" {
		r.refuse(403, defaultExchangeText)
	} else {
		do(r, b, r.noContent)
	}
}

// digest stands for a binding's arguments in its address.
func digest(arguments field.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	hash := sha256.Sum256(arguments)
	return base64.RawURLEncoding.EncodeToString(hash[:12])
}

func (r *request) listBindings(query string) {
	given, _ := url.ParseQuery(query) // what is malformed counts as missing
	b := broker.ListBindings{Source: given.Get("src"), Key: given.Get("key"), Destination: given.Get("dstq"), ToExchange: given.Has("dste")}
	kind := "queue"
	if b.ToExchange {
		kind, b.Destination = "exchange", given.Get("dste")
	} else if !given.Has("dstq") {
		r.refuse(400, "missing 'dste' or 'dstq' in query")
		return
	}
	do(r, b, func(found []field.Table) {
		list := amqptype.Begin(nil, amqptype.List)
		for _, arguments := range found {
			location := fmt.Sprintf("/bindings/src=%s;dst%c=%s;key=%s;args=%s", convert.Escape(b.Source), kind[0], convert.Escape(b.Destination), convert.Escape(b.Key), digest(arguments))
			list = list.Value(amqptype.Begin(nil, amqptype.Map).
				String("source").String(b.Source).String("destination_"+kind).String(b.Destination).String("binding_key").String(b.Key).
				String("arguments").Table(amqptype.String, arguments).String("location").String(location).Built())
		}
		r.reply(200, list.Built())
	})
}

var bindingAddress = regexp.MustCompile(`^src=([^;]+);dst([eq])=([^;]+);key=([^;]*);args=([\w-]*)$`)

func (r *request) unbind(segment string) {
	parts := bindingAddress.FindStringSubmatch(segment)
	ok := parts != nil
	for i := 1; ok && i < len(parts); i++ {
		parts[i], ok = unescape(parts[i])
	}
	if !ok {
		r.refuse(400, fmt.Sprintf("bad binding path segment '%.200s'", segment))
		return
	}
	b, wanted := broker.Bind{Source: parts[1], ToExchange: parts[2] == "e", Destination: parts[3], Key: parts[4], Remove: true}, parts[5]
	do(r, broker.ListBindings(b), func(found []field.Table) {
		for _, b.Arguments = range append(found, nil) { // that without arguments has the permissions checked even if it is not there
			if digest(b.Arguments) == wanted {
				do(r, b, r.noContent)
				return
			}
		}
		r.noContent(broker.None{})
	})
}

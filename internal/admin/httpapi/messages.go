package httpapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/protocols/gateway"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A get stops early once it has maxGetCount messages, or maxGetBytes of them.
const maxGetCount, maxGetBytes = 50_000, 64 << 20

func texts(p *message.Properties) map[string]*[]byte {
	return map[string]*[]byte{
		"content_type": &p.ContentType, "content_encoding": &p.ContentEncoding, "correlation_id": &p.CorrelationID, "reply_to": &p.ReplyTo,
		"expiration": &p.Expiration, "message_id": &p.MessageID, "type": &p.Type, "user_id": &p.UserID, "app_id": &p.AppID, "cluster_id": &p.ClusterID,
	}
}

func encodeProperties(fields schema.Fields) ([]byte, error) {
	table, err := definitions.Settings(fields, "")
	if err != nil {
		return nil, err
	}
	var p message.Properties
	for key, value := range table.All() {
		name := string(key)
		number, whole := value.Int()
		switch text, small := texts(&p)[name], whole && number >= 0 && number <= math.MaxUint8; {
		case value.Kind == field.KindVoid:
		case text != nil && value.Kind == field.KindString && len(value.Data) <= math.MaxUint8:
			*text = append([]byte{}, value.Data...)
		case name == "headers" && (value.Kind == field.KindTable || value.Kind == field.KindArray && len(value.Data) == 0):
			p.Headers = append(field.Table{}, value.Data...)
		case name == "delivery_mode" && small:
			p.DeliveryMode = uint8(number)
		case name == "priority" && small:
			p.Priority = uint8(number)
		case name == "timestamp" && whole && number >= 0:
			p.Timestamp = uint64(number)
		default:
			return nil, fmt.Errorf("'%s' is no property of a message, or has a value that it cannot take", name)
		}
	}
	return p.Append(nil), nil
}

// describeProperties gives an empty list for none, as RabbitMQ does.
func describeProperties(encoded []byte) any {
	var p message.Properties
	_ = p.Parse(encoded) // the broker has taken them
	fields := map[string]any{}
	for name, text := range texts(&p) {
		if *text != nil {
			fields[name] = string(*text)
		}
	}
	for name, number := range map[string]uint64{"delivery_mode": uint64(p.DeliveryMode), "priority": uint64(p.Priority), "timestamp": p.Timestamp} {
		if number != 0 {
			fields[name] = number
		}
	}
	if p.Headers != nil {
		fields["headers"] = p.Headers.Map()
	}
	if len(fields) == 0 {
		return []named{}
	}
	return fields
}

type publishRequest struct {
	Key        *string `json:"routing_key"`
	Payload    *string
	Encoding   string `json:"payload_encoding"`
	Properties schema.Fields
}

func (r *publishRequest) content() (content gateway.Content, err error) {
	switch {
	case r.Key == nil || r.Payload == nil || r.Properties == nil:
		return content, errors.New("'routing_key', 'payload' or 'properties' is missing")
	case r.Encoding == "string":
		content.Body = []byte(*r.Payload)
	case r.Encoding == "base64":
		if content.Body, err = base64.StdEncoding.DecodeString(*r.Payload); err != nil {
			return content, errors.New("the payload is not valid base64")
		}
	default:
		return content, errors.New(`payload_encoding must be "string" or "base64"`)
	}
	content.Properties, err = encodeProperties(r.Properties)
	return content, cmp.Or(err, definitions.CheckLength("the routing key", *r.Key))
}

// publish answers once the message is confirmed.
func publish(c *call) (any, error) {
	var body publishRequest
	if err := c.decodeUpTo(2*c.Gateway.MaxMessageSize+maxBodySize, &body); err != nil {
		return nil, err
	}
	content, err := body.content()
	if err != nil {
		return nil, badRequest(err)
	}
	var routed, acked bool
	err = c.onChannel(false, func(channel *gateway.Direct) (err error) {
		if _, err = channel.Call(&codec.ConfirmSelect{}); err == nil {
			routed, acked, err = channel.Publish(exchangeName(c.name()), *body.Key, content)
		}
		return err
	})
	switch refusal, refused := errors.AsType[*codec.Error](err); {
	case refused && (refusal.Code == codec.AccessRefused || refusal.Code == codec.PreconditionFailed):
		return nil, report.Refusal(fmt.Sprintf("%d %v", refusal.Code, refusal))
	case err == nil && !acked && routed:
		return nil, report.Refusal("rejected Unable to publish message. Check queue limits.")
	case err == nil && !acked:
		return nil, errors.New("a queue that the message goes to is down, or this node is out of touch with the cluster")
	}
	return map[string]bool{"routed": routed}, err
}

type getRequest struct {
	Count, Truncate   *schema.Number
	Ackmode, Encoding string
}

// settlements end a get. Each is for all of the channel's deliveries.
var settlements = map[string]codec.Method{
	"ack_requeue_false":    &codec.BasicAck{Multiple: true},
	"reject_requeue_false": &codec.BasicNack{Multiple: true},
	"ack_requeue_true":     &codec.BasicNack{Multiple: true, Requeue: true},
	"reject_requeue_true":  &codec.BasicNack{Multiple: true, Requeue: true},
}

func get(c *call) (any, error) {
	var body getRequest
	switch err := c.decode(&body); {
	case err != nil:
		return nil, err
	case body.Count == nil || *body.Count < 0 || body.Truncate != nil && *body.Truncate < 0:
		return nil, report.Refusal("'count' is missing, or it or 'truncate' is negative")
	case settlements[body.Ackmode] == nil:
		return nil, report.Refusal("ackmode must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false")
	case body.Encoding != "auto" && body.Encoding != "base64":
		return nil, report.Refusal(`encoding must be "auto" or "base64"`)
	}
	messages := []schema.Message{}
	err := c.onChannel(false, func(channel *gateway.Direct) error {
		for size := 0; len(messages) < min(int(*body.Count), maxGetCount) && size < maxGetBytes; {
			answer, err := channel.Call(&codec.BasicGet{Queue: c.name()})
			if err != nil {
				return err
			}
			got, found := answer.(*codec.BasicGetOk)
			if !found {
				break
			}
			content, err := channel.Content()
			if err != nil {
				return err
			}
			messages = append(messages, body.describe(got, content))
			size += len(messages[len(messages)-1].Payload) + len(content.Properties)
		}
		return channel.Send(settlements[body.Ackmode])
	})
	if refusal, refused := errors.AsType[*codec.Error](err); refused && refusal.Code == codec.AccessRefused {
		return nil, notAuthorised(refusal.Error())
	}
	return messages, err
}

func (r *getRequest) describe(got *codec.BasicGetOk, content gateway.Content) schema.Message {
	m := schema.Message{
		Size: len(content.Body), Redelivered: got.Redelivered, Exchange: got.Exchange, Key: got.RoutingKey,
		Remaining: got.MessageCount, Properties: describeProperties(content.Properties), Encoding: "string",
	}
	if r.Truncate != nil {
		content.Body = content.Body[:min(int(*r.Truncate), len(content.Body))]
	}
	if m.Payload = string(content.Body); r.Encoding == "base64" || !utf8.Valid(content.Body) {
		m.Payload, m.Encoding = base64.StdEncoding.EncodeToString(content.Body), "base64"
	}
	return m
}

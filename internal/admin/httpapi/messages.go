package httpapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/broker/refusal"
	"github.com/warrenmq/warren/internal/storage/convert"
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

func readProperties(fields schema.Fields) (p message.Properties, err error) {
	table, err := definitions.Settings(fields, "")
	if err != nil {
		return p, err
	}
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
			return p, fmt.Errorf("'%s' is no property of a message, or has a value that it cannot take", name)
		}
	}
	return p, nil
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

func (r *publishRequest) content() (header broker.Header, body []byte, err error) {
	switch {
	case r.Key == nil || r.Payload == nil || r.Properties == nil:
		return header, nil, errors.New("'routing_key', 'payload' or 'properties' is missing")
	case r.Encoding == "string":
		body = []byte(*r.Payload)
	case r.Encoding == "base64":
		if body, err = base64.StdEncoding.DecodeString(*r.Payload); err != nil {
			return header, nil, errors.New("the payload is not valid base64")
		}
	default:
		return header, nil, errors.New(`payload_encoding must be "string" or "base64"`)
	}
	header.Key = []byte(*r.Key)
	header.Properties, err = readProperties(r.Properties)
	return header, body, cmp.Or(err, definitions.CheckLength("the routing key", *r.Key))
}

// publish answers once the message is confirmed.
func publish(c *call) (any, error) {
	var given publishRequest
	if err := c.decodeUpTo(2*c.Broker.MaxMessageSize+maxBodySize, &given); err != nil {
		return nil, err
	}
	header, body, err := given.content()
	if err != nil {
		return nil, badRequest(err)
	}
	header.Exchange = []byte(exchangeName(c.name()))
	var outcome broker.Outcome
	err = c.inSession(false, func(s *session) (err error) {
		// A connection would be stopped after its first publish, but each request has only one.
		if err = s.do(c.Broker.CheckMemory); err == nil {
			outcome, err = s.publish(&header, body)
		}
		return err
	})
	// RabbitMQ gives these two with their AMQP codes.
	switch cause := refusal.Of(err).Cause; {
	case cause == refusal.Forbidden:
		return nil, report.Refusal("403 " + err.Error())
	case cause == refusal.Invalid || cause == refusal.TooLarge || cause == refusal.WrongUser:
		return nil, report.Refusal("406 " + err.Error())
	case outcome == broker.Full:
		return nil, report.Refusal("rejected Unable to publish message. Check queue limits.")
	case outcome == broker.Unavailable:
		return nil, errors.New("a queue that the message goes to is down, or this node is out of touch with the cluster")
	}
	return map[string]bool{"routed": outcome == broker.Stored}, err
}

type getRequest struct {
	Count, Truncate   *schema.Number
	Ackmode, Encoding string
}

// settlements end a get. Each is for all that it took.
var settlements = map[string]broker.Settlement{
	"ack_requeue_false": broker.Accept, "reject_requeue_false": broker.Reject, "ack_requeue_true": broker.Requeue, "reject_requeue_true": broker.Requeue,
}

func get(c *call) (any, error) {
	var body getRequest
	err := c.decode(&body)
	settlement, known := settlements[body.Ackmode]
	switch {
	case err != nil:
		return nil, err
	case body.Count == nil || *body.Count < 0 || body.Truncate != nil && *body.Truncate < 0:
		return nil, report.Refusal("'count' is missing, or it or 'truncate' is negative")
	case !known:
		return nil, report.Refusal("ackmode must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false")
	case body.Encoding != "auto" && body.Encoding != "base64":
		return nil, report.Refusal(`encoding must be "auto" or "base64"`)
	}
	messages := []schema.Message{}
	err = c.inSession(false, func(s *session) error {
		for size := 0; len(messages) < min(int(*body.Count), maxGetCount) && size < maxGetBytes; {
			got, err := request(s, broker.Get{Queue: c.name()}, func(got *broker.Got) { got.Messages = slices.Clone(got.Messages) })
			if err != nil {
				return err
			} else if len(got.Messages) == 0 {
				break
			}
			_, _, properties, _ := message.Message(got.Messages).Open()
			m := body.describe(got.Run)
			m.Remaining = uint32(min(got.Remaining, math.MaxUint32))
			messages, size = append(messages, m), size+len(m.Payload)+len(properties)
		}
		return s.do(func() error { return s.Deliveries.Settle(0, true, settlement) })
	})
	return messages, forbidden(err)
}

// forbidden gives a refusal to read a queue as RabbitMQ does.
func forbidden(err error) error {
	if refusal.Of(err).Cause == refusal.Forbidden {
		return notAuthorised(err.Error())
	}
	return err
}

func (r *getRequest) describe(got broker.Run) schema.Message {
	exchange, key, properties, body := convert.To091(nil, got.Messages, convert.Origin{}, math.MaxInt)
	m := schema.Message{
		Size: len(body), Redelivered: got.Redelivered, Exchange: string(exchange), Key: string(key),
		Properties: describeProperties(properties), Encoding: "string",
	}
	if r.Truncate != nil {
		body = body[:min(int(*r.Truncate), len(body))]
	}
	if m.Payload = string(body); r.Encoding == "base64" || !utf8.Valid(body) {
		m.Payload, m.Encoding = base64.StdEncoding.EncodeToString(body), "base64"
	}
	return m
}

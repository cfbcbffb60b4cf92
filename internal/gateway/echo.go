package gateway

import (
	"errors"

	"github.com/warrenmq/warren/internal/amqp"
	"github.com/warrenmq/warren/internal/catalog"
)

// Echo passes a message through a queue of its own. That is a reply queue, which no limit or policy touches.
func (d *Direct) Echo() error {
	for _, method := range []amqp.Method{&amqp.ConfirmSelect{}, &amqp.BasicConsume{Queue: catalog.ReplyPrefix, NoAck: true}} {
		if _, err := d.Call(method); err != nil {
			return err
		}
	}
	publish := &amqp.BasicPublish{Mandatory: true}
	d.far.gateway.loop.Do(func() {
		for _, ch := range d.far.channels {
			if c := ch.consumers.forReplies; c != nil {
				publish.RoutingKey = string(c.replyTo)
			}
		}
	})
	frames := amqp.AppendMethod(nil, directChannel, publish)
	if err := d.write(amqp.AppendContent(frames, directChannel, new(amqp.Properties).Append(nil), nil, directFrameMax)); err != nil {
		return err
	}
	for {
		switch answer, err := d.Receive(); {
		case err != nil, answer.ID() == amqp.BasicDeliverID:
			return err
		case answer.ID() != amqp.BasicAckID:
			return errors.New("a message did not come back from its queue")
		}
	}
}

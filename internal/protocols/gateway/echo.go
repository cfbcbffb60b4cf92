package gateway

import (
	"errors"

	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Echo passes a message through a queue of its own. That is a reply queue, which no limit or policy touches.
func (d *Direct) Echo() error {
	for _, method := range []codec.Method{&codec.ConfirmSelect{}, &codec.BasicConsume{Queue: catalog.ReplyPrefix, NoAck: true}} {
		if _, err := d.Call(method); err != nil {
			return err
		}
	}
	publish := &codec.BasicPublish{Mandatory: true}
	d.far.gateway.loop.Do(func() {
		for _, ch := range d.far.channels {
			if c := ch.consumers.forReplies; c != nil {
				publish.RoutingKey = string(c.replyTo)
			}
		}
	})
	frames := codec.AppendMethod(nil, directChannel, publish)
	if err := d.write(codec.AppendContent(frames, directChannel, new(message.Properties).Append(nil), nil, directFrameMax)); err != nil {
		return err
	}
	for {
		switch answer, err := d.Receive(); {
		case err != nil, answer.ID() == codec.BasicDeliverID:
			return err
		case answer.ID() != codec.BasicAckID:
			return errors.New("a message did not come back from its queue")
		}
	}
}

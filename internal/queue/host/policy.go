package host

import (
	"github.com/warrenmq/warren/internal/broker/outbox"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
	"github.com/warrenmq/warren/internal/storage/message"
)

// followPolicy takes on the record's settings. Messages keep the deadlines that they came with.
func (o *owner) followPolicy() {
	old, settings := o.settings, o.record.Settings()
	if o.settings = &settings; o.queue == nil {
		return
	}
	if o.outbox != nil {
		o.outbox.Redirect(o.settings)
	}
	o.queue.SetRules(o.rules())
	if settings.Expires != old.Expires {
		o.usedAt = o.host.loop.Now()
		o.deleteIfAbandoned()
	}
}

func (o *owner) rules() queue.Rules {
	s := o.settings
	return queue.Rules{
		MaxLength: s.MaxLength, MaxBytes: s.MaxBytes, Rejects: o.rejects(), Lenient: s.Quorum,
		CountsReturns: s.Quorum || s.DeliveryLimit != catalog.None, DeliveryLimit: s.DeliveryLimit,
		SingleActive: s.SingleActive, PriorityTakesOver: s.SingleActive && s.Quorum,
	}
}

// sendsLetters reports whether the messages that die for a reason go anywhere.
func (o *owner) sendsLetters(reason message.Reason) bool {
	return o.settings.DeadLetters != nil || o.record.Delays != "" || reason == message.OverLimit && o.settings.SetsAside
}

// letters returns the outbox, which is made at its first use.
func (o *owner) letters() *outbox.Outbox {
	if o.outbox == nil {
		o.outbox = o.host.Office.New(o.record, o)
		o.outbox.Redirect(o.settings)
	}
	return o.outbox
}

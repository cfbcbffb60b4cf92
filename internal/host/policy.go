package host

import (
	"github.com/warrenmq/warren/internal/catalog"
	"github.com/warrenmq/warren/internal/queue"
)

// followPolicy takes on the record's settings. Messages keep the deadlines that they came with.
func (o *owner) followPolicy() {
	old, settings := o.settings, o.record.Settings()
	if o.settings = &settings; o.queue == nil {
		return
	}
	o.directLetters()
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
		CountsReturns: s.Quorum || s.DeliveryLimit != catalog.None, DeliveryLimit: s.DeliveryLimit, SingleActive: s.SingleActive,
	}
}

func (o *owner) sendsLetters() bool { return o.settings.DeadLetters != nil || o.record.Delays != "" }

func (o *owner) directLetters() {
	if o.outbox != nil {
		o.outbox.Redirect(o.settings.DeadLetters)
	} else if o.sendsLetters() {
		o.outbox = o.host.Office.New(o.record, o.settings.DeadLetters, o)
	}
}

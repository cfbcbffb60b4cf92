package schema

import "github.com/warrenmq/warren/internal/base/meter"

// Rate is per second, over the last few seconds.
type Rate struct {
	Rate float64 `json:"rate"`
	// Samples are given on request. Warren keeps no history, so there is one: the present.
	Samples []Sample `json:"samples,omitempty"`
}

// Sample is a value at a time in Unix milliseconds.
type Sample struct {
	Sample    uint64 `json:"sample"`
	Timestamp int64  `json:"timestamp"`
}

// Rated splits a reading as the documents do.
func Rated(reading meter.Reading) (uint64, Rate) {
	return uint64(reading.Total), Rate{Rate: reading.Rate}
}

// Depth counts the messages that are held.
type Depth struct {
	Messages       uint64 `json:"messages"`
	Ready          uint64 `json:"messages_ready"`
	Unacknowledged uint64 `json:"messages_unacknowledged"`
}

// Add counts more messages.
func (d *Depth) Add(ready, unacknowledged int) {
	d.Ready += uint64(ready)
	d.Unacknowledged += uint64(unacknowledged)
	d.Messages = d.Ready + d.Unacknowledged
}

// Trends are how fast a Depth changes.
type Trends struct {
	MessagesDetails       Rate `json:"messages_details"`
	ReadyDetails          Rate `json:"messages_ready_details"`
	UnacknowledgedDetails Rate `json:"messages_unacknowledged_details"`
}

// AddRates counts another queue's.
func (t *Trends) AddRates(ready, unacknowledged float64) {
	t.ReadyDetails.Rate += ready
	t.UnacknowledgedDetails.Rate += unacknowledged
	t.MessagesDetails.Rate += ready + unacknowledged
}

// Sample gives each rate its one sample.
func (t *Trends) Sample(depth Depth, now int64) {
	t.MessagesDetails.Samples, t.ReadyDetails.Samples = []Sample{{depth.Messages, now}}, []Sample{{depth.Ready, now}}
	t.UnacknowledgedDetails.Samples = []Sample{{depth.Unacknowledged, now}}
}

// QueueTotals sums up queues.
type QueueTotals struct {
	Depth
	Trends
}

// Include counts more queues.
func (t *QueueTotals) Include(more QueueTotals) {
	t.Add(int(more.Ready), int(more.Unacknowledged))
	t.AddRates(more.ReadyDetails.Rate, more.UnacknowledgedDetails.Rate)
}

// QueueStats counts a queue's messages since the nodes that answered were started.
type QueueStats struct {
	Publish             uint64 `json:"publish"`
	PublishDetails      Rate   `json:"publish_details"`
	DeliverGet          uint64 `json:"deliver_get"`
	DeliverGetDetails   Rate   `json:"deliver_get_details"`
	Deliver             uint64 `json:"deliver"`
	DeliverDetails      Rate   `json:"deliver_details"`
	DeliverNoAck        uint64 `json:"deliver_no_ack"`
	DeliverNoAckDetails Rate   `json:"deliver_no_ack_details"`
	Get                 uint64 `json:"get"`
	GetDetails          Rate   `json:"get_details"`
	GetNoAck            uint64 `json:"get_no_ack"`
	GetNoAckDetails     Rate   `json:"get_no_ack_details"`
	GetEmpty            uint64 `json:"get_empty"`
	GetEmptyDetails     Rate   `json:"get_empty_details"`
	Redeliver           uint64 `json:"redeliver"`
	RedeliverDetails    Rate   `json:"redeliver_details"`
	Ack                 uint64 `json:"ack"`
	AckDetails          Rate   `json:"ack_details"`
}

// NewQueueStats names the readings.
func NewQueueStats(r meter.Readings) (s QueueStats) {
	s.Publish, s.PublishDetails = Rated(r[meter.Publish])
	s.DeliverGet, s.DeliverGetDetails = Rated(r[meter.Deliver].Plus(r[meter.DeliverNoAck]).Plus(r[meter.Get]).Plus(r[meter.GetNoAck]))
	s.Deliver, s.DeliverDetails = Rated(r[meter.Deliver])
	s.DeliverNoAck, s.DeliverNoAckDetails = Rated(r[meter.DeliverNoAck])
	s.Get, s.GetDetails = Rated(r[meter.Get])
	s.GetNoAck, s.GetNoAckDetails = Rated(r[meter.GetNoAck])
	s.GetEmpty, s.GetEmptyDetails = Rated(r[meter.GetEmpty])
	s.Redeliver, s.RedeliverDetails = Rated(r[meter.Redeliver])
	s.Ack, s.AckDetails = Rated(r[meter.Ack])
	return s
}

// MessageStats is QueueStats for a channel, a vhost or the cluster.
type MessageStats struct {
	QueueStats
	Confirm                 uint64 `json:"confirm"`
	ConfirmDetails          Rate   `json:"confirm_details"`
	ReturnUnroutable        uint64 `json:"return_unroutable"`
	ReturnUnroutableDetails Rate   `json:"return_unroutable_details"`
	DropUnroutable          uint64 `json:"drop_unroutable"`
	DropUnroutableDetails   Rate   `json:"drop_unroutable_details"`
	// PublishFailed counts publishes that a queue they matched did not take, with or without confirms.
	PublishFailed        uint64 `json:"publish_failed"`
	PublishFailedDetails Rate   `json:"publish_failed_details"`
}

// NewMessageStats names the readings.
func NewMessageStats(r meter.Readings) MessageStats {
	s := MessageStats{QueueStats: NewQueueStats(r)}
	s.Confirm, s.ConfirmDetails = Rated(r[meter.Confirm])
	s.ReturnUnroutable, s.ReturnUnroutableDetails = Rated(r[meter.Return])
	s.DropUnroutable, s.DropUnroutableDetails = Rated(r[meter.Drop])
	s.PublishFailed, s.PublishFailedDetails = Rated(r[meter.Fail])
	return s
}

// ExchangeStats counts what clients published to an exchange, and how much of that reached a queue.
type ExchangeStats struct {
	In         uint64 `json:"publish_in"`
	InDetails  Rate   `json:"publish_in_details"`
	Out        uint64 `json:"publish_out"`
	OutDetails Rate   `json:"publish_out_details"`
}

// Churn counts what has come and gone.
type Churn struct {
	ConnectionCreated        uint64 `json:"connection_created"`
	ConnectionCreatedDetails Rate   `json:"connection_created_details"`
	ConnectionClosed         uint64 `json:"connection_closed"`
	ConnectionClosedDetails  Rate   `json:"connection_closed_details"`
	ChannelCreated           uint64 `json:"channel_created"`
	ChannelCreatedDetails    Rate   `json:"channel_created_details"`
	ChannelClosed            uint64 `json:"channel_closed"`
	ChannelClosedDetails     Rate   `json:"channel_closed_details"`
	QueueDeclared            uint64 `json:"queue_declared"`
	QueueDeclaredDetails     Rate   `json:"queue_declared_details"`
	QueueCreated             uint64 `json:"queue_created"`
	QueueCreatedDetails      Rate   `json:"queue_created_details"`
	QueueDeleted             uint64 `json:"queue_deleted"`
	QueueDeletedDetails      Rate   `json:"queue_deleted_details"`
}

package codec

import "github.com/warrenmq/warren/internal/base/field"

// BasicQos is basic.qos.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) ID() MethodID { return BasicQosID }
func (m *BasicQos) fields(c *codec) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk is basic.qos-ok.
type BasicQosOk struct{}

func (*BasicQosOk) ID() MethodID  { return BasicQosOkID }
func (*BasicQosOk) fields(*codec) {}

// BasicConsume is basic.consume.
type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   field.Table
}

func (*BasicConsume) ID() MethodID { return BasicConsumeID }
func (m *BasicConsume) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk is basic.consume-ok.
type BasicConsumeOk struct {
	ConsumerTag string
}

func (*BasicConsumeOk) ID() MethodID      { return BasicConsumeOkID }
func (m *BasicConsumeOk) fields(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicCancel is basic.cancel.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (*BasicCancel) ID() MethodID { return BasicCancelID }
func (m *BasicCancel) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk is basic.cancel-ok.
type BasicCancelOk struct {
	ConsumerTag string
}

func (*BasicCancelOk) ID() MethodID      { return BasicCancelOkID }
func (m *BasicCancelOk) fields(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicPublish is basic.publish.
type BasicPublish struct {
	Exchange   string
	RoutingKey string
	Mandatory  bool
	Immediate  bool
}

func (*BasicPublish) ID() MethodID { return BasicPublishID }
func (m *BasicPublish) fields(c *codec) {
	c.short(new(uint16))
	c.key(&m.Exchange)
	c.key(&m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn is basic.return.
type BasicReturn struct {
	Code       Code
	Text       string
	Exchange   string
	RoutingKey string
}

func (*BasicReturn) ID() MethodID { return BasicReturnID }
func (m *BasicReturn) fields(c *codec) {
	c.code(&m.Code)
	c.shortString(&m.Text)
	c.key(&m.Exchange)
	c.key(&m.RoutingKey)
}

// BasicDeliver is basic.deliver.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

func (*BasicDeliver) ID() MethodID { return BasicDeliverID }
func (m *BasicDeliver) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.key(&m.Exchange)
	c.key(&m.RoutingKey)
}

// BasicGet is basic.get.
type BasicGet struct {
	Queue string
	NoAck bool
}

func (*BasicGet) ID() MethodID { return BasicGetID }
func (m *BasicGet) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk is basic.get-ok.
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     string
	RoutingKey   string
	MessageCount uint32
}

func (*BasicGetOk) ID() MethodID { return BasicGetOkID }
func (m *BasicGetOk) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.key(&m.Exchange)
	c.key(&m.RoutingKey)
	c.long(&m.MessageCount)
}

// BasicGetEmpty is basic.get-empty.
type BasicGetEmpty struct{}

func (*BasicGetEmpty) ID() MethodID    { return BasicGetEmptyID }
func (*BasicGetEmpty) fields(c *codec) { c.shortString(new(string)) }

// BasicAck is basic.ack.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

func (*BasicAck) ID() MethodID { return BasicAckID }
func (m *BasicAck) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject is basic.reject.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

func (*BasicReject) ID() MethodID { return BasicRejectID }
func (m *BasicReject) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is basic.recover-async.
type BasicRecoverAsync struct {
	Requeue bool
}

func (*BasicRecoverAsync) ID() MethodID      { return BasicRecoverAsyncID }
func (m *BasicRecoverAsync) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecover is basic.recover.
type BasicRecover struct {
	Requeue bool
}

func (*BasicRecover) ID() MethodID      { return BasicRecoverID }
func (m *BasicRecover) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecoverOk is basic.recover-ok.
type BasicRecoverOk struct{}

func (*BasicRecoverOk) ID() MethodID  { return BasicRecoverOkID }
func (*BasicRecoverOk) fields(*codec) {}

// BasicNack is basic.nack.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

func (*BasicNack) ID() MethodID { return BasicNackID }
func (m *BasicNack) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}

// ConfirmSelect is confirm.select.
type ConfirmSelect struct {
	NoWait bool
}

func (*ConfirmSelect) ID() MethodID      { return ConfirmSelectID }
func (m *ConfirmSelect) fields(c *codec) { c.bits(&m.NoWait) }

// ConfirmSelectOk is confirm.select-ok.
type ConfirmSelectOk struct{}

func (*ConfirmSelectOk) ID() MethodID  { return ConfirmSelectOkID }
func (*ConfirmSelectOk) fields(*codec) {}

// TxSelect is tx.select.
type TxSelect struct{}

func (*TxSelect) ID() MethodID  { return TxSelectID }
func (*TxSelect) fields(*codec) {}

// TxSelectOk is tx.select-ok.
type TxSelectOk struct{}

func (*TxSelectOk) ID() MethodID  { return TxSelectOkID }
func (*TxSelectOk) fields(*codec) {}

// TxCommit is tx.commit.
type TxCommit struct{}

func (*TxCommit) ID() MethodID  { return TxCommitID }
func (*TxCommit) fields(*codec) {}

// TxCommitOk is tx.commit-ok.
type TxCommitOk struct{}

func (*TxCommitOk) ID() MethodID  { return TxCommitOkID }
func (*TxCommitOk) fields(*codec) {}

// TxRollback is tx.rollback.
type TxRollback struct{}

func (*TxRollback) ID() MethodID  { return TxRollbackID }
func (*TxRollback) fields(*codec) {}

// TxRollbackOk is tx.rollback-ok.
type TxRollbackOk struct{}

func (*TxRollbackOk) ID() MethodID  { return TxRollbackOkID }
func (*TxRollbackOk) fields(*codec) {}

package codec

import "github.com/warrenmq/warren/internal/base/field"

// ExchangeDeclare is exchange.declare.
type ExchangeDeclare struct {
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  field.Table
}

func (*ExchangeDeclare) ID() MethodID { return ExchangeDeclareID }
func (m *ExchangeDeclare) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDeclareOk is exchange.declare-ok.
type ExchangeDeclareOk struct{}

func (*ExchangeDeclareOk) ID() MethodID  { return ExchangeDeclareOkID }
func (*ExchangeDeclareOk) fields(*codec) {}

// ExchangeDelete is exchange.delete.
type ExchangeDelete struct {
	Exchange string
	IfUnused bool
	NoWait   bool
}

func (*ExchangeDelete) ID() MethodID { return ExchangeDeleteID }
func (m *ExchangeDelete) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOk is exchange.delete-ok.
type ExchangeDeleteOk struct{}

func (*ExchangeDeleteOk) ID() MethodID  { return ExchangeDeleteOkID }
func (*ExchangeDeleteOk) fields(*codec) {}

// ExchangeBind is exchange.bind.
type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   field.Table
}

func (*ExchangeBind) ID() MethodID { return ExchangeBindID }
func (m *ExchangeBind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeBindOk is exchange.bind-ok.
type ExchangeBindOk struct{}

func (*ExchangeBindOk) ID() MethodID  { return ExchangeBindOkID }
func (*ExchangeBindOk) fields(*codec) {}

// ExchangeUnbind is exchange.unbind.
type ExchangeUnbind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   field.Table
}

func (*ExchangeUnbind) ID() MethodID { return ExchangeUnbindID }
func (m *ExchangeUnbind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeUnbindOk is exchange.unbind-ok.
type ExchangeUnbindOk struct{}

func (*ExchangeUnbindOk) ID() MethodID  { return ExchangeUnbindOkID }
func (*ExchangeUnbindOk) fields(*codec) {}

// QueueDeclare is queue.declare.
type QueueDeclare struct {
	Queue      string
	Passive    bool
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	NoWait     bool
	Arguments  field.Table
}

func (*QueueDeclare) ID() MethodID { return QueueDeclareID }
func (m *QueueDeclare) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

// QueueDeclareOk is queue.declare-ok.
type QueueDeclareOk struct {
	Queue         string
	MessageCount  uint32
	ConsumerCount uint32
}

func (*QueueDeclareOk) ID() MethodID { return QueueDeclareOkID }
func (m *QueueDeclareOk) fields(c *codec) {
	c.shortString(&m.Queue)
	c.long(&m.MessageCount)
	c.long(&m.ConsumerCount)
}

// QueueBind is queue.bind.
type QueueBind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  field.Table
}

func (*QueueBind) ID() MethodID { return QueueBindID }
func (m *QueueBind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// QueueBindOk is queue.bind-ok.
type QueueBindOk struct{}

func (*QueueBindOk) ID() MethodID  { return QueueBindOkID }
func (*QueueBindOk) fields(*codec) {}

// QueuePurge is queue.purge.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

func (*QueuePurge) ID() MethodID { return QueuePurgeID }
func (m *QueuePurge) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.NoWait)
}

// QueuePurgeOk is queue.purge-ok.
type QueuePurgeOk struct {
	MessageCount uint32
}

func (*QueuePurgeOk) ID() MethodID      { return QueuePurgeOkID }
func (m *QueuePurgeOk) fields(c *codec) { c.long(&m.MessageCount) }

// QueueDelete is queue.delete.
type QueueDelete struct {
	Queue    string
	IfUnused bool
	IfEmpty  bool
	NoWait   bool
}

func (*QueueDelete) ID() MethodID { return QueueDeleteID }
func (m *QueueDelete) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOk is queue.delete-ok.
type QueueDeleteOk struct {
	MessageCount uint32
}

func (*QueueDeleteOk) ID() MethodID      { return QueueDeleteOkID }
func (m *QueueDeleteOk) fields(c *codec) { c.long(&m.MessageCount) }

// QueueUnbind is queue.unbind.
type QueueUnbind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  field.Table
}

func (*QueueUnbind) ID() MethodID { return QueueUnbindID }
func (m *QueueUnbind) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.table(&m.Arguments)
}

// QueueUnbindOk is queue.unbind-ok.
type QueueUnbindOk struct{}

func (*QueueUnbindOk) ID() MethodID  { return QueueUnbindOkID }
func (*QueueUnbindOk) fields(*codec) {}

package codec

import "github.com/warrenmq/warren/internal/base/field"

// The methods of the classes exchange and queue.
type (
	ExchangeDeclare struct {
		_                                              uint16
		Exchange, Type                                 string
		Passive, Durable, AutoDelete, Internal, NoWait bool
		Arguments                                      field.Table
	}
	ExchangeDeclareOk struct{}
	ExchangeDelete    struct {
		_                uint16
		Exchange         string
		IfUnused, NoWait bool
	}
	ExchangeDeleteOk struct{}
	ExchangeBind     struct {
		_                               uint16
		Destination, Source, RoutingKey string
		NoWait                          bool
		Arguments                       field.Table
	}
	ExchangeBindOk   struct{}
	ExchangeUnbind   ExchangeBind
	ExchangeUnbindOk struct{}
	QueueDeclare     struct {
		_                                               uint16
		Queue                                           string
		Passive, Durable, Exclusive, AutoDelete, NoWait bool
		Arguments                                       field.Table
	}
	QueueDeclareOk struct {
		Queue                       string
		MessageCount, ConsumerCount uint32
	}
	QueueBind struct {
		_                           uint16
		Queue, Exchange, RoutingKey string
		NoWait                      bool
		Arguments                   field.Table
	}
	QueueBindOk struct{}
	QueuePurge  struct {
		_      uint16
		Queue  string
		NoWait bool
	}
	QueuePurgeOk struct{ MessageCount uint32 }
	QueueDelete  struct {
		_                         uint16
		Queue                     string
		IfUnused, IfEmpty, NoWait bool
	}
	QueueDeleteOk struct{ MessageCount uint32 }
	QueueUnbind   struct {
		_                           uint16
		Queue, Exchange, RoutingKey string
		Arguments                   field.Table
	}
	QueueUnbindOk struct{}
)

func (*ExchangeDeclare) ID() MethodID   { return 40<<16 | 10 }
func (*ExchangeDeclareOk) ID() MethodID { return 40<<16 | 11 }
func (*ExchangeDelete) ID() MethodID    { return 40<<16 | 20 }
func (*ExchangeDeleteOk) ID() MethodID  { return 40<<16 | 21 }
func (*ExchangeBind) ID() MethodID      { return 40<<16 | 30 }
func (*ExchangeBindOk) ID() MethodID    { return 40<<16 | 31 }
func (*ExchangeUnbind) ID() MethodID    { return 40<<16 | 40 }
func (*ExchangeUnbindOk) ID() MethodID  { return 40<<16 | 51 }
func (*QueueDeclare) ID() MethodID      { return QueueDeclareID }
func (*QueueDeclareOk) ID() MethodID    { return QueueDeclareOkID }
func (*QueueBind) ID() MethodID         { return 50<<16 | 20 }
func (*QueueBindOk) ID() MethodID       { return 50<<16 | 21 }
func (*QueuePurge) ID() MethodID        { return 50<<16 | 30 }
func (*QueuePurgeOk) ID() MethodID      { return 50<<16 | 31 }
func (*QueueDelete) ID() MethodID       { return 50<<16 | 40 }
func (*QueueDeleteOk) ID() MethodID     { return 50<<16 | 41 }
func (*QueueUnbind) ID() MethodID       { return 50<<16 | 50 }
func (*QueueUnbindOk) ID() MethodID     { return 50<<16 | 51 }

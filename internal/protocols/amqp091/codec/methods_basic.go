package codec

import "github.com/warrenmq/warren/internal/base/field"

// The methods of the classes basic, confirm and tx.
type (
	BasicQos struct {
		PrefetchSize  uint32
		PrefetchCount uint16
		Global        bool
	}
	BasicQosOk   struct{}
	BasicConsume struct {
		_                                 uint16
		Queue, ConsumerTag                string
		NoLocal, NoAck, Exclusive, NoWait bool
		Arguments                         field.Table
	}
	BasicConsumeOk struct{ ConsumerTag string }
	BasicCancel    struct {
		ConsumerTag string
		NoWait      bool
	}
	BasicCancelOk struct{ ConsumerTag string }
	BasicPublish  struct {
		_                    uint16
		Exchange, RoutingKey string `wire:"bytes"`
		Mandatory, Immediate bool
	}
	BasicReturn struct {
		Code                 Code
		Text                 string
		Exchange, RoutingKey string `wire:"bytes"`
	}
	BasicDeliver struct {
		ConsumerTag          string
		DeliveryTag          uint64
		Redelivered          bool
		Exchange, RoutingKey string `wire:"bytes"`
	}
	BasicGet struct {
		_     uint16
		Queue string
		NoAck bool
	}
	BasicGetOk struct {
		DeliveryTag          uint64
		Redelivered          bool
		Exchange, RoutingKey string `wire:"bytes"`
		MessageCount         uint32
	}
	BasicGetEmpty struct{ _ string }
	BasicAck      struct {
		DeliveryTag uint64
		Multiple    bool
	}
	BasicReject struct {
		DeliveryTag uint64
		Requeue     bool
	}
	BasicRecoverAsync struct{ Requeue bool }
	BasicRecover      struct{ Requeue bool }
	BasicRecoverOk    struct{}
	BasicNack         struct {
		DeliveryTag       uint64
		Multiple, Requeue bool
	}
	ConfirmSelect   struct{ NoWait bool }
	ConfirmSelectOk struct{}
	TxSelect        struct{}
	TxSelectOk      struct{}
	TxCommit        struct{}
	TxCommitOk      struct{}
	TxRollback      struct{}
	TxRollbackOk    struct{}
)

func (*BasicQos) ID() MethodID          { return 60<<16 | 10 }
func (*BasicQosOk) ID() MethodID        { return 60<<16 | 11 }
func (*BasicConsume) ID() MethodID      { return 60<<16 | 20 }
func (*BasicConsumeOk) ID() MethodID    { return 60<<16 | 21 }
func (*BasicCancel) ID() MethodID       { return 60<<16 | 30 }
func (*BasicCancelOk) ID() MethodID     { return BasicCancelOkID }
func (*BasicPublish) ID() MethodID      { return BasicPublishID }
func (*BasicReturn) ID() MethodID       { return 60<<16 | 50 }
func (*BasicDeliver) ID() MethodID      { return BasicDeliverID }
func (*BasicGet) ID() MethodID          { return 60<<16 | 70 }
func (*BasicGetOk) ID() MethodID        { return 60<<16 | 71 }
func (*BasicGetEmpty) ID() MethodID     { return 60<<16 | 72 }
func (*BasicAck) ID() MethodID          { return BasicAckID }
func (*BasicReject) ID() MethodID       { return 60<<16 | 90 }
func (*BasicRecoverAsync) ID() MethodID { return 60<<16 | 100 }
func (*BasicRecover) ID() MethodID      { return 60<<16 | 110 }
func (*BasicRecoverOk) ID() MethodID    { return 60<<16 | 111 }
func (*BasicNack) ID() MethodID         { return 60<<16 | 120 }
func (*ConfirmSelect) ID() MethodID     { return ConfirmSelectID }
func (*ConfirmSelectOk) ID() MethodID   { return 85<<16 | 11 }
func (*TxSelect) ID() MethodID          { return 90<<16 | 10 }
func (*TxSelectOk) ID() MethodID        { return 90<<16 | 11 }
func (*TxCommit) ID() MethodID          { return 90<<16 | 20 }
func (*TxCommitOk) ID() MethodID        { return 90<<16 | 21 }
func (*TxRollback) ID() MethodID        { return 90<<16 | 30 }
func (*TxRollbackOk) ID() MethodID      { return 90<<16 | 31 }

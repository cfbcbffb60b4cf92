package codec

// The ids of the methods.
const (
	ConnectionStartID        MethodID = 10<<16 | 10
	ConnectionStartOkID      MethodID = 10<<16 | 11
	ConnectionTuneID         MethodID = 10<<16 | 30
	ConnectionTuneOkID       MethodID = 10<<16 | 31
	ConnectionOpenID         MethodID = 10<<16 | 40
	ConnectionOpenOkID       MethodID = 10<<16 | 41
	ConnectionCloseID        MethodID = 10<<16 | 50
	ConnectionCloseOkID      MethodID = 10<<16 | 51
	ConnectionBlockedID      MethodID = 10<<16 | 60
	ConnectionUnblockedID    MethodID = 10<<16 | 61
	ConnectionUpdateSecretID MethodID = 10<<16 | 70
	ChannelOpenID            MethodID = 20<<16 | 10
	ChannelOpenOkID          MethodID = 20<<16 | 11
	ChannelFlowID            MethodID = 20<<16 | 20
	ChannelFlowOkID          MethodID = 20<<16 | 21
	ChannelCloseID           MethodID = 20<<16 | 40
	ChannelCloseOkID         MethodID = 20<<16 | 41
	AccessRequestID          MethodID = 30<<16 | 10
	AccessRequestOkID        MethodID = 30<<16 | 11
	ExchangeDeclareID        MethodID = 40<<16 | 10
	ExchangeDeclareOkID      MethodID = 40<<16 | 11
	ExchangeDeleteID         MethodID = 40<<16 | 20
	ExchangeDeleteOkID       MethodID = 40<<16 | 21
	ExchangeBindID           MethodID = 40<<16 | 30
	ExchangeBindOkID         MethodID = 40<<16 | 31
	ExchangeUnbindID         MethodID = 40<<16 | 40
	ExchangeUnbindOkID       MethodID = 40<<16 | 51
	QueueDeclareID           MethodID = 50<<16 | 10
	QueueDeclareOkID         MethodID = 50<<16 | 11
	QueueBindID              MethodID = 50<<16 | 20
	QueueBindOkID            MethodID = 50<<16 | 21
	QueuePurgeID             MethodID = 50<<16 | 30
	QueuePurgeOkID           MethodID = 50<<16 | 31
	QueueDeleteID            MethodID = 50<<16 | 40
	QueueDeleteOkID          MethodID = 50<<16 | 41
	QueueUnbindID            MethodID = 50<<16 | 50
	QueueUnbindOkID          MethodID = 50<<16 | 51
	BasicQosID               MethodID = 60<<16 | 10
	BasicQosOkID             MethodID = 60<<16 | 11
	BasicConsumeID           MethodID = 60<<16 | 20
	BasicConsumeOkID         MethodID = 60<<16 | 21
	BasicCancelID            MethodID = 60<<16 | 30
	BasicCancelOkID          MethodID = 60<<16 | 31
	BasicPublishID           MethodID = 60<<16 | 40
	BasicReturnID            MethodID = 60<<16 | 50
	BasicDeliverID           MethodID = 60<<16 | 60
	BasicGetID               MethodID = 60<<16 | 70
	BasicGetOkID             MethodID = 60<<16 | 71
	BasicGetEmptyID          MethodID = 60<<16 | 72
	BasicAckID               MethodID = 60<<16 | 80
	BasicRejectID            MethodID = 60<<16 | 90
	BasicRecoverAsyncID      MethodID = 60<<16 | 100
	BasicRecoverID           MethodID = 60<<16 | 110
	BasicRecoverOkID         MethodID = 60<<16 | 111
	BasicNackID              MethodID = 60<<16 | 120
	ConfirmSelectID          MethodID = 85<<16 | 10
	ConfirmSelectOkID        MethodID = 85<<16 | 11
	TxSelectID               MethodID = 90<<16 | 10
	TxSelectOkID             MethodID = 90<<16 | 11
	TxCommitID               MethodID = 90<<16 | 20
	TxCommitOkID             MethodID = 90<<16 | 21
	TxRollbackID             MethodID = 90<<16 | 30
	TxRollbackOkID           MethodID = 90<<16 | 31
)

var methods = map[MethodID]struct {
	name   string
	create func() Method
}{
	ConnectionStartID:        {"connection.start", create[ConnectionStart]},
	ConnectionStartOkID:      {"connection.start-ok", create[ConnectionStartOk]},
	ConnectionTuneID:         {"connection.tune", create[ConnectionTune]},
	ConnectionTuneOkID:       {"connection.tune-ok", create[ConnectionTuneOk]},
	ConnectionOpenID:         {"connection.open", create[ConnectionOpen]},
	ConnectionOpenOkID:       {"connection.open-ok", create[ConnectionOpenOk]},
	ConnectionCloseID:        {"connection.close", create[ConnectionClose]},
	ConnectionCloseOkID:      {"connection.close-ok", create[ConnectionCloseOk]},
	ConnectionBlockedID:      {"connection.blocked", create[ConnectionBlocked]},
	ConnectionUnblockedID:    {"connection.unblocked", create[ConnectionUnblocked]},
	ConnectionUpdateSecretID: {"connection.update-secret", create[ConnectionUpdateSecret]},
	ChannelOpenID:            {"channel.open", create[ChannelOpen]},
	ChannelOpenOkID:          {"channel.open-ok", create[ChannelOpenOk]},
	ChannelFlowID:            {"channel.flow", create[ChannelFlow]},
	ChannelFlowOkID:          {"channel.flow-ok", create[ChannelFlowOk]},
	ChannelCloseID:           {"channel.close", create[ChannelClose]},
	ChannelCloseOkID:         {"channel.close-ok", create[ChannelCloseOk]},
	AccessRequestID:          {"access.request", create[AccessRequest]},
	AccessRequestOkID:        {"access.request-ok", create[AccessRequestOk]},
	ExchangeDeclareID:        {"exchange.declare", create[ExchangeDeclare]},
	ExchangeDeclareOkID:      {"exchange.declare-ok", create[ExchangeDeclareOk]},
	ExchangeDeleteID:         {"exchange.delete", create[ExchangeDelete]},
	ExchangeDeleteOkID:       {"exchange.delete-ok", create[ExchangeDeleteOk]},
	ExchangeBindID:           {"exchange.bind", create[ExchangeBind]},
	ExchangeBindOkID:         {"exchange.bind-ok", create[ExchangeBindOk]},
	ExchangeUnbindID:         {"exchange.unbind", create[ExchangeUnbind]},
	ExchangeUnbindOkID:       {"exchange.unbind-ok", create[ExchangeUnbindOk]},
	QueueDeclareID:           {"queue.declare", create[QueueDeclare]},
	QueueDeclareOkID:         {"queue.declare-ok", create[QueueDeclareOk]},
	QueueBindID:              {"queue.bind", create[QueueBind]},
	QueueBindOkID:            {"queue.bind-ok", create[QueueBindOk]},
	QueuePurgeID:             {"queue.purge", create[QueuePurge]},
	QueuePurgeOkID:           {"queue.purge-ok", create[QueuePurgeOk]},
	QueueDeleteID:            {"queue.delete", create[QueueDelete]},
	QueueDeleteOkID:          {"queue.delete-ok", create[QueueDeleteOk]},
	QueueUnbindID:            {"queue.unbind", create[QueueUnbind]},
	QueueUnbindOkID:          {"queue.unbind-ok", create[QueueUnbindOk]},
	BasicQosID:               {"basic.qos", create[BasicQos]},
	BasicQosOkID:             {"basic.qos-ok", create[BasicQosOk]},
	BasicConsumeID:           {"basic.consume", create[BasicConsume]},
	BasicConsumeOkID:         {"basic.consume-ok", create[BasicConsumeOk]},
	BasicCancelID:            {"basic.cancel", create[BasicCancel]},
	BasicCancelOkID:          {"basic.cancel-ok", create[BasicCancelOk]},
	BasicPublishID:           {"basic.publish", create[BasicPublish]},
	BasicReturnID:            {"basic.return", create[BasicReturn]},
	BasicDeliverID:           {"basic.deliver", create[BasicDeliver]},
	BasicGetID:               {"basic.get", create[BasicGet]},
	BasicGetOkID:             {"basic.get-ok", create[BasicGetOk]},
	BasicGetEmptyID:          {"basic.get-empty", create[BasicGetEmpty]},
	BasicAckID:               {"basic.ack", create[BasicAck]},
	BasicRejectID:            {"basic.reject", create[BasicReject]},
	BasicRecoverAsyncID:      {"basic.recover-async", create[BasicRecoverAsync]},
	BasicRecoverID:           {"basic.recover", create[BasicRecover]},
	BasicRecoverOkID:         {"basic.recover-ok", create[BasicRecoverOk]},
	BasicNackID:              {"basic.nack", create[BasicNack]},
	ConfirmSelectID:          {"confirm.select", create[ConfirmSelect]},
	ConfirmSelectOkID:        {"confirm.select-ok", create[ConfirmSelectOk]},
	TxSelectID:               {"tx.select", create[TxSelect]},
	TxSelectOkID:             {"tx.select-ok", create[TxSelectOk]},
	TxCommitID:               {"tx.commit", create[TxCommit]},
	TxCommitOkID:             {"tx.commit-ok", create[TxCommitOk]},
	TxRollbackID:             {"tx.rollback", create[TxRollback]},
	TxRollbackOkID:           {"tx.rollback-ok", create[TxRollbackOk]},
}

func create[T any, P interface {
	*T
	Method
}]() Method {
	return P(new(T))
}

package codec

import (
	"reflect"
	"regexp"
	"strings"
)

// The ids of the methods that are told apart before they are decoded.
const (
	ConnectionStartOkID      MethodID = 10<<16 | 11
	ConnectionTuneOkID       MethodID = 10<<16 | 31
	ConnectionOpenID         MethodID = 10<<16 | 40
	ConnectionCloseID        MethodID = 10<<16 | 50
	ConnectionCloseOkID      MethodID = 10<<16 | 51
	ConnectionUpdateSecretID MethodID = 10<<16 | 70
	ChannelOpenID            MethodID = 20<<16 | 10
	ChannelCloseID           MethodID = 20<<16 | 40
	ChannelCloseOkID         MethodID = 20<<16 | 41
	QueueDeclareID           MethodID = 50<<16 | 10
	QueueDeclareOkID         MethodID = 50<<16 | 11
	BasicCancelOkID          MethodID = 60<<16 | 31
	BasicPublishID           MethodID = 60<<16 | 40
	BasicDeliverID           MethodID = 60<<16 | 60
	BasicAckID               MethodID = 60<<16 | 80
	ConfirmSelectID          MethodID = 85<<16 | 10
)

var methods = describe(
	&ConnectionStart{}, &ConnectionStartOk{}, &ConnectionTune{}, &ConnectionTuneOk{}, &ConnectionOpen{}, &ConnectionOpenOk{},
	&ConnectionClose{}, &ConnectionCloseOk{}, &ConnectionBlocked{}, &ConnectionUnblocked{}, &ConnectionUpdateSecret{}, &ChannelOpen{},
	&ChannelOpenOk{}, &ChannelFlow{}, &ChannelFlowOk{}, &ChannelClose{}, &ChannelCloseOk{}, &AccessRequest{}, &AccessRequestOk{},
	&ExchangeDeclare{}, &ExchangeDeclareOk{}, &ExchangeDelete{}, &ExchangeDeleteOk{}, &ExchangeBind{}, &ExchangeBindOk{},
	&ExchangeUnbind{}, &ExchangeUnbindOk{}, &QueueDeclare{}, &QueueDeclareOk{}, &QueueBind{}, &QueueBindOk{}, &QueuePurge{},
	&QueuePurgeOk{}, &QueueDelete{}, &QueueDeleteOk{}, &QueueUnbind{}, &QueueUnbindOk{}, &BasicQos{}, &BasicQosOk{}, &BasicConsume{},
	&BasicConsumeOk{}, &BasicCancel{}, &BasicCancelOk{}, &BasicPublish{}, &BasicReturn{}, &BasicDeliver{}, &BasicGet{}, &BasicGetOk{},
	&BasicGetEmpty{}, &BasicAck{}, &BasicReject{}, &BasicRecoverAsync{}, &BasicRecover{}, &BasicRecoverOk{}, &BasicNack{},
	&ConfirmSelect{}, &ConfirmSelectOk{}, &TxSelect{}, &TxSelectOk{}, &TxCommit{}, &TxCommitOk{}, &TxRollback{}, &TxRollbackOk{},
)

// A layout is a method's name, and how each field of its struct is encoded.
type layout struct {
	name      string
	structure reflect.Type
	// tags are "long" for a long string, and "bytes" for a short one that need not be UTF-8.
	tags []string
}

func (l *layout) create() Method { return reflect.New(l.structure).Interface().(Method) }

// describe takes each name from the type's: QueueDeclareOk is queue.declare-ok.
func describe(all ...Method) map[MethodID]*layout {
	layouts, word := map[MethodID]*layout{}, regexp.MustCompile(`[A-Z][a-z]*`)
	for _, method := range all {
		l := &layout{structure: reflect.TypeOf(method).Elem()}
		words := word.FindAllString(l.structure.Name(), -1)
		l.name = strings.ToLower(words[0] + "." + strings.Join(words[1:], "-"))
		for member := range l.structure.Fields() {
			l.tags = append(l.tags, member.Tag.Get("wire"))
		}
		layouts[method.ID()] = l
	}
	return layouts
}

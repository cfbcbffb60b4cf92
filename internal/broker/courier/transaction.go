package courier

import (
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// An End ends a transaction at one queue. The messages that were published under its terms and the acks all hold, or none.
type End struct {
	// Count is the number of those messages.
	Count int
	// Acks were delivered through Handle, which is nil if there are none.
	Acks   message.Set
	Handle *Handle
	Abort  bool
}

// NewTransaction returns a number for Terms. It is 0 while some member is too old for atomic transactions.
func (p *Port) NewTransaction() uint64 {
	if p.courier.Catalog.Spoken() < rpc.ExtendedProtocol {
		return 0
	}
	p.transactions++
	return p.transactions*uint64(len(p.courier.Ports)) + uint64(p.number)
}

// End takes over an End. The publisher hears of it as of one message without bytes, which fails if the transaction does not hold.
func (p *Port) End(id ident.Queue, end *End, publisher Publisher) {
	b, terms := spareBatches.Get().(*batch), publisher.Terms()
	b.persistent, b.heavy, b.transaction, b.end = terms.Durable, !terms.Light, terms.Transaction, end
	b.note(receipt{port: p, publisher: publisher, count: 1})
	p.requests.Send(p.courier.shardOf(id), request{kind: toPublish, queue: id, batch: b})
}

func (b *batch) extend(request *rpc.Request) {
	request.Kind, request.Light, request.Transaction = rpc.ExtendedPublish, !b.heavy, b.transaction
	switch {
	case b.transaction == 0:
	case b.end == nil:
		request.Step = queuelog.Stage
	case b.end.Abort:
		request.Step = queuelog.Abort
	default:
		request.Step, request.Count, request.IDs = queuelog.Commit, b.end.Count, b.end.Acks
	}
}

func (c *shard) answerEnd(b *batch, committed bool, why Failure) {
	if r := b.receipts[0]; committed {
		c.notices.Send(r.port.number, notice{kind: ofStored, receipt: r})
	} else {
		c.tell(r.port, func() { r.publisher.Failed(0, nil, why) })
	}
	b.free(c.loop)
}

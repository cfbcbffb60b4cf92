package rpc

import (
	"testing"

	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/test/fuzzing"
)

// FuzzFrames reads a frame as a request, as a reply and as a transfer.
func FuzzFrames(f *testing.F) {
	var ids message.Set
	ids.Add(message.Range{First: 3, End: 9})
	ids.Add(message.One(message.Subqueue(2).Start()))
	subscription := Subscription{ID: 1, Priority: -1, Count: 10, Bytes: 1 << 20, Shared: true}
	for kind := Hello; kind <= Peek; kind++ {
		f.Add(requestFrame(&Request{Kind: kind, Queue: 7, IDs: ids, Returned: ids, Subscription: subscription, Subscriptions: []Subscription{subscription}, Messages: []byte("run")}))
	}
	f.Add(append((&Reply{Kind: Deliver, Queue: 7, Number: 1, First: 3, Redelivered: true}).AppendHead(nil), "run"...))
	f.Add(append((&Transfer{Kind: Holding, Queue: 7, Epoch: 2, Extent: ids}).AppendHead(nil), "entry"...))

	f.Fuzz(func(t *testing.T, frame []byte) {
		var request, sameRequest Request
		var reply Reply
		var transfer Transfer
		var requestErr, replyErr, transferErr error
		fuzzing.Bounded(t, len(frame), func() {
			requestErr = request.Read(frame)
			reply, replyErr = ReadReply(frame)
			transfer, transferErr = ReadTransfer(frame)
		})
		if requestErr == nil && (sameRequest.Read(requestFrame(&request)) != nil || !same(sameRequest, request)) {
			t.Errorf("%+v became %+v", request, sameRequest)
		}
		if again, err := ReadReply(append(reply.AppendHead(nil), reply.Messages...)); replyErr == nil && (err != nil || !same(again, reply)) {
			t.Errorf("%+v became %+v, %v", reply, again, err)
		}
		if again, err := ReadTransfer(append(transfer.AppendHead(nil), transfer.Payload...)); transferErr == nil && (err != nil || !same(again, transfer)) {
			t.Errorf("%+v became %+v, %v", transfer, again, err)
		}
	})
}

package host

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/queuelog"
	"github.com/warrenmq/warren/internal/storage/store"
)

// A follower is this node's end of one attempt by another node to keep a copy here.
type follower struct {
	host    *shard
	link    peer.Link
	owner   ident.Node
	queue   ident.Queue
	epoch   ident.Epoch
	attempt uint64
	// version is what this node's record has yet to reach, or 0 once the attempt is accepted.
	version uint64

	// matched is how far the log is known to be the owner's.
	matched, acked   queuelog.Index
	filled, fillSync uint64
	toldBehind       bool
}

type owners struct{ *shard }

func (h owners) Opened(node ident.Node, link peer.Link) { h.ownerLinks[node] = link }

func (h owners) Closed(node ident.Node) {
	delete(h.ownerLinks, node)
	maps.DeleteFunc(h.followers, func(_ ident.Queue, f *follower) bool { return f.owner == node })
}

func (h owners) Received(node ident.Node, frame []byte) error {
	t, err := rpc.ReadTransfer(frame)
	if err != nil {
		return err
	}
	if t.Kind == rpc.Fetch || t.Kind == rpc.Retrieve {
		h.receiveFetch(node, &t)
		return nil
	}
	f := h.followers[t.Queue]
	if t.Version != 0 && (f == nil || f.epoch <= t.Epoch) {
		f = &follower{host: h.shard, link: h.ownerLinks[node], owner: node, queue: t.Queue, epoch: t.Epoch, attempt: t.Attempt, version: t.Version}
		if h.followers[t.Queue] = f; f.caughtUp() {
			f.version = 0
			f.review()
			f = h.followers[t.Queue]
		}
	}
	if f == nil || f.version != 0 || f.owner != node || f.attempt != t.Attempt {
		return nil
	}
	return f.receive(&t)
}

func (f *follower) caughtUp() bool {
	h := f.host
	record := h.Catalog.Queue(f.queue)
	return h.boot != 0 && h.Catalog.Issued(f.queue) && (record == nil || record.Version >= f.version)
}

// review ends the attempt unless the catalog names its owner and this copy.
func (f *follower) review() {
	h := f.host
	switch record := h.Catalog.Queue(f.queue); {
	case f.version != 0:
		if f.caughtUp() {
			f.end(rpc.Again)
		}
	case record == nil || record.Owner != f.owner || record.Epoch != f.epoch || !slices.Contains(record.Copies, h.Node):
		delete(h.followers, f.queue)
	}
}

func (f *follower) send(t rpc.Transfer) {
	h := f.host
	t.Queue, t.Epoch, t.Attempt = f.queue, f.epoch, f.attempt
	h.head = t.AppendHead(h.head[:0])
	f.link.Send(h.head, nil)
}

func (f *follower) end(why rpc.TransferKind) {
	f.send(rpc.Transfer{Kind: why})
	delete(f.host.followers, f.queue)
}

func (f *follower) receive(t *rpc.Transfer) error {
	h := f.host
	stored := h.Store.Copy(f.queue)
	switch t.Kind {
	case rpc.Append:
		return f.append(stored, t)
	case rpc.Ask:
		f.send(rpc.Transfer{Kind: rpc.Holding, Position: stored.Log().Base(), Last: stored.Last(), Extent: stored.Extent()})
	case rpc.Reset:
		h.drop(f.queue)
	case rpc.SetAside:
		h.logAbout(h.Catalog.Queue(f.queue)).Error("this copy has committed entries that the queue's owner lacks; confirmed messages may be missing from the queue, and the copy is set aside",
			"messages", stored.Live().Len(), "new_id", uint64(h.Store.SetAside(f.queue)))
		h.forgetDamage(f.queue)
	case rpc.Fill:
		if !stored.Fill(t.Position, t.First, t.Payload) {
			f.startOver(stored)
			return nil
		}
		f.filled += uint64(len(t.Payload))
		filled := f.filled
		stored.AfterSync(func() {
			if f.fillSync = filled; h.followers[f.queue] == f {
				f.sendAck()
			}
		})
	case rpc.Install:
		if !stored.Install(t.Payload) {
			f.startOver(stored)
			return nil
		}
		f.matched = stored.Last().Index
	default:
		return varint.ErrMalformed
	}
	return nil
}

// startOver has the next attempt begin from nothing.
func (f *follower) startOver(stored *store.Copy) {
	f.host.Log.Error("a copy does not fit its owner's state, and is rebuilt from nothing", "queue_id", uint64(f.queue))
	stored.Distrust()
	f.end(rpc.Refuse)
}

func (f *follower) append(stored *store.Copy, t *rpc.Transfer) error {
	entry := queuelog.Entry{Position: t.Position}
	if len(t.Payload) > 0 {
		in := varint.NewReader(t.Payload)
		if entry = queuelog.ReadEntry(&in); in.Err() != nil || entry.Index != t.Position.Index+1 {
			return varint.ErrMalformed
		}
	}
	final := min(t.Commit, entry.Index)
	switch stored.Log().Judge(t.Epoch, t.Position, entry.Position) {
	case queuelog.Mismatch:
		f.end(rpc.Refuse)
		return nil
	case queuelog.Take:
		stored.Append(&entry, final)
	case queuelog.Known:
		stored.Finalize(final)
		stored.Matched()
	}
	f.matched = max(f.matched, entry.Index)
	f.acknowledge()
	f.host.wakeReads(f.queue)
	return nil
}

// acknowledge tells the owner how much is both matched and synced, if that has risen.
func (f *follower) acknowledge() {
	if f.version != 0 {
		return
	}
	if safe := min(f.matched, f.host.Store.Copy(f.queue).Synced()); safe > f.acked {
		f.acked = safe
		f.sendAck()
	}
}

func (f *follower) sendAck() {
	if f.toldBehind = f.host.Store.Pressure() == store.Behind; f.toldBehind {
		f.host.pressed[f.queue] = struct{}{}
	}
	f.send(rpc.Transfer{Kind: rpc.Ack, Position: queuelog.Position{Epoch: f.epoch, Index: f.acked}, Filled: f.fillSync, Behind: f.toldBehind})
}

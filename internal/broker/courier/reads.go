package courier

import (
	"maps"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// ownCopyRest is how long reads go to the owner once this node's copy has turned one down.
	ownCopyRest = 200 * time.Millisecond
	// ownerRest is how long they wait for an owner that has.
	ownerRest = 20 * time.Millisecond
)

// A Reader receives what it has asked of a stream.
type Reader interface {
	// Run borrows consecutive messages. End is the offset after the stream's last.
	Run(ids message.Range, messages []byte, end message.ID)
	// Done ends the read, and says where the next should begin.
	Done(next message.ID)
}

// A Read is one request for a stream's messages. It waits until there are some, and ends with its line at the latest.
type Read struct {
	handle    *Handle
	reader    Reader
	withdrawn bool

	// The rest belongs to the stream's shard. Source is the node that has been asked, or 0.
	wanted rpc.Reading
	number uint64
	source ident.Node
	begun  bool
}

// Read asks this node's copy if that is in sync, and otherwise the owner.
func (h *Handle) Read(wanted rpc.Reading, reader Reader) *Read {
	r := &Read{handle: h, reader: reader, wanted: wanted}
	h.ask(func(*shard) { h.line.reads.add(h.line, r) })
	return r
}

// Withdraw ends a read. Its reader hears no more of it.
func (r *Read) Withdraw() {
	r.withdrawn = true
	r.handle.ask(func(c *shard) {
		l := r.handle.line
		if l.reads.all[r.number] != r {
			return
		}
		if delete(l.reads.all, r.number); r.source != 0 && c.host(r.source).link != nil {
			c.send(c.host(r.source), &rpc.Request{Kind: rpc.Read, Queue: l.record.ID, Number: r.number})
		}
	})
}

// reads are a line's, by number.
type reads struct {
	all    map[uint64]*Read
	unsent []*Read
	// Until then, this node's copy or the owner is not asked.
	ownCopyFrom, ownerFrom time.Time
}

func (rs *reads) add(l *line, r *Read) {
	if l.ended {
		return
	} else if rs.all == nil {
		rs.all = map[uint64]*Read{}
	}
	r.number, r.source = l.courier.next(), 0
	rs.all[r.number], rs.unsent = r, append(rs.unsent, r)
	l.flush.Schedule()
}

func (l *line) sendReads() {
	c, rs, source := l.courier, &l.reads, l.host
	if now := c.loop.Now(); slices.Contains(l.record.InSync, c.Node) && l.record.Owner != c.Node && !now.Before(rs.ownCopyFrom) {
		source = c.host(c.Node)
	} else if now.Before(rs.ownerFrom) || source.link == nil {
		if l.retryReads == nil {
			l.retryReads = c.loop.NewTimer(l.flush.Schedule)
		}
		l.retryReads.Start(ownerRest)
		return
	}
	for _, r := range rs.unsent {
		if rs.all[r.number] == r {
			r.source = source.node
			c.send(source, &rpc.Request{Kind: rpc.Read, Queue: l.record.ID, Number: r.number, Epoch: l.record.Timeline, Reading: r.wanted})
		}
	}
	clear(rs.unsent)
	rs.unsent = rs.unsent[:0]
}

// repeatReads follows a change of the link or of the owner.
func (l *line) repeatReads() {
	for _, number := range slices.Sorted(maps.Keys(l.reads.all)) {
		if r := l.reads.all[number]; r.source != 0 && r.source != l.courier.Node {
			l.endRead(r)
		}
	}
}

// endRead asks again unless the reader has moved on.
func (l *line) endRead(r *Read) {
	if delete(l.reads.all, r.number); !r.begun {
		l.reads.add(l, r)
		return
	}
	next := r.wanted.From
	l.courier.tell(r.handle.port, func() {
		if !r.withdrawn {
			r.reader.Done(next)
		}
	})
}

func (l *line) receiveRead(from ident.Node, reply *rpc.Reply) error {
	c, r := l.courier, l.reads.all[reply.Number]
	if r == nil || r.source != from {
		return nil
	}
	if reply.Kind == rpc.ReadDone {
		r.begun = r.begun || reply.First > r.wanted.From
		if r.wanted.From = reply.First; reply.Outcome != rpc.OK && from == l.record.Owner {
			l.reads.ownerFrom = c.loop.Now().Add(ownerRest)
		} else if reply.Outcome != rpc.OK {
			l.reads.ownCopyFrom = c.loop.Now().Add(ownCopyRest)
		}
		l.endRead(r)
		return nil
	}
	if from != c.Node {
		if count, whole := message.Count(reply.Messages); !whole || int64(count) != reply.Count {
			return varint.ErrMalformed
		}
	}
	n := notice{kind: ofRead, read: r, ids: message.Range{First: reply.First, End: reply.First + message.ID(reply.Count)}, end: message.ID(reply.Bytes), messages: reply.Messages}
	if n.pooled = r.handle.port.loop != c.loop; n.pooled {
		n.messages = append(buffer.Get(len(n.messages)), n.messages...)
	}
	r.wanted.From, r.begun, c.lent = n.ids.End, true, c.lent+rpc.Bulk(n.messages)
	c.notices.Send(r.handle.port.number, n)
	return nil
}

func (r *Read) receive(n *notice) {
	if !r.withdrawn {
		r.reader.Run(n.ids, n.messages, n.end)
	}
	if r.handle.giveBack(n.messages); n.pooled {
		buffer.Put(n.messages)
	}
}

// Seek asks a stream's owner for a place. The answer's ID is its number.
func (h *Handle) Seek(place rpc.Place, order Order, done func(Answer)) {
	h.call(rpc.Request{Kind: rpc.Seek, Place: place}, order, done)
}

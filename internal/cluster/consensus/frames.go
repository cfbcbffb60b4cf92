package consensus

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
)

// The first byte of a control frame.
const (
	frameRaft     = 1
	frameProgress = 2
	frameGrant    = 3
)

// maxBacklog is where frames are dropped. Raft repeats what matters.
const maxBacklog = 32 << 20

// Outbound is the handler of the control links that this node dials. It only sends on them.
func (c *Consensus) Outbound() peer.Handler { return outbound{c} }

// Inbound is the handler of the control links that other nodes dial.
func (c *Consensus) Inbound() peer.Handler { return inbound{c} }

type outbound struct{ *Consensus }

func (o outbound) Opened(node ident.Node, link peer.Link) {
	k := o.contact(node)
	k.link, k.refused = link, false
	o.reportProgress(node)
}

func (o outbound) Received(ident.Node, []byte) error { return varint.ErrMalformed }

func (o outbound) Closed(node ident.Node) {
	o.contact(node).link = nil
	o.raft.ReportUnreachable(uint64(node))
}

type inbound struct{ *Consensus }

func (i inbound) Opened(node ident.Node, _ peer.Link) {
	k := i.contact(node)
	k.inbound, k.refused, k.silentTicks = true, false, 0
}

func (i inbound) Closed(node ident.Node) {
	i.contact(node).inbound = false
	i.noteLoss(node)
}

func (i inbound) Received(from ident.Node, frame []byte) error {
	i.contact(from).silentTicks = 0
	in := varint.NewReader(frame)
	switch in.Uint() {
	case frameRaft:
		message := &pb.Message{}
		if err := proto.Unmarshal(in.Rest(), message); err != nil {
			return err
		}
		if i.forgotten(message) || i.abstains(message) {
			return nil
		}
		if message.GetType() == pb.MsgProp {
			i.gather(message.GetEntries()...)
			return nil
		}
		_ = i.raft.Step(message) // it refuses what is stale, or has no leader to go to
		i.learnCommit(message)
		i.step.Schedule()
	case frameProgress:
		p := progress{in.Uint(), catalog.Index(in.Uint()), stamp(in.Uint()), stamp(in.Uint()), in.Bool(), in.Bool(), catalog.Index(in.Uint())}
		if in.Err() == nil {
			i.receiveProgress(from, p)
		}
	case frameGrant:
		g := grant{in.Uint(), catalog.Index(in.Uint()), stamp(in.Uint()), stamp(in.Uint()), time.Duration(in.Uint())}
		if in.Err() == nil {
			i.receiveGrant(from, g)
		}
	default:
		in.Fail()
	}
	return in.Err()
}

func (c *Consensus) send(to ident.Node, head, tail []byte) bool {
	link := c.contact(to).link
	if c.scratch = head[:0]; link == nil || link.Backlog() > maxBacklog {
		return false
	}
	link.Send(head, tail)
	return true
}

func (c *Consensus) sendRaft(message *pb.Message) {
	c.tellCommit(message)
	data, err := proto.MarshalOptions{}.MarshalAppend(buffer.Get(usualBatch), message)
	defer buffer.Put(data)
	sent := err == nil && c.send(ident.Node(message.GetTo()), append(c.scratch, frameRaft), data)
	if !sent {
		c.raft.ReportUnreachable(message.GetTo())
	}
	if message.GetType() == pb.MsgSnap {
		// Raft probes next, and sends another if this one did not arrive.
		status := raft.SnapshotFailure
		if sent {
			status = raft.SnapshotFinish
		}
		c.raft.ReportSnapshot(message.GetTo(), status)
	}
}

func (c *Consensus) sendProgress(to ident.Node, p progress) {
	head := varint.AppendUint(c.scratch, frameProgress, p.term, uint64(p.applied), uint64(p.stamp), uint64(p.echo))
	c.send(to, varint.AppendUint(varint.AppendBool(varint.AppendBool(head, p.diskFull), p.unfit), p.lastRun), nil)
}

func (c *Consensus) sendGrant(to ident.Node, g grant) {
	c.send(to, varint.AppendUint(c.scratch, frameGrant, g.term, uint64(g.settled), uint64(g.stamp), uint64(g.echo), uint64(g.duration)), nil)
}

package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// blockAfter is how long the input may stop before the client is told.
const blockAfter = time.Second

// blocking tells a client when its publishes wait for long, and why.
type blocking struct {
	client  *Client
	timer   *loop.Timer
	blocked bool
	// A queue's owner has the client's publishes wait for a disk until heldUntil.
	heldFor   rpc.Outcome
	heldUntil time.Time
}

func (b *blocking) hold(reason rpc.Outcome) {
	b.heldFor, b.heldUntil = reason, b.client.shard.loop.Now().Add(2*courier.CheckInterval)
	b.watch()
}

func (b *blocking) watch() {
	if b.timer == nil {
		b.timer = b.client.shard.loop.NewTimer(b.check)
	}
	if b.client.state != clientGone {
		b.timer.Start(courier.CheckInterval / 2)
	}
}

func (b *blocking) check() {
	c, in, now := b.client, &b.client.Input, b.client.shard.loop.Now()
	in.reviewSickness()
	in.Review()
	stoppedFor, reason := in.sender.StoppedFor(now), ""
	if in.outOfMemory() && in.assembling > memory.MaxAllowance && c.shard.Memory.Input.Full() && stoppedFor > memory.Patience {
		c.evict("unfinished") // what it holds may be why the memory stays low
		return
	}
	switch held := now.Before(b.heldUntil); {
	case in.outOfMemory():
		reason = "low on memory"
	case held && b.heldFor == rpc.DiskLow:
		reason = "low on disk"
	case held && b.heldFor == rpc.HeldFirst:
		reason = "a queue is taking the publishes that were held for it"
	case held:
		reason = "a queue's disk is behind"
	case stoppedFor >= blockAfter && in.sickQueue == 0 && (in.sender.InLine() || in.awaitsCommits()):
		reason = "low on memory"
	case stoppedFor >= blockAfter && !c.Output.Unread():
		reason = "waiting for a queue's owner"
	}
	if blocked := reason != ""; blocked != b.blocked {
		if b.blocked = blocked; c.state == clientOpen {
			c.transport.Blocked(reason)
		}
		for _, s := range c.sessions.list() {
			s.endIfDone() // a close does not wait for publishes that are blocked
		}
	}
	if b.blocked || in.Stopped() || in.sickQueue != 0 {
		b.watch()
	}
}

package broker

import (
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/meter"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/broker/refusal"
)

// A client is not read while it is past one of these bounds, whatever room the pools have.
const (
	maxUnanswered = 4 << 20
	// MaxQueued is for the frames that wait behind a request.
	MaxQueued = 1 << 20
	// maxTracked bounds the confirms that are kept behind one that is late.
	maxTracked = 1 << 20
	// messageCost is what a publish counts beside its bytes.
	messageCost = 32
)

// Input is the back pressure on what a client sends. A protocol calls Begin, handles
// frames until they run out or the input is Full, and calls End.
type Input struct {
	client *Client
	sender memory.Sender
	// uncommitted is the messages in the client's open transactions.
	uncommitted memory.Account

	// partial is the bytes of a frame that has yet to arrive whole, and queued those of frames that wait.
	// Assembling is the bytes of unfinished messages.
	partial, queued, assembling int
	// unanswered is the bytes of publishes that the courier has, of which the last large one took largest.
	unanswered, largest int
	// stalled is the part of unanswered whose links wait for a sick queue. It stops the client only once the pool for sick queues is full.
	stalled int
	// tracked counts the publishes that await a confirm.
	tracked int
	// unchecked is what has been added since the bounds were last looked at.
	unchecked int
	// publishedLow is the bytes published since the node became low on memory, and longest the largest body ever begun.
	publishedLow, longest int
	// sickQueue, unless 0, is one whose owner, or a copy that it needs, keeps the client's publishes waiting.
	sickQueue ident.Queue

	// Between Begin and End, available is the bytes at hand, of which fresh have just come.
	available, fresh int
	// current last took a part of a body, and spare may be its next buffer.
	current *Publisher
	spare   []byte
	bytes   meter.Counter
}

// Begin takes the number of bytes at hand, and what Growth.Prepare has returned for them.
func (in *Input) Begin(available int, spare []byte) {
	in.available, in.fresh, in.partial, in.spare = available, available-in.partial, 0, spare
}

// Queue counts frames that the protocol keeps until a request is answered. It takes a negative number once they are handled.
func (in *Input) Queue(bytes int) {
	if in.queued += bytes; bytes > 0 {
		in.unchecked += bytes
	}
}

// Full reports whether the next message or request must wait for another iteration. What is
// read of a message takes the same room in its buffer, so it need not be asked within one.
func (in *Input) Full() bool {
	return in.client.shard.overworked() || in.unchecked >= memory.MinAllowance && in.atBound()
}

// End takes the number of bytes that are left, and whether they are an incomplete frame.
// If it reports true, the client must not be read until Transport.Resume.
func (in *Input) End(left int, incomplete bool) (stopped bool) {
	c, now := in.client, in.client.shard.loop.Now()
	if in.spare = nil; incomplete && c.state != clientGone {
		in.partial = left
	}
	in.bytes.Add(now, in.available-left)
	if c.shard.meters.counts.BytesIn += int64(in.available - left); in.assembling > 0 {
		in.reviewSickness()
	}
	if stopped = in.atBound(); stopped {
		in.sender.Stop(now)
		c.blocking.watch()
		in.awaitRoom()
	}
	in.sender.Heard(in.fresh, now)
	c.pace.afterInput(!stopped && !incomplete && left > 0)
	return stopped
}

// Stopped reports whether the client waits for Transport.Resume.
func (in *Input) Stopped() bool { return in.sender.Stopped() }

// Review lets a stopped client go on if it may.
func (in *Input) Review() {
	switch {
	case !in.Stopped():
	case in.atBound():
		in.awaitRoom()
	default:
		in.sender.Go(in.client.shard.loop.Now())
		in.client.transport.Resume()
	}
}

func (in *Input) atBound() bool {
	c := in.client
	in.charge()
	reached := c.state <= clientOpen && (in.unanswered-in.stalled > maxUnanswered || in.tracked > maxTracked || in.queued > MaxQueued ||
		!in.sender.MayGrow() || in.awaitsCommits() || in.outOfMemory() || c.pace.spreading() || c.Output.replies > maxUnread)
	if in.unchecked = 0; reached {
		in.unchecked = memory.MinAllowance
	}
	return reached
}

// charge counts a message for many queues about once, as the courier keeps it once.
func (in *Input) charge() {
	in.sender.Set(memory.Usage{
		Unfinished: in.partial + in.assembling, Queued: in.queued, Sick: in.sickQueue != 0,
		Unanswered: max(in.client.pace.gathered, min(in.unanswered, in.stalled+maxUnanswered+in.largest)),
	})
}

func (in *Input) awaitRoom() {
	if in.sender.Wait() {
		in.client.shard.shareLater(0)
	}
}

// awaitsCommits reports whether the client's transactions may not grow until others' commits have been published.
// Those for sick queues leave a third of the pool to the rest.
func (in *Input) awaitsCommits() bool {
	m, reserve := in.client.shard.Memory, 0
	if in.sickQueue != 0 {
		reserve = m.Transactions.Size() / 3
	}
	return m.Transactions.Used() > m.Uncommitted.Used() && !m.Transactions.Admits(in.uncommitted.Held(), reserve)
}

// outOfMemory lets large messages end that have begun, since only that frees the memory. Other sessions' frames
// may come between theirs, so each session is allowed as much as the longest takes.
func (in *Input) outOfMemory() bool {
	return in.publishedLow > 0 && (in.assembling <= memory.MaxAllowance || in.publishedLow >= in.client.sessions.count*in.longest)
}

// published counts a message that is on its way to some queues.
func (in *Input) published(size int) {
	if in.unchecked += size + messageCost; in.client.shard.memoryLow {
		in.publishedLow, in.unchecked = in.publishedLow+size+messageCost, memory.MinAllowance
	}
	if size > memory.MaxAllowance {
		in.largest = size
		in.sender.Finished()
	}
}

// answered takes bytes out of those that are unanswered.
func (in *Input) answered(bytes int) {
	b := in.client.shard
	in.unanswered -= bytes
	if in.charge(); b.Memory.Input.Waiting() && (in.unanswered == 0 || !b.Memory.Input.Full()) {
		b.shareSoon()
	}
	in.Review()
}

// setSick takes 0 for a client that waits for no sick queue.
func (in *Input) setSick(queue ident.Queue) {
	if in.sickQueue != queue {
		in.sickQueue, in.unchecked = queue, memory.MinAllowance
		in.charge()
		in.client.blocking.watch()
	}
}

// reviewSickness also looks at where an unfinished message will go, so that a large one for a sick queue stays unread.
func (in *Input) reviewSickness() {
	b, queue := in.client.shard, in.sickQueue
	if queue != 0 && (in.unanswered+in.uncommitted.Held() == 0 || !b.Courier.Sick(queue)) {
		queue = 0
	}
	if p := in.current; queue == 0 && p != nil && p.remaining > 0 && in.assembling+in.partial > memory.MinAllowance && b.Memory.Input.HalfFull() {
		queue = p.firstSick(&p.draft)
	}
	in.setSick(queue)
}

// sender is a client as the pool of input sees it.
type sender struct{ client *Client }

func (s sender) Resume()      { s.client.Input.Review() }
func (s sender) Evict()       { s.client.evict("unfinished") }
func (s sender) Streams() int { return s.client.sessions.count }

func (c *Client) evict(what string) {
	c.fail(refusal.Errorf(refusal.NoRoom, "the node is short of memory, and this connection has left a message %s for %v", what, memory.Patience), true)
}

// shareMemory closes those who hoard memory, and lets those go on for whom there is room.
func (b *Broker) shareMemory() {
	m, now := b.Memory, b.main.Now()
	b.shareAsked.Store(false)
	b.shareStarted.Store(false)
	if (m.Input.Full() || m.LargeOutput.Full()) && now.Sub(b.sweptAt) > memory.Patience/4 {
		b.sweptAt = now
		for _, c := range b.allClients() {
			if c.Input.sender.Hoards(now) {
				c.evict("unfinished")
			} else if c.Output.hoards(now) {
				c.evict("unread")
			}
		}
	}
	if m.Input.Share(now); m.Input.Waiting() || m.LargeOutput.Full() {
		b.Shards[0].shareLater(memory.ShareInterval)
	}
}

// shareLater has the memory shared after a while, unless that is planned already.
func (b *Shard) shareLater(delay time.Duration) {
	if !b.shareStarted.Load() && !b.shareStarted.Swap(true) {
		b.loop.OnMain(func() { b.shareTimer.Start(delay) })
	}
}

func (b *Shard) shareSoon() {
	if !b.shareAsked.Swap(true) {
		b.loop.OnMain(func() { b.shareTimer.Reset(0) })
	}
}

// CheckMemory fails while publishers are stopped, since the process is over its limit.
func (b *Broker) CheckMemory() error {
	if b.memoryLow {
		return refusal.Errorf(refusal.NoRoom, "publishers are blocked, since the node is low on memory; the message was not taken")
	}
	return nil
}

// SetMemoryLow stops each client at its next publish, or ends that.
func (b *Broker) SetMemoryLow(low bool) {
	b.memoryLow = low
	for _, c := range b.allClients() {
		if !low {
			c.Input.publishedLow = 0
		}
		c.Input.Review()
	}
}

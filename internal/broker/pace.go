package broker

import (
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/broker/memory"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A request may cost far more than its bytes. So a client's work is counted by what it fans out to, and is spread over iterations.

const (
	// maxWork is for one iteration. It is in the router's steps, and takes a few milliseconds.
	maxWork = 150_000
	// bytesPerStep is how many bytes take a step to copy.
	bytesPerStep = 32

	// wideFanout is the number of queues from which a message goes to them a part at a time. Half as many may be unanswered.
	wideFanout = 2048
	// maxFanoutPart is how many of them one iteration takes. A queue's first message may have to open it.
	maxFanoutPart = 256
	// maxGathered is the size up to which consecutive messages for the same queues go together, and so share each queue's batch.
	maxGathered = 32 << 10
)

// work is the router's count at the start of an iteration.
type work struct {
	at    time.Time
	steps int
}

// overworked reports whether the iteration has done enough. Its first call in an iteration comes before any work.
func (b *Shard) overworked() bool {
	if now := b.loop.Now(); now != b.work.at {
		b.work = work{now, b.Router.Work()}
	}
	return b.Router.Work()-b.work.steps > maxWork
}

// A pacer has the work that a client has left for later iterations. It is done even if the client goes.
type pacer struct {
	client *Client
	later  *loop.Timer
	// fanouts are in order, and have gathered bytes of messages.
	fanouts  []*fanout
	gathered int
	// readingOn is set between two iterations that share one read.
	readingOn bool
	// yielded sessions go on once the fanouts are done. With awaitsOutput, some wait for the client to read.
	yielded      []*Session
	awaitsOutput bool
}

// A fanout is messages that go to their queues only as fast as those answer, since all at once would be too much for the node.
type fanout struct {
	publisher *Publisher
	messages  []taggedMessage
	// size is what the messages count for each queue.
	size int
	// queues have yet to be given them.
	queues []ident.Queue
	begun  bool
	// routedAt is the catalog's index at its first message.
	routedAt catalog.Index
	// sick is the part of what the client has unanswered that the fanout does not wait for.
	sick int
}

type taggedMessage struct {
	message.Message
	tag uint64
}

// MustWait reports whether the session has to leave its next step until Endpoint.Resume.
// Any step but a publish waits for the client's fanouts, since it may have to follow them.
func (s *Session) MustWait(publishes bool) bool {
	p := &s.client.pace
	if s.client.Output.Unread() {
		p.awaitsOutput = true
	} else if len(p.fanouts) > 0 && (!publishes || p.spreading()) {
		p.goOnSoon()
	} else {
		return false
	}
	p.yield(s)
	return true
}

// MustYield is MustWait for steps that the input does not pace, which also end once the iteration has done enough.
func (s *Session) MustYield(publishes bool) bool {
	if !s.shard.overworked() {
		return s.MustWait(publishes)
	}
	s.client.pace.yield(s)
	s.client.pace.goOnSoon()
	return true
}

// yield has a session resumed after the client's next answer.
func (p *pacer) yield(s *Session) {
	if !s.yielded {
		s.yielded, p.yielded = true, append(p.yielded, s)
	}
}

func (p *pacer) afterInput(readingOn bool) {
	if p.readingOn = readingOn; len(p.fanouts) > 0 {
		p.goOnSoon()
	}
}

func (p *pacer) goOnSoon() {
	if p.later == nil {
		p.later = p.client.shard.loop.NewTimer(p.goOn)
	}
	p.later.Start(0)
}

func (p *pacer) goOn() {
	if len(p.fanouts) > 0 {
		if !p.readingOn || p.spreading() {
			p.spread()
		}
		return
	}
	yielded := p.yielded
	p.yielded = nil
	for _, s := range yielded {
		if s.yielded = false; s.tx != nil {
			s.tx.task.Schedule()
		}
		s.endpoint.Resume()
	}
	p.client.Input.Review()
}

// gather keeps a message, whose memory must never change.
func (p *pacer) gather(publisher *Publisher, queues []ident.Queue, m taggedMessage) {
	if n := len(p.fanouts); n == 0 || p.fanouts[n-1].begun || p.fanouts[n-1].publisher != publisher || !slices.Equal(p.fanouts[n-1].queues, queues) {
		b := p.client.shard
		p.fanouts = append(p.fanouts, &fanout{publisher: publisher, queues: slices.Clone(queues), routedAt: b.Catalog.Index()})
		b.fanouts[p.fanouts[n]] = struct{}{}
	}
	f := p.fanouts[len(p.fanouts)-1]
	f.messages, f.size = append(f.messages, m), f.size+len(m.Message)+messageCost
	p.gathered += len(m.Message) + messageCost
	p.client.Input.unchecked = memory.MinAllowance
	p.goOnSoon()
}

// spreading reports whether the client may publish no more until its fanouts are done.
func (p *pacer) spreading() bool {
	return len(p.fanouts) > 0 && (len(p.fanouts) > 1 || p.fanouts[0].begun || p.gathered >= maxGathered)
}

// send counts bytes that are about to go to the courier.
func (p *pacer) send(size int) {
	p.client.shard.Router.Charge(size / bytesPerStep)
	p.client.Input.unanswered += size
	p.client.Input.unchecked += size
}

// spread gives the first fanout to as many more queues as there is room for.
func (p *pacer) spread() {
	f, in := p.fanouts[0], &p.client.Input
	f.begun, f.sick = true, min(f.sick, in.unanswered)
	room := min(maxUnanswered, wideFanout/2*f.size) - (in.unanswered - f.sick)
	if room <= 0 {
		return // until the next answer
	}
	part := f.queues[:min(len(f.queues), maxFanoutPart, (room+f.size-1)/f.size)]
	p.send(len(part) * f.size)
	for _, m := range f.messages {
		p.client.shard.Courier.PublishShared(part, m.Message, (*receipts)(f.publisher), m.tag)
	}
	if f.queues = f.queues[len(part):]; len(f.queues) == 0 {
		p.fanouts, p.gathered = slices.Delete(p.fanouts, 0, 1), p.gathered-f.size
		delete(p.client.shard.fanouts, f)
		in.charge()
	}
	p.goOnSoon()
}

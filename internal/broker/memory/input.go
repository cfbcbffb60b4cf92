package memory

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ShareInterval is how often Input.Share is due while senders wait.
	ShareInterval = 50 * time.Millisecond
	// minProgress is the input that counts as going on with a message. Heartbeats do not.
	minProgress = 16 << 10
)

// Input is the pool in which clients take turns. A message that is larger than an allowance could otherwise never be completed.
type Input struct {
	Pool
	// What waits for a sick queue may stay for long, so it has a pool of its own. Only an excess over this one's size counts here.
	sick Pool
	// unanswered is the part of the pool that queues will free by themselves.
	unanswered atomic.Int64

	// Shards add to waiting under the mutex. Share, which is for the main loop, needs none.
	mutex      sync.Mutex
	waiting    []*Sender
	anyWaiting atomic.Bool
	// current has the turn since turnAt, and has finished some large messages in it.
	current  atomic.Pointer[Sender]
	turnAt   time.Time
	finished int
	// newestNext takes turns from the line's two ends, so that a crowd of silent clients holds up no newcomer for long.
	newestNext bool
}

// SickAdmits reports whether some more bytes may wait for a sick queue, and leave room for the messages that are being read.
func (in *Input) SickAdmits(bytes int) bool { return in.sick.Used()+bytes <= in.sick.size*2/3 }

// Client is whom a Sender stands for.
type Client interface {
	// Resume says that there may be room now.
	Resume()
	// Evict closes the client, which must then hold nothing unfinished.
	Evict()
	// Streams is how many messages it may have unfinished at once.
	Streams() int
}

// Usage is what a sender holds.
type Usage struct {
	// Unfinished is parts of frames and messages, Queued whole frames that wait, and Unanswered publishes.
	Unfinished, Queued, Unanswered int
	// Sick says that the client waits for a sick queue.
	Sick bool
}

// A Sender is one client's account of input.
type Sender struct {
	input   *Input
	client  Client
	account Account
	usage   Usage
	// heard is the input since heardAt.
	heard   int
	heardAt time.Time
	// stoppedAt is zero while the client is read.
	stoppedAt time.Time
	inLine    bool
}

// NewSender makes an empty account. It must not be copied once it is in use.
func (in *Input) NewSender(client Client) Sender {
	return Sender{input: in, client: client, account: in.Open()}
}

// Set says what the client holds now.
func (s *Sender) Set(usage Usage) {
	in, before := s.input, s.usage
	if s.usage = usage; usage.Sick != before.Sick {
		s.account.Set(0)
		if s.account.pool = &in.Pool; usage.Sick {
			s.account.pool = &in.sick
			in.current.CompareAndSwap(s, nil)
		}
	}
	if change := usage.freesItself() - before.freesItself(); change != 0 {
		in.unanswered.Add(int64(change))
	}
	s.account.Set(usage.Unfinished + usage.Queued + usage.Unanswered)
}

func (u Usage) freesItself() int {
	if u.Sick {
		return 0
	}
	return u.Unanswered
}

// tight reports whether the pool is full. Messages that would come back as output count too.
func (in *Input) tight() bool { return in.Full() || in.budget.LargeOutput.overrun() }

// HalfFull reports whether it is time to ask where unfinished messages will go.
func (in *Input) HalfFull() bool { return in.Used()+in.sick.Used() > in.size/2 }

// Waiting reports whether any sender is in line.
func (in *Input) Waiting() bool { return in.anyWaiting.Load() }

// MayGrow applies the rule. The turn lets a sender finish a message, but only once its last has been answered.
func (s *Sender) MayGrow() bool {
	in := s.input
	// What a client leaves behind for a sick queue stays, so that pool gives no allowance for publishes.
	if s.usage.Sick && in.sick.Full() && (s.usage.Unanswered > 0 || s.account.held > MinAllowance) {
		return false
	}
	return !in.tight() || s.account.held <= in.allowance() || s.HasTurn() && s.usage.Unanswered == 0
}

// Roomy reports whether the sender's buffers may grow far ahead of need, which no pool counts.
func (s *Sender) Roomy() bool {
	const idleShare = 32
	return s.input.Used() < s.input.size/idleShare
}

// HasTurn reports whether the sender may finish a large message in a full pool.
func (s *Sender) HasTurn() bool { return s.input.current.Load() == s }

// InLine reports whether the sender waits for room.
func (s *Sender) InLine() bool { return s.inLine }

// Heard counts input, which Set has been told of.
func (s *Sender) Heard(bytes int, now time.Time) {
	if s.heard += bytes; s.heard >= minProgress || s.usage.Unfinished <= MinAllowance {
		s.heard, s.heardAt = 0, now
	}
}

// Finished counts a message that is larger than any allowance.
func (s *Sender) Finished() {
	if s.HasTurn() {
		s.input.finished++
	}
}

// Stop says that the client is no longer read, for whatever reason.
func (s *Sender) Stop(now time.Time) { s.stoppedAt = now }

// Go says that it is read again.
func (s *Sender) Go(now time.Time) { s.stoppedAt, s.heardAt = time.Time{}, now }

// Stopped reports whether the client is not read.
func (s *Sender) Stopped() bool { return !s.stoppedAt.IsZero() }

// StoppedFor is 0 for a client that is read.
func (s *Sender) StoppedFor(now time.Time) time.Duration {
	if !s.Stopped() {
		return 0
	}
	return now.Sub(s.stoppedAt)
}

// Hoards reports whether the client has stopped in the middle of a message by itself, while others need the room.
func (s *Sender) Hoards(now time.Time) bool {
	unfinished := Account{&s.input.Pool, s.usage.Unfinished}
	return !s.Stopped() && unfinished.Hoards(now.Sub(s.heardAt))
}

// Wait puts a stopped sender in line if it is short of room, and reports whether it did. Share is then due.
func (s *Sender) Wait() bool {
	in := s.input
	if s.inLine || s.usage.Sick || s.MayGrow() {
		return false
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	s.inLine, in.waiting = true, append(in.waiting, s)
	if in.anyWaiting.Store(true); s.HasTurn() && !s.entrenched() {
		in.current.Store(nil)
	}
	return true
}

// entrenched reports whether there is no room to leave the sender's messages unfinished, as one that interleaves them would.
func (s *Sender) entrenched() bool { return s.input.overrun() && s.usage.Unfinished > MaxAllowance }

// Share passes the turn on, and resumes those for whom there is room.
func (in *Input) Share(now time.Time) {
	in.passTurn(now)
	// Each that is resumed counts as taking an allowance, or all would rush in at once.
	room, line := in.size-in.Used(), in.waiting
	in.waiting = nil
	for _, s := range line {
		if s.Stopped() && !s.usage.Sick && (!s.MayGrow() || room < 0 && !in.Full()) {
			in.waiting = append(in.waiting, s)
			continue
		}
		room, s.inLine = room-MaxAllowance, false
		s.client.Resume()
	}
	in.anyWaiting.Store(len(in.waiting) > 0)
}

// passTurn keeps one unfinished message coming, unless too many finished ones are still unanswered.
func (in *Input) passTurn(now time.Time) {
	if s := in.current.Load(); s != nil && s.usage.Unfinished > 0 {
		switch {
		case s.entrenched() && s.overstayed(now):
			s.client.Evict()
		case s.entrenched(), in.finished == 0 && now.Sub(s.heardAt) <= 2*ShareInterval:
			return
		}
	}
	if in.current.Store(nil); !in.Full() || int(in.unanswered.Load()) > in.size || in.budget.LargeOutput.overrun() {
		return
	}
	line := slices.All(in.waiting)
	if in.newestNext {
		line = slices.Backward(in.waiting)
	}
	for _, s := range line {
		if s.Stopped() && !s.usage.Sick && s.usage.Unanswered == 0 && s.usage.Unfinished > 0 {
			in.current.Store(s)
			in.finished, in.turnAt, in.newestNext = 0, now, !in.newestNext
			return
		}
	}
}

// overstayed reports whether the current sender keeps others waiting by beginning messages before its last ones end.
func (s *Sender) overstayed(now time.Time) bool {
	in := s.input
	return in.finished > s.client.Streams() && now.Sub(in.turnAt) > Patience &&
		slices.ContainsFunc(in.waiting, func(other *Sender) bool { return other != s && other.StoppedFor(now) > Patience })
}

package holding

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/cluster/placement"
	"github.com/warrenmq/warren/internal/queue/rpc"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// iterationBudget is the bytes that a shard's spools send in one iteration. A batch counts as at least leastCost.
	iterationBudget, leastCost = 1 << 20, 4 << 10
	// maxBacklog is how much may wait on a link before spools send no more on it.
	maxBacklog = 2 << 20
	// Spools that find the link full or the budget spent get their turn after turnPause, maxTurns at a time.
	turnPause, maxTurns = 500 * time.Microsecond, 256
)

// Courier is a shard's way to other nodes, and has the publishes that come after the held ones.
type Courier interface {
	// Link returns nil while there is none.
	Link(ident.Node) peer.Link
	Down(*catalog.Queue) bool
	// Follow says that the State of a queue may have changed. Blocked says that publishes wait for room in its spool.
	Follow(target ident.Queue, blocked bool)
}

// A Shard has the spools for the queues of one loop.
type Shard struct {
	*Holder
	Courier Courier
	loop    *loop.Loop
	random  *rand.Rand
	spools  map[ident.Queue]*spool
	// number is that of the last request.
	number uint64
	// spent is the bytes that were sent in the iteration that began at spentAt.
	spent        int
	spentAt      time.Time
	inLine       []*spool
	turns        *loop.Timer
	changed      *loop.Task
	lostMessages int
	head         []byte
}

func newShard(h *Holder, l *loop.Loop) *Shard {
	s := &Shard{Holder: h, loop: l, random: rand.New(rand.NewPCG(h.Random.Uint64(), h.Random.Uint64())), spools: map[ident.Queue]*spool{}}
	s.turns = l.NewTimer(s.giveTurns)
	s.changed = l.NewTask(func() { l.OnMain(func() { h.announcer.Start(announceAfter) }) })
	return s
}

// A State says how the publishes that are held for a queue are getting on.
type State uint8

const (
	// Clear means that none is in the way of later ones.
	Clear State = iota
	// Stalled means that the queue is down, or does not answer.
	Stalled
	// Flowing means that the queue is taking them.
	Flowing
	// QueueFull and DiskFull mean that the queue has no room for them.
	QueueFull
	DiskFull
)

// State returns that of a queue. While they flow, welcomes says whether more publishes may join the held ones. Half as
// much may join as leaves, so that the spool comes to an end, and nobody has to wait for that.
func (s *Shard) State(target ident.Queue) (state State, welcomes bool) {
	if len(s.spools) == 0 || s.spools[target] == nil {
		return Clear, false
	}
	sp := s.spools[target]
	state = sp.state()
	return state, state == Stalled || state == Flowing && sp.credit > 0 || s.draining()
}

// Copies returns on how many disks a publish would be held for a queue, or 0 if it would not be. Told says that its publisher awaits an outcome.
func (s *Shard) Copies(record *catalog.Queue, told bool) int {
	switch when := record.WhenDown(); {
	case s.Catalog.Spoken() < rpc.ExtendedProtocol || when == catalog.HoldNone || told && when != catalog.HoldAll:
		return 0
	case !told:
		return 1
	case s.Catalog.WantedCopies(record) > 1+len(s.candidates()):
		return 0
	default:
		return s.Catalog.WantedCopies(record)
	}
}

// candidates lists the other nodes that could hold messages now.
func (s *Shard) candidates() []placement.Candidate {
	var found []placement.Candidate
	for _, member := range s.Catalog.Members() {
		if member.ID != s.Node && member.Holds() && member.Health == catalog.Running && !member.DiskFull && !member.Leaving && s.Courier.Link(member.ID) != nil {
			found = append(found, placement.Candidate{Node: member.ID, Zone: member.Zone})
		}
	}
	return found
}

// A Batch is publishes that are to be held.
type Batch struct {
	// Messages are lent until Done is called.
	Messages []byte
	Since    time.Time
	Attempt  message.Attempt
	// Copies is what Shard.Copies has returned. Deadline is zero unless a publisher awaits the outcome.
	Copies   int
	Deadline time.Time
	// Blocked is repeated while the batch waits for room.
	Blocked func()
	Done    func(held bool)
}

// Hold puts a batch behind all that is held for a queue.
func (s *Shard) Hold(target ident.Queue, b *Batch) {
	sp := s.open(target)
	sp.credit, sp.waiting = sp.credit-len(b.Messages), append(sp.waiting, b)
	if sp.admit(!s.running); len(sp.waiting) > 0 && s.room() == rpc.DiskLow {
		b.Blocked()
	}
	sp.flush.Schedule()
}

// Take implements host.Spools.
func (s *Shard) Take(from ident.Node, request *rpc.Request, answer func(rpc.Reply)) error {
	count, whole := message.Count(request.Messages)
	if !whole {
		return varint.ErrMalformed
	}
	reply, sp := rpc.Reply{Kind: rpc.Taken, Queue: request.Queue, Number: request.Number, Outcome: s.room()}, s.spools[request.Queue]
	if !s.running || s.draining() || s.Catalog.Queue(request.Queue) == nil || request.After != 0 && (sp == nil || sp.lastFrom[from] != request.After) {
		reply.Outcome = rpc.Busy
	}
	if reply.Outcome != rpc.OK {
		if answer(reply); sp != nil {
			delete(sp.lastFrom, from)
		}
		return nil
	}
	sp = s.open(request.Queue)
	if err := sp.takeStamped(request.Messages); err != nil {
		return err
	}
	sp.lastFrom[from], reply.Count = request.Number, int64(count)
	sp.copy.AfterSync(func() { answer(reply) })
	return nil
}

// Answered takes a reply of the kind Taken.
func (s *Shard) Answered(from ident.Node, reply *rpc.Reply) {
	if sp := s.spools[reply.Queue]; sp != nil {
		for _, f := range sp.feeds() {
			if f.node == from {
				f.answered(reply)
			}
		}
		sp.flush.Schedule()
	}
}

// LinkChanged says that a link has opened or closed, so that nothing on the last one will be answered.
func (s *Shard) LinkChanged(node ident.Node) {
	for _, sp := range s.sorted() {
		for _, f := range sp.feeds() {
			if f.node == node {
				f.rewind(0)
			}
		}
		sp.flush.Schedule()
	}
}

// Wake implements host.Spools.
func (s *Shard) Wake(target ident.Queue) {
	if sp := s.spools[target]; sp != nil {
		sp.flush.Schedule()
	}
}

func (s *Shard) wakeAll() {
	for _, sp := range s.sorted() {
		sp.flush.Schedule()
	}
}

// sorted gives the spools an order, so that a simulation repeats.
func (s *Shard) sorted() []*spool {
	return slices.SortedFunc(maps.Values(s.spools), func(a, b *spool) int { return cmp.Compare(a.target, b.target) })
}

// admits reports whether a spool may send on a link now. If not, it gets its turn later.
func (s *Shard) admits(sp *spool, link peer.Link) bool {
	if now := s.loop.Now(); now != s.spentAt {
		s.spent, s.spentAt = 0, now
	}
	if s.spent < iterationBudget && link.Backlog() <= maxBacklog {
		return true
	}
	if !sp.inLine {
		sp.inLine, s.inLine = true, append(s.inLine, sp)
		s.turns.Start(turnPause)
	}
	return false
}

func (s *Shard) giveTurns() {
	count := min(len(s.inLine), maxTurns)
	for _, sp := range s.inLine[:count] {
		sp.inLine = false
		sp.flush.Schedule()
	}
	if s.inLine = slices.Delete(s.inLine, 0, count); len(s.inLine) > 0 {
		s.turns.Start(turnPause)
	}
}

package memory

import (
	"slices"
	"testing"
	"time"
)

const (
	size  = 8 << 20
	large = 3 << 20
)

var start = time.Unix(1e9, 0)

// A client is a Client that notes what it is told.
type client struct {
	Sender
	evicted bool
	now     *time.Time
}

func (c *client) Streams() int { return 2 }

func (c *client) Resume() {
	if c.MayGrow() {
		c.Go(*c.now)
	}
}

func (c *client) Evict() {
	c.evicted = true
	c.Set(Usage{})
}

// read has the client hold something, and stop if it may take no more.
func (c *client) read(usage Usage) {
	c.Set(usage)
	if c.Heard(minProgress, *c.now); !c.MayGrow() {
		c.Stop(*c.now)
		c.Wait()
	}
}

type node struct {
	*Budget
	now time.Time
}

func newNode() *node { return &node{NewBudget(size), start} }

func (n *node) connect() *client {
	c := &client{now: &n.now}
	c.Sender = n.Input.NewSender(c)
	n.Clients.Add(1)
	return c
}

// crowd fills the pool of input with some clients' unfinished messages, and has them all wait.
func (n *node) crowd(count int) (all []*client) {
	for range count {
		all = append(all, n.connect())
		all[len(all)-1].Set(Usage{Unfinished: large})
	}
	for _, c := range all {
		c.read(c.usage)
	}
	return all
}

func (n *node) pass(d time.Duration) {
	n.now = n.now.Add(d)
	n.Input.Share(n.now)
}

func running(all []*client) (places []int) {
	for i, c := range all {
		if !c.Stopped() {
			places = append(places, i)
		}
	}
	return places
}

func expectRunning(t *testing.T, all []*client, want ...int) {
	t.Helper()
	if got := running(all); !slices.Equal(got, want) {
		t.Fatalf("the clients %v are read, want %v", got, want)
	}
}

func TestAnAccountGrowsWhileItsPoolHasRoomAndThenOnlyToItsAllowance(t *testing.T) {
	for clients, allowance := range map[int]int{1: MaxAllowance, 128: size / 128, 1 << 20: MinAllowance} {
		b := NewBudget(size)
		b.Clients.Store(int64(clients))
		heavy, light := b.Output.Open(), b.Output.Open()
		if heavy.Set(size); !heavy.MayGrow() {
			t.Errorf("among %d, an account may not fill the pool", clients)
		}
		if light.Set(allowance); heavy.MayGrow() || !light.MayGrow() {
			t.Errorf("among %d, in a full pool the heavy account may grow: %v, and the light one: %v", clients, heavy.MayGrow(), light.MayGrow())
		}
		if light.Add(1); light.MayGrow() {
			t.Errorf("among %d, an account may grow past %d bytes", clients, allowance)
		}
		if heavy.Set(0); !light.MayGrow() || b.Output.Used() != allowance+1 {
			t.Errorf("among %d, the pool has %d bytes after the heavy account has gone", clients, b.Output.Used())
		}
	}
}

func TestThoseWhoWaitTakeTurnsFromBothEndsOfTheLine(t *testing.T) {
	n := newNode()
	all := n.crowd(4)
	expectRunning(t, all)
	n.pass(0)
	expectRunning(t, all, 0)
	all[0].read(Usage{Unfinished: large + 1})
	n.pass(ShareInterval)
	expectRunning(t, all, 0)

	all[0].Finished()
	all[0].read(Usage{Unanswered: large})
	n.pass(ShareInterval)
	expectRunning(t, all, 3)
}

func TestNobodyGetsATurnWhileFinishedMessagesFillThePool(t *testing.T) {
	n := newNode()
	publisher := n.connect()
	publisher.read(Usage{Unanswered: size + 1})
	all := n.crowd(1)
	n.pass(0)
	expectRunning(t, all)
	publisher.Set(Usage{})
	n.pass(0)
	expectRunning(t, all, 0)
}

func TestASilentClientLosesItsTurnAndThenItsConnection(t *testing.T) {
	n := newNode()
	all := n.crowd(3)
	n.pass(0)
	if n.pass(3 * ShareInterval); all[0].HasTurn() || !all[2].HasTurn() {
		t.Error("a silent client keeps its turn")
	}
	if all[0].Hoards(n.now) || !all[0].Hoards(n.now.Add(Patience)) || all[1].Hoards(n.now.Add(time.Hour)) {
		t.Error("only a client that is read, and has been silent for long, hoards")
	}
	if all[1].Set(Usage{}); all[0].Hoards(n.now.Add(time.Hour)) {
		t.Error("a client hoards though the pool has room")
	}
}

func TestAClientThatInterleavesKeepsItsTurnButNotForEver(t *testing.T) {
	n := newNode()
	all := n.crowd(6)
	n.pass(0)
	for range 3 {
		all[0].Finished()
		all[0].read(Usage{Unfinished: large})
		n.pass(time.Second)
		expectRunning(t, all, 0)
	}
	if n.pass(Patience); !all[0].evicted || !all[5].HasTurn() {
		t.Errorf("it is closed: %v, and the next has its turn: %v", all[0].evicted, all[5].HasTurn())
	}
}

func TestClientsOfSickQueuesStopOnlyEachOtherUpToAPoolOfExcess(t *testing.T) {
	n := newNode()
	sick, other, healthy := n.connect(), n.connect(), n.connect()
	sick.read(Usage{Unanswered: size, Sick: true})
	other.read(Usage{Unanswered: large, Sick: true})
	healthy.read(Usage{Unfinished: size - large})
	n.pass(0)
	expectRunning(t, []*client{sick, other, healthy}, 2)
	if healthy.Set(Usage{Unfinished: size - large + 1}); healthy.MayGrow() {
		t.Error("the sick pool's excess does not count")
	}
}

func TestLargeOutputThatNobodyReadsStopsTheInput(t *testing.T) {
	n := newNode()
	c, unread := n.connect(), n.LargeOutput.Open()
	unread.Set(2*size + 1)
	c.read(Usage{Unfinished: large})
	if n.pass(0); !c.Stopped() || unread.Hoards(Patience) || !unread.Hoards(Patience+1) {
		t.Errorf("the sender is stopped: %v", c.Stopped())
	}
}

func TestEveryPartGrowsWithTheLimitBetweenItsBounds(t *testing.T) {
	for limit, want := range map[int64]Sizes{
		1:         {Pool: 8 << 20, Store: 4 << 20, Cache: 4 << 20, ReadBuffers: 8 << 20, Link: 8 << 20},
		240 << 20: {Pool: 30 << 20, Store: 12 << 20, Cache: 10 << 20, ReadBuffers: 15 << 20, Link: 15 << 20},
		8 << 30:   {Pool: 1 << 30, Store: 24 << 20, Cache: 16 << 20, ReadBuffers: 32 << 20, Link: 32 << 20},
	} {
		if got := Divide(limit); got != want {
			t.Errorf("%d bytes give %+v, want %+v", limit, got, want)
		}
	}
}

// Package memory divides a node's memory limit, and decides who may take more of it. It has no I/O, goroutine or clock.
//
// There is one rule. Each kind of memory has a pool, and each client an account in it. An account may grow while its
// pool has room. In a full pool it may still grow to a small allowance, so that clients who hold little go on. Past that
// it has to wait, and those who wait take turns to finish one large message each. A client that keeps others waiting, and
// makes no progress with what it holds for ten seconds, is closed.
//
// The pools are the node's, and any shard may use them. An account belongs to its client's shard.
package memory

import (
	"sync/atomic"
	"time"
)

const (
	// An allowance is an even share of the pool among all clients, within these bounds.
	MinAllowance, MaxAllowance = 4 << 10, 256 << 10
	// Patience is how long a client may make no progress in a full pool.
	Patience = 10 * time.Second
)

// Sizes are the parts of a node's limit, in bytes.
type Sizes struct {
	// Pool is the size of a Budget's pools, or the unit of those that are larger.
	Pool int
	// Store is for messages that are only in the journal, and Cache for those that are read back from segments.
	Store, Cache int
	// ReadBuffers is for all sockets, and Link for the entries that wait to go to one other node.
	ReadBuffers, Link int
}

// Divide gives each part its share. The parts add up to more than the limit, since no load fills them all.
// Those that more memory would not make faster have a ceiling.
func Divide(limit int64) Sizes {
	share := func(parts, least, most int64) int { return int(min(max(limit/parts, least<<20), most<<20)) }
	return Sizes{Pool: int(max(limit/8, 8<<20)), Store: share(20, 4, 24), Cache: share(24, 4, 16), ReadBuffers: share(16, 8, 32), Link: share(16, 8, 32)}
}

// Budget is the pools of what a node's clients hold.
type Budget struct {
	// Clients is how many there are.
	Clients atomic.Int64
	// Input is what clients have sent, until queues have answered for it.
	Input Input
	// Uncommitted is the messages of open transactions. Waiting would free none, so an account that may not grow is refused.
	// Transactions has those too, and the committed ones that have yet to be published. Both give the largest allowance.
	Uncommitted, Transactions Pool
	// Output is what clients have yet to read. LargeOutput has that of the clients with a large message in it.
	Output, LargeOutput Pool
	// Unacked is the records of deliveries. Each account has the largest allowance, since a client may ack only now and then.
	Unacked Pool
}

// NewBudget makes the pools, given Sizes.Pool.
func NewBudget(size int) *Budget {
	const maxSick = 64 << 20
	b := &Budget{}
	for pool, size := range map[*Pool]int{&b.Input.Pool: size, &b.Input.sick: min(size/2, maxSick), &b.Output: size, &b.LargeOutput: size} {
		pool.budget, pool.size, pool.least = b, size, MinAllowance
	}
	for pool, size := range map[*Pool]int{&b.Uncommitted: 2 * size, &b.Transactions: 3 * size, &b.Unacked: size} {
		pool.budget, pool.size, pool.least = b, size, MaxAllowance
	}
	b.Input.beside = &b.Input.sick
	return b
}

// A Pool is one kind of memory.
type Pool struct {
	budget *Budget
	size   int
	used   atomic.Int64
	// beside, unless nil, is another pool. What that holds beyond this one's size counts here too.
	beside *Pool
	// least is the smallest allowance.
	least int
}

// Size is what the pool is meant to hold.
func (p *Pool) Size() int { return p.size }

// Used is what its accounts hold.
func (p *Pool) Used() int {
	if p.beside != nil {
		return int(p.used.Load()) + max(p.beside.Used()-p.size, 0)
	}
	return int(p.used.Load())
}

// Full reports whether it holds more than its size.
func (p *Pool) Full() bool { return p.Used() > p.size }

// overrun reports whether allowances and turns have taken as much again.
func (p *Pool) overrun() bool { return p.Used() > 2*p.size }

func (p *Pool) allowance() int {
	return min(max(p.size/max(int(p.budget.Clients.Load()), 1), p.least), MaxAllowance)
}

// Admits reports whether a client that holds some bytes may take more, if it must leave a reserve in the pool.
func (p *Pool) Admits(held, reserve int) bool {
	return held <= p.least || p.Used()+reserve <= p.size || held <= p.allowance()
}

// Open makes an empty account.
func (p *Pool) Open() Account { return Account{pool: p} }

// An Account is one client's part of a pool.
type Account struct {
	pool *Pool
	held int
}

// Held is the account's bytes.
func (a *Account) Held() int { return a.held }

// Set says how many bytes the client holds now.
func (a *Account) Set(bytes int) {
	if bytes != a.held {
		a.pool.used.Add(int64(bytes - a.held))
		a.held = bytes
	}
}

// Add is Set for a change.
func (a *Account) Add(bytes int) { a.Set(a.held + bytes) }

// MayGrow applies the rule.
func (a *Account) MayGrow() bool { return a.pool.Admits(a.held, 0) }

// Hoards reports whether the client is to be closed, given how long it has made no progress.
func (a *Account) Hoards(idle time.Duration) bool {
	return a.pool.Full() && a.held > MinAllowance && idle > Patience
}

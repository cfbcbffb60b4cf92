package broker

import (
	"slices"

	"github.com/warrenmq/warren/internal/base/loop"
)

// localTurns is how many messages the parts on a consumer's own node give it for each that waits on another node.
const localTurns = 3

// A division shares one prefetch among a queue's parts. Credit stands ready at the owners, up to each feed's quota. That
// doubles when an owner wants more, and halves when credit is recalled unused.
type division struct {
	due bool
	// localBusy says that a part on this node has wanted credit, and has not been seen idle since.
	localBusy bool
	// passedOver counts the credit that has gone to those while others wanted some.
	passedOver int64
	// last has delivered last, and is likely to deliver next.
	last *feed
	// Each kind of taker has its own place in the round.
	nextLocal, nextRemote, nextIdle int
	recallTimer                     *loop.Timer
}

// divides reports whether the consumer's feeds share its prefetch.
func (c *consumer) divides() bool { return c.merge != nil && c.prefetch > 0 }

// welcome offers a new feed all of the prefetch if it is local, and else its share.
func (m *merge) welcome(f *feed) {
	c := m.consumer
	if f.quota = c.prefetch / int64(len(c.feeds)); f.local {
		f.quota, m.localBusy = c.prefetch, true
	}
}

func (m *merge) wanted(f *feed) {
	b := m.consumer.deliveries.session.shard
	if record := b.Catalog.Queue(f.line.Queue()); record != nil {
		f.local = record.Owner == b.Node
	}
	// An owner that has been sent credit meanwhile will ask again.
	f.hungry, f.quota = f.subscription.Credit() == 0, min(max(2*f.quota, 1), m.consumer.prefetch)
	m.localBusy = m.localBusy || f.local
}

func (m *merge) unused(f *feed) {
	if f.quota /= 2; f.local {
		m.localBusy = m.has(func(other *feed) bool { return other.local && other.hungry })
	}
}

func (m *merge) has(matches func(*feed) bool) bool {
	return slices.ContainsFunc(m.consumer.feeds, func(f *feed) bool { return f != nil && !f.silent && matches(f) })
}

func isHungry(f *feed) bool { return f.hungry }

// divide grants what the prefetch has room for.
func (m *merge) divide() {
	c := m.consumer
	remote := func(f *feed) bool { return f.hungry && !f.local }
	if m.localBusy {
		m.passedOver -= localTurns * m.give(min(c.room(), m.passedOver/localTurns), &m.nextRemote, remote)
		given := m.give(c.room(), &m.nextLocal, func(f *feed) bool { return f.hungry && f.local })
		given += m.give(c.room(), &m.nextLocal, func(f *feed) bool { return f.local })
		if m.has(remote) {
			m.passedOver = min(m.passedOver+given, localTurns*c.prefetch)
		}
	}
	m.give(c.room(), &m.nextRemote, isHungry)
	m.give(c.room(), &m.nextIdle, func(f *feed) bool { return f == m.last })
	m.give(c.room(), &m.nextIdle, func(*feed) bool { return true })
}

// give spreads some credit evenly over the eligible feeds that are below their quotas, and returns how much they took.
func (m *merge) give(free int64, next *int, eligible func(*feed) bool) (given int64) {
	feeds, takers := m.consumer.feeds, int64(0)
	lack := func(f *feed) int64 {
		if f == nil || f.silent || !eligible(f) {
			return 0
		} else if f.hungry {
			return max(f.quota-f.credit(), 1)
		}
		return f.quota - f.credit()
	}
	for i := 0; i < len(feeds) && free > 0; i++ {
		if lack(feeds[i]) > 0 {
			takers++
		}
	}
	for ; given < free && takers > 0; *next++ {
		if f := feeds[*next%len(feeds)]; lack(f) > 0 {
			share := min(lack(f), (free-given+takers-1)/takers)
			f.grant(share, 0, true)
			given, takers, f.hungry = given+share, takers-1, false
		}
	}
	return given
}

// recall takes credit back from the feeds that have had time to use it, while another has messages and gets none.
func (m *merge) recall() {
	c, l := m.consumer, m.consumer.deliveries.session.shard.loop
	if c.room() > 0 || c.granted == 0 || !m.has(isHungry) {
		return
	}
	for _, f := range c.feeds {
		if f == nil || f.credit() == 0 {
			continue
		} else if l.Now().Sub(f.creditSince) >= recallPause {
			f.recall()
			continue
		}
		if m.recallTimer == nil {
			m.recallTimer = l.NewTimer(func() { c.deliveries.credit.reviewConsumer(c) })
		}
		m.recallTimer.Start(recallPause)
	}
}

package loop

import (
	"math/bits"
	"slices"
	"sync"
)

// maxMail is how many posts a mailbox takes before their senders have to wait for it.
const maxMail = 32

// Shards lists the node's shards. A main loop without others is its own. Any goroutine may ask.
func (l *Loop) Shards() []*Loop { return l.main.shards }

// ShardOf gives each key one of some shards. Keys that come in any regular steps are spread evenly.
func ShardOf[K ~uint64](key K, shards int) int {
	const goldenRatio = 0x9E3779B97F4A7C15
	shard, _ := bits.Mul64(uint64(key)*goldenRatio, uint64(shards))
	return int(shard)
}

// NewService makes a loop that runs beside the shards, and is like one. On a node without any it returns the main loop.
func (l *Loop) NewService() *Loop {
	if len(l.main.members) == 0 {
		return l.main
	}
	return l.main.driver.newMember()
}

// Nothing is what to post to a loop that only has to run its tasks.
func Nothing() {}

// Post has a function run on a loop, after all that this loop has posted there. It leaves when this iteration ends.
func (l *Loop) Post(to *Loop, run func()) {
	if to == l {
		l.toSelf = append(l.toSelf, run)
	} else {
		l.outgoing = append(l.outgoing, post{to, run})
	}
}

// OnMain runs a function on the main loop, which stops every shard. If they are stopped already, that is at once.
func (l *Loop) OnMain(run func()) {
	if l == l.main || l.main.running {
		run()
	} else {
		l.Post(l.main, run)
	}
}

type post struct {
	to  *Loop
	run func()
}

// A wakeup is a loop that has mail. If its mailbox is full, the sender's goroutine must wait for it.
type wakeup struct {
	loop *Loop
	full bool
}

func (l *Loop) sendPosts() {
	l.woken = l.woken[:0]
	for i, p := range l.outgoing {
		l.outgoing[i] = post{}
		unattended, full := p.to.mailbox.put(p.run)
		if w := (wakeup{p.to, full}); (unattended || full) && !slices.Contains(l.woken, w) {
			l.woken = append(l.woken, w)
		}
	}
	if l.outgoing = l.outgoing[:0]; l.mailbox.leave() {
		l.woken = append(l.woken, wakeup{loop: l})
	}
}

// A mailbox has what other loops have posted. It is attended while its loop runs, or a goroutine is about to run it.
type mailbox struct {
	mutex    sync.Mutex
	mail     []func()
	attended bool
	// spare belongs to the mailbox's loop.
	spare []func()
}

// put reports whether the caller has to run the loop.
func (m *mailbox) put(run func()) (unattended, full bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.mail, unattended, m.attended = append(m.mail, run), !m.attended, true
	return unattended, len(m.mail) > maxMail
}

func (m *mailbox) open() {
	m.mutex.Lock()
	mail := m.mail
	m.mail, m.attended = m.spare, true
	m.mutex.Unlock()
	for _, run := range mail {
		run()
	}
	clear(mail)
	m.spare = mail[:0]
}

// leave reports whether more has come, for which the caller has to run the loop again.
func (m *mailbox) leave() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.attended = len(m.mail) > 0
	return m.attended
}

func (m *mailbox) empty() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return len(m.mail) == 0
}

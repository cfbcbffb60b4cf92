//go:build linux

package main

import (
	"sync"
	"time"
)

// gap is a stretch without an event.
type gap struct {
	began  time.Time
	length time.Duration
}

// gaps keeps the longest time between events.
type gaps struct {
	lock    sync.Mutex
	last    time.Time
	longest gap
}

func (g *gaps) note() {
	g.lock.Lock()
	defer g.lock.Unlock()
	g.last = g.consider()
}

// take returns the longest gap since the last take. One that is still open
// counts, or a queue that never resumed would look the best of all.
func (g *gaps) take() gap {
	g.lock.Lock()
	defer g.lock.Unlock()
	g.consider()
	longest := g.longest
	g.longest = gap{}
	return longest
}

func (g *gaps) consider() (now time.Time) {
	if now = time.Now(); now.Sub(g.last) > g.longest.length {
		g.longest = gap{g.last, now.Sub(g.last)}
	}
	return now
}

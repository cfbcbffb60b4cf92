package node

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/warrenmq/warren/internal/base/socket"
	"github.com/warrenmq/warren/internal/broker/memory"
)

const (
	memoryInterval = 250 * time.Millisecond
	// leastGoal keeps a limit that is meant to stop publishers from making the collector spin.
	leastGoal = 64 << 20
)

// growthPercent is how far the heap may grow between collections. A small one would be collected dozens of times a second.
func growthPercent(live uint64) int {
	const room = 12 << 20
	return 100 * int(min(max(room/max(live, 1), 1), 3))
}

// watchMemory has the collector aim below the memory limit, and stops publishers while the process is above it all the same.
func (p *process) watchMemory() {
	limit := int64(p.settings.MemoryLimit)
	// The collector acts only once the heap is past its goal, by which time a large message or two may have come.
	margin := max(limit/10, min(2*int64(p.settings.MaxMessageSize), limit/4))
	debug.SetMemoryLimit(min(max(limit-margin, leastGoal), debug.SetMemoryLimit(-1)))
	socket.LimitBuffers(memory.Divide(limit).ReadBuffers)
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/heap/live:bytes"}}
	low, percent := false, 100
	look := func() (used int64) {
		metrics.Read(samples)
		used = int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
		if wanted := growthPercent(samples[2].Value.Uint64()); wanted != percent && os.Getenv("GOGC") == "" {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		was := low
		if low = used > limit; low && !was {
			p.log.Warn("memory is above the limit; publishers wait", "used_bytes", used, "limit_bytes", limit)
		} else if was && !low {
			p.log.Info("memory is below the limit again")
		}
		p.loop.Do(func() {
			if p.reporter.SetMemory(used, low); low != was {
				p.core.Broker.SetMemoryLow(low)
			}
		})
		return used
	}
	spare, ticks := surplus{floor: look()}, 0
	onEach(context.Background(), p, time.Tick(memoryInterval), func(context.Context) {
		// With publishers stopped nothing allocates, so no collection would come by itself.
		if ticks++; low && ticks%8 == 0 {
			debug.FreeOSMemory()
		}
		if spare.due(look(), cpuTime()) {
			releaseSurplus()
		}
	})
}

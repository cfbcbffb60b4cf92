package loop

import (
	"slices"
	"sync"
	"testing"
	"time"
)

func TestShardsRunAtTheSameTime(t *testing.T) {
	r := NewSharded(4)
	defer r.Stop()
	var inside, done sync.WaitGroup
	inside.Add(len(r.Shards))
	for _, shard := range r.Shards {
		done.Go(func() {
			shard.Do(func() {
				inside.Done()
				inside.Wait()
			})
		})
	}
	done.Wait()
}

func TestMailKeepsItsOrderAndTheMainLoopSeesEveryShardAtRest(t *testing.T) {
	const shards, rounds = 5, 300
	r := NewSharded(shards)
	defer r.Stop()
	type item struct{ from, number int }
	var received [shards][shards]int // the race detector watches this
	var pending, senders sync.WaitGroup
	pending.Add(shards * rounds * (shards + 1))
	total := 0
	for from, shard := range r.Shards {
		mailer := NewMailer(shard.Loop, func(to int, i *item) {
			if received[to][i.from] != i.number {
				t.Errorf("shard %d got item %d of shard %d in place of %d", to, i.number, i.from, received[to][i.from])
			}
			received[to][i.from]++
			pending.Done()
		})
		senders.Go(func() {
			for number := range rounds {
				shard.Do(func() {
					for to := range shards {
						mailer.Send(to, item{from, number})
					}
					shard.OnMain(func() {
						total = 0
						for _, counts := range received {
							for _, count := range counts {
								total += count
							}
						}
						pending.Done()
					})
				})
			}
		})
	}
	senders.Wait()
	if pending.Wait(); total < rounds {
		t.Errorf("the main loop last saw %d items", total)
	}
}

func TestTheMainLoopLeavesAShardsTasksAndTimersToThatShard(t *testing.T) {
	r := NewSharded(2)
	defer r.Stop()
	events := make(chan string, 3)
	shard := r.Shards[1]
	note := func(event string) func() {
		return func() {
			if r.running {
				t.Errorf("the %s ran on the main loop", event)
			}
			events <- event
		}
	}
	r.Do(func() {
		shard.Later(note("task"))
		shard.After(0, note("timer"))
	})
	if got := []string{<-events, <-events}; !slices.Equal(got, []string{"task", "timer"}) {
		t.Errorf("the shard ran %q", got)
	}
}

// Raft's heartbeats and the liveness check are on the main loop, so the other nodes then take the queues over.
func TestAShardThatHangsStopsTheMainLoop(t *testing.T) {
	r := NewSharded(3)
	defer r.Stop()
	hanging, release, ran := make(chan struct{}), make(chan struct{}), make(chan bool)
	released := false
	go r.Shards[2].Do(func() {
		close(hanging)
		<-release
		released = true
	})
	<-hanging
	go r.DoUrgently(func() { ran <- released })
	for r.node.shards.TryRLock() { // until the main loop waits
		r.node.shards.RUnlock()
		time.Sleep(time.Millisecond)
	}
	if close(release); !<-ran {
		t.Error("the main loop ran beside the shard")
	}
}

func TestASenderWaitsForAFullMailbox(t *testing.T) {
	r := NewSharded(2)
	defer r.Stop()
	from, to := r.Shards[0], r.Shards[1]
	busy, release, returned := make(chan struct{}), make(chan struct{}), make(chan int)
	go to.Do(func() {
		close(busy)
		<-release
	})
	<-busy
	received := 0
	send := func() { from.Do(func() { from.Post(to.Loop, func() { received++ }) }) }
	for range maxMail {
		send()
	}
	go func() {
		send()
		returned <- received
	}()
	for waiting := 0; waiting <= maxMail; time.Sleep(time.Millisecond) {
		to.mailbox.mutex.Lock()
		waiting = len(to.mailbox.mail)
		to.mailbox.mutex.Unlock()
	}
	close(release)
	if got := <-returned; got != maxMail+1 {
		t.Errorf("the sender went on when %d posts had been received", got)
	}
}

func TestKeysInRegularStepsAreSpreadOverAllShards(t *testing.T) {
	const each = 50
	for _, shards := range []int{2, 3, 8, 16, 64} {
		for step := uint64(1); step <= 16; step++ {
			counts := make([]int, shards)
			for i := range uint64(each * shards) {
				counts[ShardOf(1+i*step, shards)]++
			}
			if slices.Min(counts) < each*3/4 || slices.Max(counts) > each*5/4 {
				t.Errorf("keys in steps of %d are spread as %v", step, counts)
			}
		}
	}
}

func TestSendersThatHaveWaitedForTheMainLoopStopNoShardForNothing(t *testing.T) {
	r := NewSharded(2)
	defer r.Stop()
	var before time.Time
	r.Do(func() { before = r.Now() })
	step{loop: r, full: true}.takeAlone()
	if r.Now() != before {
		t.Error("the main loop ran with no mail")
	}
}

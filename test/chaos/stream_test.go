//go:build chaos

package chaos_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/protocols/stream/wire"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/streamclient"
)

const (
	// replayed is the name of the run's stream, which has two copies. History's streams are something else.
	replayed         = "replayed"
	replayedBatch    = 20
	replayedInterval = 50 * time.Millisecond
	// replayedPatience is how long its clients stay with a node that tells them nothing.
	replayedPatience = 8 * time.Second
)

// A replay is the stream's one named producer, and its readers. The producer sends its ids until they are confirmed, so each
// must end up at the offset of the same number. A body has the id.
type replay struct {
	*run
	confirmed, read atomic.Uint64
	// times has, for some offsets, when a reader was told that they were appended. That shows an entry that was replaced.
	times sync.Map
}

func (r *run) startReplay(publishers, consumers *crew) *replay {
	s := &replay{run: r}
	connection, err := streamclient.Dial(r.nodes[0].StreamAddress)
	harness.Check(r.t, err)
	harness.Check(r.t, connection.Create(replayed, "replication-factor", "2"))
	harness.Check(r.t, connection.Close())

	publishers.Go(func() {
		s.revisit(publishers.ctx, r.random("producer", 0), func(c *streamclient.Connection, until time.Time) {
			s.produce(publishers.ctx, c, until)
		})
	})
	for number := range uint64(3) {
		consumers.Go(func() {
			random, next := r.random("reader", number), uint64(0)
			s.revisit(consumers.ctx, random, func(c *streamclient.Connection, until time.Time) {
				if number == 0 { // the others stay at the tail
					next = random.Uint64N(next + 1)
				}
				next = s.follow(c, next, func(uint64) bool { return time.Now().Before(until) })
			})
		})
	}
	return s
}

// revisit gives use one connection after another, each on any node.
func (s *replay) revisit(ctx context.Context, random *rand.Rand, use func(c *streamclient.Connection, until time.Time)) {
	for ; ctx.Err() == nil; time.Sleep(redialPause) {
		if c, err := streamclient.Dial(pick(random, s.nodes).StreamAddress); err == nil {
			c.Patience = replayedPatience
			spare := context.AfterFunc(ctx, func() { _ = c.Close() })
			use(c, time.Now().Add(between(random, shortestSession, longestSession)))
			spare()
			_ = c.Close()
		}
	}
}

func (s *replay) produce(ctx context.Context, c *streamclient.Connection, until time.Time) {
	for err := c.Declare(0, "producer", replayed); err == nil && ctx.Err() == nil && time.Now().Before(until); time.Sleep(replayedInterval) {
		first, bodies := s.confirmed.Load(), make([][]byte, replayedBatch)
		for i := range bodies {
			bodies[i] = append(binary.BigEndian.AppendUint64(nil, first+uint64(i)), make([]byte, 200)...)
		}
		if c.Publish(0, first, bodies...) != nil {
			return
		} else if event, err := c.Next(); err != nil || event.Key != wire.PublishConfirm {
			return
		}
		s.confirmed.Add(replayedBatch)
	}
}

// follow reads from an offset on, and returns the next one.
func (s *replay) follow(c *streamclient.Connection, next uint64, more func(next uint64) bool) uint64 {
	for err := c.Subscribe(0, replayed, streamclient.At(next), 5); err == nil && more(next); err = c.Credit(0, 1) {
		event, err := c.Next()
		if err != nil || event.Key != wire.Deliver {
			break
		}
		if before, _ := s.times.LoadOrStore(event.First, event.Time); before != event.Time {
			s.t.Errorf("%s says that offset %d was appended at %d, and a reader was told %d before", c.RemoteAddr(), event.First, event.Time, before)
		}
		for offset, body := range event.Messages {
			if id := binary.BigEndian.Uint64(body); offset != next || id != offset {
				s.t.Errorf("where offset %d was due, %s gave offset %d with id %d", next, c.RemoteAddr(), offset, id)
				return next
			}
			next++
			s.read.Add(1)
		}
	}
	return next
}

// audit reads the whole stream through each node. The producer has ended.
func (s *replay) audit() {
	end := s.confirmed.Load()
	s.times.Range(func(offset, _ any) bool {
		end = max(end, offset.(uint64)+1)
		return true
	})
	for _, node := range s.nodes {
		s.await("a replay through "+node.Name, healPatience, func() error {
			c, err := streamclient.Dial(node.StreamAddress)
			if err != nil {
				return err
			} else if next := s.follow(c, 0, func(next uint64) bool { return next < end }); next < end {
				err = fmt.Errorf("it ends at offset %d of %d", next, end)
			}
			_ = c.Close()
			return err
		})
	}
	if s.t.Logf("%s has %d messages, and its readers got %d", replayed, end, s.read.Load()); end == 0 {
		s.t.Errorf("%s confirmed nothing", replayed)
	}
}

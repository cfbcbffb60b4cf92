package perf

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
)

// A message's number has its publisher above publisherShift.
const publisherShift, maxCrowd = 48, 10_000

// A member of a crowd is a publisher and a consumer. Consumers may share a queue, so none
// sees all of a publisher's messages: their count and sum show that each came once.
type member struct {
	source   *source
	consumer *client.Connection
	arrivals
	sum     atomic.Uint64
	latency histogram
}

func (r *run) crowd(ctx context.Context) (Result, error) {
	if err := r.declareQueues(ctx); err != nil {
		return Result{}, err
	}
	if err := r.bindTopics(ctx); err != nil {
		return Result{}, err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	members := make([]member, r.Connections)
	err := r.spread(ctx, "connecting", func(index int) (err error) {
		m, queue := &members[index], index%r.Queues
		if m.consumer, err = r.dial(ctx, 0); err != nil {
			return err
		}
		if m.source, err = r.newSource(ctx, r.addressesOf(queue)); err != nil {
			return err
		}
		m.source.first, m.progress = uint64(index)<<publisherShift, make(chan struct{}, 1)
		return r.subscribe(m.consumer, queue, queue+1)
	})
	var result Result
	if err == nil {
		result, err = r.runCrowd(ctx, end, members)
	}
	for i := range members {
		if m := &members[i]; m.source != nil {
			err = cmp.Or(err, m.source.Close())
		}
		if m := &members[i]; m.consumer != nil {
			err = cmp.Or(err, m.consumer.Close())
		}
	}
	return result, err
}

func (r *run) runCrowd(ctx context.Context, end context.CancelCauseFunc, members []member) (Result, error) {
	count := func() (total uint64) {
		for i := range members {
			consumed := members[i].consumed.Load()
			if r.Unconfirmed > 0 {
				consumed = min(consumed, members[i].source.Confirmed())
			}
			total += consumed
		}
		return total
	}
	var consuming sync.WaitGroup
	for i := range members {
		consuming.Go(func() { end(r.work(&members[i], members)) })
	}
	result, err := r.measureTasks(ctx, count, len(members), func(_ context.Context, index int) error {
		return r.feed(members[index].source, &members[index].arrivals)
	})
	end(cmp.Or(err, errFinished))
	consuming.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errFinished) {
		return Result{}, err
	}
	var latency histogram
	for i := range members {
		m := &members[i]
		if sent := m.source.published; m.consumed.Load() != sent || m.sum.Load() != sent*(sent+1)/2 {
			return Result{}, fmt.Errorf("some of publisher %d's messages arrived twice, or not at all", i+1)
		}
		latency.add(&m.latency)
	}
	result.Latency = latency.summary()
	return result, nil
}

// work consumes until the connection fails or its context ends.
func (r *run) work(m *member, members []member) error {
	last := map[uint64]uint64{}
	for {
		event, err := m.consumer.Receive(time.Time{})
		now, measuring := time.Since(r.began), r.measuring.Load()
		for ; event != nil; event, err = m.consumer.Buffered() {
			if err := r.checkShape(event); err != nil {
				return err
			}
			number := binary.BigEndian.Uint64(event.Body)
			publisher, place := number>>publisherShift, number&(1<<publisherShift-1)+1
			if publisher >= uint64(len(members)) || place <= last[publisher] {
				return fmt.Errorf("message %d of publisher %d arrived twice or out of order", place, publisher+1)
			}
			if last[publisher] = place; measuring {
				m.latency.record(now - time.Duration(binary.BigEndian.Uint64(event.Body[8:])))
			}
			from := &members[publisher]
			from.sum.Add(place)
			// Like a real one, a publisher is woken for some room, not for each message.
			if from.consumed.Add(1)%uint64(max(r.InFlight/20, 1)) == 0 || r.stopping.Load() {
				from.signal()
			}
			if r.Prefetch > 0 {
				m.consumer.AckOnly(event.Tag)
			}
		}
		if err := cmp.Or(err, m.consumer.Flush()); err != nil {
			return err
		}
	}
}

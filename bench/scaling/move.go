//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

const (
	movedQueue = "moved"
	gapLimit   = 100 * time.Millisecond
	// pace is the time between the client's messages.
	pace = time.Millisecond
	// calm is watched before a move, for comparison, and after it, while the source frees its disk.
	calm = 2 * time.Second
)

// move is one queue's move, and what its client saw.
type move struct {
	backlog, factor int
	persistent      bool

	began                time.Time
	took, before         time.Duration
	confirms, deliveries gap
}

func (b *bench) moves(ctx context.Context, megabytes, factors []int, out io.Writer) error {
	cells := [][]string{{"Messages", "Factor", "Backlog", "Move took", "Gap before", "Gap in confirms", "Gap in deliveries", "Limit"}}
	format := func(d time.Duration) string { return perf.FormatNanoseconds(float64(d)) }
	for _, kind := range []string{"persistent", "transient"} {
		for _, factor := range factors {
			for _, size := range megabytes {
				m := move{backlog: size * 1e6, factor: factor, persistent: kind == "persistent"}
				backlog := perf.FormatBytes(float64(m.backlog))
				label := fmt.Sprintf("%s, factor %d, %s", kind, factor, backlog)
				// Two nodes have no copy: the destination, and the client's.
				if err := b.withCluster(ctx, factor+2, false, func(c *rig.Cluster) error { return m.run(ctx, b.warren, c) }); err != nil {
					return fmt.Errorf("%s: %w", label, err)
				}
				rig.Say("%s: moved in %s; %s without a confirm from %s on, %s without a delivery from %s on", label, format(m.took),
					format(m.confirms.length), format(m.confirms.began.Sub(m.began)), format(m.deliveries.length), format(m.deliveries.began.Sub(m.began)))
				cells = append(cells, []string{
					kind, fmt.Sprint(factor), backlog, format(m.took), format(m.before), format(m.confirms.length), format(m.deliveries.length),
					verdict(format(gapLimit), max(m.confirms.length, m.deliveries.length) < gapLimit),
				})
			}
		}
	}
	_, err := io.WriteString(out, rig.Align(cells))
	return err
}

func (m *move) run(ctx context.Context, warren string, c *rig.Cluster) error {
	if err := declare(ctx, c.Nodes[0], m.factor, movedQueue); err != nil {
		return err
	}
	placements, err := awaitCopies(ctx, c, 1, m.factor)
	if err != nil {
		return err
	}
	spare := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *rig.Node) bool { return slices.Contains(placements[movedQueue].Online, n.Name) })
	destination, home := spare[0], spare[1]

	ctx, end := context.WithCancelCause(ctx)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer end(nil)
	p, err := dialPair(ctx, home)
	if err != nil {
		return err
	}
	defer p.abort()
	if err := m.fill(p); err != nil {
		return err
	}
	confirms, deliveries := gaps{last: time.Now()}, gaps{last: time.Now()}
	clients.Go(func() { end(p.trickle(&confirms)) })
	clients.Go(func() {
		ticker := time.NewTicker(pace)
		defer ticker.Stop()
		end(p.receive(func([]uint64) {
			if deliveries.note(); m.backlog > 0 {
				<-ticker.C // or the backlog would be gone before it had moved
			}
		}))
	})

	if err := pause(ctx, calm); err != nil {
		return err
	}
	m.before = max(confirms.take().length, deliveries.take().length)
	m.began = time.Now()
	command := exec.CommandContext(ctx, warren, "queue", "move", movedQueue, "--to", destination.Name, "--url", "http://guest:guest@"+rig.Loopback(home.HTTP))
	if output, err := command.CombinedOutput(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the move failed: %w: %s", err, output)
	}
	m.took = time.Since(m.began)
	if err := pause(ctx, calm); err != nil {
		return err
	}
	m.confirms, m.deliveries = confirms.take(), deliveries.take()
	return nil
}

// fill publishes the backlog, and then subscribes.
func (m *move) fill(p *pair) (err error) {
	// With a prefetch of one, no buffered delivery hides a pause.
	w := perf.Workload{BodySize: 1 << 10, Persistent: m.persistent, Unconfirmed: 1000, Prefetch: 1, AckEvery: 1}
	if p.sender, err = newSender(p.out, w, 0, "", []string{movedQueue}); err != nil {
		return err
	}
	if err := p.send(uint64(m.backlog / w.BodySize)); err != nil {
		return err
	}
	if err := p.Settle(); err != nil {
		return err
	}
	p.receiver, err = newReceiver(p.in, w, []string{movedQueue}, 1, 1)
	return err
}

// trickle publishes one message at a time. It ends only with an error.
func (s *sender) trickle(confirms *gaps) error {
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for ; ; <-ticker.C {
		if err := s.send(1); err != nil {
			return err
		}
		if err := s.Settle(); err != nil {
			return err
		}
		confirms.note()
	}
}

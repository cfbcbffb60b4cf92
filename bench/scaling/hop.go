//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/test/cgroup"
)

const (
	hopNodes = 8
	// relayBatch is what the row random has under way to each owner, in messages of 1 KiB.
	relayBatch = 1000 / hopNodes
	// relayLinger keeps a relay answering until the others have measured too.
	relayLinger = 2 * time.Second
)

// hop measures the most that the row random could reach. That is a lone node's work
// for each message, plus only the work of TLS and the kernel on the way to its owner and back.
func (g *growth) hop(ctx context.Context, out io.Writer) error {
	type round struct{ local, trip float64 }
	bound := func(r round) float64 { return r.local / (r.local + r.trip*(hopNodes-1)/hopNodes) }
	var rounds []round
	for range g.rounds {
		var r round
		if err := g.withCluster(ctx, 1, true, func(one *rig.Cluster) error {
			return together(ctx, 2, func(ctx context.Context, index int) (err error) {
				if index == 1 {
					r.trip, err = g.runRelays(ctx)
					return err
				}
				taken, err := row{workload: "durable", factor: 1}.throughput(ctx, g.warmUp, g.duration, one)
				if err == nil {
					r.local = 1e9 * taken[0].cores / taken[0].value
				}
				return err
			})
		}); err != nil {
			return err
		}
		rig.Say("a local message takes %s, and a bare round trip %s", perf.FormatNanoseconds(r.local), perf.FormatNanoseconds(r.trip))
		rounds = append(rounds, r)
	}
	slices.SortFunc(rounds, func(a, b round) int { return cmp.Compare(bound(a), bound(b)) })
	median := rounds[len(rounds)/2]
	_, err := io.WriteString(out, rig.Align([][]string{
		{"Nodes", "A local message", "A bare round trip", "Bound on random"},
		{fmt.Sprint(hopNodes), perf.FormatNanoseconds(median.local), perf.FormatNanoseconds(median.trip), fmt.Sprintf("%.0f%%", 100*bound(median))},
	}))
	return err
}

// runRelays runs a relay in place of each node, and returns the nanoseconds of CPU time for a message's round trip.
func (g *growth) runRelays(ctx context.Context) (float64, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	var listeners []*net.TCPListener
	var addresses []string
	for range hopNodes {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return 0, err
		}
		defer func() { _ = listener.Close() }() // its relay has ended
		listeners, addresses = append(listeners, listener), append(addresses, listener.Addr().String())
	}
	costs := make([]float64, hopNodes)
	err = together(ctx, hopNodes, func(ctx context.Context, index int) (err error) {
		line := []string{self, "relay", "--warm-up", g.warmUp.String(), "--duration", g.duration.String()}
		costs[index], err = runCapped(ctx, slices.Concat(line, addresses[:index], addresses[index+1:]), listeners[index])
		return err
	})
	return mean(costs), err
}

// runCapped runs a command under a node's cap, with a listener as its descriptor 3, and returns the number that it prints.
func runCapped(ctx context.Context, line []string, listener *net.TCPListener) (result float64, err error) {
	group, err := cgroup.New(cgroup.CPU, "warren-scale-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, group.Remove()) }()
	if err := group.LimitCPU(capQuota, capPeriod); err != nil {
		return 0, err
	}
	file, err := listener.File()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	line = append(group.Wrapper(), line...)
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.ExtraFiles = []*os.File{file}
	output, err := command.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("a relay failed: %w: %s", err, output)
	}
	_, err = fmt.Sscan(string(output), &result)
	return result, err
}

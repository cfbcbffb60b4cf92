//go:build linux

// Command scaling is the program behind bench/scale. It measures what added
// nodes give, how long a move pauses a queue, and what an idle cluster uses.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/bench/internal/rig"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scale:", rig.OneLine(err))
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var b bench
	cmd := newGrowthCommand(&b)
	cmd.CompletionOptions.DisableDefaultCmd, cmd.SilenceErrors, cmd.SilenceUsage = true, true, true
	cmd.AddCommand(newHopCommand(&b), newRelayCommand(), newMoveCommand(&b), newIdleCommand(&b))
	flags := cmd.PersistentFlags()
	flags.StringVar(&b.warren, "warren", "", "use this Warren `binary` instead of building one")
	flags.StringVar(&b.directory, "dir", "", "put the nodes' data under this `directory`, on a real disk (default: the user's cache)")
	flags.IntVar(&b.firstPort, "first-port", 26500, "use free ports from this one upwards")
	flags.StringVar(&b.source, "source", ".", "the Warren checkout to build")
	flags.Lookup("source").Hidden = true
	return cmd
}

func newGrowthCommand(b *bench) *cobra.Command {
	g := growth{bench: b}
	cmd := &cobra.Command{
		Use:   "bench/scale [ROW...]",
		Short: "Measure what added nodes give",
		Long: "Give each node 10% of a core and a small disk of its own, and measure clusters of several sizes.\n" +
			"It needs root, mkfs.ext4 and loop devices. Without a ROW, all are run:\n\n  " + rowNames(),
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := g.check(); err != nil {
				return err
			}
			if g.rows, err = selectRows(args); err != nil {
				return err
			}
			return b.within(cmd.Context(), func() error { return g.run(cmd.Context(), cmd.OutOrStdout()) })
		},
	}
	g.addFlags(cmd, 15)
	cmd.Flags().IntSliceVar(&g.sizes, "nodes", []int{1, 2, 4, 8}, "the sizes of cluster")
	cmd.Flags().StringVar(&g.chart, "chart", "", "draw the results in this SVG `file`")
	return cmd
}

func (g *growth) addFlags(cmd *cobra.Command, rounds int) {
	cmd.Flags().IntVar(&g.rounds, "rounds", rounds, "measure each rate that has a target this many times, and report the median")
	// A node's first pass over its journal files costs it far more than later ones, and a capped node takes seconds for it.
	cmd.Flags().DurationVar(&g.warmUp, "warm-up", 6*time.Second, "time under load before a rate is measured")
	cmd.Flags().DurationVar(&g.duration, "duration", 4*time.Second, "time for which a rate is measured")
}

func (g *growth) check() error {
	switch {
	case g.rounds < 1:
		return errors.New("--rounds must be at least 1")
	case g.warmUp < 0:
		return errors.New("--warm-up may not be negative")
	case g.duration < capPeriod:
		return fmt.Errorf("--duration must be at least %v", capPeriod)
	case len(g.sizes) < 2 || g.sizes[0] != 1 || slices.ContainsFunc(g.sizes, func(size int) bool { return size < 1 || queuesPerNode%size != 0 }) ||
		!slices.IsSorted(g.sizes) || len(slices.Compact(slices.Clone(g.sizes))) != len(g.sizes):
		return errors.New("--nodes takes 1 and then any of 2, 4 and 8, in rising order")
	}
	return nil
}

func newHopCommand(b *bench) *cobra.Command {
	g := growth{bench: b, sizes: []int{1, hopNodes}}
	cmd := &cobra.Command{
		Use:   "hop",
		Short: "Measure the most that TLS and the kernel leave of the row random",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := g.check(); err != nil {
				return err
			}
			return b.within(cmd.Context(), func() error { return g.hop(cmd.Context(), cmd.OutOrStdout()) })
		},
	}
	g.addFlags(cmd, 5)
	return cmd
}

// newRelayCommand is for hop's own use.
func newRelayCommand() *cobra.Command {
	var g growth
	cmd := &cobra.Command{Use: "relay", Hidden: true, RunE: func(cmd *cobra.Command, peers []string) error {
		return relay(cmd.Context(), peers, g.warmUp, g.duration, cmd.OutOrStdout())
	}}
	g.addFlags(cmd, 1)
	return cmd
}

func newMoveCommand(b *bench) *cobra.Command {
	var megabytes, factors []int
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Measure how long a move pauses a queue",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if slices.ContainsFunc(megabytes, func(size int) bool { return size < 0 || size > 1e6 }) {
				return errors.New("--backlog must be between 0 and 1000000")
			}
			if slices.ContainsFunc(factors, func(factor int) bool { return factor != 1 && factor != 2 }) {
				return errors.New("--factor takes 1, 2 or both")
			}
			return b.within(cmd.Context(), func() error { return b.moves(cmd.Context(), megabytes, factors, cmd.OutOrStdout()) })
		},
	}
	cmd.Flags().IntSliceVar(&megabytes, "backlog", []int{0, 100, 2000}, "the backlogs, in MB")
	cmd.Flags().IntSliceVar(&factors, "factor", []int{1, 2}, "the replication factors")
	return cmd
}

func newIdleCommand(b *bench) *cobra.Command {
	var queues int
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "idle",
		Short: "Measure the CPU time of an idle cluster with many replicated queues",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if queues < 0 || duration <= 0 {
				return errors.New("--duration must be above zero, and --queues may not be negative")
			}
			return b.within(cmd.Context(), func() error { return b.idle(cmd.Context(), queues, duration, cmd.OutOrStdout()) })
		},
	}
	cmd.Flags().IntVar(&queues, "queues", 10_000, "the number of queues")
	cmd.Flags().DurationVar(&duration, "duration", 30*time.Second, "time for which the CPU time is summed")
	return cmd
}

//go:build linux

// Command comparison is the program behind bench/compare. It runs each workload
// on Warren and on RabbitMQ in turn, and prints the ratios beside their targets.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// The times for which the targets are set.
var standardWarmUp, standardDuration = perf.Workloads()[0].WarmUp, perf.Workloads()[0].Duration

// settings are the command line.
type settings struct {
	source, warren, rabbitMQ, directory, only, chart string
	rounds, firstPort                                int
	scale                                            float64
	warmUp, duration                                 time.Duration
	keep                                             bool
}

func main() {
	standBy()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := newCommand().ExecuteContext(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", rig.OneLine(err))
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var s settings
	var names []string
	for _, row := range standardRows() {
		names = append(names, row.workload.Name)
	}
	cmd := &cobra.Command{
		Use:   "bench/compare [ROW...]",
		Short: "Compare Warren with RabbitMQ",
		Long: "Run workloads on Warren and on RabbitMQ " + rabbitMQVersion + " in turn, each on a fresh loopback\n" +
			"cluster, and print the ratios beside their targets. Without a ROW, all are run:\n\n  " + strings.Join(names, " "),
		Args:              cobra.ArbitraryArgs,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return s.check() },
		RunE: func(cmd *cobra.Command, args []string) error {
			rows, err := s.selectRows(args)
			if err != nil {
				return err
			}
			return s.within(cmd.Context(), func(bench *bench) error { return bench.compare(cmd.Context(), rows, cmd.OutOrStdout()) })
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "failover [ROW...]",
		Short: "Measure what the loss of a node costs",
		Long: "Kill or freeze the owner of replicated queues in a fresh cluster of three, and print\n" +
			"what that cost beside the limits. Without a ROW, all are run:\n\n  " + strings.Join(trialNames(), " "),
		RunE: func(cmd *cobra.Command, args []string) error {
			trials, err := s.selectTrials(args)
			if err != nil {
				return err
			}
			return s.within(cmd.Context(), func(bench *bench) error { return bench.failover(cmd.Context(), trials, cmd.OutOrStdout()) })
		},
	})
	cmd.AddCommand(&cobra.Command{
		Use: "start", Short: "Measure the time from a node's start to its first confirm", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.counting(cmd, (*bench).starts)
		},
	}, &cobra.Command{
		Use: "growth", Short: "Measure what ten times the messages, queues, bindings or connections cost", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.counting(cmd, (*bench).growth)
		},
	})
	cmd.AddCommand(s.bystanderCommand(), &cobra.Command{
		Use: "cores", Short: "Measure what more cores give a node, and how much of its work is serial", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.refuseUnused(true, false); err != nil {
				return err
			}
			return s.warrenAlone(cmd, (*bench).cores)
		},
	}, &cobra.Command{
		Use: "held", Short: "Measure what it costs to hold publishes for a queue that is down", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.warrenAlone(cmd, (*bench).held) },
	})
	cmd.AddCommand(s.protocolCommand("streams", "Publish to a stream and replay it", streamRows), s.protocolCommand("amqp10", "Publish and consume over AMQP 1.0", amqp10Rows))
	cmd.Flags().StringVar(&s.chart, "chart", "", "draw the ratios into this SVG `file`")
	flags := cmd.PersistentFlags()
	flags.IntVar(&s.rounds, "rounds", 1, "run each row this many times and report the median, or for failover and bystander the worst")
	flags.StringVar(&s.only, "only", "", "run one broker: warren or rabbitmq")
	flags.DurationVar(&s.warmUp, "warm-up", standardWarmUp, "time under load before measuring a rate or a gap")
	flags.DurationVar(&s.duration, "duration", standardDuration, "time for which a rate or a gap is measured")
	flags.Float64Var(&s.scale, "scale", 1, "multiply the counts of the rows that run to a count by this")
	flags.StringVar(&s.warren, "warren", "", "use this Warren `binary` instead of building one")
	flags.StringVar(&s.rabbitMQ, "rabbitmq", "", "use the RabbitMQ installed under this `prefix` (default: install it in the user's cache)")
	flags.StringVar(&s.directory, "dir", "", "put the brokers' data under this `directory`, on a real disk (default: the user's cache)")
	flags.BoolVar(&s.keep, "keep", false, "keep the brokers' data and logs")
	flags.IntVar(&s.firstPort, "first-port", 26500, "use free ports from this one upwards")
	flags.StringVar(&s.source, "source", ".", "the Warren checkout to build")
	flags.Lookup("source").Hidden = true
	return cmd
}

func (s *settings) bystanderCommand() *cobra.Command {
	var nodes int
	cmd := &cobra.Command{
		Use:   "bystander [LOAD...]",
		Short: "Measure what one client's heavy load costs another",
		Long: "Put each load on a fresh Warren cluster, while a bystander has a message confirmed every\n" +
			"10 ms on a queue of its own. Without a LOAD, all are run:\n\n" + describeLoads(),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := s.selectLoads(args, nodes)
			if err != nil {
				return err
			}
			s.only = "warren"
			return s.within(cmd.Context(), func(b *bench) error { return b.bystander(cmd.Context(), chosen, nodes, cmd.OutOrStdout()) })
		},
	}
	cmd.Flags().IntVar(&nodes, "nodes", 3, "the size of the cluster, from 1 to 5")
	return cmd
}

// counting runs a command whose rows have counts, and no times.
func (s *settings) counting(cmd *cobra.Command, run func(*bench, context.Context, io.Writer) error) error {
	if err := s.refuseUnused(false, true); err != nil {
		return err
	}
	return s.within(cmd.Context(), func(b *bench) error { return run(b, cmd.Context(), cmd.OutOrStdout()) })
}

// warrenAlone runs a command that has no counterpart on RabbitMQ.
func (s *settings) warrenAlone(cmd *cobra.Command, run func(*bench, context.Context, io.Writer) error) error {
	if s.only == "rabbitmq" || s.rabbitMQ != "" {
		return fmt.Errorf("%s runs only Warren", cmd.Name())
	}
	s.only = "warren"
	return s.within(cmd.Context(), func(b *bench) error { return run(b, cmd.Context(), cmd.OutOrStdout()) })
}

func (s *settings) check() error {
	switch {
	case s.rounds < 1:
		return errors.New("--rounds must be at least 1")
	case !slices.Contains([]string{"", "warren", "rabbitmq"}, s.only):
		return fmt.Errorf("--only takes warren or rabbitmq, not %q", s.only)
	case s.warmUp < 0 || s.duration <= 0:
		return errors.New("--duration must be above zero, and --warm-up may not be negative")
	case !(s.scale > 0 && s.scale <= 100):
		return errors.New("--scale must be above 0 and at most 100")
	case s.firstPort < 1024 || s.firstPort > rig.LastFirstPort:
		return fmt.Errorf("--first-port must be between 1024 and %d", rig.LastFirstPort)
	case s.only == "warren" && s.rabbitMQ != "", s.only == "rabbitmq" && s.warren != "":
		return fmt.Errorf("--only %s leaves the other broker's location unused", s.only)
	}
	return nil
}

func (s *settings) retimed() bool {
	return s.warmUp != standardWarmUp || s.duration != standardDuration
}

// scaled applies --scale to a count. One of something stays one.
func (s *settings) scaled(count int) int {
	if count <= 1 {
		return count
	}
	return max(int(float64(count)*s.scale), 1)
}

// refuseUnused takes whether any chosen row has times, and whether any has counts.
func (s *settings) refuseUnused(timed, counted bool) error {
	switch {
	case s.retimed() && !timed:
		return errors.New("--warm-up and --duration apply to none of these rows")
	case s.scale != 1 && !counted:
		return errors.New("--scale applies to none of these rows")
	}
	return nil
}

package cli

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warrenmq/warren/internal/cli/perf"
)

type perfFlags struct {
	options    perf.Options
	otherNodes []string
	// overrides holds the flags that change a workload. They are parsed before
	// the workload is known, and copied onto it afterwards.
	overrides *pflag.FlagSet
}

func newPerfCommand() *cobra.Command {
	flags := perfFlags{overrides: workloadFlags(&perf.Workload{})}
	var workloads textTable
	var names []string
	for _, workload := range perf.Workloads() {
		workloads.add("", workload.Name, workload.Summary)
		names = append(names, workload.Name)
	}
	cmd := &cobra.Command{
		Use:   "perf [WORKLOAD]",
		Short: "Measure any AMQP 0-9-1 broker under load",
		Long: `Run a workload against any AMQP 0-9-1 broker, fail if a message goes missing or
arrives out of order, and delete the queues afterwards. Rates are measured for
5 s after 2 s of warm-up. The workloads, of which the first is the default:

` + workloads.String() + `
Those that read memory need --pid. Flags for sizes and times default to the workload's.`,
		Example: `  warren perf
  warren perf durable --size 4096 --duration 30s
  warren perf backlog --pid 4242
  warren perf durable --queue-type quorum --url amqp://guest:guest@127.0.0.1:5672`,
		ValidArgs: names,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError(cmd, errors.New("name one workload"))
			}
			return nil
		},
	}
	cmd.Flags().IntSliceVar(&flags.options.Processes, "pid", nil, "the broker's process ids, to measure its CPU time and memory")
	cmd.Flags().StringArrayVar(&flags.otherNodes, "node", nil, "the amqp:// `URL` of a further node; may be repeated (default: ask the HTTP API)")
	cmd.Flags().StringVar(&flags.options.QueueType, "queue-type", "", "send this x-queue-type, such as quorum")
	cmd.Flags().BoolVar(&flags.options.KeepQueues, "keep-queues", false, "do not delete the queues afterwards")
	cmd.Flags().AddFlagSet(flags.overrides)
	return speakingAMQP(reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		result, err := flags.run(cmd, append(args, names[0])[0])
		return report{document: result, text: describePerfResult(result)}, orInterrupted(cmd.Context(), err)
	}))
}

// workloadFlags binds flags to a workload, whose settings become their defaults.
func workloadFlags(w *perf.Workload) *pflag.FlagSet {
	flags := pflag.NewFlagSet("workload", pflag.ContinueOnError)
	flags.IntVar(&w.BodySize, "size", w.BodySize, "bytes in each body, at least 16")
	flags.IntVar(&w.Queues, "queues", w.Queues, "number of queues")
	flags.IntVar(&w.Connections, "connections", w.Connections, "number of connections, or of pairs of them for crowd and workers")
	flags.IntVar(&w.Messages, "messages", w.Messages, "number of messages, for backlog and drain")
	flags.IntVar(&w.Bindings, "bindings", w.Bindings, "number of bindings on a topic exchange")
	flags.IntVar(&w.Rate, "rate", w.Rate, "messages a second; 0 means as many as possible")
	flags.BoolVar(&w.Persistent, "persistent", w.Persistent, "mark messages persistent")
	flags.IntVar(&w.InFlight, "in-flight", w.InFlight, "most messages between publisher and consumer")
	flags.IntVar(&w.Unconfirmed, "unconfirmed", w.Unconfirmed, "most unconfirmed messages; 0 turns confirms off")
	flags.IntVar(&w.Prefetch, "prefetch", w.Prefetch, "each consumer's prefetch; 0 means auto-ack")
	flags.IntVar(&w.AckEvery, "ack-every", w.AckEvery, "messages covered by one multiple ack")
	flags.DurationVar(&w.WarmUp, "warm-up", w.WarmUp, "time under load before measuring")
	flags.DurationVar(&w.Duration, "duration", w.Duration, "time measured")
	flags.DurationVar(&w.Settle, "settle", w.Settle, "pause before each reading of memory")
	return flags
}

var applicableFlags = map[perf.Kind][]string{
	perf.Flow: {
		"size", "queues", "persistent", "in-flight", "unconfirmed", "prefetch", "ack-every", "warm-up", "duration",
		"queue-type", "keep-queues", "bindings", "rate",
	},
	perf.Crowd: {
		"size", "queues", "connections", "persistent", "in-flight", "unconfirmed", "prefetch", "warm-up", "duration",
		"queue-type", "keep-queues", "bindings",
	},
	perf.Drain:           {"size", "messages", "persistent", "unconfirmed", "prefetch", "ack-every", "queue-type", "keep-queues"},
	perf.Start:           {"queue-type", "keep-queues"},
	perf.IdleBindings:    {"bindings", "settle", "queue-type", "keep-queues"},
	perf.Churn:           {"connections", "warm-up", "duration", "queue-type"},
	perf.Backlog:         {"size", "queues", "messages", "persistent", "unconfirmed", "settle", "queue-type", "keep-queues"},
	perf.IdleQueues:      {"queues", "settle", "queue-type", "keep-queues"},
	perf.IdleConnections: {"connections", "settle"},
}

// workload returns the named workload as the flags change it.
func (f *perfFlags) workload(cmd *cobra.Command, name string) (perf.Workload, error) {
	workload, err := perf.Find(name)
	if err != nil {
		return workload, err
	}
	queueForEachPair := workload.Kind == perf.Crowd && workload.Queues == workload.Connections
	throughTopics := workload.Kind.Timed() && workload.Bindings > 0
	given, settings := []string{"queue-type", "keep-queues"}, workloadFlags(&workload)
	f.overrides.VisitAll(func(flag *pflag.Flag) { given = append(given, flag.Name) })
	for _, flag := range given {
		switch {
		case !cmd.Flag(flag).Changed:
		case !slices.Contains(applicableFlags[workload.Kind], flag):
			return workload, fmt.Errorf("--%s does not apply to workload %s", flag, name)
		case settings.Lookup(flag) != nil:
			if err := settings.Set(flag, cmd.Flag(flag).Value.String()); err != nil {
				return workload, err
			}
		}
	}
	if queueForEachPair && !cmd.Flag("queues").Changed {
		workload.Queues = workload.Connections
	}
	switch ackEveryGiven := cmd.Flag("ack-every").Changed; {
	case ackEveryGiven && workload.Prefetch == 0:
		return workload, errors.New("--ack-every needs a --prefetch above 0")
	case !ackEveryGiven && workload.Prefetch > 0:
		workload.AckEvery = min(workload.AckEvery, workload.Prefetch)
	}
	switch {
	case throughTopics && workload.Bindings < 1:
		return workload, fmt.Errorf("workload %s goes through a topic exchange, so --bindings must be at least 1", name)
	case len(f.otherNodes) > 0 && workload.ClusterSize == 1:
		return workload, fmt.Errorf("--node does not apply to workload %s, which uses the node that --url names", name)
	case workload.Kind.MeasuresMemory() && len(f.options.Processes) == 0:
		return workload, fmt.Errorf("workload %s measures the broker's memory, so it needs --pid", name)
	}
	return workload, workload.Validate()
}

func (f *perfFlags) run(cmd *cobra.Command, name string) (perf.Result, error) {
	workload, err := f.workload(cmd, name)
	if err != nil {
		return perf.Result{}, usageError(cmd, err)
	}
	// Asking the HTTP API for the port would need the node to be up before the clock starts.
	if node, err := nodeURL(cmd); err == nil && workload.Kind == perf.Start && strings.HasPrefix(node.Scheme, "http") {
		return perf.Result{}, usageError(cmd, errors.New("workload start waits for the AMQP port to open, so it needs an amqp:// or amqps:// --url"))
	}
	options := f.options
	if options.Nodes, err = f.nodes(cmd); err != nil {
		return perf.Result{}, err
	}
	if len(options.Nodes) < workload.ClusterSize {
		return perf.Result{}, fmt.Errorf("workload %s needs %d nodes and knows of %d; start more, or name the others with --node",
			name, workload.ClusterSize, len(options.Nodes))
	}
	if options.TLSConfig, err = clientTLS(cmd); err != nil {
		return perf.Result{}, err
	}
	display := perf.NewDisplay(cmd.ErrOrStderr(), name, workload.Kind)
	defer display.Clear()
	options.Progress = display.Show
	result, err := perf.Run(cmd.Context(), workload, options)
	return result, withTLSRemedy(err)
}

func (f *perfFlags) nodes(cmd *cobra.Command) ([]*url.URL, error) {
	nodes, err := findListeners(cmd)
	if err != nil || len(f.otherNodes) == 0 {
		return nodes, err
	}
	nodes = nodes[:1]
	for _, text := range f.otherNodes {
		other, err := url.Parse(text)
		if err != nil || other.Scheme != "amqp" && other.Scheme != "amqps" {
			return nil, usageError(cmd, errors.New("--node takes a URL of the form amqp://host:port or amqps://host:port"))
		}
		if other.User == nil {
			other.User = nodes[0].User
		}
		if other.Path == "" {
			other.Path = nodes[0].Path
		}
		nodes = append(nodes, other)
	}
	return nodes, nil
}

func describePerfResult(result perf.Result) string {
	var table textTable
	table.add("workload", result.Workload+" on "+result.Broker)
	if result.Unit == perf.Start.Unit() {
		table.add("first confirm", "after "+perf.FormatNanoseconds(result.Seconds*1e9))
		return table.String()
	}
	table.add("rate", fmt.Sprintf("%s %ss/s (%s in %.1f s)",
		perf.FormatCount(result.Rate), result.Unit, perf.FormatCount(float64(result.Count)), result.Seconds))
	if tenths := result.Filling; len(tenths) > 0 {
		table.add("filling", fmt.Sprintf("%s/s in the first tenth, %s/s in the last", perf.FormatCount(tenths[0]), perf.FormatCount(tenths[len(tenths)-1])))
	}
	if latency := result.Latency; latency != nil {
		table.add("latency", strings.Join([]string{
			"p50 " + perf.FormatNanoseconds(float64(latency.Median)),
			"p90 " + perf.FormatNanoseconds(float64(latency.P90)),
			"p99 " + perf.FormatNanoseconds(float64(latency.P99)),
			"p99.9 " + perf.FormatNanoseconds(float64(latency.P999)),
			"max " + perf.FormatNanoseconds(float64(latency.Longest)),
		}, ", "))
	}
	if cpu := result.CPU; cpu != nil {
		table.add("CPU", fmt.Sprintf("%s per %s in the broker, %s in this tool",
			perf.FormatNanoseconds(cpu.Broker), result.Unit, perf.FormatNanoseconds(cpu.Tool)))
	}
	if memory := result.Memory; memory != nil {
		table.add("memory", fmt.Sprintf("%s resident, from %s: %s per %s", perf.FormatBytes(float64(memory.After)),
			perf.FormatBytes(float64(memory.Before)), perf.FormatBytes(memory.PerUnit), result.Unit))
	}
	return table.String()
}

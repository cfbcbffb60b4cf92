package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/cli/devcluster"
)

func newDevCommand() *cobra.Command {
	var options devcluster.Options
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a local cluster of real processes, to try things on",
		Long: "Run a local cluster of real 'warren serve' processes on loopback, to try things on.\n\n" +
			"It takes these commands on its input, and keeps running if that is closed:\n\n" + devcluster.Help,
		Args:        noArguments,
		Annotations: map[string]string{environmentAnnotation: "true"},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Executable, err = os.Executable(); err != nil {
				return fmt.Errorf("cannot find this program's file to start nodes from: %w", err)
			}
			return devcluster.Run(cmd.Context(), options, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&options.Nodes, "nodes", 3, "how many nodes to start")
	flags.StringVar(&options.Directory, "data-dir", "", "keep data and logs in this directory (default: a temporary one, removed at the end)")
	flags.IntVar(&options.AMQPBase, "amqp-base", 5671, "node N takes AMQP on this port plus N")
	flags.IntVar(&options.HTTPBase, "http-base", 15671, "node N takes HTTP on this port plus N")
	flags.IntVar(&options.ClusterBase, "cluster-base", 25671, "node N meets the others on this port plus N")
	return cmd
}

// newDevGuardCommand is the process that dev starts to clean up after it.
func newDevGuardCommand() *cobra.Command {
	return &cobra.Command{
		Use:    devcluster.GuardCommand,
		Hidden: true,
		Args:   noArguments,
		RunE:   func(*cobra.Command, []string) error { return devcluster.Guard() },
	}
}

package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/config"
	"github.com/warrenmq/warren/internal/node"
)

func newServeCommand() *cobra.Command {
	settings := config.Default()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: "Run a node. By itself it is a cluster of one.\n\n" +
			"With --cluster, " + config.SecretVariable + " must hold the cluster's secret, or name a file that does.",
		Args:        noArguments,
		Annotations: map[string]string{environmentAnnotation: "true"},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := settings.Check(); err != nil {
				return err
			}
			if settings.Cluster != "" {
				if settings.Secret, err = config.ReadSecret(os.Getenv(config.SecretVariable)); err != nil {
					return err
				}
			}
			return node.Run(cmd.Context(), settings, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&settings.Name, "name", "", "this node's name (default: the one in the data directory, or the host's)")
	flags.StringVar(&settings.DataDirectory, "data-dir", settings.DataDirectory, "where to keep the data")
	flags.StringVar(&settings.AMQP, "amqp", settings.AMQP, "take AMQP connections at `HOST:PORT`")
	flags.StringVar(&settings.HTTP, "http", settings.HTTP, "serve the HTTP API at `HOST:PORT`")
	flags.StringVar(&settings.Cluster, "cluster", "", "meet other nodes at `HOST:PORT` (default: no cluster port)")
	flags.StringVar(&settings.Advertise, "advertise", "", "the `HOST:PORT` at which others reach the cluster port (default: --cluster)")
	flags.StringSliceVar(&settings.Join, "join", nil, "join the cluster of the nodes at `HOST:PORT,...`")
	flags.BoolVar(&settings.Witness, "witness", false, "vote, and hold no queues")
	flags.IntVar(&settings.DefaultFactor, "default-replication-factor", settings.DefaultFactor, "copies of a queue that is declared through this node and names no factor")
	flags.Var(&settings.DiskFreeLimit, "disk-free-limit", "pause publishes to this node's queues below this much free disk")
	flags.DurationVar(&settings.SuspectAfter, "suspect-after", settings.SuspectAfter, "a node that is silent this long is suspect")
	flags.DurationVar(&settings.LostAfter, "lost-after", settings.LostAfter, "a node that is silent this long is lost")
	flags.DurationVar(&settings.RepairAfter, "repair-after", settings.RepairAfter, "rebuild a lost node's copies elsewhere after this long")
	flags.DurationVar(&settings.UrgentRepairAfter, "urgent-repair-after", settings.UrgentRepairAfter, "the same, for a queue with one copy left or fewer than its minimum")
	flags.DurationVar(&settings.OwnerTimeout, "owner-timeout", settings.OwnerTimeout, "how long a client waits for a queue's owner")
	flags.DurationVar(&settings.ProposalTimeout, "proposal-timeout", settings.ProposalTimeout, "how long a declare, bind or delete waits for a majority")
	flags.DurationVar(&settings.HandshakeTimeout, "handshake-timeout", settings.HandshakeTimeout, "how long a client has to log in")
	flags.DurationVar(&settings.ConsumerTimeout, "consumer-timeout", 0, "cancel a consumer that leaves a delivery unacknowledged this long (default: never)")
	return cmd
}

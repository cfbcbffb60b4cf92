package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/node"
)

var outlooks = map[node.Outlook]string{
	node.Mends:      "at its next start the node mends what it can, and rebuilds copies from other nodes",
	node.NeedsPeers: "the node serves only once it has caught up with the others; if none is left, see `warren cluster recover --help`",
	node.Refuses:    "the node will refuse to start; restore the data directory, or start on an empty --data-dir and give up this node's messages",
}

func newCheckCommand() *cobra.Command {
	var checked node.Checked
	cmd := reporting(&cobra.Command{
		Use:   "check DIR",
		Short: "Verify a stopped node's files",
		Long:  "Read every file in a stopped node's data directory, and name each that is damaged. It changes nothing.",
		Args:  oneArgument("one data directory"),
	}, func(_ *cobra.Command, args []string) (_ report, err error) {
		checked, err = node.Check(args[0])
		text := ""
		for _, damage := range checked.Damage {
			text += printable(damage) + "\n"
		}
		text += printable(fmt.Sprintf("Node %q has %s in %s.", checked.Name, counted(checked.Messages, "message"), counted(checked.Queues, "queue")))
		if len(checked.Damage) == 0 {
			text += " Its files are intact."
		}
		return report{checked, text + "\n"}, err
	})
	cmd.PostRunE = func(*cobra.Command, []string) error {
		if len(checked.Damage) == 0 {
			return nil
		}
		return fmt.Errorf("found %s; %s", counted(len(checked.Damage), "fault"), outlooks[checked.Outlook])
	}
	return cmd
}

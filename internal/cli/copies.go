package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func newQueuePromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote NAME --accept-loss",
		Short: "Give a queue that is down to a copy that is not in sync",
		Long: "Give a queue that is down to its best copy that is not in sync. Confirmed messages may be lost.\n" +
			"On a queue that is running, give up the damaged messages that wait for another copy.\n" +
			"Without --accept-loss, it only says what may be lost.",
		Args: oneQueue,
	}
	vhost := cmd.Flags().String("vhost", "/", "the queue's virtual host")
	accept := cmd.Flags().Bool("accept-loss", false, "give up the messages that only the unreachable copies have")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		var promotion schema.Promotion
		err := onQueue(cmd, *vhost, args[0], func(path string) error {
			return postJSON(cmd, "/api/warren"+path+"/promote", schema.Promote{AcceptLoss: *accept}, &promotion)
		})
		if err != nil {
			return report{}, err
		}
		if !promotion.Promoted {
			return report{}, fmt.Errorf("nothing was changed. %s To go on, add --accept-loss", promotion.Loss)
		}
		return report{promotion, printable(fmt.Sprintf("Queue %q now runs on %s. %s", args[0], promotion.Node, promotion.Loss)) + "\n"}, nil
	})
}

// summarizeCopies lists the members, and says what is wrong with each that is not in sync and reachable.
func summarizeCopies(queue schema.Queue) string {
	if len(queue.Copies) == 0 {
		return strings.Join(queue.Members, ",")
	}
	var parts []string
	for _, held := range queue.Copies {
		switch {
		case held.State == "owner" || held.State == "in-sync":
			parts = append(parts, held.Node)
		case held.RepairPercent != nil:
			parts = append(parts, fmt.Sprintf("%s(%d%%)", held.Node, *held.RepairPercent))
		default:
			parts = append(parts, held.Node+"("+held.State+")")
		}
	}
	return strings.Join(parts, ",")
}

func describeCopy(held schema.Copy) string {
	text := held.State
	switch {
	case held.State == "owner":
		return text
	case held.RepairPercent != nil:
		text += fmt.Sprintf(", %d%% copied", *held.RepairPercent)
	case held.State != "in-sync" && held.InSync:
		text += ", holds every confirmed message"
	case !held.InSync:
		text += ", out of sync"
	}
	if held.Lag != nil {
		text += fmt.Sprintf(", lag %d messages", *held.Lag)
	}
	return text
}

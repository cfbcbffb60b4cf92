package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func newQueueMoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move NAME --to NODE",
		Short: "Move a queue to another node, while it is in use",
		Long: "Make a node the owner of a queue. If it has no copy, it gets one, and the old owner gives its own up.\n" +
			"Clients see only a short pause. The move carries on if this command is interrupted; --cancel ends it.",
		Args: oneQueue,
	}
	vhost := cmd.Flags().String("vhost", "/", "the queue's virtual host")
	to := cmd.Flags().String("to", "", "the `NODE` that is to own the queue")
	cancel := cmd.Flags().Bool("cancel", false, "cancel the queue's move")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		if *cancel == (*to != "") {
			return report{}, usageError(cmd, errors.New("give either --to NODE or --cancel"))
		}
		var queue schema.Queue
		err := onQueue(cmd, *vhost, args[0], func(path string) error {
			if *cancel {
				if err := callJSON(cmd, http.MethodDelete, "/api/warren"+path+"/move", nil, nil); err != nil {
					return err
				}
				return getJSON(cmd, "/api"+path, &queue)
			}
			if err := postJSON(cmd, "/api/warren"+path+"/move", schema.MoveTo{Node: *to}, nil); err != nil {
				return err
			}
			progress := gauge{}
			return follow(cmd, "the move", func() (stage, error) {
				queue = schema.Queue{}
				err := getJSON(cmd, "/api"+path, &queue)
				s := progress.stage(queue.Moves)
				if s.done && queue.Node != *to {
					s.failure = fmt.Errorf("the move was cancelled, or given up because %s is lost, full or drained; queue %q runs on %s", *to, args[0], queue.Node)
				}
				return s, err
			})
		})
		return report{newQueueDocument(queue), printable(fmt.Sprintf("Queue %q runs on %s.", args[0], queue.Node)) + "\n"}, err
	})
}

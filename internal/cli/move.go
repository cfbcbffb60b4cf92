package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/management"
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
		var queue management.Queue
		err := onQueue(*vhost, args[0], func(path string) error {
			method := map[bool]string{false: http.MethodPost, true: http.MethodDelete}[*cancel]
			if err := callJSON(cmd, method, "/api/warren"+path+"/move", management.MoveTo{Node: *to}, nil); err != nil {
				return err
			}
			if *cancel {
				return getJSON(cmd, "/api"+path, &queue)
			}
			return follow(cmd, "the move", func() (stage, error) {
				queue = management.Queue{}
				err := getJSON(cmd, "/api"+path, &queue)
				return stageOf(queue.Moves), err
			})
		})
		if err == nil && !*cancel && queue.Node != *to {
			err = fmt.Errorf("the move was cancelled, or given up because %s is lost, full or drained; queue %q runs on %s", *to, args[0], queue.Node)
		}
		return report{newQueueDocument(queue), printable(fmt.Sprintf("Queue %q runs on %s.", args[0], queue.Node)) + "\n"}, err
	})
}

func newRebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out copies, owners, stored bytes and traffic",
		Long: "Even out the nodes' copies, owners, stored bytes and recent traffic, and spread copies over zones, with few bytes moved.\n" +
			"It prints the plan and waits. The moves carry on if this command is interrupted; --cancel ends them.",
		Args: noArguments,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only print the plan")
	cancel := cmd.Flags().Bool("cancel", false, "cancel every move that is not finished")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "cancel")
	printPlan := reporting(cmd, func(cmd *cobra.Command, _ []string) (report, error) {
		plan := []management.Move{}
		if *cancel {
			return report{plan, "No move is under way any more.\n"}, callJSON(cmd, http.MethodDelete, "/api/warren/moves", nil, nil)
		}
		err := postJSON(cmd, "/api/warren/rebalance", management.Rebalance{DryRun: *dryRun}, &plan)
		return report{plan, describePlan(plan)}, err
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := printPlan(cmd, args); err != nil || *dryRun || *cancel {
			return err
		}
		if moves, err := fetchMoves(cmd); err != nil || len(moves) == 0 {
			return err
		}
		return follow(cmd, "the rebalance", func() (stage, error) {
			moves, err := fetchMoves(cmd)
			return stageOf(moves), err
		})
	}
	return cmd
}

func describePlan(plan []management.Move) string {
	if len(plan) == 0 {
		return "The cluster is balanced: there is nothing to move.\n"
	}
	var table textTable
	var bytes int64
	table.add("VHOST", "QUEUE", "WHAT", "FROM", "TO", "BYTES")
	for _, move := range plan {
		what, from := "copy", move.From
		if move.From == "" {
			what, from = "owner", "-"
		} else if move.Owner {
			what = "copy and owner"
		}
		bytes += move.Bytes
		table.add(move.Vhost, move.Name, what, from, move.To, humanize.IBytes(uint64(move.Bytes)))
	}
	return fmt.Sprintf("%s%s, %s to copy.\n", table.String(), counted(len(plan), "move"), humanize.IBytes(uint64(bytes)))
}

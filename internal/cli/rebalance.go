package cli

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func newRebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out copies, owners, stored bytes and traffic",
		Long: "Even out the nodes' copies, owners, stored bytes and recent traffic, and spread copies over zones, with few bytes moved.\n" +
			"It prints the plan and waits. The moves carry on if this command is interrupted; --cancel ends them.",
		Args: noArguments,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only print the plan")
	cancel := cmd.Flags().Bool("cancel", false, "cancel every move that is not finished, except a drain's")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "cancel")
	var earlier, plan []schema.Move
	printPlan := reporting(cmd, func(cmd *cobra.Command, _ []string) (_ report, err error) {
		if *cancel {
			return cancelMoves(cmd)
		}
		if earlier, err = fetchMoves(cmd); err != nil {
			return report{}, err
		}
		omitted, err := fetchOmissions(cmd)
		if err != nil {
			return report{}, err
		}
		err = postJSON(cmd, "/api/warren/rebalance", schema.Rebalance{DryRun: *dryRun}, &plan)
		return report{plan, describePlan(plan, len(earlier), omitted)}, err
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := printPlan(cmd, args); err != nil || *dryRun || len(earlier)+len(plan) == 0 {
			return err
		}
		progress := gauge{}
		return follow(cmd, "the rebalance", func() (stage, error) {
			moves, err := fetchMoves(cmd)
			s := progress.stage(moves)
			if err != nil || !s.done {
				return s, err
			}
			queues, err := fetchQueues(cmd, "")
			if missed := missedGoals(earlier, plan, queues); len(missed) > 0 {
				s.failure = fmt.Errorf("these queues are not where the plan puts them: %s; their moves were cancelled, "+
					"or given up because a destination is lost, full or drained; see 'warren cluster status', and rebalance again", nameQueues(missed))
			}
			return s, err
		})
	}
	return cmd
}

func cancelMoves(cmd *cobra.Command) (report, error) {
	if err := callJSON(cmd, http.MethodDelete, "/api/warren/moves", nil, nil); err != nil {
		return report{}, err
	}
	left, err := fetchMoves(cmd)
	if len(left) > 0 {
		return report{left, fmt.Sprintf("Only drains go on, with %s; 'warren node resume' calls one off.\n", counted(len(left), "move"))}, err
	}
	return report{left, "No move is under way any more.\n"}, err
}

// fetchOmissions says what a rebalance leaves out.
func fetchOmissions(cmd *cobra.Command) (omitted []string, err error) {
	nodes, err := fetchNodes(cmd)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		switch {
		case node.Witness:
		case !node.Running:
			omitted = append(omitted, node.Name+" ("+node.State+")")
		case node.BeingDrained:
			omitted = append(omitted, node.Name+" (drained)")
		case node.DiskFreeAlarm:
			omitted = append(omitted, node.Name+" (short of disk)")
		}
	}
	queues, err := fetchQueues(cmd, "")
	queues = slices.DeleteFunc(schema.EachPart(queues...), func(queue schema.Queue) bool {
		return len(queue.Moves) > 0 || len(queue.Online) == len(queue.Members)
	})
	if len(queues) > 0 {
		omitted = append(omitted, counted(len(queues), "queue")+" (down or under repair)")
	}
	return omitted, err
}

// missedGoals lists the queues that some moves have not brought to their places. A plan takes the
// earlier moves as done, but their owners are no goal: the cluster may change those that a drain chose.
func missedGoals(earlier, plan []schema.Move, queues []schema.Queue) (missed []schema.QueueName) {
	copies, owners := map[schema.QueueName]map[string]bool{}, map[schema.QueueName]string{}
	for i, move := range slices.Concat(earlier, plan) {
		if copies[move.QueueName] == nil {
			copies[move.QueueName] = map[string]bool{}
		}
		copies[move.QueueName][move.From], copies[move.QueueName][move.To] = false, true
		if move.Owner && i >= len(earlier) {
			owners[move.QueueName] = move.To
		}
	}
	for _, queue := range schema.EachPart(queues...) {
		name := schema.QueueName{Name: queue.Name, Vhost: queue.Vhost, Part: queue.Part}
		met := owners[name] == "" || owners[name] == queue.Node
		for node, wanted := range copies[name] {
			met = met && slices.Contains(queue.Members, node) == wanted
		}
		if !met {
			missed = append(missed, name)
		}
	}
	return missed
}

func describePlan(plan []schema.Move, underWay int, omitted []string) string {
	var notes string
	if underWay > 0 {
		notes = fmt.Sprintf("Still under way, and taken as done: %s.\n", counted(underWay, "move"))
	}
	if len(omitted) > 0 {
		notes += printable("Left out: "+strings.Join(omitted, ", ")) + ".\n"
	}
	switch {
	case len(plan) > 0:
		return tabulateMoves(plan) + notes
	case notes != "":
		return notes + "Otherwise there is nothing to move.\n"
	default:
		return "The cluster is balanced: there is nothing to move.\n"
	}
}

func tabulateMoves(plan []schema.Move) string {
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
		table.add(move.Vhost, withPart(move.QueueName), what, from, move.To, humanize.IBytes(uint64(move.Bytes)))
	}
	return fmt.Sprintf("%s%s, %s to copy.\n", table.String(), counted(len(plan), "move"), humanize.IBytes(uint64(bytes)))
}

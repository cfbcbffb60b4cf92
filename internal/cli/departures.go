package cli

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
)

var oneNode = oneArgument("the name of one node")

func onNode(cmd *cobra.Command, name, verb string, body, into any) error {
	err := postJSON(cmd, "/api/warren/nodes/"+url.PathEscape(name)+"/"+verb, body, into)
	if errors.Is(err, errNotFound) {
		return fmt.Errorf("no node is named %q; see 'warren node list'", name)
	}
	return err
}

func fetchNode(cmd *cobra.Command, name string) (found schema.Node, err error) {
	err = getJSON(cmd, "/api/nodes/"+url.PathEscape(name), &found)
	return found, err
}

func newDrainCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "drain NODE",
		Short: "Move a node's queues, vote and clients to the others",
		Long: "Close a node's client connections with 320, move every copy off it, and have it give up its vote.\n" +
			"It takes none again until 'warren node resume', even after a restart. The drain carries on if this command is interrupted.",
		Args: oneNode,
	}, func(cmd *cobra.Command, args []string) (report, error) {
		name := args[0]
		if err := onNode(cmd, name, "drain", nil, nil); err != nil {
			return report{}, err
		}
		warnOfFewVoters(cmd)
		var drained schema.Node
		progress := gauge{}
		err := follow(cmd, "the drain", func() (s stage, err error) {
			moves, err := fetchMoves(cmd)
			if err == nil {
				drained, err = fetchNode(cmd, name)
			}
			s = stage{left: int64(drained.Copies), total: int64(drained.Copies), done: !drained.BeingDrained || drained.Copies == 0 && !drained.Holding() && drained.Role == "learner"}
			if s.text = counted(drained.Copies, "queue") + " left"; drained.Role != "learner" {
				s.text += ", and its vote"
			}
			if drained.Holding() {
				s.text += "; " + counted(drained.HeldMessages+drained.Unanswered, "publish") + " to pass on"
			}
			if moves = slices.DeleteFunc(moves, func(move schema.Move) bool { return move.From != name }); len(moves) > 0 {
				s.text += "; under way: " + progress.stage(moves).text
			}
			if !drained.BeingDrained {
				s.failure = fmt.Errorf("node %q was resumed before it was empty", name)
			} else if drained.DrainObstacle != "" {
				s.text += "; stuck while " + drained.DrainObstacle
			}
			return s, err
		})
		return report{drained, printableLine("Node %q is drained, and can be stopped.", name)}, err
	})
}

// warnOfFewVoters counts the votes that will be left once the drains are done.
func warnOfFewVoters(cmd *cobra.Command) {
	nodes, _ := fetchNodes(cmd) // following the drain meets the same error, and reports it
	voters := slices.DeleteFunc(slices.Clone(nodes), func(node schema.Node) bool {
		return node.BeingDrained || node.Role == "learner" && !node.Running
	})
	if problem := schema.FewVoters(len(voters), len(nodes)); problem != "" {
		cmd.PrintErrf("Warning: after this drain %s. Resume or add a node soon.\n", problem)
	}
}

func newResumeCommand() *cobra.Command {
	return reporting(&cobra.Command{Use: "resume NODE", Short: "Take a drained node into use again", Args: oneNode}, func(cmd *cobra.Command, args []string) (report, error) {
		if err := onNode(cmd, args[0], "resume", nil, nil); err != nil {
			return report{}, err
		}
		resumed, err := fetchNode(cmd, args[0])
		return report{resumed, printableLine("Node %q takes clients and new queues. 'warren cluster rebalance' gives it its share of the others.", args[0])}, err
	})
}

func newForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget NODE",
		Short: "Remove a node from the cluster for good",
		Long: "Remove a node from the cluster for good. It is refused from then on, and keeps its files.\n" +
			"If it has messages that no other running node has, this names the queues and changes nothing, unless told --accept-loss.",
		Args: oneNode,
	}
	accept := cmd.Flags().Bool("accept-loss", false, "give up the messages that only this node has")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		var forgotten schema.Forgotten
		err := onNode(cmd, args[0], "forget", schema.Forget{AcceptLoss: *accept}, &forgotten)
		text := printableLine("Node %q is forgotten.", args[0])
		for _, queue := range forgotten.Lost {
			text += printableLine("Queue %s in vhost %q may have lost messages.", quoteQueue(queue), queue.Vhost)
		}
		for _, queue := range forgotten.HeldFor {
			text += printableLine("The publishes that it held for queue %s in vhost %q are lost, unless another node holds them too.", quoteQueue(queue), queue.Vhost)
		}
		for _, queue := range forgotten.BelowMinimum {
			text += printableLine("Warning: queue %s in vhost %q takes no publishes until enough nodes run for its minimum of copies.", quoteQueue(queue), queue.Vhost)
		}
		if forgotten.Voters == 2 {
			text += "Warning: " + schema.TwoVoters + ".\n"
		}
		return report{forgotten, text}, err
	})
}

func newRecoverCommand() *cobra.Command {
	cmd := withoutURL(&cobra.Command{
		Use:   "recover --data-dir DIR",
		Short: "Go on from one stopped survivor, after most voters are lost for good",
		Long: "Make the stopped node of a data directory its cluster's only voter. Other survivors join it again by themselves.\n" +
			"Run it on one node only, and only if the lost voters will never start again. Of several survivors, choose the one\n" +
			"for which --dry-run prints the highest term, and then the highest index.",
		Args:        noArguments,
		Annotations: map[string]string{environmentAnnotation: "true"},
	})
	directory := cmd.Flags().String("data-dir", config.Default().DataDirectory, "the survivor's data directory")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say how much this node knows")
	return reporting(cmd, func(*cobra.Command, []string) (report, error) {
		survivor, err := node.Recover(*directory, *dryRun)
		text := printableLine("Node %q knows the catalog up to term %d, index %d: %s, and the other nodes %s.",
			survivor.Name, survivor.Term, survivor.Index, counted(survivor.Queues, "queue"), strings.Join(survivor.Others, ", "))
		if !*dryRun {
			text += "It is now the only voter. Start it and the other survivors, and then run 'warren node forget' for each node that is gone.\n"
		}
		return report{survivor, text}, err
	})
}

package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// These commands change which nodes have a queue.

func newQueueDeclareCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "declare NAME", Short: "Declare a durable queue", Args: oneQueue}
	vhost := cmd.Flags().String("vhost", "/", "the queue's virtual host")
	copies := cmd.Flags().Int("copies", 0, "keep it on this many nodes (default: the node's --default-replication-factor)")
	parts := cmd.Flags().Int("partitions", 0, "make it of this many parts, spread over the nodes (default 1)")
	header := cmd.Flags().String("partition-header", "", "choose a message's part by the header of this `NAME` (default: by its routing key)")
	owner := cmd.Flags().String("on", "", "make this `NODE` the owner of a new queue (default: the cluster chooses)")
	whenDown := cmd.Flags().String("when-down", "", "the `RULE` for publishes while it is down: hold or reject (default: hold those without confirms)")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		arguments := schema.Fields{}
		if cmd.Flags().Changed("when-down") {
			arguments["x-when-down"] = *whenDown
		}
		if cmd.Flags().Changed("partitions") {
			arguments["x-partitions"] = *parts
		}
		if cmd.Flags().Changed("partition-header") {
			arguments["x-partition-header"] = *header
		}
		if cmd.Flags().Changed("copies") {
			if arguments["x-replication-factor"] = *copies; *copies < 1 {
				return report{}, usageError(cmd, errors.New("--copies must be at least 1"))
			}
		}
		var queue schema.Queue
		path := "/api/queues/" + pathSegment(*vhost) + "/" + pathSegment(args[0])
		if err := callJSON(cmd, http.MethodPut, path, schema.Fields{"durable": true, "node": *owner, "arguments": arguments}, nil); err != nil {
			return report{}, err
		} else if err := getJSON(cmd, path, &queue); err != nil {
			return report{}, err
		}
		text := printableLine("Queue %q is owned by %s, and stored on %s.", queue.Name, queue.Node, listOrNone(queue.Members))
		if len(queue.Parts) > 0 {
			text = printableLine("Queue %q has %d parts, stored on %s.", queue.Name, len(queue.Parts), listOrNone(queue.Members))
		}
		return report{newQueueDocument(queue), text}, nil
	})
}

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
	part := cmd.Flags().Int("part", 0, "the `NUMBER` of the part to move, if the queue is partitioned")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		if *cancel == (*to != "") {
			return report{}, usageError(cmd, errors.New("give either --to NODE or --cancel"))
		} else if *cancel && *part != 0 {
			return report{}, usageError(cmd, errors.New("--cancel is for all of a queue's parts; leave out --part"))
		}
		moved := func(queue schema.Queue) schema.Queue {
			if *part < 1 || *part > len(queue.Parts) {
				return queue
			}
			return queue.Parts[*part-1]
		}
		name := quoteQueue(schema.QueueName{Name: args[0], Part: *part})
		var queue schema.Queue
		err := onQueue(cmd, *vhost, args[0], func(path string) error {
			if *cancel {
				if err := callJSON(cmd, http.MethodDelete, "/api/warren"+path+"/move", nil, nil); err != nil {
					return err
				}
				return getJSON(cmd, "/api"+path, &queue)
			}
			if err := postJSON(cmd, "/api/warren"+path+"/move", schema.MoveTo{Node: *to, Part: *part}, nil); err != nil {
				return err
			}
			progress := gauge{}
			return follow(cmd, "the move", func() (stage, error) {
				queue = schema.Queue{}
				err := getJSON(cmd, "/api"+path, &queue)
				s := progress.stage(moved(queue).Moves)
				if s.done && moved(queue).Node != *to {
					s.failure = fmt.Errorf("the move was cancelled, or given up because %s is lost, full or drained; queue %s runs on %s", *to, name, moved(queue).Node)
				}
				return s, err
			})
		})
		return report{newQueueDocument(queue), printableLine("Queue %s runs on %s.", name, moved(queue).Node)}, err
	})
}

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
	part := cmd.Flags().Int("part", 0, "the `NUMBER` of the part to promote, if the queue is partitioned")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		var promotion schema.Promotion
		err := onQueue(cmd, *vhost, args[0], func(path string) error {
			return postJSON(cmd, "/api/warren"+path+"/promote", schema.Promote{AcceptLoss: *accept, Part: *part}, &promotion)
		})
		if err != nil {
			return report{}, err
		}
		if !promotion.Promoted {
			return report{}, fmt.Errorf("nothing was changed. %s To go on, add --accept-loss", promotion.Loss)
		}
		return report{promotion, printableLine("Queue %s now runs on %s. %s", quoteQueue(schema.QueueName{Name: args[0], Part: *part}), promotion.Node, promotion.Loss)}, nil
	})
}
